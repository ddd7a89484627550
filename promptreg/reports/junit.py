"""JUnit XML: a suite for each prompt and a test for each case."""

from xml.etree import ElementTree as XML

from promptreg.formats.run import CaseResult, Note, Run
from promptreg.reports import wording
from promptreg.reports.escape import one_line, visible

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(run: Run) -> str:
    root = XML.Element("testsuites", name="promptreg", time=f"{run.seconds:.3f}")
    groups = [(prompt.name, prompt.cases, prompt.notes) for prompt in run.prompts]
    for name, cases, notes in [*groups, ("promptreg", [], run.notes)]:
        stopping = [note for note in notes if note.level in ("block", "error")]
        if cases or stopping:
            _suite(root, name, [*(_case(name, case) for case in cases), *(_note(name, note) for note in stopping)])
    if not len(root):  # CI servers take a file without tests for a broken job
        _suite(root, "promptreg", [_test("promptreg", "gate: no case was run")])
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    XML.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + XML.tostring(root, encoding="unicode") + "\n"


def _suite(root: XML.Element, name: str, tests: list[XML.Element]) -> None:
    seconds = sum(float(test.attrib["time"]) for test in tests)
    XML.SubElement(root, "testsuite", name=one_line(name), time=f"{seconds:.3f}").extend(tests)


def _test(prompt: str, name: str, seconds: float = 0) -> XML.Element:
    return XML.Element("testcase", classname=one_line(prompt), name=one_line(name), time=f"{seconds:.3f}")


def _case(prompt: str, case: CaseResult) -> XML.Element:
    test = _test(prompt, case.id, sum(sample.latency or 0 for sample in case.samples))
    message = one_line(f"{case.status}: {case.reason}".removesuffix(": "))
    if case.blocks:
        XML.SubElement(test, "failure", type=case.status, message=message).text = visible(wording.details(case))
    elif case.status == "error":
        XML.SubElement(test, "error", message=message)
    elif case.status not in (*wording.PASSING, "flaky"):
        XML.SubElement(test, "skipped", message=message)
    elif case.status == "flaky":
        XML.SubElement(test, "system-out").text = message
    return test


def _note(prompt: str, note: Note) -> XML.Element:
    test = _test(prompt, f"gate: {note.kind}")
    XML.SubElement(test, "failure" if note.level == "block" else "error", message=one_line(note.text))
    return test
