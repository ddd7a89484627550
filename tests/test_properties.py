"""Seeded property tests. That any text stays text in every report is in test_reports.py."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import Project

from promptreg import pipeline
from promptreg.check.planning.workspace import Selection, Workspace, open_project
from promptreg.core.documents import parse_yaml, to_yaml
from promptreg.core.formats.baseline import Accepted, Baseline, PromptText, Record, TextMessage, dump, parse
from promptreg.core.formats.identity import Identity
from promptreg.targets.variant import variant_of

TEXT = st.text() | st.sampled_from(["[\n 1,\n 2\n ]", '"', "\\", "<<<<<<< a", "\u2028", "no", "012", "1.10", "~"])
LINES = st.lists(TEXT, min_size=1, max_size=3)
SHARE = st.floats(0, 1)
DATA = st.recursive(
    TEXT | st.integers(-(2**62), 2**62) | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
RECORDS = st.builds(
    Record,
    fingerprint=TEXT,
    status=st.sampled_from(["passed", "known", "watched"]),
    score=SHARE,
    scores=st.lists(SHARE, min_size=1, max_size=9),
    passes=st.integers(0, 9),
    output=LINES,
)
BASELINES = st.builds(
    Baseline,
    format=st.just(1),
    version=st.sampled_from(["1.0.0", "2.10.3-rc.1"]),
    fingerprint=st.just(""),
    accepted=st.lists(st.builds(Accepted, reason=TEXT, cases=LINES), max_size=2),
    prompt=st.builds(
        PromptText,
        template=st.just("jinja"),
        messages=st.lists(st.builds(TextMessage, role=st.just("user"), content=LINES), min_size=1, max_size=2),
        partials=st.dictionaries(TEXT, LINES, max_size=2),
        params=st.dictionaries(TEXT, DATA | st.floats(allow_nan=False, allow_infinity=False), max_size=3),
    ),
    model_fingerprint=TEXT,
    model=st.builds(Identity, flags=TEXT),
    cases=st.dictionaries(TEXT, RECORDS, max_size=3),
)


@given(BASELINES)
def test_a_baseline_round_trips_and_is_still_sealed(baseline):
    written = dump(baseline.sealed())
    read = parse(written, "baselines/x.json")
    assert read == baseline.sealed() == read.sealed()
    assert dump(read) == written


@given(st.lists(DATA, max_size=3))
def test_the_yaml_that_commands_write_reads_back_the_same(values):
    assert parse_yaml(to_yaml(values), "x.yaml") == values


# Each word in capitals is a place to edit.
FILES = {
    "promptreg.yaml": """
        models:
          default: {provider: openai, base_url: "http://127.0.0.1:9/v1", model: MODEL, params: {stop: STOP}}
          other: {provider: openai, base_url: "http://127.0.0.1:9/v1", model: OTHER}
        links: {shared/all.yaml: ["*"]}
        """,
    "prompts/one.md": '---\nparams: {user: USER}\n---\nONE {% include "_parts/outer.md" %}',
    "prompts/deep/two.yaml": "model: other\nmessages: [{role: user, content: 'TWO {% include \"_parts/\" ~ kind %}'}]",
    "prompts/three.txt": 'THREE {% include "one.txt.j2" %} {{ input }}',
    "prompts/one.txt.j2": "PIECE",
    "prompts/_parts/outer.md": 'OUTER {% include "_parts/inner.md" %}',
    "prompts/_parts/inner.md": "INNER",
    "prompts/_parts/picked.md": "PICKED",
    "cases/one.csv": "id,input\na,CELL\nb,file://data/long text.txt",
    "cases/one/more.yaml": "- {id: c, turns: [{user: FIRST}, {user: SECOND}]}",
    "cases/deep/two.json": json.dumps({"defaults": {"vars": {"kind": "picked.md"}}, "cases": [{"id": "d"}]}),
    "cases/three.yaml": "- {id: e, input: SOURCE, relations: [{transform: append, text: ADDED}]}",
    "shared/all.yaml": "- {id: f, vars: {kind: inner.md, input: 'file://data/shared.txt'}}",
    "data/long text.txt": "LONG",
    "data/shared.txt": "SHARED",
}
PLACES = [
    (name, word)
    for name, text in FILES.items()
    for word in "".join(char if char.isupper() else " " for char in text).split()
]


def requests_of(folder):
    project, found = open_project(folder), {}
    for name in project.prompt_files:
        prompt = project.prompt(name)
        model = project.config.models[prompt.model].model
        found |= {
            (name, key): (model, case.later_turns, variant_of(project, name).script(case))
            for key, case in project.cases(name).items()
        }
    return found


@pytest.mark.parametrize("committed", [False, True])
@settings(max_examples=40)
@given(st.lists(st.sampled_from(PLACES), min_size=1, max_size=2, unique=True))
def test_selection_never_misses_a_case_whose_request_changed(committed, edits):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder, None)
        for name, text in FILES.items():
            project.write(name, text)
        project.git("init", "-q", "-b", "main")
        project.commit()
        project.git("switch", "-q", "-c", "change")
        before = requests_of(Path(folder))
        for name, word in edits:
            project.replace(name, word, f"{word}x")
        if committed:
            project.commit()
        changed = {key for key, request in requests_of(Path(folder)).items() if request != before[key]}
        plan = pipeline.plan(Workspace(open_project(Path(folder))), Selection())
        assert changed
        assert changed <= {(prompt.name, case.id) for prompt in plan.prompts for case in prompt.cases}
