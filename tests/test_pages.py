"""What the HTML pages take from git, and how they cut long answers. tests/test_browser.py looks at them."""

import json
import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import Project, case

from promptreg.reports.worddiff import word_diff

WORDS = st.lists(st.sampled_from(["a", "bb", "long" * 9, " ", " ", "\n", ".", "退"]), max_size=60).map("".join)


def page(project, *command, code=0):
    """Its text, with one space in place of the markup."""
    project.run(*command, "--html", path := project.folder.parent / "page.html", code=code)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", path.read_text().partition("<body>")[2])).split())


def side(pieces, kind):
    return "".join(piece.text for piece in pieces if piece.kind in ("same", kind))


@given(WORDS, WORDS, st.integers(20, 200))
def test_a_diff_gives_back_both_answers_or_is_cut_with_its_change_in_view(before, after, limit):
    pieces = word_diff(before, after, limit)
    old, new = side(pieces, "removed"), side(pieces, "added")
    assert max(len(old), len(new)) <= limit
    assert any(piece.kind != "same" for piece in pieces) == (before != after)
    for shown, whole in ((old, before), (new, after)):
        assert shown == whole or (max(len(before), len(after)) > limit and "…" in shown)


def test_a_cases_history_follows_a_rename_and_says_when_the_case_was_another(blessed):
    blessed.cases(case("a", id="first"), case("b", {"type": "contains", "value": "about"}))
    blessed.edit("Be brief.")
    text = page(blessed, "check")
    assert "History 1.0.0 ✓ 1.00 (3/3) (the case has changed since) this run" in text
    assert re.search(r"first .*?History 1.0.0 ✓ 1.00 \(3/3\) this run", text)


def test_a_saved_run_has_the_history_of_its_own_day_and_needs_no_repository(blessed, tmp_path):
    blessed.edit("Be brief.")
    blessed.run("check", "--json", saved := tmp_path / "run.json", code=0)
    blessed.bless()
    blessed.commit()
    assert page(blessed, "report", saved).count("History 1.0.0 ✓ 1.00 (3/3) this run") == 3
    elsewhere = page(Project(tmp_path / "elsewhere", None), "report", saved)
    assert "3 passed" in elsewhere
    assert "History" not in elsewhere


@pytest.mark.parametrize(
    "command", ["coverage", "compare --at main --at .", "calibrate", "load order --requests 2 --concurrency 1"]
)
def test_every_result_says_when_it_was_made_and_of_which_commit(blessed, command, tmp_path):
    labelled = [{"output": "right", "pass": True}, {"output": "wrong", "pass": False}]
    blessed.configure(judge="default")
    blessed.server.answer = lambda call: '{"score": 1}' if "You grade" in call.text else "right"
    blessed.cases(case("a", {"type": "llm-rubric", "value": "Is right"}, labelled=labelled))
    text = page(blessed, *command.split(), "--markdown", tmp_path / "report.md")
    tested = rf"\d\d:\d\d UTC · commit {blessed.git('rev-parse', 'HEAD')[:10]} with uncommitted changes"
    assert re.search(tested, text)
    assert re.search(tested, (tmp_path / "report.md").read_text())


@pytest.fixture
def dipped(blessed):
    """A prompt that was broken and mended. Each edit was committed before its bless. Gives the breaking commits."""
    blessed.edit("Kindly.")
    harmless = blessed.commit("Be kind")
    blessed.edit("BREAK a.")
    edit = blessed.commit("Shorten the answers")
    blessed.write("README.md", "Unrelated.")
    blessed.commit("Write the README")
    blessed.bless("--accept", "Meant")
    bless = blessed.commit("Bless")
    blessed.git("branch", "-f", "main")
    blessed.replace("prompts/order.yaml", " BREAK a.", "")
    blessed.bless()
    blessed.commit("Mend it")
    return harmless[:8], edit[:8], bless[:8]


def test_log_names_the_commits_of_the_edit_and_then_that_of_the_bless(blessed, dipped):
    harmless, edit, bless = dipped
    mended, broken, _ = blessed.run("log", "order", code=0).out.splitlines()[2:]
    assert broken.split()[4] == edit
    assert f"Shorten the answers (after 1 other edit: {harmless}) (blessed in {bless}) (accepted: Meant)" in broken
    assert mended.endswith("Mend it")


def test_log_names_a_fall_between_the_first_version_and_the_last(blessed, dipped):
    _, edit, _ = dipped
    assert f"The largest fall came with 2.0.0 (commit {edit}), from 100% to 66.7%." in page(blessed, "log", "order")


def test_a_prompt_that_no_longer_loads_still_has_its_log(blessed):
    blessed.write("prompts/order.yaml", "messages: [")
    assert "1.0.0" in blessed.run("log", "order", code=0).out


def test_log_counts_tokens_where_there_is_no_price_and_shows_no_cost_that_is_not_known(blessed):
    blessed.edit("Be brief.")
    blessed.bless()
    text = page(blessed, "log", "order")
    assert "A sample takes 15 tokens in 1.0.1, against 15 tokens in 1.0.0." in text
    assert "not committed" in text
    blessed.configure({"price": {"input": 1000, "output": 2000}})
    assert "1,000 samples cost $20.00 in 1.0.1" in page(blessed, "log", "order")
    blessed.configure({"model": "another", "price": {"input": 1, "output": 2}})
    assert "$" not in page(blessed, "log", "order"), "that price is another model's"


def test_log_passes_over_a_committed_conflict_and_reads_a_baseline_that_has_no_tokens(project):
    assert "order: never blessed" in page(project, "log", "order")
    project.commit("Add <it>")
    project.bless()
    baseline = project.baseline()
    project.write("baselines/order.json", "<<<<<<< ours\n")
    project.commit("Conflict")
    for record in baseline["cases"].values():
        del record["tokens"]
    project.write("baselines/order.json", json.dumps(baseline).encode("utf-8-sig"))
    mended = project.commit("Mend it")
    text = page(project, "log", "order")
    assert "order: 1 version" in text
    assert "the cost is not known" in text
    assert f"Add <it> (blessed in {mended[:8]})" in text
    assert "Conflict" not in text
