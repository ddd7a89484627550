import random
import threading
from collections import Counter

import gate as simulation
import pytest
from projects import RIGHT
from servers import Reply, chance, obedient

from promptreg.core.schema import App, Config
from promptreg.gate import stats
from promptreg.pipeline import slow_run_notes


def after_screening(project, answer_at_first):
    """The first three answers of each case are scripted; later ones are right."""
    seen, lock = {}, threading.Lock()

    def answer(call):
        with lock:
            seen[call.input] = seen.get(call.input, 0) + 1
            return answer_at_first(call.input, seen[call.input]) if seen[call.input] <= 3 else "right"

    project.server.answer = answer


def test_a_regression_is_confirmed_by_fresh_pairs_of_both_prompts(blessed):
    blessed.edit("BREAK b.")
    result = blessed.check(code=1)
    assert result.statuses == {"a": "passed", "b": "regressed", "c": "passed"}
    assert [call.input for call in blessed.server.chats].count("b") == len(blessed.server.chats) - 6
    confirmations = [call for call in blessed.server.chats if call.input == "b"][3:]
    assert sum("BREAK" in call.text for call in confirmations) * 2 == len(confirmations)
    assert len({call.seed for call in blessed.server.chats}) == len(blessed.server.chats)
    evidence = result.cases["b"]["evidence"]
    assert evidence["edited_passes"] == 0
    assert evidence["blessed_passes"] == evidence["pairs"]


def test_running_again_does_not_reroll_the_verdict(blessed):
    blessed.edit("BREAK b.")
    blessed.check(code=1)
    assert blessed.check(code=1).run["calls"] == 0


def test_an_unlucky_screen_is_cleared_and_not_blessed_as_failing(blessed):
    blessed.edit("Really.")
    after_screening(blessed, lambda case, _: "wrong" if case == "b" else "right")
    result = blessed.check(code=0)
    assert result.statuses["b"] == "flaky"
    assert result.run["verdict"] == "conditional"
    assert "suspect" in result.notes()
    blessed.bless()
    assert blessed.baseline()["cases"]["b"]["status"] == "passed"


def test_a_case_that_was_already_flaky_is_not_news(project):
    project.server.answer = lambda call: "wrong" if call.input == "b" and call.seed % 4 == 0 else "right"
    project.configure(samples=9)
    project.release().edit("Really.")
    result = project.check(code=0)
    assert result.statuses["b"] == "flaky"
    assert result.run["verdict"] == "pass"
    assert "Flaky" in result.out


def test_drift_under_a_prompt_edit_warns_and_under_no_edit_blocks(blessed):
    blessed.server.answer = lambda call: "wrong" if call.input == "b" else "right"
    assert blessed.check("--all", "--no-cache", code=1).statuses["b"] == "drifted"
    blessed.edit("Really.")
    result = blessed.check(code=0)
    assert result.statuses["b"] == "drifted"
    assert result.run["verdict"] == "conditional"


def test_drift_blocks_when_the_models_settings_changed_too(blessed):
    blessed.server.answer = lambda call: "wrong" if call.input == "b" else "right"
    blessed.configure({"params": {"temperature": 1}})
    assert blessed.check(code=1).statuses["b"] == "drifted"


def test_a_switch_of_models_runs_the_blessed_side_on_the_old_one(blessed):
    blessed.server.answer = lambda call: "wrong" if call.body["model"] == "new" else "right"
    blessed.configure({"model": "new"})
    assert blessed.check(code=1).cases["a"]["evidence"]["blessed_passes"] > 0


def test_when_the_old_model_is_gone_samples_are_held_against_the_record(blessed, new_server):
    replacement = new_server()
    replacement.answer = lambda call: "wrong"
    blessed.server.stop()
    blessed.configure({"base_url": replacement.url})
    case = blessed.check(code=1).cases["a"]
    assert case["status"] == "regressed"
    assert "blessed_passes" not in case["evidence"]


def test_a_graded_score_regresses_without_failing(project):
    check = {"type": "keywords", "value": ["a", "b", "c", "d"], "threshold": 0.25}
    project.cases({"id": "graded", "input": "x", "assert": [check]})
    project.server.answer = lambda call: "a b" if "BAD" in call.text else "a b c d"
    project.release().edit("BAD")
    case = project.check(code=1).cases["graded"]
    assert (case["status"], case["score"], case["passed"]) == ("regressed", 0.5, True)


@pytest.fixture
def slipped(project):
    """Each of twelve cases loses one keyword of sixteen."""
    words = list("abcdefghijklmnop")
    check = {"type": "keywords", "value": words, "threshold": 0.5}
    project.cases(*({"id": f"n{n}", "input": str(n), "assert": [check]} for n in range(12)))
    project.server.answer = lambda call: " ".join(words["BAD" in call.text :])
    project.release().edit("BAD")
    return project


