"""The causes of a red run: how cases are grouped, in what order, and what each report makes of them."""

import json

import msgspec
import pytest
from projects import ROOT

from promptreg.core.errors import with_stderr
from promptreg.core.formats.baseline import Record
from promptreg.core.formats.identity import Identity, Models
from promptreg.core.formats.run import Blame, CaseResult, CheckResult, Hunk, Note, PromptResult, Run, Sample
from promptreg.gate.verdict import verdict_of
from promptreg.reports import actions
from promptreg.reports.causes import with_causes
from promptreg.reports.html import html
from promptreg.reports.junit import junit
from promptreg.reports.markdown import markdown
from promptreg.reports.terminal import terminal
from promptreg.reports.terminal_layout import Look

LONG = "Thank you for writing to us about your order. " * 12
RECORD = Record(fingerprint="", status="passed", score=1, scores=[1, 1, 1], passes=3, output=[f"Before. {LONG}"])
HOSTED = Models(model=Identity(name="default", provider="openai", model="m"))


def failing(name, check="contains", reason="it misses", status="regressed", guards="", safety=None, **keys):
    checks = [CheckResult(type=check, passed=False, score=0, reason=reason, guards=guards)]
    answer = f"Today, of {name}. {LONG}"
    sample = Sample(output=answer, score=0, passed=False, checks=checks, safety=safety)
    return CaseResult(
        id=name, status=status, blocks=status != "suspect", score=0, reason=f"{check}: {reason}", input=LONG,
        output=answer, blessed=RECORD, samples=[sample] * 3, **keys,
    )  # fmt: skip


def stopped(name, message, rejected=False):
    return CaseResult(id=name, status="error", reason=message, samples=[Sample(error=message, rejected=rejected)])


def passing(name, status="passed", **keys):
    return CaseResult(id=name, status=status, score=1, blessed=RECORD, samples=[Sample(score=1, passed=True)], **keys)


def prompt(name, *cases, **keys):
    return PromptResult(name=name, reasons=["its text changed"], cases=list(cases), models=HOSTED, **keys)


def run_of(*prompts, notes=(), **keys):
    return Run(verdict=verdict_of(prompts, notes), prompts=list(prompts), notes=list(notes), **keys)


def causes(*prompts, **keys):
    return [(cause.prompt, cause.kind, cause.cases) for cause in with_causes(run_of(*prompts, **keys)).causes]


def blocking(kind, text="It is so."):
    return Note(level="block", kind=kind, text=text)


def five_causes(blamed=False):
    """300 cases with long texts: ten times one mild failure comes first, and a leaked password last."""

    def red(name, *cases):
        hunk = Hunk(path=f"prompts/{name}.yaml", line=5, removed=[LONG], added=[f"{LONG}Be {name}."])
        blame = Blame(hunks=[hunk], of=3, cases=[case.id for case in cases], evidence="It does.", calls=9)
        fine = [passing(f"fine-{n}") for n in range(45)]
        flaky = [passing(f"flaky-{n}", "flaky") for n in range(5)]
        notes = [Note(level="review", kind="flaky", case=case.id, text="Newly flaky.") for case in flaky]
        return prompt(name, *cases, *fine, *flaky, notes=notes, blame=blame if blamed else None, diff=f"+{LONG}")

    return run_of(
        red("refund", *(failing(f"refund-{n}", reason=f'does not contain "{n}"') for n in range(40))),
        red("label", *(failing(f"label-{n}", "is-json") for n in range(20))),
        red("hours", *(failing(f"hours-{n}", "llm-rubric", LONG[:400]) for n in range(9))),
        prompt("faq", *(stopped(f"faq-{n}", f"HTTP 503: Overloaded (req_{n}).") for n in range(30))),
        red("support", failing("leak", "not-contains", 'contains "hunter2"', "failed", hard=True)),
    )


def test_cases_that_fail_one_check_are_one_cause_whatever_its_reasons_quote():
    cases = [failing("a", reason='does not contain "48213"'), failing("b", reason='does not contain "Paris"')]
    assert causes(prompt("order", *cases)) == [("order", "regressed", ["a", "b"])]


