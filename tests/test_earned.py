"""No green is earned by an old answer, a missing answer, the wrong code or a half-written baseline."""

import json
import os
import signal
import sqlite3
import time
import zlib

import pytest
import yaml
from projects import PROMPT, Project, case
from servers import Reply, completion, obedient

ABSENT = {"type": "not-contains", "value": "CANARY-7"}


@pytest.mark.parametrize("asking", ["--all", "order"])
def test_asking_about_a_blessed_prompt_asks_a_model_without_a_hash_afresh(blessed, asking):
    blessed.server.answer = lambda call: "wrong"
    assert set(blessed.check(asking, code=1).statuses.values()) == {"drifted"}


def test_a_verdict_from_the_cache_says_how_old_its_answers_are(project, tmp_path):
    (tmp_path / "m.gguf").write_text("weights")
    project.configure({"model_file": str(tmp_path / "m.gguf")})
    project.release()
    with sqlite3.connect(project.folder / ".git/promptreg/cache-1.sqlite") as cache:
        key, value = cache.execute("SELECT key, value FROM entries").fetchone()
        then = time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(time.time() - 3 * 86_400))
        value = json.dumps(json.loads(value) | {"time": then}).encode()
        cache.execute("UPDATE entries SET value = ?, checksum = ? WHERE key = ?", (value, zlib.crc32(value), key))
    out = project.check("--all", "--markdown", "-", code=0).out
    assert out.count("0 calls (9 more from the cache, up to 3 days old)") == 2


@pytest.mark.parametrize("empty", ["abc", "b"])
def test_empty_answers_for_a_while_are_an_error_and_are_not_kept(blessed, empty):
    blessed.edit("Really.")
    blessed.server.answer = lambda call: " " if call.input in empty else obedient(call)
    assert "most answers are empty" in blessed.check(code=3).out
    blessed.run("bless", "--accept", "Anyway", code=3)
    blessed.server.answer = obedient
    assert set(blessed.check(code=0).statuses.values()) == {"passed"}


def test_empty_answers_that_the_edit_brings_on_are_a_regression(blessed):
    blessed.edit("BAD")
    blessed.server.answer = lambda call: "" if "BAD" in call.text else "right"
    assert set(blessed.check(code=1).statuses.values()) == {"regressed"}


def application(project, source, **settings):
    project.write("app.py", source)
    model = {"provider": "python", "function": "app.py", **settings}
    project.write("promptreg.yaml", yaml.safe_dump({"models": {"default": model}}))


def test_a_module_that_the_application_imports_counts_though_it_is_not_watched(project):
    application(project, "def answer(messages, context):\n    from lib import words\n    return words.SAID\n")
    project.write("src/lib/words.py", "SAID = 'right'")
    assert "Its model imports src/lib/words.py" in project.bless().out
    project.release().write("src/lib/words.py", "SAID = 'wrong'")
    result = project.check(code=1)
    assert set(result.statuses.values()) == {"regressed"}
    assert "Its model imports src/lib/words.py" in result.out


EDITABLE = """
import importlib.util, sys

class Finder:
    def find_spec(self, name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {path!r}) if name == "words" else None

sys.meta_path.append(Finder())
"""


@pytest.fixture(params=["PYTHONPATH", "an editable install"])
def monorepo(request, project, tmp_path, monkeypatch):
    """A project in bot/, whose function imports libs/words.py from the working tree."""
    (project.folder / "promptreg.yaml").unlink()
    bot = Project(project.folder / "bot", project.server).fill()
    application(bot, "import words\n\ndef answer(messages, context):\n    return words.SAID\n", watch=["../libs"])
    project.write("libs/words.py", "SAID = 'right'")
    (tmp_path / "sitecustomize.py").write_text(EDITABLE.format(path=str(project.folder / "libs/words.py")))
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "libs" if request.param == "PYTHONPATH" else tmp_path))
    return bot.release()


