"""The order in which a run's cases begin: the likeliest to be broken first. It changes no verdict."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from promptreg.check.guards import guarding_an_edit
from promptreg.check.planning.plan import CasePlan, PromptPlan

FailedBefore = Mapping[str, Collection[str]]  # ids of cases, by their prompts

_STEM = re.compile(r"[\u3040-\u9fff]|\b\w{1,5}")  # the start of a word, or one character of Chinese or Japanese
_LONGEST_TEXT = 2000  # characters of an input or an answer that are compared with the edit
_TURN = 20  # cases of one prompt that begin in a row, so that a server can reuse what it has read of the prompt


class Rank(NamedTuple):
    """A case's place in the order: the lowest begins first, and equal ones in the order of the plan."""

    guards_no_edit: bool
    has_not_failed: bool = True
    turn: int = 0
    prompt: int = 0
    nearer_cases: int = 0


def usual_ranks(prompts: Sequence[PromptPlan]) -> list[Rank]:
    """Return a rank for each case of the prompts. Those that guard an edited line go first."""
    ranks = []
    for prompt in prompts:
        guarding = guarding_an_edit(prompt)
        ranks += [Rank(case.id not in guarding) for case in prompt.cases]
    return ranks


def fail_fast_ranks(prompts: Sequence[PromptPlan], failed_before: FailedBefore) -> list[Rank]:
    """Return a rank for each case: first the guards of the edit, then what failed before, then the nearest to it."""
    ranks = []
    for number, prompt in enumerate(prompts):
        guarding = guarding_an_edit(prompt)
        failed = set(failed_before.get(prompt.name, ()))
        places = _places_by_nearness(prompt)
        for case in prompt.cases:
            place = places[case.id]
            ranks.append(Rank(case.id not in guarding, case.id not in failed, place // _TURN, number, place))
    return ranks


def _places_by_nearness(prompt: PromptPlan) -> dict[str, int]:
    """Number a prompt's cases by the words that they share with its edited lines. A rarer word counts for more."""
    edited_lines = [line for line in prompt.diff.splitlines() if line.startswith(("+", "-"))]
    edited = _stems("\n".join(edited_lines))
    shared = {case.id: edited & _stems(_text_of(case)) for case in prompt.cases}
    cases_with = Counter(stem for stems in shared.values() for stem in stems)

    def nearness(case_id: str) -> float:
        return math.fsum(math.log(len(shared) / cases_with[stem]) for stem in shared[case_id])

    return {case_id: place for place, case_id in enumerate(sorted(shared, key=nearness, reverse=True))}


def _text_of(plan: CasePlan) -> str:
    """Return a case's id, input, expected values and blessed answer."""
    values = [str(check.value) for check in plan.case.spec.all_checks if check.value]
    answer = plan.record.text if plan.record else ""
    return " ".join(part[:_LONGEST_TEXT] for part in (plan.id, plan.case.input, *values, answer))


def _stems(text: str) -> set[str]:
    return set(_STEM.findall(text.casefold()))
