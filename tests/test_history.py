"""Histories: how they grow, where they send calls, and the drops and slides that they let the gate find."""

import itertools
import json
import shutil

import pytest
from projects import PROMPT, ROOT, Project, case, commands
from servers import chance, obedient


def history(project, name="a"):
    return project.baseline()["cases"][name]["history"]


def ship(project, *flags):
    """Bless, merge into main, and go on with a new branch."""
    project.bless(*flags)
    project.commit()
    project.git("branch", "-f", "main")


def misses(project, name, count):
    """The case's next answers are wrong, and all others right."""
    wrong = itertools.chain([True] * count, itertools.repeat(False))
    project.server.answer = lambda call: "wrong" if call.input == name and next(wrong) else "right"


def test_counts_add_up_over_blesses_and_start_again_when_the_case_or_its_result_changes(blessed):
    for words in ("One.", "Two."):
        blessed.edit(words)
        ship(blessed)
    assert history(blessed) == {"samples": 9, "passes": 9, "since": "1.0.0", "start": {"samples": 3, "passes": 3}}
    blessed.edit("BREAK b.")
    blessed.cases(case("a", {"type": "contains", "value": "about"}), "b", "c")
    ship(blessed, "--accept", "Meant")
    assert history(blessed, "a") == {"samples": 3, "passes": 3, "since": "2.0.0"}
    assert (history(blessed, "b")["passes"], history(blessed, "b")["since"]) == (0, "2.0.0")
    assert history(blessed, "c")["samples"] == 12


def test_a_case_takes_about_ten_lines(blessed):
    blessed.edit("One.")
    blessed.bless()
    lines = blessed.read("baselines/order.json").splitlines()
    assert lines.index('    "b": {') - lines.index('    "a": {') == 11


def test_a_bless_that_changes_nothing_else_leaves_the_counts_alone(project):
    luck = itertools.count()
    project.server.answer = lambda call: "wrong" if next(luck) % 7 == 1 else "right"
    project.configure(concurrency=1)
    project.release()
    for _ in range(3):
        project.bless("--all", "--no-cache")
    assert project.git("status", "--porcelain") == ""


def test_samples_that_an_edit_did_not_reach_are_not_counted_twice(blessed):
    blessed.replace("prompts/order.yaml", "Be helpful.", "Be helpful.{% if input == 'b' %} Kindly.{% endif %}")
    blessed.bless()
    assert [history(blessed, name)["samples"] for name in "abc"] == [3, 6, 3]


def test_bless_deepens_histories_at_once_and_only_as_far_as_needed(project):
    project.release()
    project.bless("--samples", "12")
    assert len(project.server.chats) == 36
    assert history(project) == {"samples": 12, "passes": 12, "since": "1.0.0"}
    project.bless("--samples", "13")
    assert len({call.seed for call in project.server.chats}) == 39
    assert project.baseline()["version"] == "1.0.0"
    assert project.baseline()["cases"]["a"]["scores"] == [1, 1, 1]


def test_one_miss_of_a_solid_case_earns_more_samples_and_leaves_its_score(blessed):
    blessed.edit("Really.")
    misses(blessed, "b", 1)
    row = blessed.check(code=0).cases["b"]
    assert (len(row["samples"]), row["score"], row["evidence"]) == (3, 1, None)
    assert len(row["further"]) == 2


def test_two_misses_of_a_shaky_case_earn_none(project):
    answers = itertools.cycle(["right", "right", "wrong"])
    project.server.answer = lambda call: next(answers) if call.input == "b" else "right"
    project.release("--samples", "12").edit("Really.")
    misses(project, "b", 2)
    result = project.check(code=0)
    assert result.run["calls"] == 9
    assert result.statuses["b"] == "flaky"
    assert result.cases["b"]["score"] == 0


def test_a_case_with_many_samples_that_falls_far_is_a_suspect(blessed):
    blessed.edit("Really.")
    blessed.cases("a", case("b", samples=100), "c")
    blessed.server.answer = lambda call: (
        "wrong" if "Really" in call.text and call.input == "b" and chance(call) > 0.2 else "right"
    )
    assert blessed.check(code=1).statuses["b"] == "regressed"


def test_a_record_of_format_1_is_a_history_of_its_own_samples(tmp_path, server, monkeypatch):
    project = Project(shutil.copytree(ROOT / "tests/formats/1", tmp_path / "old"), server)
    monkeypatch.setenv("URL", server.url)
    project.git("init", "-q", "-b", "main")
    project.commit()
    server.answer = lambda call: '{"score": 1}' if "You grade" in call.text else obedient(call)
    before = project.baseline()
    project.write("prompts/_parts/tone.md", "Be brief.")
    project.bless()
    start = {"samples": 3, "passes": 3, "held": 3, "score": 0.9}
    now = {"samples": 6, "passes": 6, "held": 6, "score": 0.95}
    assert history(project, "judged") == now | {"since": before["version"], "start": start}


