"""The daily loop: check --case, --failed and --watch, show and review."""

import json
import os
import pty
import select
import signal
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner
from projects import PROMPT, RIGHT, case
from servers import Reply, obedient, wait_until
from test_apps import app

from promptreg.cli import main


@pytest.fixture
def red(blessed):
    """b and c regress."""
    blessed.edit("BREAK b. BREAK c.")
    blessed.check(code=1)
    blessed.server.requests.clear()
    return blessed


def test_case_runs_only_the_named_ones_even_when_nothing_changed(project):
    project.write("prompts/other.yaml", PROMPT)
    project.cases("a", "order-1", "order-2", "x[1]", prompt="other")
    project.release()
    assert list(project.check("--case", "order*", code=0).cases) == ["order-1", "order-2"]
    assert {call.input for call in project.server.chats} == {"order-1", "order-2"}
    assert project.check("--case", "a", code=0).prompts == ["order", "other"]
    result = project.check("--case", "order:*", "--case", "x[1]", code=0)
    assert list(result.cases) == ["a", "b", "c", "x[1]"]
    assert "Only the cases that were named" in result.out
    assert 'no case "ordr-1". Did you mean' in project.run("check", "--case", "a", "--case", "ordr-1", code=2).out
    assert 'no case "b"' in project.run("check", "other", "--case", "b", code=2).out


def test_failed_reruns_what_blocked_until_nothing_does_and_then_everything(red):
    assert red.check("--failed", code=1).statuses == {"b": "regressed", "c": "regressed"}
    red.replace("prompts/order.yaml", "BREAK b.", "BREAK a.")
    result = red.check("--case", "b", code=0)
    assert result.statuses == {"b": "passed"}
    assert "Of its 3 cases, 1 was run and 1 passed." in result.out
    assert "Blocked earlier, and not run since: order: c." in red.run("show", code=0).out
    red.replace("prompts/order.yaml", "BREAK c.", "")
    assert red.check("--failed", code=0).statuses == {"c": "passed"}
    assert red.check("--failed", code=1).statuses == {"a": "regressed", "b": "passed", "c": "passed"}
    red.cases(case("renamed", input="a"), "b", "c")
    result = red.check("--failed", code=1)
    assert "is gone" in result.out
    assert result.cases["renamed"]["blocks"]
    assert red.git("status", "--porcelain").split() == ["M", "cases/order.yaml", "M", "prompts/order.yaml"]


def test_failed_reruns_what_could_not_be_evaluated_and_the_whole_of_a_prompt_under_its_threshold(blessed):
    blessed.edit("Kindly.")
    blessed.server.answer = lambda call: Reply("down", 500) if call.input == "a" else obedient(call)
    blessed.check(code=3)
    blessed.server.answer = obedient
    assert blessed.check("--failed", code=0).statuses == {"a": "passed"}
    blessed.configure(gate={"min_pass_rate": 1})
    blessed.edit("BREAK a.")
    blessed.check(code=1)
    assert list(blessed.check("--failed", code=1).cases) == ["a", "b", "c"]


def test_failed_keeps_the_model_of_the_last_run_even_after_a_run_that_broke_off(project):
    project.configure(models={"cheap": project.model(model="cheap")})
    project.release().server.answer = lambda call: "wrong" if call.body["model"] == "cheap" else "right"
    project.check("--model", "cheap", code=1)
    project.write("cases/order.yaml", "- bad: [")
    project.run("check", code=2)
    assert "could not evaluate" in project.run("show", code=0).out
    project.git("checkout", ".")
    assert project.check("--failed", code=1).run["model"] == "cheap"


def test_each_worktree_has_its_own_last_run_and_none_is_said(red, tmp_path):
    red.git("worktree", "add", "-q", str(tmp_path / "second"), "main")
    for command in (["show"], ["check", "--failed"]):
        assert "there is no last run" in red.run("-C", tmp_path / "second", *command, code=2).out
    next((red.folder / ".git/promptreg").glob("last-*")).write_bytes(b"junk")
    assert "Run `promptreg check` first" in red.run("show", code=2).out