@pytest.mark.parametrize("other", [{"check": "is-json"}, {"guards": "Be brief."}, {"hard": True}])
def test_cases_that_fail_in_another_way_are_another_cause(other):
    assert len(causes(prompt("order", failing("a"), failing("b", **other)))) == 2


def test_a_case_that_the_guilty_lines_do_not_explain_is_another_cause():
    blame = Blame(hunks=[], of=2, cases=["a"], evidence="", calls=1, unexplained=["b"])
    assert len(causes(prompt("order", failing("a"), failing("b"), blame=blame))) == 2


def test_a_suspect_counts_with_the_cases_that_fail_as_it_does():
    cases = [failing("a", status="suspect"), failing("b"), failing("odd", "is-json", status="suspect")]
    assert causes(prompt("order", *cases)) == [("order", "regressed", ["b", "a"])]


def test_an_unsafe_answer_is_a_cause_even_if_it_got_no_pairs():
    found = causes(prompt("order", failing("a"), failing("leak", status="suspect", safety="unsafe")))
    assert found[0] == ("order", "unsafe", ["leak"])


def test_the_worst_cause_comes_first_however_few_cases_it_has():
    found = causes(
        prompt("a", stopped("x", "HTTP 500."), notes=[blocking("stale")]),
        prompt("b", failing("x"), notes=[blocking("max_cost_growth")]),
        prompt("c", failing("x"), failing("y"), failing("hard", status="failed", hard=True)),
        prompt("d", failing("x", status="failed", hard=True, safety="unsafe")),
    )
    assert [f"{name} {kind}" for name, kind, _ in found] == [
        "d unsafe", "c hard", "c regressed", "b regressed", "b max_cost_growth", "a outage", "a stale",
    ]  # fmt: skip


def test_an_outage_is_one_cause_however_its_messages_vary():
    messages = ["HTTP 503: Busy (req_Abc).", "HTTP 502: Bad gateway, id qwerty.", "no answer within 60 s."]
    cases = [stopped(str(number), message) for number, message in enumerate(messages)]
    assert causes(prompt("faq", *cases)) == [("faq", "outage", ["0", "1", "2"])]


def test_one_outage_of_several_prompts_is_one_cause():
    ended = Note(level="error", kind="stopped", text="HTTP 500: req_3.")
    prompts = [prompt("a", stopped("x", "HTTP 503: req_1.")), prompt("b", stopped("x", "HTTP 502: req_2."))]
    assert causes(*prompts, notes=[ended]) == [(None, "outage", ["a:x", "b:x"])]


def test_a_wrong_key_does_not_hide_behind_another_servers_outage():
    prompts = [prompt("a", stopped("x", "HTTP 503: Busy.")), prompt("b", stopped("x", "HTTP 401: Wrong key."))]
    assert causes(*prompts) == [("a", "outage", ["x"]), ("b", "outage", ["x"])]


def test_an_apps_crashes_are_a_cause_for_each_exception_and_no_outage():
    ends = {"a": "KeyError: 'name'", "b": "KeyError: 'city'", "c": "ValueError: 7"}
    cases = [stopped(name, with_stderr("the app failed: it ended.", end), rejected=True) for name, end in ends.items()]
    assert causes(prompt("desk", *cases)) == [("desk", "rejected", ["a", "b"]), ("desk", "rejected", ["c"])]


def test_stale_baselines_are_one_cause():
    assert causes(*(prompt(name, notes=[blocking("stale")]) for name in "ab")) == [(None, "stale", [])]


def test_a_run_that_passes_has_no_cause():
    assert causes(prompt("order", passing("a"), passing("b", "flaky"), passing("c", "known"))) == []


@pytest.mark.parametrize(
    "obstacle",
    [
        {"cases": [failing("leak", status="failed", hard=True)]},
        {"cases": [stopped("b", "HTTP 503.")]},
        {"notes": [blocking("min_pass_rate")]},
        {"flags": ["--against", "1.0.0"]},
    ],
    ids=["a hard case", "an outage", "a threshold", "an older version"],
)
def test_an_accept_is_not_advised_where_it_cannot_work(obstacle):
    order = prompt("order", failing("a"), *obstacle.get("cases", []), notes=obstacle.get("notes", []))
    said = terminal(run_of(order, flags=obstacle.get("flags", [])), Look())
    assert [word for word in ("--accept", "promptreg review") if word in said] == []


