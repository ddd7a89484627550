"""Cases made in memory, cases that the first release blessed, and values that are too deep or too large."""

import io
import json
import zipfile

import pytest
from projects import Project
from workbooks import workbook

from promptreg.core.errors import ProjectError
from promptreg.git.trees import WorkTree
from promptreg.project import project as projects
from promptreg.project.cases import make_case

CONFIG = "models: {default: {provider: openai, model: m}}\ncategories: {short: {assert: [{type: is-json}]}}\n"


@pytest.fixture
def load(tmp_path):
    """A project with the prompt p and these other files."""

    def project(files):
        folder = Project(tmp_path, None)
        for path, content in {"promptreg.yaml": CONFIG, "prompts/p.md": "Be helpful.", **files}.items():
            folder.write(path, content)
        return projects.Project(WorkTree(tmp_path), "")

    return project


def test_a_case_made_in_memory_is_the_case_that_a_file_gives(load):
    written = {
        "prompt": "Hi",
        "expected": "Ho",
        "category": "short",
        "assert": {"type": "equals", "value": "{{input}}"},
    }
    project = load({"cases/p.json": json.dumps([written])})
    (read,) = project.cases("p").values()
    made = make_case(written, project)
    assert (made.id, made.fingerprint, made.spec) == (read.id, read.fingerprint, read.spec)


def test_a_case_made_in_memory_has_its_checks_ready(load):
    case = make_case({"input": "Hi", "category": "short", "assert": {"type": "equals", "value": "{{input}}"}}, load({}))
    assert [check.type for check in case.spec.checks] == ["equals", "is-json"]
    assert "Hi" in case.spec.checks[0].value


def test_a_bad_case_made_in_memory_names_its_fault(load):
    with pytest.raises(ProjectError, match='<case>:1: unknown key "asert"'):
        make_case({"input": "Hi", "asert": []}, load({}))


def baseline_of(case_id, fingerprint):
    record = {"fingerprint": fingerprint, "status": "passed", "score": 1, "scores": [1], "passes": 1, "output": ["a"]}
    prompt = {"template": "jinja", "messages": [{"role": "text", "content": ["Be helpful."]}]}
    model = {"provider": "openai"}
    fields = {"format": 1, "version": "1.0.0", "fingerprint": "", "prompt": prompt, "model_fingerprint": ""}
    return json.dumps(fields | {"model": model, "cases": {case_id: record}})


CHAT = [{"role": "user", "content": "a"}]
FIRST_RELEASE = {
    "column": ("cases/p.csv", "input,ideal\na,b", {"input": "a", "vars": {"ideal": "b"}}),
    "chat": ("cases/p.json", json.dumps([{"input": CHAT}]), {"input": CHAT}),
    "measure": (
        "cases/p.csv",
        "input,__expected\na,steps: 3",
        {"input": "a", "assert": [{"type": "equals", "value": "steps: 3"}]},
    ),
}
BASELINES = {
    "whole": "{blessed}",
    "our side of a conflict": "<<<<<<< HEAD\n{blessed}\n=======\n{other}\n>>>>>>> other\n",
    "their side of a conflict": "<<<<<<< HEAD\n{other}\n||||||| base\n{other}\n=======\n{blessed}\n>>>>>>> other\n",
}


@pytest.mark.parametrize("layout", BASELINES)
@pytest.mark.parametrize("kind", FIRST_RELEASE)
def test_a_case_that_the_first_release_blessed_keeps_its_reading(load, kind, layout):
    path, content, then = FIRST_RELEASE[kind]
    old = make_case(then, load({}))
    baseline = BASELINES[layout].format(blessed=baseline_of(old.id, old.fingerprint), other=baseline_of("x", "0"))
    cases = load({path: content, "baselines/p.json": baseline}).cases("p")
    assert cases[old.id].fingerprint == old.fingerprint


@pytest.mark.parametrize("kind", FIRST_RELEASE)
def test_a_fingerprint_that_only_stands_in_a_baselines_text_keeps_no_old_reading(load, kind):
    path, content, then = FIRST_RELEASE[kind]
    old = make_case(then, load({}))
    baseline = baseline_of("x", "0").replace('["a"]', json.dumps([old.fingerprint]))
    (case,) = load({path: content, "baselines/p.json": baseline}).cases("p").values()
    assert case.fingerprint != old.fingerprint


def nested(depth, inner=""):
    return "[" * depth + inner + "]" * depth


def one_case(**case):
    return json.dumps([{"input": "a", **case}])


def one_check(kind, value):
    return one_case(**{"assert": [{"type": kind, "value": value}]})


STACKED = "{" + ", ".join(f"k{n}: &a{n} {nested(50, f'*a{n - 1} ' if n else '')}" for n in range(40)) + "}"
LONG_KEYS = "{a: &a {" + "k" * 1000 + ": 1}, b: &b [" + "*a ," * 1000 + "], c: [" + "*b ," * 100 + "]}"
DEEP_CALL = {"id": "1", "function": {"name": "f", "arguments": nested(700)}}
DEEP_CHAT = f'[{{"role": "assistant", "content": {nested(700)}}}, {{"role": "user", "content": "a"}}]'
TOO_MUCH = {
    "aliases in a case": ("cases/p.yaml", f"- vars: {STACKED}", "nested more than 64 deep"),
    "aliases in the config": ("promptreg.yaml", f"models: {{m: {{provider: x, body: {STACKED}}}}}", "more than 64"),
    "merges": ("cases/p.yaml", "- " + "{<<: " * 900 + "{}" + "}" * 900, "nested more than 64 deep"),
    "long keys": ("cases/p.yaml", f"- vars: {LONG_KEYS}", "more than 2,000,000 values"),
    "a line of JSON": ("cases/p.jsonl", f'{{"input": {nested(700)}}}', "p.jsonl:1: values are nested more than 64"),
    "a chat in a text": ("cases/p.json", one_case(input=DEEP_CHAT), "nested more than 64 deep"),
    "a call's arguments": (
        "cases/p.json",
        one_case(history=[{"role": "assistant", "tool_calls": [DEEP_CALL]}]),
        "nested more than 64 deep",
    ),
    "a schema in a text": ("cases/p.json", one_check("is-json", '{"not":' * 700 + "{}" + "}" * 700), "64"),
    "code": ("cases/p.json", one_check("python", "-" * 20_000 + "output"), "within 64 levels"),
}


@pytest.mark.parametrize("kind", TOO_MUCH)
def test_a_value_that_is_too_deep_or_too_large_names_the_limit(load, kind):
    path, content, limit = TOO_MUCH[kind]
    with pytest.raises(ProjectError, match=limit):
        load({path: content}).cases("p")


def test_a_stray_cell_in_a_sheets_far_corner_names_the_limit(load):
    with (
        zipfile.ZipFile(io.BytesIO(workbook(cases=[["input"], ["a"], ["#N/A"]]))) as small,
        zipfile.ZipFile(content := io.BytesIO(), "w") as huge,
    ):
        for name in small.namelist():
            huge.writestr(name, small.read(name).replace(b'r="B2" t="e"><v>#N/A', b'r="XFD1048576"><v>1'))
    with pytest.raises(ProjectError, match="a sheet spans more than 10,485,760 cells"):
        load({"cases/p.xlsx": content.getvalue()}).cases("p")
