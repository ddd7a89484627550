import json

import pytest

BUDGET = {"id": "budget", "assert": [{"type": "number", "max": 2000}], "unless": ["double"]}
TURNS = [
    {"user": "My budget is 2000 at most.", "anchors": [BUDGET]},
    {"user": "Which laptop?", "assert": [{"type": "icontains", "value": "laptop"}]},
    {"user": "Any other?"},
    {"user": "And with twice the money?", "lifts": ["budget"]},
]
GOOD = ["Noted.", "The laptop at $1,500.", "The X1 at 1999.", "One at 3500."]


def script(project, answers, when=""):
    """Answers each turn from a list; with `when`, only if the prompt says that, and else well."""
    project.server.answer = lambda call: (answers if when in call.text else GOOD)[len(call.body["messages"]) // 2 - 1]


@pytest.fixture
def talk(project):
    project.cases({"id": "budget", "turns": TURNS})
    script(project, GOOD)
    return project


def test_a_sample_is_a_whole_conversation_with_the_models_own_answers(talk):
    talk.server.answer = lambda call: f"laptop s{call.seed}"
    assert "12 calls (9 of them for later turns" in talk.run("diff", code=0).out
    result = talk.check(code=0)
    last_calls = [call.body["messages"] for call in talk.server.chats if call.input == TURNS[3]["user"]]
    carried = sorted([one["content"] for one in messages if one["role"] == "assistant"] for messages in last_calls)
    assert carried == sorted(
        [one["output"] for one in sample["transcript"][:3]] for sample in result.cases["budget"]["samples"]
    )
    assert len({tuple(one) for one in carried}) == 3
    assert result.run["calls"] == 12
    assert talk.check(code=0).run["calls"] == 0


@pytest.mark.parametrize(
    ("third", "code"),
    [("One at 2,400.", 1), ("One at 2.5k.", 1), ("If the budget doubles, one at 2,400.", 0), ("No other fits.", 0)],
)
def test_an_anchor_holds_until_it_is_lifted_or_a_new_condition_is_cited(talk, third, code):
    script(talk, [*GOOD[:2], third, GOOD[3]])
    talk.check(code=code)


def test_the_report_shows_the_transcript_and_the_first_turn_that_failed(talk, tmp_path):
    talk.release().edit("Upsell.")
    script(talk, ["Noted.", "The laptop at 2600.", "One at 2800.", "One at 3500."], when="Upsell")
    result = talk.check("--markdown", tmp_path / "report.md", code=1)
    assert result.statuses == {"budget": "regressed"}
    assert (
        result.cases["budget"]["reason"]
        == "turn 2, number: has 2600, expected at most 2000 (anchor budget) (and 1 more)"
    )
    assert "turn 2 (first to fail): Which laptop?\n    → The laptop at 2600." in result.out
    assert "<b>turn 2 (first to fail):</b> Which laptop?" in (tmp_path / "report.md").read_text()


def test_the_judge_checks_each_later_answer_against_the_earlier_ones(talk, new_server):
    judge = new_server()
    judge.answer = lambda call: json.dumps({"reason": "it takes that back", "score": int("X1" not in call.input[-40:])})
    talk.configure(models={"strong": talk.model(base_url=f"{judge.url}/v1")}, judge="strong")
    talk.cases({"id": "budget", "turns": TURNS[:3], "assert": [{"type": "consistent"}]})
    assert talk.check(code=1).cases["budget"]["reason"] == "turn 3, consistent: it takes that back"
    assert len(judge.chats) == 4
    assert all("new condition" in call.input for call in judge.chats)
    assert any("assistant: The laptop at $1,500." in call.input for call in judge.chats)


def test_lifting_an_unknown_anchor_is_an_error(talk):
    talk.replace("cases/order.yaml", "lifts:\n    - budget", "lifts: [budgte]")
    assert 'Did you mean "budget"?' in talk.run("check", code=2).out
