import json
import re

import pytest
import questions as simulation
from projects import PROMPT, case
from servers import Reply, obedient
from test_apps import app

CASES = [f"c{number}" for number in range(12)]


def answer(call):
    """The model `small` is wrong about all but c0 and c1."""
    return "wrong <b>" if call.body["model"] == "small" and call.input not in CASES[:2] else obedient(call)


@pytest.fixture
def models(project):
    project.server.answer = answer
    named = {
        "small": project.model(model="small", price={"input": 1, "output": 2}),
        "twin": project.model(model="twin"),
    }
    project.configure({"price": {"input": 10, "output": 20}}, models=named)
    project.cases(*CASES)
    return project.release()


def compare(project, *args, code=0):
    saved = project.folder.parent / "compare.json"
    project.server.requests.clear()
    result = project.run("compare", *args, "--json", saved, code=code)
    result.run = json.loads(saved.read_text())
    return result


def verdicts(result):
    return {side["name"]: side["verdict"] for side in result.run["sides"]}


def test_two_models_get_one_table_and_then_the_cases_on_which_they_differ(models, tmp_path):
    files = ["--markdown", tmp_path / "c.md", "--html", tmp_path / "c.html"]
    result = compare(models, "--model", "default", "--model", "small", *files)
    reference, small = result.run["sides"]
    assert (reference["verdict"], reference["pass_rate"], reference["cost"]) == ("reference", 1, 0.0002)
    assert (small["verdict"], small["difference"], small["cost"]) == ("worse", -0.8333, 0.00002)
    assert small["interval"][0] < small["difference"] < small["interval"][1] < 0
    assert small["latency"] > 0
    assert [case["id"] for case in result.run["cases"]] == CASES[2:]
    assert "right about c2" in result.out
    assert "wrong <b>" in result.out
    for text in ((tmp_path / "c.md").read_text(), re.sub("</?(ins|del)>", "", (tmp_path / "c.html").read_text())):
        assert "small is worse than default" in text
        assert "right about c2" in text
        assert "wrong &lt;b&gt;" in text
    assert models.git("status", "--porcelain") == ""
    assert compare(models, "--model", "default", "--model", "small").run["calls"] == 0


def test_the_samples_of_a_bless_are_not_drawn_again(models):
    compare(models, "--model", "default", "--model", "twin")
    assert {call.body["model"] for call in models.server.chats} == {"twin"}


@pytest.mark.parametrize(
    ("sides", "saving", "said"),
    [
        ("default small", 0.9, "Moving from default to small saves 90%, or $0.18 for 1,000 samples."),
        ("small default", -9, "Moving from small to default raises the cost by 900%, or $0.18 for 1,000 samples."),
        ("default twin", 0, "Moving from default to twin saves nothing. That counts tokens"),
    ],
)
def test_the_saving_is_given_as_a_share_and_for_1000_samples(models, sides, saving, said):
    reference, other = sides.split()
    result = compare(models, "--model", reference, "--model", other, "--case", "c0")
    assert result.run["sides"][1]["saving"] == saving
    assert said in result.out


def with_prompts(project, **cases):
    for name, ids in cases.items():
        project.write(f"prompts/{name}.yaml", PROMPT)
        project.cases(*(case(one, samples=1) for one in ids), prompt=name)
    return project


def test_a_small_prompt_that_breaks_is_worse_and_so_is_the_headline(models):
    """The model `small` is right about the input c0, which all the cases of `order` have here."""
    with_prompts(models, refund="vwxyz")
    models.cases(*(case(f"n{number}", input="c0", samples=1) for number in range(100)))
    result = compare(models, "--model", "default", "--model", "small", "--margin", "0.15")
    by_prompt = {prompt["name"]: prompt["sides"][1]["verdict"] for prompt in result.run["by_prompt"]}
    assert by_prompt == {"order": "no-worse", "refund": "worse"}
    assert result.run["sides"][1]["interval"][0] > -0.15, "all cases together would be no worse"
    assert verdicts(result)["small"] == "worse"
    assert "small is worse than default for refund (1 of 2 prompts)" in result.out.splitlines()[-1]


def test_a_fall_that_is_too_small_for_a_verdict_is_not_hidden_by_other_prompts(models):
    with_prompts(models, refund="v").cases(*(case(name, input="c0", samples=1) for name in CASES))
    result = compare(models, "--model", "default", "--model", "small", "--margin", "0.5")
    assert result.run["sides"][1]["interval"][0] > -0.5
    assert verdicts(result)["small"] == "undecided"


def test_the_headline_is_undecided_while_a_prompt_is(models):
    with_prompts(models, refund="v")
    result = compare(models, "--model", "default", "--model", "twin", "--margin", "0.5")
    said = "twin is undecided against default for refund (1 of 2 prompts), though no worse on all cases together"
    assert said in result.out


