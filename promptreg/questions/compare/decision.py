"""What `compare` decides of a side: on all cases, for each prompt, and for the single cases of a small prompt."""

import asyncio
import functools
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple, Protocol

from promptreg.gate.evidence import Pair, both_sides, pair_odds
from promptreg.gate.experiment import Experiment
from promptreg.questions.compare.intervals import Difference, Passes, difference

_LOOKS = (1, 2, 4)  # multiples of each case's number of samples
_RISK = 0.02  # at each look; since the looks share their samples, that is under 5% in all
_RISK_OF_PROMPTS = 0.004  # shared by all prompts, so that they add little to the chance of a false "worse"

_SMALL_PROMPT = 50  # cases; up to this many, an interval is too wide to show that a few of them broke
_CASE_ODDS = 50.0  # for each suspect, so that at most one comparison in 50 names a case wrongly
_CASE_BATCHES = (6, 3, 3, 6, 6)
_GIVE_UP_ODDS = 0.2

# A prompt is worse, whatever its interval, if this many cases surely are and its pass rate fell by more than this.
_FEWEST_BROKEN = 3
_GREAT_FALL = 2 / 3

CasePlaces = Sequence[int]  # the places of one prompt's cases among all


class Draws(Protocol):
    """Where a decision gets its samples. Side 0 is the reference."""

    async def passes(self, look: int) -> Sequence[Passes] | None:
        """Return all sides' passes at a look, or None once there can be no more."""

    async def pairs(self, side: int, place: int, numbers: range) -> Sequence[Pair]:
        """Return fresh pairs of the reference and a side, on one case."""


class SideDecision(NamedTuple):
    """One side against the reference. `surely_worse` has the places of the cases that pairs confirmed to be."""

    overall: Difference
    prompts: list[Difference]
    surely_worse: frozenset[int] = frozenset()

    @property
    def wants_samples(self) -> bool:
        return self.overall.wants_samples or any(prompt.luck_decides for prompt in self.prompts)


async def decide(draws: Draws, prompts: Sequence[CasePlaces], margin: float) -> list[SideDecision]:
    """Return the decision on each side but the first, after as many looks as are of use."""
    sides: Sequence[Passes] = []
    decisions: list[SideDecision] = []
    for look in _LOOKS:
        drawn = await draws.passes(look)
        if not drawn:
            break
        sides = drawn
        decisions = [_from_intervals(sides, side, prompts, margin) for side in range(1, len(sides))]
        if not any(decision.wants_samples for decision in decisions):
            break
    confirmed = await _surely_worse(draws, sides, prompts)
    return [_with_cases(decision, prompts, confirmed[side]) for side, decision in enumerate(decisions, 1)]


def _from_intervals(sides: Sequence[Passes], side: int, prompts: Sequence[CasePlaces], margin: float) -> SideDecision:
    rivals = len(sides) - 1
    overall = difference(sides[0], sides[side], margin, _RISK / rivals)
    if len(prompts) == 1:
        return SideDecision(overall, [overall])
    of_prompts = []
    for places in prompts:
        old = [sides[0][place] for place in places]
        new = [sides[side][place] for place in places]
        found = difference(old, new, margin, _RISK / rivals)
        if found.verdict == "worse":  # among many prompts, one often looks so by chance
            found = difference(old, new, margin, _RISK_OF_PROMPTS / rivals / len(prompts))
        of_prompts.append(found)
    return SideDecision(overall, of_prompts)


async def _surely_worse(draws: Draws, sides: Sequence[Passes], prompts: Sequence[CasePlaces]) -> list[set[int]]:
    """Return, by side, the cases of small prompts that look worse and that fresh pairs confirm to be."""
    small = [place for places in prompts if len(places) <= _SMALL_PROMPT for place in places]
    suspects = []
    for side in range(1, len(sides)):
        suspects += [(side, place) for place in small if fmean(sides[0][place]) > 0.5 >= fmean(sides[side][place])]
    bar = _CASE_ODDS * len(suspects)
    confirmed: list[set[int]] = [set() for _ in sides]

    async def confirm(side: int, place: int) -> None:
        draw = functools.partial(draws.pairs, side, place)
        finding = await Experiment(draw, _odds_of_harm, _CASE_BATCHES, _GIVE_UP_ODDS).until(bar)
        if finding.odds >= bar:
            confirmed[side].add(place)

    await asyncio.gather(*(confirm(side, place) for side, place in suspects))
    return confirmed


def _odds_of_harm(pairs: Sequence[Pair]) -> float:
    return pair_odds(both_sides(pairs), None)


def _with_cases(decision: SideDecision, prompts: Sequence[CasePlaces], surely_worse: set[int]) -> SideDecision:
    """Return a decision in which a prompt that mostly broke is worse, and no prompt's fall is hidden by the others."""
    of_prompts = []
    has_fallen_prompt = False
    for places, found in zip(prompts, decision.prompts, strict=True):
        broken = len(surely_worse.intersection(places))
        mostly_broke = broken >= _FEWEST_BROKEN and found.mean < -_GREAT_FALL
        of_prompts.append(_as_worse(found) if mostly_broke else found)
        if broken and found.mean < 0 and found.verdict == "undecided":
            has_fallen_prompt = True
    overall = decision.overall
    if any(found.verdict == "worse" for found in of_prompts):
        overall = _as_worse(overall)
    elif has_fallen_prompt and overall.verdict != "worse":
        overall = overall._replace(verdict="undecided")
    return SideDecision(overall, of_prompts, frozenset(surely_worse))


def _as_worse(found: Difference) -> Difference:
    return found._replace(verdict="worse", more_cases=None)