def test_show_gives_what_was_sent_both_answers_and_each_check_with_no_call(red):
    red.write("prompts/order.yaml", "broken: [")
    out = red.run("show", code=0).out
    for part in ("system │ Be helpful. BREAK b.", "user │ b", "blessed │ right about b", "today │ wrong about b"):
        assert out.count(part) == 1
    assert "in 3 of 3 samples" in out
    assert '✗ contains: does not contain "right"' in out
    assert "about a" not in out
    assert "order was edited since this run" in out
    assert "✓ contains" in red.run("show", "order", "--case", "a", code=0).out
    assert 'the last run had no case "z"' in red.run("show", "--case", "z", code=2).out
    assert 'Did you mean "order"' in red.run("show", "ordr", code=2).out
    assert red.server.requests == []


def test_show_gives_what_an_app_sent(project):
    app(project, cases=["a"]).release().replace("app/main.py", "Be brief.", "BAD")
    project.check(code=1)
    assert "system │ Be helpful. BAD" in project.run("show", code=0).out


@pytest.mark.parametrize("word", ["word ", "订单"])
def test_the_json_of_seven_failing_cases_is_under_eight_kilobytes_and_one_case_is_whole(project, word):
    long = word * 400
    project.replace("prompts/order.yaml", "Be helpful.", f"Be helpful. {long}")
    project.cases(*(case(f"c{number}", *RIGHT * 4, input=f"{long} {number}?") for number in range(7)))
    project.server.answer = lambda call: f"{long} {'wrong' if 'BAD' in call.text else 'right'} {call.seed}"
    project.release().edit("BAD")
    project.check(code=1)
    text = project.run("show", "--json", "-", code=0).out
    (prompt,) = json.loads(text)["prompts"]
    assert len(text.encode()) < 8000
    assert len(prompt["cases"]) == 7
    assert "BAD" in prompt["diff"]
    for shown in prompt["cases"]:
        assert shown["sent"][-1]["content"].endswith(f"{shown['id'][1]}?")
        assert "right" in shown["blessed"]
        assert "wrong" in shown["answers"][0]["text"]
    whole = json.loads(project.run("show", "--case", "c3", "--json", "-", code=0).out)
    assert not whole["cut"]
    assert whole["prompts"][0]["cases"][0]["sent"][1]["content"] == f"{long} 3?"


def test_show_opens_the_page_from_outside_the_working_tree(red, tmp_path):
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    red.spawn("show", "--open", env=os.environ | {"BROWSER": str(browser)}).communicate()
    page = (tmp_path / "opened").read_text().strip().removeprefix("file://")
    assert "/.git/promptreg/" in page
    assert "2 regressed" in red.read(page)


class Terminal:
    """promptreg in a real pseudo-terminal."""

    def __init__(self, project, *args):
        self._screen, device = pty.openpty()
        self.process = project.spawn(*args, stdin=device, stdout=device, stderr=device)
        self._unread = b""
        os.close(device)

    def until(self, text):
        while text.encode() not in self._unread:
            assert select.select([self._screen], [], [], 120)[0], self._unread.decode()
            try:
                self._unread += os.read(self._screen, 4096)
            except OSError:
                pytest.fail(self._unread.decode())
        before, _, self._unread = self._unread.partition(text.encode())
        return before.decode()

    def answer(self, question, text):
        shown = self.until(question)
        os.write(self._screen, f"{text}\n".encode())
        return shown

    def end(self, text):
        self.until(text)
        code = self.process.wait()
        os.close(self._screen)
        return code


def test_review_accepts_each_case_for_its_own_reason_quarantines_and_blesses(red):
    red.edit("BREAK a.")
    red.write("cases/order.yaml", "# Mine.\n" + red.read("cases/order.yaml"))
    terminal = Terminal(red, "review")
    shown = terminal.answer("[s]kip: ", "x")
    assert all(part in shown for part in ("1 of 3", "+system: Be helpful. BREAK a.", "right about a", "wrong about a"))
    for choice, reason in (("a", "A person answers now"), ("q", 'The case is "wrong"'), ("accept", "Another reason")):
        terminal.answer("[s]kip: ", choice)
        terminal.answer("Reason", reason)
    assert terminal.end("Blessed order: 1.0.0 → 2.0.0") == 0
    accepted = {accept["reason"]: accept["cases"] for accept in red.baseline()["accepted"]}
    assert accepted == {"A person answers now": ["a"], "Another reason": ["c"], 'The case is "wrong"': ["b@base"]}
    assert red.read("cases/order.yaml").startswith("# Mine.\n")
    red.commit()
    assert red.check(code=0).statuses == {"a": "accepted", "b": "quarantined", "c": "accepted", "b@base": "accepted"}