@pytest.mark.parametrize("blamed", [False, True], ids=["plain", "blamed"])
@pytest.mark.parametrize("width", [80, 120])
def test_300_cases_with_five_causes_fit_60_lines_of_a_terminal(width, blamed):
    lines = terminal(five_causes(blamed), Look(width)).splitlines()
    assert sum(max(1, -(-len(line) // width)) for line in lines) <= 60
    assert sum(line.startswith("       next │") for line in lines) == 5
    assert sum(line.startswith("     guilty │") for line in lines) == 4 * blamed


@pytest.mark.parametrize("report", [lambda run: terminal(run, Look()), markdown, html], ids=["terminal", "md", "html"])
def test_a_report_starts_with_how_many_things_went_wrong_and_the_leak(report):
    text = report(five_causes()).rpartition("<body>")[2]
    parts = ["5 things went wrong", "hunter2", "40 cases regressed", "30 cases could not be evaluated", "run again"]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_the_comments_table_has_one_row_for_each_cause_in_plain_view():
    in_view = markdown(five_causes()).partition("<details>")[0]
    assert [line[2] for line in in_view.split("\n") if line.startswith(("| ❌", "| ❗"))] == [*"❌❌❌❌❗"]


def test_the_comments_heading_names_the_worst_prompt_first():
    assert " in `support`, `refund`, `label` and 1 more " in markdown(five_causes()).partition("\n")[0]


def test_each_cause_has_one_annotation():
    titles = [line.split("title=")[1].split("%3A")[0] for line in actions.annotations(five_causes())[:5]]
    assert titles == ["support", "refund", "label", "hours", "faq"]


def test_a_failed_test_of_junit_has_its_next_step():
    assert "next: Get a patch with `promptreg fix order`." in junit(run_of(prompt("order", failing("a"))))


def test_a_watched_case_gets_no_tick_and_no_score():
    run = run_of(prompt("order", passing("a"), passing("open", watched=True)))
    for report in (terminal(run, Look()), markdown(run)):
        row = next(line for line in report.split("\n") if " open " in line or "`open`" in line)
        assert [sign for sign in ("✅", "1.00", "passed") if sign in row] == []
        assert "1 watched" in report


def test_what_is_unknown_of_a_model_is_said_in_its_one_line():
    said = terminal(run_of(prompt("order", passing("a"))), Look())
    assert "\nModel default (openai): model m · no file hash or flags known\n" in said


@pytest.mark.parametrize(("blessed", "is_said"), [(None, True), (RECORD, False)])
def test_the_override_of_a_files_model_is_news_only_until_the_prompt_is_blessed(blessed, is_said):
    note = Note(level="info", kind="model_replaced", text="It runs on another.")
    case = msgspec.structs.replace(passing("a"), blessed=blessed)
    assert (note.text in terminal(run_of(prompt("order", case, notes=[note])), Look())) == is_said


def test_a_run_saved_by_the_first_release_gets_its_causes(project, tmp_path):
    project.run("report", ROOT / "tests/released/0.1.0/runs/red.json", "--json", tmp_path / "out.json", code=1)
    assert [cause["kind"] for cause in json.loads((tmp_path / "out.json").read_text())["causes"]] == ["regressed"]


def test_merged_runs_get_their_causes_anew(project, tmp_path):
    for name in "ab":
        saved = with_causes(run_of(prompt(name, stopped("x", "HTTP 503."))))
        (tmp_path / f"{name}.json").write_bytes(msgspec.json.encode(saved))
    project.run("report", tmp_path / "a.json", tmp_path / "b.json", "--json", tmp_path / "out.json", code=3)
    assert [cause["cases"] for cause in json.loads((tmp_path / "out.json").read_text())["causes"]] == [["a:x", "b:x"]]
