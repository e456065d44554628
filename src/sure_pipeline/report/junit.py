"""A decision as JUnit XML, so that a CI system shows each check as a test."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sure_pipeline.core.results import Decision
from sure_pipeline.core.words import printable


def as_xml(decision: Decision) -> bytes:
    """A block is a failure, and an inconclusive check an error. An advisory check that does not pass is skipped."""
    root, seen = Element("testsuites"), Counter[tuple[str, str]]()
    suite = SubElement(root, "testsuite", name="release gate")
    for check in decision.checks:
        name = printable(f"{check.name}: {check.part}" if check.part else check.name)
        group = printable(f"gate.{check.suite or 'set-up'}")
        # CI systems merge the cases that share a name, and a failure could then hide behind a pass.
        seen[group, name] += 1
        name += f" ({seen[group, name]})" if seen[group, name] > 1 else ""
        case = SubElement(suite, "testcase", classname=group, name=name)
        if check.status != "pass":
            result = "skipped" if check.advisory else "failure" if check.status == "block" else "error"
            SubElement(case, result, message=printable(check.reason))
        SubElement(case, "system-out").text = printable(check.reason)
    for total, tag in (("tests", "."), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))