def test_many_small_drops_add_up_and_can_be_blamed_and_accepted(slipped):
    assert slipped.check(code=1).notes("block") == ["small_drops"]
    assert "prompts/order.yaml:5" in slipped.run("blame", "order", code=0).out
    slipped.bless("--accept", "Shorter")
    slipped.check("--no-cache", code=0)


def test_small_drops_whose_blessed_side_is_rejected_are_listed_at_little_cost(slipped):
    answer = slipped.server.answer
    slipped.server.answer = lambda call: answer(call) if "BAD" in call.text else Reply("no longer allowed", 400)
    result = slipped.check(code=0)
    assert "small_drops" in result.notes("review")
    assert result.run["calls"] < 150


def test_once_a_prompt_has_regressed_little_more_is_spent(project):
    project.cases(*map(str, range(100)))
    project.release().edit("BAD")
    result = project.check(code=1)
    assert Counter(result.statuses.values()) == {"regressed": 20, "suspect": 80}
    assert result.run["calls"] <= 450
    assert all(bool(case["evidence"]) == case["blocks"] for case in result.cases.values())
    assert "80 more cases fell too" in result.out
    project.bless("--accept", "Meant")
    assert set(project.check(code=0).statuses.values()) == {"accepted"}


def test_pairs_are_drawn_concurrently(blessed):
    together = threading.Barrier(3, timeout=20)

    def answer(call):
        if "BAD" not in call.text and not met:
            together.wait()
            met.append(True)
        return obedient(call)

    met, blessed.server.answer = [], answer
    blessed.edit("BAD")
    blessed.check(code=1)
    assert not together.broken


@pytest.mark.parametrize("budget", [0, 5, 11])
def test_a_budget_that_ends_before_a_decision_is_never_a_pass(blessed, budget):
    blessed.edit("BREAK b.")
    result = blessed.check("--max-calls", budget, code=3)
    assert len(blessed.server.chats) == budget
    assert "--max-calls" in result.out


def test_a_hard_case_fails_on_one_sample_and_is_never_known(project):
    project.cases("a", "c", {"id": "b", "input": "b", "hard": True, "assert": RIGHT})
    project.release().edit("Really.")
    after_screening(project, lambda case, number: "wrong" if (case, number) == ("b", 2) else "right")
    assert project.check(code=1).statuses["b"] == "failed"
    assert project.run("bless", code=1).out.endswith("Fix b first: no baseline excuses a hard case.\n")
    project.bless("--accept", "For now")
    assert project.check(code=1).statuses["b"] == "failed"


def test_quarantined_and_watched_cases_never_block(project):
    project.cases("a", {"id": "q", "input": "q", "quarantine": "noisy", "assert": RIGHT}, {"id": "w", "input": "w"})
    project.release().edit("Really.")
    project.server.answer = lambda call: "right" if call.input == "a" else "zzzzzz"
    result = project.check(code=0)
    assert result.statuses["q"] == "quarantined"
    assert result.cases["w"]["watched"]
    assert "changed" in result.notes("review")


def test_a_warning_check_only_puts_the_case_on_the_review_list(project):
    project.cases({"id": "a", "input": "a", "assert": [*RIGHT, {"type": "contains", "value": "x", "severity": "warn"}]})
    result = project.check(code=0)
    assert result.cases["a"]["score"] == 1
    assert result.notes("review") == ["warning"]
    assert project.release().check("--all", code=0).run["verdict"] == "pass"


def test_weights_and_a_threshold_make_a_samples_score(project):
    checks = [{"type": "contains", "value": "right"}, {"type": "is-json"}]
    project.configure(categories={"loose": {"weights": {"contains": 1.2}, "threshold": 0.5}})
    project.cases({"id": "a", "input": "a", "category": "loose", "assert": checks})
    result = project.check(code=0)
    assert result.cases["a"]["score"] == 0.5455
    assert result.notes("review") == ["low_score"]


@pytest.mark.parametrize(("place", "code"), [("config", 1), ("prompt", 1), ("category", 1), ("other category", 0)])
def test_min_pass_rate_can_be_set_at_each_level(project, place, code):
    project.cases(
        "a",
        {"id": "b", "input": "b", "category": "x", "assert": RIGHT},
        {"id": "c", "input": "c", "category": "y", "assert": RIGHT},
    )
    project.edit("BREAK c.")
    project.release()
    gate = {"gate": {"min_pass_rate": 0.9}}
    settings = {"config": gate, "category": {"categories": {"y": gate}}, "other category": {"categories": {"x": gate}}}
    project.configure(**settings.get(place, {}))
    if place == "prompt":
        project.replace("prompts/order.yaml", "messages:", "gate: {min_pass_rate: 0.9}\nmessages:")
    assert project.check("--all", code=code).notes("block") == ["min_pass_rate"] * code


