import contextlib
import html
import json
import os
import pty
import re
import shlex
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from projects import PROMPT, RIGHT, Project, case
from servers import Reply, completion

from promptreg.core.formats.baseline import Record
from promptreg.core.formats.identity import Identity, Models
from promptreg.core.formats.run import Blame, CaseResult, CheckResult, Exchange, Hunk, Note, PromptResult, Run, Sample
from promptreg.reports import actions
from promptreg.reports.html import html as html_report
from promptreg.reports.junit import junit
from promptreg.reports.markdown import markdown
from promptreg.reports.terminal import terminal
from promptreg.reports.terminal_layout import Look

RENDER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
HASH = "9f" * 32


def written(project, kind, code, *flags):
    project.run("check", *flags, f"--{kind}", project.folder.parent / "report", code=code)
    return (project.folder.parent / "report").read_text()


def test_the_comment_says_what_happened_then_the_cause_the_rows_the_diff_the_model_and_a_command(project):
    project.write("weights.gguf", b"abc")
    project.configure(
        {"model_file": "weights.gguf", "server_flags": "-c 4096 --api-key ${K:-hunter2hunter2} -m /srv/x.gguf"}
    )
    project.release().edit("BREAK c.")
    text = written(project, "markdown", 1, "--blame")
    assert text.startswith("### ❌ promptreg: fail · 1 regressed in `order` · 2 passed\n")
    parts = [
        "**1. `order`: 1 case regressed**",
        "**Guilty line:** `prompts/order.yaml:5`",
        "**Next:**",
        "| ❌ | `c`<br><sub>regressed 3/3&nbsp;→&nbsp;0/3",
        '| c | right about c | wrong about c<br><sub>contains: does not contain "right"</sub> |',
        "+system: Be helpful. BREAK c.",
        "SHA-256 `ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad`",
        "flags `-c 4096 --api-key [redacted] -m x.gguf`",
        "```sh\npromptreg check order\n```",
        "<details><summary>✅ 2 passing cases",
        "95% interval",
        "<del>right</del><ins>wrong</ins> about c",
        f" UTC · commit {project.git('rev-parse', 'HEAD')[:10]} with uncommitted changes",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert places[9] == text.index("<details>")


def test_the_first_line_names_only_the_prompts_that_fail_and_what_blocks_besides_cases():
    failing = PromptResult(name="b", notes=[Note(level="block", kind="min_pass_rate", text="Too few.")])
    run = Run(verdict="fail", prompts=[PromptResult(name="a", cases=[CaseResult(id="x", status="passed")]), failing])
    assert markdown(run).startswith("### ❌ promptreg: fail · `min_pass_rate` not met in `b` · 1 passed\n")


def test_a_row_leads_with_the_question_however_long_the_other_variables_and_shows_where_answers_part(project):
    long = "word " * 500
    project.replace("prompts/order.yaml", "Be helpful.", "Be helpful. {{ document }}")
    project.cases({"id": "a", "vars": {"document": long, "input": "I'm late"}, "assert": RIGHT})
    project.server.answer = lambda call: f"{long}I'm {'wrong' if 'BAD' in call.text else 'right'}"
    project.release().edit("BAD")
    result, comment = project.check(code=1), written(project, "markdown", 1)
    row = next(line for line in comment.split("\n") if line.startswith("| ❌"))
    for text in (row, " ".join(result.out.replace("│", "").split())):
        assert text.index("input: I'm late") < text.index("I'm right") < text.index("I'm wrong")
    assert "&#x27;" not in comment
    assert "Its one case fails." in result.out


def test_a_conversations_row_has_the_first_turn_that_failed(project):
    turns = [{"user": name, "assert": RIGHT} for name in ("one", "two", "three")]
    project.cases({"id": "talk", "turns": turns})
    project.release().edit("BREAK two.")
    assert "| turn 2: two | (no answer to this one is on record) | wrong about two<br>" in written(
        project, "markdown", 1
    )


def test_the_commands_that_are_offered_keep_the_runs_flags(project):
    project.configure(models={"other": project.model(model="other")})
    project.cases(*(case(name, tags=["core"]) for name in "abc"))
    project.release("--model", "other").edit("BREAK c.")
    flags = ("--model", "other", "--base", "main", "--tag", "core")
    out, comment = project.check(*flags, code=1).out, written(project, "markdown", 1, *flags)
    assert "`promptreg fix order --base main --model other --tag core`" in out
    assert "\npromptreg check order --base main --model other --tag core\n" in comment
    project.run(*shlex.split(re.search(r"`promptreg (bless [^`]*)`", out)[1]), code=0)


@pytest.mark.parametrize("status", [401, 500])
def test_an_error_that_stops_every_case_is_said_once(blessed, status):
    blessed.edit("Kindly.")
    blessed.server.answer = lambda call: Reply({"error": "no way in"}, status)
    out = blessed.check(code=3).out
    assert out.count("no way in") == written(blessed, "markdown", 3).count("no way in") == 1
    assert "3 errors" in out


def test_a_hosted_model_shows_its_served_name_and_that_it_has_no_hash(blessed):
    blessed.edit("Really.")
    assert "model `m` · served as `served-1` · no file hash" in written(blessed, "markdown", 0)


def test_the_json_has_the_documented_shape_and_can_take_standard_output(blessed):
    blessed.edit("BREAK c.")
    process = blessed.spawn("check", "--json", "-", stderr=None)
    run = json.loads(process.communicate()[0])
    assert (run["format"], run["verdict"], run["calls"], process.returncode) == (
        1,
        "fail",
        len(blessed.server.chats),
        1,
    )
    (prompt,) = run["prompts"]
    assert (prompt["name"], prompt["version"]) == ("order", "1.0.0")
    assert [(case["id"], case["status"], case["score"], len(case["samples"])) for case in prompt["cases"]] == [
        ("a", "passed", 1, 3),
        ("b", "passed", 1, 3),
        ("c", "regressed", 0, 3),
    ]


def test_junit_has_a_test_for_each_case_and_each_threshold(project):
    project.cases("a", "b", {"id": "c", "input": "c", "assert": RIGHT, "quarantine": "under repair"})
    project.configure(gate={"min_pass_rate": 1})
    project.release().edit("BREAK b.")
    root = ElementTree.fromstring(written(project, "junit", 1))
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["4", "2", "0", "1"]
    found = {test.get("name"): [part.tag for part in test] for test in root.iter("testcase")}
    assert found == {"a": [], "b": ["failure"], "c": ["skipped"], "gate: min_pass_rate": ["failure"]}
    assert "blessed: right about b\nanswer: wrong about b" in root.find(".//failure").text


def test_reports_give_calls_tokens_and_cost_and_diff_estimates_them(project):
    project.configure({"price": {"input": 1000, "output": 2000}})
    assert re.search(r"9 calls, about \d+ tokens in and \d+ out, about \$\d", project.run("diff", code=0).out)
    result = project.check(code=0)
    assert "9 calls · 90 tokens in, 45 out · cost $0.18 " in result.out
    assert result.run["usage"] == [
        {"model": "default", "calls": 9, "input_tokens": 90, "output_tokens": 45, "cost": 0.18}
    ]


def run_with(text, cases=1):
    """A run that has the text in every place that a user or a model can fill."""
    check = CheckResult(type="contains", passed=False, score=0, reason=text, turn=1)
    turn = Exchange(label="turn 1", input=text, output=text)
    sample = Sample(output=text, score=0, passed=False, checks=[check], transcript=[turn])
    record = Record(fingerprint="", status="passed", score=1, scores=[1], passes=1, output=["before"])
    rows = [
        CaseResult(
            id=text + str(number or ""), status="regressed", blocks=True, score=0, reason=text, input=text, output=text,
            blessed=record, similarity=0, samples=[sample], path=text, line=1,
        )
        for number in range(cases)
    ]  # fmt: skip
    hunk = Hunk(path=text, line=1, removed=text.split("\n"), added=[])
    prompt = PromptResult(
        name=text,
        reasons=[text],
        notes=[Note(level=level, kind="x", text=text, case=text) for level in ("block", "review", "info")],
        diff="+" + text.replace("\n", "\n+"),
        blame=Blame(hunks=[hunk], of=1, cases=[text], evidence=text, calls=1),
        models=Models(
            model=Identity(name="default", provider="openai", served=text, sha256=HASH, flags=f"-c 1 {text}")
        ),
        cases=rows,
    )
    return Run(verdict="fail", prompts=[prompt])


class Elements(HTMLParser):
    """The structure of a page, and its text outside code."""

    def __init__(self, page):
        super().__init__()
        self.tags, self.prose, self._in_code = [], "", 0
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self._in_code += tag in ("code", "pre")
        if tag not in ("code", "ins", "del"):
            self.tags.append((tag, [name for name, _ in attributes]))

    def handle_endtag(self, tag):
        self._in_code -= tag in ("code", "pre")

    def handle_data(self, data):
        self.prose += "" if self._in_code else data


HOSTILE = [
    "|", "`", "```", "\n", "\n\n", "\r", "</details>", "</pre>", "<script>", "<!--", "-->", "]]>", "![x](y.png)",
    "[x](y)", "@name", "#12", "https://example.invalid", "::error::", "##[error]", "/merge", "\x1b[31m", "\x00",
    "*", "_", "~~", "\\", "&amp;", "$x$", "# ", "- ", "1. ", "> ", "    ", "[bold]", '"', "'", "%0A", "é", "a", " ",
    "\x85", "\x0c", "\u2028", "\t", "~~~", "---", "===", "\u202e", "订单",
]  # fmt: skip
TEXTS = st.lists(st.sampled_from(HOSTILE) | st.text(max_size=3), min_size=1, max_size=6).map("".join)


@settings(max_examples=250)
@given(TEXTS.filter(str.strip))
@example("\n::error::x")
@example("x\n/merge")
@example("`@name`` @name")
def test_any_text_stays_text_in_every_report(text):
    run, plain = run_with(text), run_with("x")
    comment = markdown(run)
    page = Elements(RENDER(comment))
    assert page.tags == Elements(RENDER(markdown(plain))).tags
    assert not re.search(r"@\w|#\d|https://", page.prose)
    assert not re.search(r"(?m)^\s*/", comment), "GitLab runs such a line as a quick action"
    assert Elements(html_report(run)).tags == Elements(html_report(plain)).tags
    assert [one.tag for one in ElementTree.fromstring(junit(run)).iter()] == [
        one.tag for one in ElementTree.fromstring(junit(plain)).iter()
    ]
    for log in (terminal(run, Look(80)), comment):
        assert not re.search(r"(?m)^\s*::|##\[|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", log)
    for line in actions.annotations(run):
        assert re.fullmatch(r"::(error|warning) (\w+=[^:,\r\n]*,?)+::[^\r\n]*", line)


def test_escaped_text_is_still_shown_as_it_was_written():
    text = "a|b `c` </details> *d* <b>&amp; \\e"
    assert html.unescape(RENDER(markdown(run_with(text)))).count(text) >= 8
    assert html.unescape(html_report(run_with(text))).count(text) >= 8


@pytest.mark.parametrize("limit", [3000, 65_536])
def test_a_comment_is_cut_to_fit_and_keeps_the_verdict_the_hash_and_the_flags(limit):
    text = markdown(run_with("订单 | " * 20, cases=2000), limit)
    assert len(text.encode()) <= limit
    assert text.count("<details>") == text.count("</details>")
    for part in ("2,000 regressed", "| ❌ |", "more left out to fit", HASH, "-c 1 订单"):
        assert part in text


@pytest.mark.parametrize("command", ["diff", "audit", "log order", "load order --requests 3 --concurrency 1"])
def test_users_and_models_text_stays_text_in_every_command(project, command):
    text = "x\n::error::y \x1b[2J ##[group] z"
    project.server.answer = lambda call: completion(text, model=text)
    project.cases({"id": text, "input": text, "assert": [{"type": "is-json"}]})
    project.replace("prompts/order.yaml", "Be helpful.", "Be helpful.\n      ::error::y")
    project.release("--accept", text).edit("Kindly.")
    out = project.run(*command.split(), code=0).out
    assert "\x1b" not in out
    assert "##[" not in out
    assert not re.search(r"(?m)^\s*::", out)


def test_the_progress_bar_is_drawn_in_a_terminal_and_not_in_a_pipe(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, device = pty.openpty()
    process, drawn = project.spawn("check", stderr=device), b""
    os.close(device)
    with open(screen, "rb", buffering=0) as shown, contextlib.suppress(OSError):  # Linux ends a terminal with EIO
        while more := shown.read(4096):
            drawn += more
    assert "9/9" not in process.communicate()[0]
    assert b"9/9" in drawn
    piped = project.spawn("check", "--no-cache").communicate()[0]
    assert "9 calls" in piped
    assert "9/9" not in piped


def test_no_report_replaces_one_of_the_projects_files(blessed):
    for name in ("prompts/order.yaml", "cases/order.yaml", "baselines/order.json", "promptreg.yaml"):
        assert "one of the project's own files" in blessed.run("check", "--markdown", name, code=2).out
    assert blessed.git("status", "--porcelain") == ""
    for _ in range(2):
        blessed.run("check", "--markdown", "report.md", code=0)


def test_the_commands_that_are_offered_work_from_where_the_reader_is(project):
    inner = Project(project.folder / "svc", project.server).fill()
    inner.write("prompts/other.yaml", PROMPT)
    inner.cases("a", prompt="other")
    inner.release().edit("BAD")
    inner.edit("BAD", prompt="other")
    assert "`promptreg fix order`" in inner.run("check", code=1).out
    out = project.run("-C", "svc", "check", "--markdown", "-", code=1).out
    assert "\npromptreg -C svc check order other\n" in out
    assert "`promptreg -C svc show`" in out
    assert "`promptreg -C svc bless --accept" in project.run("-C", "svc", "bless", code=1).out
