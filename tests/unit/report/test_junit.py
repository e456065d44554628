"""The report's JUnit file."""

from xml.etree import ElementTree

from sure_pipeline.report import junit


def parse_junit_suite(decision):
    [suite] = ElementTree.fromstring(junit.render_xml(decision))
    return suite


def test_junit_has_a_distinct_case_for_each_check(blocked_run):
    checks = blocked_run.decision.checks

    suite = parse_junit_suite(blocked_run.decision)

    names = {(case.get("classname"), case.get("name")) for case in suite}
    assert len(names) == len(checks)
    assert int(suite.get("tests")) == len(checks)


def test_junit_has_a_failure_for_each_block(blocked_run):
    blocks = [check for check in blocked_run.decision.checks if check.status == "block"]

    suite = parse_junit_suite(blocked_run.decision)

    assert blocks
    assert len(suite.findall("*/failure")) == len(blocks)
    assert int(suite.get("failures")) == len(blocks)


def test_junit_has_an_error_for_an_inconclusive_check_and_skips_an_advisory_one(blocked_run):
    blocked_run.decision.checks[0].status = "inconclusive"
    blocked_run.decision.checks[1].advisory = True

    cases = list(parse_junit_suite(blocked_run.decision))

    assert cases[0][0].tag == "error"
    assert cases[1][0].tag == "skipped"


def test_junit_spells_out_a_control_character_that_would_spoil_the_xml(blocked_run):
    blocked_run.decision.checks[0].reason += "\x1b[2J"

    cases = list(parse_junit_suite(blocked_run.decision))

    assert cases[0].findtext("system-out").endswith("\\x1b[2J")
