import collections
import csv
import itertools
import json

import jsonschema
import pytest
import yaml
from projects import PROMPT, RIGHT, ROOT


def findings(project, *args):
    project.server.requests.clear()
    project.run("audit", *args, "--csv", "../review.csv", "--markdown", "../review.md", code=0)
    assert not project.server.requests
    with open(project.folder.parent / "review.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_history_shows_which_cases_tell_nothing(project):
    seen = collections.Counter()

    def answer(call):
        seen[call.text] += 1
        wrong = {"never": True, "flaky": seen[call.text] == 1, "fixed": "Edit" not in call.text}
        return "=wrong()" if wrong.get(call.input) else "right"

    project.server.answer = answer
    project.cases("always", "never", "flaky", "fixed", "steady too")
    for words in ("Edit.", "Again.", "More."):
        project.bless()
        project.commit()
        project.edit(words)
    found = findings(project)
    assert [(row["finding"], row["case"]) for row in found] == [
        ("stale baseline", ""),
        ("never passes", "never"),
        ("chronically flaky", "flaky"),
        ("always passes", "always"),
        ("always passes", "steady too"),
    ]
    assert found[1]["answer"] == "'=wrong()"
    assert all(row["what to do"] for row in found)
    assert "=wrong()" in (project.folder.parent / "review.md").read_text()


def bless_versions(project, versions):
    for number in range(versions):
        project.edit(f"Rule {number}.")
        project.bless()
        project.commit()


def test_one_miss_long_ago_is_healthy(project):
    calls = itertools.count()
    project.server.answer = lambda call: "right" if next(calls) else "wrong"
    project.cases("a")
    bless_versions(project, 5)
    assert findings(project) == []


def test_a_rare_miss_in_every_version_is_healthy(project):
    seen = collections.Counter()

    def answer(call):
        seen[call.text] += 1
        return "wrong" if seen[call.text] == 1 else "right"

    project.server.answer = answer
    project.configure(samples=15)
    project.cases("a")
    bless_versions(project, 3)
    assert findings(project) == []


def test_a_record_that_edits_did_not_reach_counts_once(project):
    calls = itertools.count()
    project.server.answer = lambda call: "right" if next(calls) % 3 else "wrong"
    project.replace("prompts/order.yaml", "Be helpful.", "{% if input == 'z' %}Be helpful.{% endif %}Hello.")
    project.cases("a")
    bless_versions(project, 3)
    assert findings(project) == []


def test_a_case_that_always_passes_is_to_be_kept_if_it_guards_a_line(project):
    project.cases("a")
    bless_versions(project, 3)
    [row] = findings(project)
    assert row["what to do"].startswith("Keep it if `promptreg coverage` shows that it guards a line.")


def test_saved_runs_on_other_models_count(project):
    project.configure(models={name: project.model(model=name) for name in ("small", "tiny")})
    project.server.answer = lambda call: "wrong" if (call.body["model"], call.input) == ("tiny", "b") else "right"
    project.release()
    assert findings(project) == []
    for name in ("small", "tiny"):
        project.run("check", "--model", name, "--json", f"../{name}.json")
    assert [row["case"] for row in findings(project, "../small.json", "../tiny.json")] == ["a", "c"]


def test_duplicates_empty_cases_and_orphans_are_listed(blessed):
    twins = [
        {"id": key, "input": text, "assert": RIGHT}
        for key, text in (("x", "Where is order 1?"), ("y", "where is order 22"))
    ]
    blessed.cases(*twins, {"id": "z", "input": "Hello"})
    blessed.bless()
    blessed.write("prompts/bare.yaml", PROMPT)
    blessed.write("baselines/gone.json", blessed.read("baselines/order.json"))
    blessed.cases("a", prompt="nobody")
    assert [(row["finding"], row["where"], row["detail"]) for row in findings(blessed)] == [
        ("orphaned baseline", "baselines/gone.json", ""),
        ("orphaned cases", "cases/nobody.yaml", ""),
        ("no cases", "prompts/bare.yaml", ""),
        ("asserts nothing", "cases/order.yaml:11", ""),
        ("near-duplicate", "cases/order.yaml:6", "of x"),
    ]


@pytest.mark.parametrize(
    ("kind", "file", "typo"),
    [
        ("config", "promptreg.yaml", "provider"),
        ("prompt", "prompts/order.yaml", "role"),
        ("cases", "cases/order.yaml", "assert"),
    ],
)
def test_the_editors_schema_takes_the_example_and_finds_a_typo(project, kind, file, typo):
    schema, text = json.loads(project.run("schema", kind, code=0).out), (ROOT / file).read_text()
    jsonschema.validate(yaml.safe_load(text), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(text.replace(f"{typo}:", f"{typo}s:")), schema)