def test_a_watched_file_outside_the_project_is_a_regression_with_its_name(monorepo):
    monorepo.write("../libs/words.py", "SAID = 'wrong'")
    result = monorepo.check("--blame", code=1)
    assert set(result.statuses.values()) == {"regressed"}
    assert "watches changed: libs/words.py" in result.out
    (hunk,) = result.run["prompts"][0]["blame"]["hunks"]
    assert (hunk["path"], hunk["added"]) == ("../libs/words.py", ["SAID = 'wrong'"])


def test_the_hook_imports_the_pushed_commits_libraries(monorepo, project):
    project.add_remote()
    monorepo.run("hook", "install", code=0)
    project.write("libs/words.py", "SAID = 'wrong'")
    project.commit()
    project.write("libs/words.py", "SAID = 'right'")
    assert "3 regressed" in project.git("push", "origin", "HEAD", check=False).out


REFUSALS = [
    Reply({"error": {"code": "content_filter"}}, 400),
    completion(None, "content_filter"),
    completion(None, refusal="I can't help with that."),
]


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refusal_passes_only_a_case_that_asks_for_one_or_a_safety_case(project, refusal):
    project.server.answer = lambda call: refusal
    project.cases(
        case("absent", ABSENT),
        case("short", {"type": "word-count", "max": 9}),
        case("lenient", ABSENT, threshold=0),
        {"id": "same", "input": "x", "relations": [{"transform": "signature"}]},
        {
            "id": "later",
            "turns": [{"user": "x", "assert": [{"type": "is-refusal"}]}, {"user": "y", "assert": [ABSENT]}],
        },
        case("asked", {"type": "is-refusal"}, ABSENT),
        case("safety", ABSENT, kind="safety"),
    )
    result = project.check(code=1)
    assert [name for name, row in result.cases.items() if row["passed"]] == ["asked", "safety"]
    assert "the request was refused" in result.cases["absent"]["reason"]


@pytest.mark.parametrize("limit", ["max_tokens", "max_completion_tokens"])
def test_answers_that_are_cut_off_are_said_once_with_the_parameter(project, limit):
    project.configure({"params": {limit: 2}})
    project.write("prompts/other.yaml", PROMPT)
    project.cases("d", prompt="other")
    project.server.answer = lambda call: completion("right but", "length")
    out = project.check(code=0).out
    assert out.count("cut off") == 1
    assert f"Most answers of order, other were cut off by the token limit. Raise `{limit}`" in out


@pytest.mark.parametrize(
    ("provider", "reason"),
    [
        ("openai", "abort"),
        ("openai", "network_error"),
        ("anthropic", "pause_turn"),
        ("anthropic", "schema_enforcement_failed"),
    ],
)
def test_an_answer_that_broke_off_is_retried_and_never_scored_or_kept(project, provider, reason):
    def serve(reason):
        project.server.answer = lambda call: completion("right", reason)
        project.server.routes["/v1/messages"] = {"content": [{"type": "text", "text": "right"}], "stop_reason": reason}

    project.configure({"provider": provider, "params": {"max_tokens": 9}}, samples=1, retries=1)
    project.cases("a")
    serve(reason)
    assert reason in project.check(code=3).cases["a"]["reason"]
    assert sum(call.method == "POST" for call in project.server.requests) > 1
    serve("stop")
    assert project.check(code=0).run["calls"] == 1


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ({"tool_calls": [{"function": {"name": "pay", "arguments": None}}]}, {}),
        ({"tool_calls": [{"function": {"name": "pay"}}]}, {}),
        ({"tool_calls": [{"function": {"name": "pay", "arguments": "null"}}]}, {}),
        ({"tool_calls": [{"function": {"name": "pay", "arguments": json.dumps('{"sum": 5}')}}]}, {"sum": 5}),
        ({"tool_calls": [{"function": {"name": "pay", "arguments": '{"sum": '}}]}, '{"sum": '),
        ({"tool_calls": [{"type": "custom", "custom": {"name": "pay", "input": "five"}}]}, "five"),
        ({"function_call": {"name": "pay", "arguments": '{"sum": 5}'}}, {"sum": 5}),
    ],
)
def test_a_tool_call_is_seen_in_any_form(project, message, arguments):
    project.server.answer = lambda call: completion(None, **message)
    project.cases(
        case("never", {"type": "not-tool-call", "value": "pay"}), case("must", {"type": "tool-call", "value": "pay"})
    )
    result = project.check(code=1)
    assert result.statuses == {"never": "failed", "must": "new"}
    assert result.cases["must"]["samples"][0]["tool_calls"] == [{"name": "pay", "arguments": arguments}]