def test_a_small_suite_names_the_cases_that_are_surely_worse(models):
    slips = iter(["wrong"] * 3)  # only the first samples of c5 fail
    models.server.answer = lambda call: next(slips, "right") if call.input == "c5" else answer(call)
    models.cases("c0", "c1", "c2", "c3", "c5", *(case(name, input="c0") for name in "uvwxyz"))
    result = compare(models, "--model", "default", "--model", "small")
    assert verdicts(result)["small"] == "undecided"
    assert [one["id"] for one in result.run["cases"] if one["answers"][1]["surely_worse"]] == ["c2", "c3"]
    assert "small is surely worse on 2 cases: c2, c3." in result.out


def test_a_case_that_could_not_be_confirmed_is_said_and_not_named(models):
    result = compare(models, "--model", "default", "--model", "small", "--case", "c2", "--max-calls", "3")
    assert "1 case looked worse, and could not be confirmed" in result.out
    assert result.run["sides"][1]["surely_worse"] == 0


def test_long_answers_are_cut_around_their_difference(models):
    models.server.answer = lambda call: "So " * 500 + answer(call)
    assert "wrong <b>" in compare(models, "--model", "default", "--model", "small", "--case", "c2", "--no-cache").out


def test_case_takes_ids_and_globs_of_any_prompt(models):
    with_prompts(models, refund="vw", other="z")
    result = compare(models, "--model", "default", "--model", "twin", "--case", "c1*", "--case", "refund:v")
    assert {call.input for call in models.server.chats} == {"c1", "c10", "c11", "v"}
    assert result.run["prompts"] == ["order", "refund"]


def test_few_cases_decide_nothing_and_it_says_how_many_more_would(models):
    result = compare(models, "--model", "default", "--model", "twin")
    more = result.run["sides"][1]["more_cases"]
    assert verdicts(result)["twin"] == "undecided"
    assert f"about {more} more cases would tell" in result.out
    assert result.run["cost_unit"] == "tokens"
    assert "15 tokens" in result.out
    assert verdicts(compare(models, "--model", "default", "--model", "twin", "--margin", "0.3"))["twin"] == "no-worse"
    models.cases(*(f"c{number}" for number in range(len(CASES) + more + 2)))
    assert verdicts(compare(models, "--model", "default", "--model", "twin"))["twin"] == "no-worse"


def test_versions_commits_and_the_working_tree_are_sides(models):
    models.edit("BAD")
    models.bless("--accept", "on purpose")
    models.commit()
    models.replace("prompts/order.yaml", "BAD", "Fine.")
    result = compare(models, "order", "--at", "2.0.0", "--at", "main", "--at", ".", "--at", "HEAD")
    assert verdicts(result) == {"2.0.0": "reference", "main": "better", ".": "better", "HEAD": "undecided"}


def test_an_app_is_compared_across_models_and_commits(models):
    named = {"small": models.model(model="small")}
    app(models, cases=CASES[2:10], settings={"models": named, "samples": 1}).commit()
    assert verdicts(compare(models, "--model", "default", "--model", "small"))["small"] == "worse"
    models.replace("app/main.py", "Be brief.", "BAD")
    assert verdicts(compare(models, "--at", "HEAD", "--at", "."))["."] == "worse"


def test_a_side_that_cannot_answer_some_case_gets_no_verdict(models):
    models.server.answer = lambda call: Reply("down", 500) if call.input == "c5" else answer(call)
    result = compare(models, "--model", "default", "--model", "small", code=3)
    assert verdicts(result)["small"] == "undecided"
    assert "1 case could not be evaluated" in result.out


def test_a_side_that_erred_on_half_has_no_pass_rate_and_no_saving(models):
    models.server.answer = lambda call: Reply("down", 400) if call.input in CASES[:6] else "right"
    result = compare(models, "--model", "default", "--model", "small", code=3)
    figures = [(side["pass_rate"], side["errors"], side["saving"]) for side in result.run["sides"]]
    assert figures == [(1, 0, None), (None, 6, None)]
    assert "small could not be evaluated on 6 of 12 cases, so nothing is decided" in result.out


def test_bad_input_is_refused_before_any_call(models):
    for args, message in {
        "": "needs two sides",
        "--model small": "needs two sides",
        "--model small --model small": "is given twice",
        "--model default --model smal": 'Did you mean "small"',
        "--at . --at 9.9.9": "9.9.9",
        "--at . --at nowhere": "neither a version",
        "--model small --model twin --at . --at main": "either models or versions",
        "--at . --at main --case c99": 'there is no case "c99"',
        "ordr --at . --at main": 'Did you mean "order"',
    }.items():
        assert message in models.run("compare", *args.split(), code=2).out
    assert models.server.chats == []


def test_equal_sides_are_seldom_told_apart_and_nine_points_are_shown():
    for alike in (True, False):
        equal = simulation.comparison(0, runs=150, alike=alike)
        assert equal["better"] + equal["worse"] <= 0.05
    assert simulation.comparison(0.09, runs=60)["better"] >= 0.9


def test_many_prompts_are_seldom_called_worse_and_one_that_broke_is():
    assert simulation.comparison(0, runs=100, alike=False, prompts=20)["worse"] <= 0.04
    assert simulation.comparison(0, runs=20, prompts=20, broken=5)["worse"] == 1
