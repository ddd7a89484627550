"""Drift lets a failing case through, so it takes the blessed request, the blessed model and a real answer."""

import itertools
import json

import pytest
import yaml
from projects import PROMPT, case
from servers import completion, obedient
from test_apps import FUNCTION, MAIN, app, doing

NO_ANSWERS = {
    "empty": "",
    "blank": " \n",
    "null": completion(None),
    "filtered": completion(None, "content_filter"),
    "all spent on reasoning": completion(None, "length"),
}


def from_call(project, number, reply):
    """From this call on, the server gives only that reply."""
    calls = itertools.count(1)
    usual = project.server.answer
    project.server.answer = lambda call: usual(call) if next(calls) < number else reply


def statuses(result):
    return set(result.statuses.values())


def drift(project, cases="b"):
    project.server.answer = lambda call: "wrong" if call.input in cases else obedient(call)


@pytest.mark.parametrize("reply", NO_ANSWERS.values(), ids=NO_ANSWERS)
def test_a_broken_prompt_is_an_error_when_answers_stop_from_the_tenth_call(project, reply):
    project.configure(concurrency=1)
    project.release().edit("BAD")
    from_call(project, 10, reply)
    assert statuses(project.check(code=3)) == {"error"}


@pytest.mark.parametrize("first_empty", range(2, 16, 2))
def test_no_start_of_an_outage_lets_a_broken_prompt_through(project, first_empty):
    project.cases("a")
    project.release().edit("BAD")
    from_call(project, first_empty, "")
    assert project.check().code in (1, 3)


@pytest.mark.parametrize("reply", ["empty", "filtered"])
def test_the_run_after_an_outage_asks_again(project, reply):
    project.cases("a")
    project.release().edit("BAD")
    from_call(project, 7, NO_ANSWERS[reply])
    project.check(code=3)
    project.server.answer = obedient
    assert statuses(project.check(code=1)) == {"regressed"}


def test_pairs_that_an_outage_emptied_do_not_clear_many_small_drops(project):
    words = list("abcdefghijklmnop")
    project.cases(*(case(str(n), {"type": "keywords", "value": words, "threshold": 0.5}) for n in range(12)))
    project.server.answer = lambda call: " ".join(words["BAD" in call.text :])
    project.release().edit("BAD")
    from_call(project, 37, "")
    assert project.check(code=3).notes("error") == ["small_drops"]


def test_an_apps_own_words_for_an_empty_reply_are_no_answer(project):
    app(project, doing(['return ask(" ".join(RULES), question)["content"] or "Sorry."']), cases="a").release()
    project.replace("app/main.py", "Be brief.", "BAD")
    from_call(project, 4, "")
    assert statuses(project.check(code=3)) == {"error"}


def test_drift_is_still_drift_when_an_answer_is_empty_now_and_then(blessed):
    calls = itertools.count()
    blessed.server.answer = lambda call: "right" if call.input != "b" else "wrong" if next(calls) % 5 else ""
    blessed.edit("Really.")
    assert blessed.check(code=0).statuses["b"] == "drifted"


