"""What a branch has fixed and blessed is not lost again without a word."""

import pytest
from projects import RIGHT, case


@pytest.fixture
def fixed(project):
    """The case b is known to fail on main, and this branch has fixed and blessed it."""
    project.edit("BREAK b.")
    project.release().replace("prompts/order.yaml", "BREAK b.", "Mended.")
    project.bless()
    project.commit()
    return project


def test_a_fix_that_holds_is_a_plain_pass(fixed):
    fixed.edit("Really.")
    assert fixed.check(code=0).run["verdict"] == "pass"


@pytest.mark.parametrize("words", ["Mended. BREAK b.", "BREAK b."], ids=["by a new edit", "by taking the fix back"])
def test_a_fixed_case_that_breaks_again_is_for_review(fixed, words):
    fixed.replace("prompts/order.yaml", "Mended.", words)
    assert fixed.check(code=0).notes("review") == ["known"]


def test_so_is_one_whose_checks_the_branch_edited(fixed):
    fixed.cases("a", case("b", *RIGHT, {"type": "contains", "value": "about"}), "c")
    fixed.bless()
    fixed.edit("BREAK b.")
    assert "it has fallen back" in fixed.check(code=0).out


def test_a_score_that_rose_and_fell_back_is_for_review(project):
    project.cases(case("a", {"type": "keywords", "value": list("wxyz"), "threshold": 0.5}))
    project.server.answer = lambda call: "w x y z" if "Fully." in call.text else "w x y"
    project.release().edit("Fully.")
    project.bless()
    project.replace("prompts/order.yaml", "Fully.", "Partly.")
    assert project.check(code=0).notes("review") == ["low_score"]