def test_a_pass_rate_counts_the_records_of_cases_that_were_not_run(project):
    project.configure(gate={"min_pass_rate": 0.7})
    project.edit("BREAK d.")
    project.release().cases("a", "b", "c", "d")
    project.bless()
    summary = project.check(code=0).run["prompts"][0]["summary"]
    assert (summary["cases"], summary["pass_rate"], summary["interval"]) == (4, 0.75, [0.3006, 0.9544])


@pytest.mark.parametrize(("second_run", "code"), [("right", 0), ("wrong", 1)])
def test_soft_pass_rate_blocks_only_when_a_fresh_run_misses_it_too(project, second_run, code):
    project.edit("BREAK c.")
    project.release().configure(gate={"soft_pass_rate": 0.9})
    project.server.answer = lambda call: second_run if len(project.server.chats) > 9 else obedient(call)
    result = project.check("--all", code=code)
    assert "soft_pass_rate" in result.notes("block" if code else "review")
    assert result.run["calls"] == 18


@pytest.mark.parametrize("limit", [{"max_flaky": 0.2}, {"min_stability": 0.9}])
def test_flakiness_blocks_whatever_the_average(project, limit):
    project.configure(gate=limit)
    project.release().edit("Really.")
    after_screening(project, lambda case, number: "wrong" if (case, number) == ("b", 1) else "right")
    result = project.check(code=1)
    assert result.notes("block") == list(limit)
    assert result.cases["b"]["stability"] == 0.2929


def test_answers_that_move_away_or_grow_are_called_out(project):
    project.configure(gate={"max_dissimilar": 0.5})
    project.release().edit("Really.")
    project.server.answer = lambda call: "Certainly! It would be my pleasure to say that you are right."
    result = project.check(code=1)
    assert result.notes("block") == ["max_dissimilar"]
    assert "longer" in result.out
    assert "length" in result.notes("review")


def test_open_ended_answers_unlike_one_another_are_listed(project):
    project.server.answer = lambda call: "".join(random.Random(call.seed).choices("abcdefghijklmnopqrstuvwxyz", k=40))
    project.cases({"id": "story", "input": "x"})
    assert "1 case with samples unlike one another: story" in project.check(code=0).out


def test_a_slow_run_says_how_to_shorten_it():
    config = Config(models={}, apps={"desk": App(command=["desk"])})
    (note,) = slow_run_notes(181, config)
    assert slow_run_notes(179, config) == []
    assert "`concurrency` (now 8)" in note.text
    assert "starts anew" in note.text


def test_the_interval_is_wilsons():
    assert stats.wilson(0, 10) == (0, 0.2775)
    assert stats.wilson(50, 100) == (0.4038, 0.5962)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("harmless edit", 0, 0.02),
        ("graded: harmless edit", 0, 0.02),
        ("one case falls to 5%", 0.96, 1),
        ("five cases fall to 50%", 0.95, 1),
        ("one case falls to 50%", 0.45, 1),
        ("all slip by a tenth, over 20 prompts", 0.88, 1),
        ("all slip by a tenth", 0.88, 1),
        ("harmless edit while the model breaks five cases", 0, 0.02),
        ("no edit, `--all`: nothing moved", 0, 0.02),
        ("no edit, `--all`: one case drifts to 5%", 0.93, 1),
    ],
)
def test_the_gates_error_rates_in_a_short_seeded_simulation(name, low, high):
    scenario = next(scenario for scenario in simulation.SCENARIOS if scenario.name == name)
    assert low <= simulation.measure(scenario, 3, 100).red <= high


@pytest.mark.parametrize(("cases", "prompts"), [(1500, 1), (1, 1500)], ids=["many suspects", "many prompts"])
def test_the_bound_on_false_alarms_holds_however_much_is_tested(cases, prompts):
    """Every case is flaky. Without the correction for their number, most of these runs go red."""
    scenario = simulation.Scenario("harmless", cases=cases, prompts=prompts, flaky=1, false_alarm=0.1)
    assert simulation.measure(scenario, 3, 20).red <= 0.1


@pytest.fixture
def rules(project):
    lines = "".join(f"      Rule {number}.\n      Keep {number}.\n" for number in range(8))
    project.replace("prompts/order.yaml", "      Be helpful.\n", lines + '      {% include "_tone.md" %}\n')
    project.write("prompts/_tone.md", "Be kind.\nBe brief.\n")
    project.release()
    for number in range(8):
        project.replace("prompts/order.yaml", f"Rule {number}.", f"New rule {number}.")
    return project


