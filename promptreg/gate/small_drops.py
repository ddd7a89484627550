"""One test over the whole run for many drops, each too small to make its case a suspect."""

import asyncio
import itertools
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from promptreg.formats.baseline import Counts
from promptreg.formats.run import Sample
from promptreg.gate import stats
from promptreg.gate.comparison import Comparison
from promptreg.gate.evidence import Pair, sign, sign_odds
from promptreg.gate.experiment import Experiment, Finding
from promptreg.gate.history import slipped, solidity, tally, tally_of

_LEAN = math.log(3)  # by which the screen must lean down before pairs are paid for
_GRADED_LEAN = 2.0  # the same for graded scores, in standard deviations
_UNPAIRED_LEAN = math.log(100)  # by which it must lean to be worth a word when no pairs can be drawn
_BATCHES = (48, 96, 128, 160, 208)
_GIVE_UP = 0.3
Groups = Mapping[str, Sequence[Comparison]]


class Drops(NamedTuple):
    """What the pairs of some prompts' cases showed. It is "untestable" when there is no blessed side to run."""

    outcome: Literal["confirmed", "untestable", "error"]
    prompts: list[str]
    cases: int
    leads: Sequence[int] = ()
    error: str | None = None


def leaning(cases: Sequence[tuple[Counts, Sequence[Sample]]], tolerance: float) -> float:
    """The log of the odds that these cases slipped together, from their histories and today's samples."""
    on_holding = slipped((tally_of(history), tally(samples, history, tolerance)) for history, samples in cases)
    drops = [
        (1.0 if history.score is None else history.score) - stats.median(samples)
        for history, samples in cases
        if history.score or (history.score is None and 0 < stats.median(samples) < 1 and stats.mostly_passes(samples))
    ]
    if drops and fmean(drops) >= tolerance / 4 and stats.lean(drops) >= min(_GRADED_LEAN, len(drops) ** 0.5 - 1e-9) > 1:
        return max(on_holding, _LEAN, stats.lean(drops) ** 2 / 2)
    return on_holding


def is_clear_drop(cases: Sequence[tuple[Counts, Sequence[Sample]]], tolerance: float) -> bool:
    """So far that it needs no pairs to be worth a word."""
    return leaning(cases, tolerance) >= _UNPAIRED_LEAN


def _leaning_of(groups: Groups, names: Iterable[str]) -> float:
    cases = [case for name in names for case in groups[name]]
    tolerance = min((case.bounds.tolerance for case in cases), default=0)
    return leaning([(case.history, case.samples) for case in cases], tolerance)


def slipping(groups: Groups) -> Groups:
    """The prompts whose cases are pooled: all, or those that lean alone, which the others would only dilute."""
    groups = {name: cases for name, cases in groups.items() if cases}
    alone = [name for name in groups if _leaning_of(groups, [name]) >= _LEAN + math.log(len(groups))]
    lean, names = max((_leaning_of(groups, names), names) for names in (list(groups), alone))
    return {name: groups[name] for name in names} if lean >= _LEAN else {}


async def small_drops(groups: Groups, purpose: str, bar: float) -> Drops | None:
    """Pairs on cases drawn at random, the solid ones more often. None when the cases are cleared."""
    every = [case for cases in groups.values() for case in cases]
    paired = [case for case in every if case.paired]
    weights = list(itertools.accumulate(0.05 + solidity(tally_of(case.history)) for case in paired))
    chosen: list[Comparison] = []
    chance = random.Random(len(paired))

    async def draw(numbers: range) -> list[Pair]:
        chosen.extend(chance.choices(paired, cum_weights=weights, k=len(numbers)))
        drawn = await asyncio.gather(*(chosen[number].draw(purpose, range(number, number + 1)) for number in numbers))
        return [pair for (pair,) in drawn]

    def leads(pairs: Sequence[Pair]) -> list[int]:
        return [sign(a, b, case.bounds.tolerance / 4) for (a, b), case in zip(pairs, chosen, strict=False) if a]

    def measure(pairs: Sequence[Pair]) -> float:
        signs = leads(pairs)
        # Ties leave the odds alone, so a batch with no loss at all has to end the test.
        return sign_odds(signs) if 1 in signs else 0.0

    batches = _BATCHES + _BATCHES[-1:] * (len(paired) // _BATCHES[-1])  # in a large suite the drop may be in a part
    finding = await Experiment(draw, measure, batches, _GIVE_UP).until(bar) if paired else Finding[Pair](odds=0)
    signs = leads(finding.drawn)
    if finding.odds >= bar:
        names = [name for name, cases in groups.items() if any(case.paired for case in cases)]
        return Drops("confirmed", names, len(paired), signs)
    if finding.error:
        return Drops("error", list(groups), len(every), error=finding.error)
    is_clear = _leaning_of(groups, groups) >= _UNPAIRED_LEAN
    return Drops("untestable", list(groups), len(every)) if not signs and is_clear else None
