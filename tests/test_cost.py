import time

import pytest
import questions as simulation
from projects import RIGHT, case
from servers import completion, obedient
from test_apps import MAIN, app

PRICE = {"price": {"input": 1, "output": 4}}


def counting(**details):
    """100 tokens each way, but 1,500 out when told to be WORDY."""

    def answer(call):
        usage = {"prompt_tokens": 100, "completion_tokens": 1500 if "WORDY" in call.text else 100, **details}
        return completion(obedient(call)) | {"usage": usage, "model": call.body["model"]}

    return answer


@pytest.fixture
def counted(project):
    project.server.answer = counting()
    return project


def note(result, kind):
    (found,) = [note for note in result.run["prompts"][0]["notes"] if note["kind"] == kind]
    return found["level"], found["text"]


@pytest.mark.parametrize(
    ("model", "shown", "said"),
    [(PRICE, ", and costs $0.00050 → $0.0061.", "costs 1,120% more"), ({}, ".", "takes 700% more tokens")],
)
def test_a_bill_that_grows_by_half_is_shown_and_listed_for_review(counted, model, shown, said):
    counted.configure(model)
    counted.release().edit("WORDY")
    result = counted.check(code=0)
    assert f"A sample takes 100 tokens in and 100 → 1,500 out{shown}" in result.out
    assert result.run["verdict"] == "conditional"
    assert note(result, "cost") == ("review", f"A sample {said} than when it was blessed.")


def test_max_cost_growth_blocks_once_pairs_confirm_it_until_it_is_accepted(counted):
    counted.configure(PRICE, gate={"max_cost_growth": 0.3})
    counted.release().edit("Be kind.")
    assert counted.check(code=0).notes() == ["stale"]
    assert len(counted.server.chats) == 9
    counted.edit("WORDY")
    level, text = note(counted.check(code=1), "max_cost_growth")
    assert level == "block"
    assert "confirmed by 12 fresh pairs" in text
    counted.run("bless", code=1)
    counted.bless("--accept", "longer answers are wanted")
    counted.commit()
    counted.check(code=0)


def test_a_model_that_became_wordy_by_itself_does_not_block_a_harmless_edit(counted):
    counted.configure(PRICE, gate={"max_cost_growth": 0.3})
    counted.release().edit("Be kind.")
    counted.server.answer = counting(completion_tokens=900)
    assert note(counted.check("--no-cache", code=0), "cost")[0] == "review"


def test_latency_is_held_against_fresh_pairs_and_not_against_the_record(project):
    project.configure(gate={"max_latency_growth": 0.5})
    project.release().edit("Be kind.")
    project.server.answer = lambda call: time.sleep(0.25 if "SLOW" in call.text else 0.03) or obedient(call)
    project.check(code=0)
    project.edit("SLOW")
    assert note(project.check(code=1), "max_latency_growth")[0] == "block"


def test_a_limit_that_cannot_be_tested_says_so(project):
    project.server.answer = lambda call: completion("right") | {"usage": None}
    project.configure(PRICE, gate={"max_cost_growth": 0.3})
    project.release().edit("Be kind.")
    result = project.check(code=0)
    assert "counts no tokens" in note(result, "max_cost_growth")[1]
    assert "$" not in result.out


def test_cached_and_reasoning_tokens_have_their_own_prices(project):
    details = {"prompt_tokens_details": {"cached_tokens": 80}, "completion_tokens_details": {"reasoning_tokens": 60}}
    project.server.answer = counting(**details)
    project.configure({"price": {"input": 10, "cached_input": 1, "output": 20, "reasoning": 50}})
    assert project.check("--all").cases["a"]["samples"][0]["cost"] == (20 * 10 + 80 + 40 * 20 + 60 * 50) / 1e6


def test_a_known_model_is_priced_from_the_table_unless_the_config_says_otherwise(counted):
    counted.server.answer = counting(prompt_tokens_details={"cached_tokens": 80})
    counted.configure({"model": "gpt-4o-2024-08-06"})
    assert counted.check("--all").cases["a"]["samples"][0]["cost"] == (20 * 2.5 + 80 * 1.25 + 100 * 10) / 1e6
    counted.configure({"model": "gpt-4o-2024-08-06", **PRICE})
    assert counted.check("--all").cases["a"]["samples"][0]["cost"] == 500 / 1e6


def test_the_checks_cost_and_latency_bound_one_sample(counted):
    counted.configure(PRICE)
    limits = {"cheap": ("cost", 0.001), "dear": ("cost", 0.0001), "quick": ("latency", 60), "slow": ("latency", 1e-9)}
    counted.cases(*(case(name, *RIGHT, {"type": kind, "max": most}) for name, (kind, most) in limits.items()))
    assert {name: row["passed"] for name, row in counted.check("--all").cases.items()} == {
        "cheap": True, "dear": False, "quick": True, "slow": False,
    }  # fmt: skip
    counted.configure()
    result = counted.check("--all")
    assert result.code
    assert not result.cases["cheap"]["passed"]
    assert "price" in result.out


def test_diff_estimates_an_app_from_its_record(counted):
    thrice = MAIN.replace('    return ask(" ', '    ask("One", question), ask("Two", question)\n    return ask(" ')
    app(counted, thrice, model=PRICE).release().replace("app/main.py", "brief", "short")
    estimate, (spent,) = counted.run("diff", code=0).out, counted.check("--no-cache", code=0).run["usage"]
    # One more call shows that the blessed code sends something else.
    assert (spent["calls"], spent["input_tokens"], spent["output_tokens"]) == (19, 1900, 1900)
    assert "18 calls" in estimate
    assert "1,800 tokens in" in estimate
    assert "$0.009" in estimate


@pytest.mark.parametrize(
    ("simulate", "growth", "least"), [(simulation.costing, 0.3, 0.9), (simulation.timing, 0.5, 0.95)]
)
def test_growth_is_caught_and_harmless_edits_are_not_on_a_server_that_varies(simulate, growth, least):
    assert simulation.limit(simulate, growth, cases=100, runs=25)[0] >= least
    assert simulation.limit(simulate, 0, cases=100, runs=150)[0] == 0


def test_editing_the_dear_cases_along_with_the_prompt_does_not_hide_their_cost(project):
    dear = counting()
    project.server.answer = lambda call: counting(completion_tokens=100)(call) if call.input == "a" else dear(call)
    project.configure(gate={"max_cost_growth": 0.3})
    project.release().edit("WORDY")
    project.cases("a", *(case(name, *RIGHT, {"type": "not-contains", "value": "zz"}) for name in "bc"))
    assert note(project.check(code=1), "max_cost_growth")[0] == "block"


def test_a_move_to_a_model_with_no_price_says_that_only_tokens_were_compared(counted):
    counted.configure(PRICE, gate={"max_cost_growth": 0.3})
    counted.release().configure({"model": "big"}, gate={"max_cost_growth": 0.3})
    assert "tested in tokens" in note(counted.check(code=0), "max_cost_growth")[1]