def blamed(result):
    return [(hunk["path"], hunk["line"]) for hunk in result.run["prompts"][0]["blame"]["hunks"]]


@pytest.mark.parametrize("guilty", range(8))
@pytest.mark.slow
def test_blame_finds_one_guilty_hunk_of_eight_within_120_calls(rules, guilty):
    rules.server.answer = lambda call: (
        "right" if chance(call) < (0.1 if f"rule {guilty}" in call.text else 0.97) else "no"
    )
    out = rules.run("blame", "order", code=0).out
    assert out.startswith(f"prompts/order.yaml:{5 + 2 * guilty}\n  -Rule {guilty}.\n  +New rule {guilty}.\n")
    assert "1 of 8 hunks" in out
    assert len(rules.server.chats) <= 120


def test_blame_finds_two_hunks_that_only_break_together(rules):
    rules.server.answer = lambda call: "no" if "rule 1" in call.text and "rule 6" in call.text else "right"
    assert blamed(rules.check("--blame", code=1)) == [("prompts/order.yaml", 7), ("prompts/order.yaml", 17)]


def test_blame_goes_on_until_every_regressed_case_is_explained(project):
    lines = [f"Rule {number}." for number in range(9)]
    project.replace("prompts/order.yaml", "Be helpful.", "\n      ".join(lines))
    project.cases(*"abcdef")
    project.release()
    for line, words in {0: "BREAK a. BREAK b. BREAK c. BREAK d.", 2: "Fine.", 4: "BREAK e.", 8: "BREAK f."}.items():
        project.replace("prompts/order.yaml", lines[line], words)
    result = project.check("--blame", code=1)
    assert [line for _, line in blamed(result)] == [5, 9, 13]
    assert sorted(result.run["prompts"][0]["blame"]["cases"]) == list("abcdef")


def test_blame_says_which_cases_its_lines_do_not_explain(project):
    project.write("word.txt", "fine")
    project.cases("a", "b", {"id": "c", "input": "file://word.txt", "assert": RIGHT})
    project.release().edit("BREAK a. BREAK b.")
    project.write("word.txt", "BAD")
    assert "That does not explain c." in project.run("blame", "order", code=0).out


def test_blame_looks_into_partials_and_parameters(rules):
    rules.replace("prompts/_tone.md", "Be brief.", "BAD")
    assert blamed(rules.check("--blame", code=1)) == [("prompts/_tone.md", 2)]
    rules.git("checkout", "prompts/_tone.md")
    rules.replace("prompts/order.yaml", "messages:", "params:\n  top_p: 1\n  temperature: 2\nmessages:")
    rules.server.answer = lambda call: "no" if call.body.get("temperature") else "right"
    result = rules.check("--blame", "--markdown", "-", code=1)
    assert blamed(result) == [("prompts/order.yaml", 4)]
    assert "`prompts/order.yaml:4`" in result.out


def test_blame_blames_no_line_for_a_switch_of_models_or_when_all_is_well(rules):
    assert "nothing to blame" in rules.run("blame", "order", code=0).out
    rules.server.answer = lambda call: "no" if call.body["model"] == "new" else "right"
    rules.configure({"model": "new"})
    assert "no line of the edit is the cause" in rules.run("blame", "order", code=0).out


def test_blame_finds_the_line_that_broke_a_hard_case(project):
    project.cases({"id": "a", "input": "a", "hard": True, "assert": RIGHT})
    project.release().edit("BAD")
    assert "promptreg fix order" in project.check(code=1).out
    assert "prompts/order.yaml:5" in project.run("blame", "order", code=0).out


@pytest.mark.parametrize("place", ["prompts/order.yaml", "promptreg.yaml"])
def test_blame_tries_a_switch_of_template_syntax(blessed, place):
    blessed.server.answer = lambda call: "wrong" if "{{" in call.text else "right"
    blessed.edit("Really.")
    blessed.write(place, "template: none\n" + blessed.read(place))
    result = blessed.check("--blame", code=1)
    assert blamed(result) == [(place, 1)]
    assert "+template: none" in result.out


def test_blame_spares_a_switch_of_syntax_that_came_with_its_placeholders(blessed):
    blessed.edit("BAD")
    blessed.server.answer = lambda call: "wrong" if "BAD" in call.text or "{" in call.text else "right"
    blessed.write(
        "prompts/order.yaml",
        blessed.read("prompts/order.yaml").replace("{{ input }}", "{input}") + "template: format\n",
    )
    assert blamed(blessed.check("--blame", code=1)) == [("prompts/order.yaml", 5)]
