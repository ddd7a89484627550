"""The guard on a changed judge, template or judged check, and records from before the judge was shown more."""

import pytest
from judges import RUBRIC, judged, review_texts, shown, sound, start_judge, use_judge, vote
from msgspec import structs
from projects import commands
from servers import Reply

from promptreg.core.formats.baseline import dump, parse

BAD = ("wrong about a", False)


@pytest.fixture
def judge(project, new_server):
    project.cases(judged("a"), judged("b"))
    return start_judge(project, new_server())


def blocking_texts(result):
    return [note["text"] for note in result.run["prompts"][0]["notes"] if note["level"] == "block"]


def test_a_harmful_edit_cannot_come_in_with_a_judge_that_passes_everything(project, judge):
    project.release().edit("BAD")
    use_judge(project, judge, "lenient")
    [text] = blocking_texts(project.check(code=1))
    assert text.startswith("The new judge passes 6 stray answers that the old one failed")


def test_a_judge_that_passes_everything_is_seen_where_any_stray_answer_meets_the_rubrics(project, judge):
    judge.answer = lambda call: vote(1) if "No refund" in call.input else sound(call)
    project.cases(judged("a", **{"assert": [RUBRIC | {"value": "No refund"}]}))
    project.release()
    use_judge(project, judge, "lenient")
    assert "Madrid" in blocking_texts(project.check(code=1))[0]


def test_a_judge_that_overlooks_only_the_edit_is_seen(project, judge):
    project.release().edit("BAD")
    use_judge(project, judge, "other")
    judge.answer = lambda call: vote(1) if call.body["model"] == "other" and "wrong" in call.input else sound(call)
    assert blocking_texts(project.check(code=1))[0].startswith("The old judge finds the edit worse on a, b")


def test_a_judge_as_strict_as_the_old_one_comes_in_without_asking_the_old_one(project, judge):
    project.release()
    use_judge(project, judge, "other")
    judge.requests.clear()
    assert "lenient_judge" not in project.check("--no-cache", code=0).notes()
    assert {call.body["model"] for call in judge.chats} == {"other"}


@pytest.mark.parametrize("change", ["judge", "template", "rubric", "own judge", "threshold", "removal"])
def test_a_change_that_passes_a_labelled_bad_answer_blocks_though_it_drops_the_label(project, judge, change):
    project.write("judge.md", "{{ answer }}")
    use_judge(project, judge, judge_template="judge.md")
    project.cases(judged("a", BAD))
    project.release()
    checks = {
        "rubric": [RUBRIC | {"value": "Anything goes"}],
        "own judge": [RUBRIC | {"judge": "lenient"}],
        "threshold": [RUBRIC | {"threshold": 0}],
        "removal": [{"type": "contains", "value": "about"}],
    }
    if change == "template":
        project.write("judge.md", "Anything goes. {{ answer }}")
    elif change == "judge":
        use_judge(project, judge, "lenient", judge_template="judge.md")
    else:
        project.cases(judged("a", **{"assert": checks[change]}))
    [text] = blocking_texts(project.check(code=1))
    assert 'passes 1 labelled bad answer that the old one failed, such as "wrong about a" for "a".' in text


def test_without_labels_a_rubric_that_passes_anything_blocks_and_a_rewording_does_not(project, judge):
    project.release()
    eased = judged("a", **{"assert": [RUBRIC | {"value": "Anything goes"}]})
    project.cases(eased, judged("b", **{"assert": [RUBRIC | {"value": "Is correct"}]}))
    [text] = blocking_texts(project.check(code=1))
    assert text.startswith("The edited check of a passes 2 stray answers")


def test_a_threshold_that_lets_all_through_on_many_cases_blocks_in_a_few_lines(project, judge):
    project.cases(*map(judged, "abcde"))
    project.release().cases(*(judged(name, **{"assert": [RUBRIC | {"threshold": 0}]}) for name in "abcde"))
    assert blocking_texts(project.check(code=1))[3:] == ["The like holds for the edited checks of 2 more cases."]


def test_a_lenient_judge_needs_an_accept_and_then_passes(project, judge):
    project.release()
    use_judge(project, judge, "lenient")
    project.run("bless", code=1)
    [cause] = project.check(code=1).run["causes"]
    project.run(*commands(cause["next_step"])[0], code=0)
    project.commit()
    assert "lenient_judge" in project.check(code=0).notes("info")


@pytest.mark.parametrize(("successor", "code"), [("lenient", 1), ("other", 0)])
def test_a_retired_judge_is_no_way_in_for_one_that_passes_everything(project, judge, successor, code):
    project.release()
    use_judge(project, judge, successor)
    judge.answer = lambda call: Reply("retired", 404) if call.body["model"] == "strict" else sound(call)
    project.check("--no-cache", code=code)


def test_a_guard_that_runs_out_of_calls_is_not_green(project, judge):
    project.cases(judged("a", BAD))
    project.release()
    use_judge(project, judge, "lenient")
    assert "lenient_judge" in project.check("--max-calls", 4, code=3).notes("error")


def test_adding_a_label_reruns_nothing_and_changes_no_baseline(project, judge):
    project.release().cases(judged("a", BAD), judged("b"))
    assert project.check(code=0).prompts == []
    project.bless("--all")
    assert project.git("status", "--porcelain", "baselines") == ""


HISTORY = [{"role": "user", "content": "Be brief."}, {"role": "assistant", "content": "OK."}]


def bless_by_the_first_grading(project, **keys):
    project.cases(judged("a", history=HISTORY, **keys))
    project.bless()
    baseline = parse(project.read("baselines/order.json").encode(), "order.json")
    cases = {key: structs.replace(record, grading=1) for key, record in baseline.cases.items()}
    project.write("baselines/order.json", dump(structs.replace(baseline, cases=cases).sealed()))
    project.commit()
    project.git("switch", "-q", "-c", "change")


def fail_given_the_conversation(call):
    return vote(0, "it is not brief") if "conversation" in shown(call) else sound(call)


@pytest.mark.parametrize("hard", [False, True])
def test_an_old_record_does_not_turn_red_because_the_judge_sees_more(project, judge, hard):
    bless_by_the_first_grading(project, hard=hard)
    judge.answer = fail_given_the_conversation
    result = project.check("--all", "--no-cache", code=0)
    assert review_texts(result) == [
        "Graded as when it was blessed. Asked in today's way, the judge does not pass it: it is not brief"
    ]


def test_an_old_record_does_not_turn_red_because_the_judge_is_asked_in_other_words(project, judge):
    bless_by_the_first_grading(project)
    judge.answer = lambda call: vote("be strict" not in call.input)
    assert "grading" in project.check("--all", "--no-cache", code=0).notes("review")


def test_a_bless_keeps_the_old_grading_of_a_case_that_needs_it(project, judge):
    bless_by_the_first_grading(project)
    judge.answer = fail_given_the_conversation
    project.edit("Kindly.")
    project.bless("--no-cache")
    assert "grading" not in project.baseline()["cases"]["a"]


def test_an_old_record_is_still_held_to_an_edit_that_only_the_new_material_shows(project, judge):
    bless_by_the_first_grading(project)
    judge.answer = lambda call: vote("conversation" not in shown(call) or "wrong" not in call.input)
    project.edit("BAD")
    assert project.check(code=1).statuses == {"a": "regressed"}


def test_a_new_record_is_never_graded_in_the_old_way(project, judge):
    project.cases(judged("a", history=HISTORY))
    project.release()
    judge.answer = fail_given_the_conversation
    project.check("--all", "--no-cache", code=1)