def with_schema(project, where, fields):
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in fields}}
    response_format = {"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}}
    if where == "the config":
        project.configure({"params": response_format})
    elif where == "a dotprompt":
        (project.folder / "prompts/order.yaml").unlink(missing_ok=True)
        head = yaml.safe_dump({"output": {"format": "json", "schema": schema}}, sort_keys=False)
        project.write("prompts/order.prompt", f"---\n{head}---\n{{{{input}}}}")
    else:
        tools = {"tools": [{"type": "function", "function": {"name": "say", "parameters": schema}}]}
        params = tools if where == "a tool" else response_format
        project.write("prompts/order.yaml", PROMPT + yaml.safe_dump({"params": params}, sort_keys=False))


def right_if_it_thinks_first(call):
    sent = json.dumps(call.body)
    return "right" if sent.index('"think"') < sent.index('"answer"') else "wrong"


@pytest.mark.parametrize("where", ["the prompt", "the config", "a tool", "a dotprompt"])
def test_a_reordered_schema_is_paired_with_the_blessed_order(project, where):
    project.server.answer = right_if_it_thinks_first
    with_schema(project, where, ["think", "answer"])
    project.release()
    with_schema(project, where, ["answer", "think"])
    row = project.check(code=1).cases["a"]
    assert row["status"] == "regressed"
    assert row["evidence"]["blessed_passes"] == row["evidence"]["pairs"]


def test_a_baseline_whose_keys_were_sorted_cannot_show_drift(project):
    project.server.answer = right_if_it_thinks_first
    with_schema(project, "the prompt", ["think", "answer"])
    project.bless()
    project.write("baselines/order.json", json.dumps(project.baseline(), sort_keys=True))
    project.commit()
    project.git("switch", "-q", "-c", "change")
    with_schema(project, "the prompt", ["answer", "think"])
    project.edit("Really.")
    assert statuses(project.check(code=1)) == {"regressed"}


@pytest.fixture(params=["its name", "its address", "its weights", "what the server runs"])
def switch_to_tiny(request, project, new_server, monkeypatch, tmp_path):
    """Blesses on a good model, and returns a function that brings in a bad one without a change of the config."""
    weights = tmp_path / "m.gguf"
    weights.write_text("big")
    monkeypatch.setenv("MODEL", "big")
    monkeypatch.setenv("URL", project.server.url)
    model = {"model": "${MODEL}", "base_url": "${URL}/v1"}
    project.configure(model | ({"model_file": str(weights)} if request.param == "its weights" else {}))
    project.release()

    def switch():
        server = project.server
        if request.param == "its name":
            monkeypatch.setenv("MODEL", "tiny")
        elif request.param == "its weights":
            weights.write_text("tiny")
        elif request.param == "its address":
            server = new_server()
            monkeypatch.setenv("URL", server.url)
        served = "served-1" if request.param == "its name" else "tiny"
        server.answer = lambda call: completion("wrong", model=served)

    return switch


def test_another_model_behind_the_same_config_blocks_a_harmless_edit(project, switch_to_tiny):
    switch_to_tiny()
    project.edit("Really.")
    result = project.check(code=1)
    assert statuses(result) == {"regressed"}
    assert "this is not drift, since the " in result.cases["a"]["reason"]


def test_another_model_behind_the_same_config_is_blessed_only_with_an_accept(project, switch_to_tiny):
    switch_to_tiny()
    project.edit("Really.")
    project.run("bless", code=1)
    project.bless("--accept", "Cheaper")
    assert statuses(project.check(code=0)) == {"accepted"}


def test_another_model_that_does_as_well_is_for_review(project, monkeypatch):
    monkeypatch.setenv("MODEL", "big")
    project.configure({"model": "${MODEL}"})
    project.release().edit("Really.")
    monkeypatch.setenv("MODEL", "tiny")
    assert project.check(code=0).notes("review") == ["model_moved"]


def test_bless_sees_that_a_variable_names_another_model(project, monkeypatch):
    monkeypatch.setenv("MODEL", "big")
    project.configure({"model": "${MODEL}"})
    project.release()
    monkeypatch.setenv("MODEL", "tiny")
    project.bless()
    assert project.baseline()["model"]["model"] == "tiny"


@pytest.fixture
def tiny_is_set(project, monkeypatch):
    """Blessed on the model big, while this machine's variable names tiny, which answers wrongly."""
    monkeypatch.setenv("MODEL", "big")
    project.configure({"model": "${MODEL}"})
    project.server.answer = lambda call: "right" if call.body["model"] == "big" else "wrong"
    project.release()
    monkeypatch.setenv("MODEL", "tiny")
    return project


def test_a_change_that_only_sets_the_variable_is_a_switch_of_models(tiny_is_set):
    tiny_is_set.write("workflow.yml", "env: {MODEL: tiny}")
    assert statuses(tiny_is_set.check(code=1)) == {"regressed"}


def test_a_variable_that_differs_only_on_this_machine_runs_nothing(tiny_is_set):
    tiny_is_set.write("workflow.yml", "env: {COLOUR: red}")
    assert tiny_is_set.check(code=0).prompts == []


def test_a_newer_snapshot_behind_an_alias_may_drift(project):
    project.server.answer = lambda call: completion("right", model="m-2025-01-31")
    project.release().edit("Really.")
    project.server.answer = lambda call: completion("wrong", model="m-2026-02-01")
    assert statuses(project.check(code=0)) == {"drifted"}


def test_the_old_model_of_a_switch_must_answer_as_itself(blessed):
    blessed.server.answer = lambda call: completion("wrong", model="tiny")  # whichever model is asked for
    blessed.configure({"model": "tiny"})
    assert statuses(blessed.check(code=1)) == {"regressed"}


def test_drift_does_not_hold_up_a_rename(blessed):
    drift(blessed)
    for folder in ("prompts", "cases"):
        blessed.git("mv", f"{folder}/order.yaml", f"{folder}/parcel.yaml")
    assert blessed.check("--no-cache", code=0).statuses["b"] == "drifted"


def test_drift_does_not_hold_up_a_case_that_takes_more_samples(blessed):
    drift(blessed)
    blessed.cases("a", case("b", samples=4), "c")
    assert blessed.check("--no-cache", code=0).statuses == {"b": "drifted"}


TWO_CALLS = doing(
    [
        'draft = ask(" ".join(RULES), question)["content"]',
        'return ask(os.environ.get("POLISH", "Polish it."), draft, question)["content"]',
    ]
)
ONE_CALL = doing(['return ask(" ".join(RULES) + os.environ.get("POLISH", ""), question)["content"]'])
any_app = pytest.mark.parametrize("source", [ONE_CALL, TWO_CALLS], ids=["one call", "two calls"])


@any_app
def test_drift_does_not_hold_up_the_rewording_of_an_app(project, source):
    app(project, source, cases="b").release().replace("app/main.py", "Be brief.", "Be short.")
    drift(project)
    assert project.check(code=0).statuses == {"b": "drifted"}


@any_app
def test_an_app_whose_old_code_sends_something_else_has_not_drifted(project, monkeypatch, source):
    app(project, source, cases="b").release().replace("app/main.py", "Be brief.", "Be short.")
    monkeypatch.setenv("POLISH", "BAD")
    assert project.check(code=1).statuses == {"b": "regressed"}


def test_another_second_model_of_an_app_is_no_drift(project, monkeypatch):
    monkeypatch.setenv("MODEL", "big")
    models = {"second": project.model(provider="anthropic", model="${MODEL}")}
    app(project, cases="b", start=FUNCTION | {"model": ["default", "second"]}, settings={"models": models})
    project.release().replace("app/main.py", "Be brief.", "Be short.")
    monkeypatch.setenv("MODEL", "tiny")
    drift(project)
    assert project.check(code=1).statuses == {"b": "regressed"}


def test_drift_does_not_hold_up_a_comment_in_an_app(project):
    app(project, cases="b").release().write("app/main.py", MAIN + "# A comment.\n")
    drift(project)
    assert project.check("--no-cache", code=0).statuses == {"b": "drifted"}


def test_the_blessed_side_of_an_earlier_edit_is_not_taken_from_the_cache(project):
    source = doing(['return ask(open("app/rules.txt").read(), question)["content"]'])
    app(project, source, cases="b", watch=[]).write("app/rules.txt", "Be helpful.")
    project.release().write("app/rules.txt", "Be kind.")
    drift(project)
    project.check(code=0)
    project.server.answer = obedient
    project.write("app/rules.txt", "BAD")
    assert project.check(code=1).statuses == {"b": "regressed"}


def test_code_that_both_sides_share_cannot_pass_for_drift(project, tmp_path):
    build = tmp_path / "build.txt"
    build.write_text("9")
    source = doing([f'return ask("Be helpful.", question)["content"][: int(open({str(build)!r}).read())]'])
    app(project, source, cases="b").release().write("app/source_of_the_build.txt", "2")
    build.write_text("2")
    assert project.check().code == 1