def test_review_blesses_nothing_after_a_skip_and_offers_the_reasons_again(red):
    terminal = Terminal(red, "review")
    for question, text in (("[s]kip: ", "a"), ("Reason", "On purpose"), ("[s]kip: ", "s")):
        terminal.answer(question, text)
    assert terminal.end("Nothing was blessed") == 1
    assert red.baseline()["version"] == "1.0.0"
    assert red.server.chats == []
    red.replace("prompts/order.yaml", " BREAK c.", "")
    terminal = Terminal(red, "review")
    terminal.answer("[s]kip: ", "a")
    terminal.answer("[On purpose]: ", "")
    assert terminal.end("Blessed order") == 0
    assert red.baseline()["accepted"][0]["reason"] == "On purpose"


def test_review_does_not_ask_again_about_a_case_that_was_quarantined(red):
    red.cases("a", case("b", quarantine="Wrong case"), "c")
    terminal = Terminal(red, "review")
    assert "1 of 1" in terminal.answer("[s]kip: ", "a")
    terminal.answer("Reason", "no")
    terminal.answer("Reason", "On purpose")
    assert terminal.end("Blessed order") == 0
    assert [accept["reason"] for accept in red.baseline()["accepted"]] == ["Wrong case", "On purpose"]


def test_review_accepts_a_finding_about_the_whole_prompt(project):
    from test_cost import counting

    project.server.answer = counting()
    project.configure(gate={"max_cost_growth": 0.3})
    project.release().edit("WORDY")
    terminal = Terminal(project, "review")
    assert "700% more tokens" in terminal.answer("[s]kip: ", "a")
    terminal.answer("Reason", "Longer is better")
    assert terminal.end("Blessed order") == 0
    assert project.baseline()["accepted"][0]["findings"] == ["max_cost_growth"]


def test_without_a_terminal_review_names_a_bless_command_that_works(red):
    command = red.run("review", code=2).out.split("`")[-2]
    assert command == 'promptreg bless --accept "REASON" --case b --case c'
    assert red.server.chats == []
    subprocess.run(f"{sys.executable} -m {command}", shell=True, cwd=red.folder, check=True)


def test_watch_checks_again_on_each_save_and_outlives_a_broken_file(red):
    red.write(".gitignore", "*.log\n")
    terminal = Terminal(red, "check", "--watch", "--json", "run.json")
    assert "2 regressed" in terminal.until("Watching")
    red.write("app.log", "ignored")
    red.write("prompts/order.yaml", "messages: [")
    shown = terminal.until("Watching")
    assert "Changed: prompts/order.yaml\r" in shown
    assert "error: prompts/order.yaml" in shown
    red.write("prompts/order.yaml", PROMPT.replace("helpful", "kind"))
    shown = terminal.until("Watching")
    assert "Changed: prompts/order.yaml\r" in shown
    assert "pass · 3 passed" in shown
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.end("Ctrl-C stops.") == 130


@pytest.mark.parametrize("question", ["[s]kip: ", "Reason"])
def test_ctrl_c_at_a_question_of_review_exits_with_130(red, question):
    terminal = Terminal(red, "review")
    if question == "Reason":
        terminal.answer("[s]kip: ", "a")
    terminal.until(question)
    # Python misses a signal that comes between printing the question and reading the answer.
    wait_until(lambda: psutil.Process(terminal.process.pid).status() == psutil.STATUS_SLEEPING)
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.end("error: interrupted.") == 130


def test_sigterm_between_the_runs_of_watch_exits_with_143(blessed):
    terminal = Terminal(blessed, "check", "--watch")
    terminal.until("Watching")
    terminal.process.terminate()
    assert terminal.end("Ctrl-C stops.") == 143


@pytest.mark.parametrize("words", [*main.list_commands(None), "hook install", "hook uninstall", "hook run"])
def test_every_command_takes_h_for_help(words):
    done = CliRunner().invoke(main, [*words.split(), "-h"], prog_name="promptreg")
    assert (done.exit_code, done.output.split(" [")[0]) == (0, f"Usage: promptreg {words}")


def test_the_help_begins_with_the_everyday_commands(project):
    out = project.run("--help", code=0).out
    places = [out.index(part) for part in ("Every day:", "  check ", "  show ", "  review ", "Setting up:", "  init ")]
    assert places == sorted(places)
