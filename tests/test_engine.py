"""The engine keeps the model busy, its verdicts do not depend on timing, and each kind of part is one new file."""

import asyncio
import itertools
import random
import threading
import time

import pytest
from servers import Reply, obedient, wait_until


@pytest.mark.parametrize("slow", ["a", "c"])
def test_a_suspect_is_confirmed_while_another_case_is_still_screened(blessed, slow):
    def answer(call):
        if call.input == slow:
            wait_until(lambda: any(chat.input == "b" and "BREAK" not in chat.text for chat in blessed.server.chats))
        return obedient(call)

    blessed.server.answer = answer
    blessed.edit("BREAK b.")
    assert blessed.check(code=1).statuses == {"a": "passed", "b": "regressed", "c": "passed"}


def test_all_suspects_and_both_sides_of_their_pairs_are_in_flight_together(blessed):
    met = threading.Event()

    def answer(call):
        if len(blessed.server.chats) > 9 and not met.is_set():
            wait_until(lambda: len(blessed.server.chats) >= 9 + 3 * 2 * 3)
            met.set()
        elif not met.is_set():
            screened.wait()
        return obedient(call)

    screened, blessed.server.answer = threading.Barrier(9, timeout=30), answer
    blessed.configure(concurrency=64)
    blessed.edit("BAD")
    blessed.check(code=1)
    assert met.is_set()


@pytest.mark.slow
def test_the_result_is_the_same_at_any_concurrency_and_in_any_order_of_replies(project):
    def answer(call):
        time.sleep(random.random() / 500)
        rate = 0.1 if "BAD" in call.text and int(call.input) % 2 else 0.8
        return "right" if random.Random(f"{call.seed} {call.text}").random() < rate else "wrong"

    def result(concurrency):
        project.configure(concurrency=concurrency)
        run = project.check("--no-cache", code=1)
        return run.run["calls"], [(case["status"], case["evidence"]) for case in run.cases.values()]

    project.cases(*map(str, range(40)))
    project.server.answer = answer
    project.release().edit("BAD")
    assert result(1) == result(64)


def test_a_check_runs_inside_a_callers_event_loop(blessed):
    async def caller():
        return blessed.check("--all", code=0).statuses

    assert set(asyncio.run(caller()).values()) == {"passed"}


@pytest.mark.parametrize("failing", ["model", "judge", "embeddings"])
def test_retries_count_against_max_calls(project, failing):
    checks = {"judge": "llm-rubric", "embeddings": "similar", "model": "contains"}
    project.configure(retries=2, judge="default", embeddings="default")
    project.cases(*({"id": text, "input": text, "assert": [{"type": checks[failing], "value": text}]} for text in "ab"))
    down = Reply("down", 500, {"retry-after-ms": "1"})
    project.server.routes["/v1/embeddings"] = down
    project.server.answer = lambda call: down if failing == "model" or "You grade" in call.text else "right"
    project.check("--max-calls", 7, code=3)
    assert sum(call.method == "POST" for call in project.server.requests) == 7


def test_a_greeting_counts_against_max_calls(project):
    project.server.routes["/v1/models"] = Reply("restricted", 403)
    project.check("--max-calls", 2, code=3)
    assert len(project.server.chats) == 2


@pytest.mark.parametrize("status", [401, 404, 500])
def test_a_judge_that_fails_is_named_once(project, status):
    project.configure(judge="strong", models={"strong": project.model()})
    project.cases(*({"id": text, "input": text, "assert": [{"type": "llm-rubric", "value": "x"}]} for text in "abcdef"))
    project.server.answer = lambda call: Reply("no", status) if "You grade" in call.text else obedient(call)
    result = project.check(code=3)
    said = [sample["error"] for case in result.cases.values() for sample in case["samples"]]
    said += [note["text"] for note in result.run["notes"]]
    assert {(text.count("llm-rubric"), text.count('model "strong"')) for text in said} == {(1, 1)}


@pytest.mark.parametrize(("option", "first", "last"), [("--model", "a", "b"), ("--base", "nowhere", "main")])
def test_an_option_that_is_given_twice_names_the_value_that_is_used(project, option, first, last):
    project.configure(models={name: project.model(model=name) for name in "ab"})
    out = project.release().check(option, first, f"{option}={last}", code=0).out
    assert f'warning: {option} takes one value, so only the last, "{last}", is used.' in out
    assert all(call.body["model"] == "b" for call in project.server.chats)
    assert "warning" not in project.run("check", "--tag", "x", "--tag", "y", code=0).out


NEW_FILES = {
    "prompts/sources/arrows.py": """
        from promptreg.core.formats.baseline import TextMessage
        from promptreg.prompts.sources import Draft, MessagePlace, Source
        from promptreg.core.schema import PromptFile

        def read(file):
            lines = [line.split("> ") for line in file.text.splitlines()]
            messages = [TextMessage(role=role, content=[content]) for role, content in lines]
            return Draft(PromptFile(), {}, messages, [MessagePlace(n, n) for n in range(1, len(lines) + 1)])

        ARROWS = Source((".chat.txt",), read)
        """,
    "checks/repeats.py": """
        from promptreg.checks.base import Score, check

        @check()
        def says_twice(context):
            return Score(context.output.count(context.value) == 2)
        """,
}


def test_a_new_format_or_check_is_one_new_file(project, source_repository, monkeypatch):
    for name, text in NEW_FILES.items():
        source_repository.write(f"promptreg/{name}", text)
    monkeypatch.setenv("PYTHONPATH", str(source_repository.folder))
    project.write("prompts/new.chat.txt", "system> Be helpful.\nuser> {{ input }}\n")
    project.cases("a", {"id": "x", "input": "x x", "assert": [{"type": "says-twice", "value": "x"}]}, prompt="new")
    output, _ = project.spawn("check", "new").communicate()
    assert "pass · 2 new" in output, output


def test_half_a_pair_is_never_held_against_the_other_half_of_another_day(blessed):
    blessed.edit("Really.")
    edited = itertools.count()

    def answer(call):
        if "Really" not in call.text or call.input != "b":
            return "right"
        return "wrong" if next(edited) < 3 else Reply("down", 500)

    blessed.server.answer = answer
    blessed.check(code=3)
    blessed.server.answer = lambda call: "wrong"
    assert blessed.check(code=0).statuses["b"] == "drifted"


def test_a_plugins_check_may_run_an_event_loop_of_its_own(project, monkeypatch):
    project.write("site/p-1.dist-info/METADATA", "Name: p\nVersion: 1\n")
    project.write("site/p-1.dist-info/entry_points.txt", "[promptreg.checks]\nslow = slow:slow\n")
    project.write(
        "site/slow.py",
        "from asyncio import *\nfrom promptreg.plugin import Score\nslow = lambda _: run(sleep(0, Score(True)))",
    )
    project.cases({"input": "a", "assert": [{"type": "slow"}]})
    monkeypatch.setenv("PYTHONPATH", "site")
    assert "pass · 1 new" in project.spawn("check").communicate()[0]


def test_a_judge_on_the_models_own_server_waits_for_the_first_samples(project):
    project.configure(judge="strong", models={"strong": project.model(model="strong")}, concurrency=1)
    project.cases(*({"input": text, "assert": [{"type": "llm-rubric", "value": "x"}]} for text in "abcdef"))
    project.server.answer = lambda call: '{"score": 1}' if "You grade" in call.text else obedient(call)
    project.check(code=0)
    assert [name for name, _ in itertools.groupby(call.body["model"] for call in project.server.chats)] == [
        "m",
        "strong",
    ]
