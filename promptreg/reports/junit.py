"""JUnit XML: a suite for each prompt and a test for each case."""

from xml.etree import ElementTree as XML

from promptreg.formats.run import CaseResult, Note, Run
from promptreg.reports import wording
from promptreg.reports.escape import one_line, visible

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(run: Run) -> str:
    root = XML.Element("testsuites", name="promptreg", time=str(run.seconds))
    groups = [(prompt.name, prompt.cases, prompt.notes) for prompt in run.prompts]
    for name, cases, notes in [*groups, ("promptreg", [], run.notes)]:
        stopping = [note for note in notes if note.level in ("block", "error")]
        if cases or stopping:
            suite = XML.SubElement(root, "testsuite", name=one_line(name))
            suite.extend([*(_case(name, case) for case in cases), *(_note(name, note) for note in stopping)])
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    XML.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + XML.tostring(root, encoding="unicode") + "\n"


def _case(prompt: str, case: CaseResult) -> XML.Element:
    seconds = sum(sample.latency or 0 for sample in case.samples)
    test = XML.Element("testcase", classname=one_line(prompt), name=one_line(case.id), time=f"{seconds:.3f}")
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
    test = XML.Element("testcase", classname=one_line(prompt), name=one_line(f"gate: {note.kind}"))
    XML.SubElement(test, "failure" if note.level == "block" else "error", message=one_line(note.text))
    return test
