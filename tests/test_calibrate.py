"""`calibrate`, the labels that it reads, and keeping one in `review`."""

import json

import pytest
import yaml
from judges import RUBRIC, judged, shown, start_judge, vote
from test_loop import Terminal

from promptreg.questions.calibrate.trust import Agreement, trust


def labelled(name):
    return judged(name, (f"right about {name}", True), (f"wrong about {name}", False))


@pytest.fixture
def judge(project, new_server):
    project.cases(labelled("a"), labelled("b"))
    return start_judge(project, new_server())


def calibrate(project, *args, code=0):
    saved = project.folder.parent / "calibration.json"
    out = project.run("calibrate", *args, "--json", saved, code=code).out
    return out, json.loads(saved.read_text())


def test_it_says_its_calls_first_asks_only_the_judge_and_is_free_the_second_time(project, judge):
    out, result = calibrate(project)
    assert out.startswith("Scoring 4 labelled answers takes 8 calls, or up to 12 if votes disagree.")
    assert (result["calls"], len(judge.chats), project.server.chats) == (8, 8, [])
    assert calibrate(project)[1]["calls"] == 0


def test_a_few_labels_lead_with_how_many_more_would_tell(project, judge):
    headline = calibrate(project)[0].splitlines()[1]
    assert headline.endswith("passes 100% of the good ones, and about 28 more labels would tell.")


def test_judges_stand_side_by_side_with_their_disagreements(project, judge):
    project.cases(*map(labelled, "abcdefghijklmnop"))
    out, result = calibrate(project, "--judge", "strict", "--judge", "lenient")
    figures = [
        (one["name"], one["bad_caught"], one["good_passed"], len(one["disagreements"])) for one in result["judges"]
    ]
    assert figures == [("strict", 1, 1, 0), ("lenient", 0, 1, 16)]
    assert "Judge strict can be trusted on these cases; judge lenient cannot be trusted on these cases" in out
    assert "passed, but labelled bad: wrong about a" in out


@pytest.mark.parametrize(("name", "code"), [("strict", 0), ("lenient", 1)])
def test_min_exits_with_1_if_a_share_is_lower(project, judge, name, code):
    calibrate(project, "--judge", name, "--min", 1, code=code)


@pytest.mark.parametrize(
    ("bad", "good", "expected"),
    [
        ((16, 16), (16, 16), ("trusted", None)),
        ((15, 15), (16, 16), ("undecided", 1)),
        ((0, 5), (2, 2), ("untrusted", None)),
        ((7, 10), (50, 50), ("undecided", 52)),
        ((8, 10), (50, 50), ("undecided", None)),
    ],
)
def test_a_judge_is_trusted_only_if_both_intervals_clear_the_bar(bad, good, expected):
    assert trust([Agreement(*bad), Agreement(*good)], 0.8) == expected


def test_an_answer_stays_text_in_every_report(project, judge, tmp_path):
    attack = "<script>x</script> | [a](http://b) \x1b[31m {{ input }} file://promptreg.yaml"
    project.cases(judged("a", (attack, True), ("wrong", False)))
    out, result = calibrate(project, "--markdown", tmp_path / "r.md", "--html", tmp_path / "r.html")
    assert result["judges"][0]["disagreements"][0]["output"] == attack
    assert "\x1b" not in out
    assert "<script>" not in (tmp_path / "r.md").read_text()
    assert "&lt;script&gt;x" in (tmp_path / "r.html").read_text()


def test_rule_checks_count_and_that_is_said_while_checks_of_the_trace_do_not(project, judge):
    checks = [RUBRIC, {"type": "contains", "value": "right"}, {"type": "tool-call", "value": "find"}]
    project.cases(labelled("a") | {"assert": checks})
    _, result = calibrate(project, "--judge", "lenient")
    assert (result["judges"][0]["bad_caught"], result["judges"][0]["good_passed"]) == (1, 1)
    assert [note["text"] for note in result["notes"]] == [
        "lenient scored 2 answers without the steps, which a labelled answer does not have.",
        "Other checks, and not lenient, caught 1 of the bad answers.",
    ]


def test_a_conversations_label_is_its_last_answer(project, judge):
    labels = [{"output": "right about two", "pass": True, "earlier": ["Well."]}, {"output": "no", "pass": False}]
    turns = [{"user": "one", "assert": [{"type": "contains", "value": "never"}]}, {"user": "two", "assert": [RUBRIC]}]
    project.cases({"turns": turns, "labelled": labels})
    out, result = calibrate(project)
    assert result["judges"][0]["disagreements"] == []
    assert "user: one\n\nassistant: Well." in [shown(call)["conversation"] for call in judge.chats]
    assert "scored 1 answer without the earlier answers" in out


@pytest.mark.parametrize(
    ("labels", "problem"),
    [
        ([], "there are no labelled answers."),
        ([{"output": "x", "pass": True}], "only good answers are labelled"),
        ([{"output": "x", "pass": False}], "only bad answers are labelled"),
        ([{"output": "x", "pass": False}, {"output": "x", "pass": True}], 'the answer "x" is labelled both ways'),
        ([{"output": "x"}], '"pass"'),
        ([{"output": None, "pass": True}], '"output"'),
        ([{"output": "x", "pass": True, "earlier": ["y"]}], '"earlier" takes an answer for each turn before the last'),
    ],
)
def test_unfit_labels_get_a_message_and_no_call(project, judge, labels, problem):
    project.cases(judged("a", labelled=labels))
    assert problem in project.run("calibrate", code=2).out
    assert judge.chats == []


def test_an_unknown_judge_is_named(project, judge):
    assert 'Did you mean "strict"?' in project.run("calibrate", "--judge", "strikt", code=2).out


def test_a_judge_that_cannot_be_read_gets_no_verdict(project, judge):
    judge.answer = lambda call: "Looks fine to me." if "wrong about b" in call.input else vote(1)
    out, result = calibrate(project, code=3)
    assert result["judges"][0]["verdict"] == "error"
    assert "strict could not score 1 of 4 answers: llm-rubric: the judge's reply holds no whole JSON" in out


def test_it_obeys_max_calls(project, judge):
    assert "--max-calls 3 ran out" in calibrate(project, "--max-calls", 3, code=3)[0]
    assert len(judge.chats) == 3


def test_a_tables_column_called_labelled_is_still_a_variable(project):
    project.replace("prompts/order.yaml", "{{ input }}", "{{ labelled }}")
    (project.folder / "cases/order.yaml").unlink()
    project.write("cases/order.csv", "id,labelled,__expected\na,yes,right about yes\n")
    project.check(code=0)


def test_review_keeps_an_answer_as_a_label(project, judge):
    project.cases(judged("a"))
    project.release().edit("BAD")
    terminal = Terminal(project, "review")
    for question, text in (("[l]abel, [s]kip: ", "l"), ("[f]ail: ", "f"), ("[q]uarantine, [s]kip: ", "s")):
        terminal.answer(question, text)
    assert terminal.end("Nothing was blessed") == 1
    assert yaml.safe_load(project.read("cases/order.yaml")) == [judged("a", ("wrong about a", False))]