def test_an_edit_draws_new_luck_and_the_same_request_hits_the_cache(blessed):
    seeds = []
    for words in ("One.", "Two."):
        blessed.edit(words)
        blessed.check(code=0)
        seeds += [call.seed for call in blessed.server.chats]
    blessed.cases(*(case(name) | {"id": f"renamed-{name}"} for name in "abc"))
    assert len(set(seeds)) == 18
    assert blessed.check(code=0).run["calls"] == 0


def test_a_judges_score_is_held_against_its_history_like_a_pass(project):
    def answer(call):
        if "You grade" not in call.text:
            return f"{obedient(call)} {call.seed}"
        return json.dumps({"score": (0.6 if "wrong" in call.input else 0.9) + chance(call) / 20})

    project.server.answer = answer
    project.configure(judge="default")
    project.cases(*(case(name, {"type": "llm-rubric", "value": "Is right"}) for name in "ab"))
    project.release()
    assert history(project)["held"] == 3
    assert 0.9 < history(project)["score"] < 0.95
    project.edit("BREAK b.")
    result = project.check(code=1)
    assert result.statuses == {"a": "passed", "b": "regressed"}
    assert result.cases["b"]["passed"]


@pytest.fixture
def twenty(project):
    """Twenty prompts of five cases that share a partial. Each `worse` in a prompt costs every case 2%."""
    for number in range(20):
        project.write(
            f"prompts/p{number}.yaml", PROMPT.replace("Be helpful.", f'Be helpful. {number} {{% include "_tone.md" %}}')
        )
        project.cases(*"vwxyz", prompt=f"p{number}")
    project.write("prompts/_tone.md", "Be kind.")
    project.server.answer = lambda call: "right" if chance(call) < 0.98 ** call.text.count("worse") else "wrong"
    return project.release()


@pytest.mark.slow
def test_a_partial_that_costs_twenty_prompts_a_little_each_is_one_finding(twenty, tmp_path):
    twenty.write("prompts/_tone.md", "worse " * 6)
    result = twenty.check("--markdown", tmp_path / "out.md", code=1)
    assert result.notes("block") == ["small_drops"]
    assert not any(row["blocks"] for row in result.cases.values())
    assert "fail · many small drops" in result.out
    assert result.out.count("Many small drops add up") == 1
    assert "| ❌ | `several prompts: (many cases)`<br><sub>regressed" in (tmp_path / "out.md").read_text()
    twenty.run("bless", code=1)
    twenty.run("bless", "--accept", "Meant", "--case", "v", code=1)
    twenty.run(*commands(result.run["causes"][0]["next_step"])[-1], code=0)
    twenty.check(code=0)


@pytest.mark.slow
def test_a_slide_over_many_blesses_is_listed_with_both_versions_and_blocks_nothing(project):
    project.cases(*map(str, range(50)))
    project.server.answer = lambda call: "right" if chance(call) < 0.98 ** call.text.count("worse") else "wrong"
    project.release()
    for _ in range(8):  # each is too small a drop for the gate to see
        project.edit("worse")
        ship(project)
    project.edit("Kindly.")
    result, last = project.check(code=0), project.baseline()["version"]
    assert f"Answers slid from 1.0.0 to {last}" in result.out
    assert "Against 1.0.0, of" in result.out
    assert "slide" in result.notes("review")
    project.add_remote()
    shallow = project.clone("shallow", "--depth", "1")
    shallow.edit("Kindly.")
    assert "this clone's history lacks 1.0.0" in shallow.check(code=0).out
    ship(project, "--accept", "Good enough")
    assert "slide" not in project.check(code=0).notes()
    project.git("push", "-q", "origin", "main")
    project.edit("Gently.")
    assert "slide" not in project.check(code=0).notes()


def test_the_headline_says_both_what_broke_and_what_is_fixed(project):
    project.edit("BREAK a.")
    project.release().replace("prompts/order.yaml", "BREAK a.", "BREAK b.")
    assert "fail · 1 regressed but 1 fixed, 1 passed" in project.check(code=1).out


def test_an_edit_that_is_undone_leaves_the_counts_as_they_were(blessed):
    for _ in range(2):
        blessed.edit("One.")
        blessed.bless()
        blessed.replace("prompts/order.yaml", " One.", "")
        blessed.bless()
    assert history(blessed)["samples"] == 3


@pytest.mark.parametrize(("said", "code"), [("wrong", 1), ("", 3)])
def test_histories_are_not_deepened_during_a_bad_spell(blessed, said, code):
    blessed.server.answer = lambda call: said
    blessed.run("bless", "--samples", "12", code=code)
    assert history(blessed)["samples"] == 3


def test_a_poor_history_excuses_no_case_that_is_reported_as_passing(project):
    answers = itertools.chain(["right"] * 3, itertools.repeat("wrong"))
    project.cases("a")
    project.server.answer = lambda call: next(answers)
    assert "9 more samples for their histories, of which 0 passed" in project.bless("--samples", "12").out
    project.server.answer = obedient
    project.release().edit("BAD")
    assert project.check(code=1).statuses == {"a": "regressed"}
