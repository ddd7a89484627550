"""JUnit XML: a suite for each prompt and a test for each case."""

from xml.etree import ElementTree as XML

from promptreg.core.formats.run import CaseResult, Note, Run
from promptreg.reports.advice import from_folder
from promptreg.reports.case_text import details, reason, stderr
from promptreg.reports.causes import find_causes
from promptreg.reports.escape import one_line, visible
from promptreg.reports.marks import PASSING

# Each attribute of a suite that holds a count, and the tag that it counts.
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(run: Run) -> str:
    root = XML.Element("testsuites", name="promptreg", time=f"{run.seconds:.3f}")
    next_steps: dict[int, str] = {}
    for cause in find_causes(run):
        next_step = from_folder(cause.next_step, run.project)
        next_steps |= {id(row.case): next_step for row in cause.rows}
    for prompt in run.prompts:
        tests = [_case_test(prompt.name, case, next_steps.get(id(case), "")) for case in prompt.cases]
        tests += [_test_not_run(prompt.name, case_id) for case_id in prompt.not_run or ()]
        _add_suite(root, prompt.name, tests + _note_tests(prompt.name, prompt.notes))
    _add_suite(root, "promptreg", _note_tests("promptreg", run.notes))
    if len(root) == 0:  # CI servers take a file without tests for a broken job
        _add_suite(root, "promptreg", [_test("promptreg", "gate: no case was run")])
    for element in (root, *root):
        for attribute, tag in _COUNTS.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    XML.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + XML.tostring(root, encoding="unicode") + "\n"


def _add_suite(root: XML.Element, name: str, tests: list[XML.Element]) -> None:
    if not tests:
        return
    seconds = sum(float(test.attrib["time"]) for test in tests)
    suite = XML.SubElement(root, "testsuite", name=one_line(name), time=f"{seconds:.3f}")
    suite.extend(tests)


def _test(suite: str, name: str, seconds: float = 0) -> XML.Element:
    return XML.Element("testcase", classname=one_line(suite), name=one_line(name), time=f"{seconds:.3f}")


def _case_test(suite: str, case: CaseResult, next_step: str) -> XML.Element:
    seconds = sum(sample.latency or 0 for sample in case.samples)
    test = _test(suite, case.id, seconds)
    message = one_line(f"{case.status}: {reason(case)}".removesuffix(": "))
    advice = f"\nnext: {one_line(next_step)}"
    if case.blocks:
        XML.SubElement(test, "failure", type=case.status, message=message).text = visible(details(case)) + advice
    elif case.status == "error":
        XML.SubElement(test, "error", message=message).text = (visible(stderr(case)) + advice).lstrip("\n")
    elif case.status == "flaky":
        XML.SubElement(test, "system-out").text = message
    elif case.status in PASSING and case.watched:
        XML.SubElement(test, "skipped", message="watched: it has no check that can fail")
    elif case.status not in PASSING:
        XML.SubElement(test, "skipped", message=message)
    return test


def _test_not_run(suite: str, case_id: str) -> XML.Element:
    test = _test(suite, case_id)
    XML.SubElement(test, "skipped", message="not run: the run stopped at its first red")
    return test


def _note_tests(suite: str, notes: list[Note]) -> list[XML.Element]:
    """A failed test for each note that blocks or is an error."""
    tests = []
    for note in notes:
        if note.level in ("block", "error"):
            test = _test(suite, f"gate: {note.kind}")
            tag = "failure" if note.level == "block" else "error"
            XML.SubElement(test, tag, message=one_line(note.text))
            tests.append(test)
    return tests
