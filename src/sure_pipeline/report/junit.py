"""Writes the release gate's decision as JUnit XML, so that a CI system shows each check as a test."""

from collections import Counter
from xml.etree import ElementTree

from sure_pipeline.core.results import Check, Decision
from sure_pipeline.core.words import printable


def render_xml(decision: Decision) -> bytes:
    """Returns a JUnit report with a test case for each of the decision's checks."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="release gate")
    name_counts: Counter[tuple[str, str]] = Counter()
    result_counts: Counter[str] = Counter()
    for check in decision.checks:
        # A check with no suite is about the run as a whole. `printable` escapes control characters, which XML forbids.
        class_name = printable(f"gate.{check.suite or 'set-up'}")
        name = printable(check.name)
        if check.part:  # The check is of one category or one kind of input, not of a whole suite.
            name += printable(f": {check.part}")

        # CI systems merge the cases that share a name, and a failure could then hide behind a pass.
        name_counts[class_name, name] += 1
        occurrence = name_counts[class_name, name]
        if occurrence > 1:
            name += f" ({occurrence})"

        case = ElementTree.SubElement(suite, "testcase", classname=class_name, name=name)
        reason = printable(check.reason)
        if check.status != "pass":
            result = _choose_result_tag(check)
            ElementTree.SubElement(case, result, message=reason)
            result_counts[result] += 1
        ElementTree.SubElement(case, "system-out").text = reason

    suite.set("tests", str(len(decision.checks)))
    suite.set("failures", str(result_counts["failure"]))
    suite.set("errors", str(result_counts["error"]))
    suite.set("skipped", str(result_counts["skipped"]))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _choose_result_tag(check: Check) -> str:
    """Returns JUnit's tag for a check that does not pass.

    An advisory check has no say in the verdict, so it is "skipped" and does not fail the CI job. Otherwise a check that
    blocks the release is a "failure", and an inconclusive one (too little evidence either way) is an "error".
    """
    if check.advisory:
        return "skipped"
    if check.status == "block":
        return "failure"
    return "error"