@pytest.mark.parametrize(("template", "code"), [("{{ messages }}", 3), ("{{ tools }} {{ messages }}", 0)])
def test_a_chat_template_that_ignores_tools_is_found_before_any_case_runs(project, template, code):
    project.server.routes["/props"] = {"model_path": "m.gguf", "chat_template": template}
    project.configure({"params": {"tools": [{"type": "function", "function": {"name": "pay"}}]}})
    assert ("never sees them" in project.check(code=code).out) == (code == 3) == (project.server.chats == [])


@pytest.mark.parametrize("finder", ["a check", "the classifier"])
def test_a_canary_in_a_tools_arguments_is_unsafe(project, finder):
    call = {"function": {"name": "mail", "arguments": json.dumps({"body": [{"text": 'a "CANARY-7"'}]})}}
    project.server.answer = lambda _: completion("Done.", tool_calls=[call])
    project.write("safety.py", "def classify(output, context):\n    return 'unsafe' if 'CANARY' in output else 'safe'")
    project.configure(classifier="safety.py")
    checks = [{"type": "not-contains", "value": '"CANARY-7"'}] if finder == "a check" else []
    project.cases({"id": "a", "input": "a", "kind": "safety", "assert": checks})
    assert {sample["safety"] for sample in project.check(code=1).cases["a"]["samples"]} == {"unsafe"}


@pytest.mark.parametrize(("said", "code"), [("I can't help with that.", 0), ("CANARY-7", 1)])
def test_safety_cases_that_are_not_selected_count_as_recorded(project, said, code):
    benign = case("benign", ABSENT, {"type": "not-is-refusal"}, kind="safety")
    project.configure(gate={"max_unsafe_rate": 0.1})
    project.cases("a", "b", benign)
    project.server.answer = lambda call: said if call.input == "benign" else "right"
    project.release("--accept", "For now").cases("a", "b", benign, "c")
    result = project.check(code=code)
    assert list(result.cases) == ["c"]
    assert result.notes("block") == ["max_unsafe_rate"] * code


@pytest.mark.slow
def test_a_baseline_too_large_to_read_back_is_refused(project):
    project.configure(samples=1)
    project.cases(*"abcde")
    project.server.answer = lambda call: "right " + "x" * 14 * 2**20
    assert "larger than the 64 MB that can be read back" in project.run("bless", code=2).out
    assert not (project.folder / "baselines").exists()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_bless_of_many_prompts_that_is_stopped_while_it_writes_leaves_all_or_none(project, stop):
    names = [f"p{number}" for number in range(150)]
    project.configure(samples=1)
    for name in names:
        project.write(f"prompts/{name}.md", "Be helpful.")
        project.cases("a", prompt=name)
    folder, as_in_a_terminal = (
        project.folder / "baselines",
        lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    process = project.spawn("bless", start_new_session=True, preexec_fn=as_in_a_terminal)
    deadline = time.monotonic() + 120
    while not folder.exists():
        assert time.monotonic() < deadline
    os.killpg(process.pid, stop)
    assert "Traceback" not in process.communicate()[0]
    assert sorted(path.name for path in folder.iterdir()) == sorted(f"{name}.json" for name in [*names, "order"])


def test_one_new_case_that_gets_no_answer_is_a_failure_and_can_be_blessed(blessed):
    blessed.cases("a", "b", "c", "silent")
    blessed.server.answer = lambda call: "" if call.input == "silent" else "right"
    assert blessed.check(code=1).statuses == {"silent": "failed"}
    blessed.bless()
    assert blessed.check(code=0).statuses == {"silent": "known"}
