"""One test over the whole run for many drops, each too small to make its case a suspect.

The samples at hand only show whether the cases *lean* down. Fresh pairs then decide.
"""

import asyncio
import itertools
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from promptreg.core.formats.baseline import Counts
from promptreg.core.formats.run import Sample
from promptreg.gate import stats
from promptreg.gate.evidence import Pair, met_an_outage, sign, sign_odds
from promptreg.gate.experiment import Experiment
from promptreg.gate.history import slipped, solidity, tally, tally_of
from promptreg.gate.suspects import GateCase

_LEAN_FOR_PAIRS = math.log(3)  # by which the samples must lean down before pairs are paid for
_GRADED_LEAN = 2.0  # the same for graded scores, in standard deviations
_CLEAR_LEAN = math.log(100)  # by which they must lean to be reported when no pairs can be drawn
_PART_OF_TOLERANCE = 0.25  # a graded score has dropped a little if it fell by this share of the tolerance
_LEAST_WEIGHT = 0.05  # so that a shaky case is sometimes picked too
# These two trade calls against power, as measured by benchmarks/gate.py.
_BATCHES = (48, 96, 128, 160, 208)
_GIVE_UP_ODDS = 0.3

CasesByPrompt = Mapping[str, Sequence[GateCase]]
_HistoriesAndSamples = Sequence[tuple[Counts, Sequence[Sample]]]


class Drops(NamedTuple):
    """What the pairs of some prompts' cases showed. It is "untestable" when there is no blessed side to run.

    `leads` has 1 for each pair that the blessed side won, -1 for each that it lost, and 0 for a tie.
    """

    outcome: Literal["confirmed", "untestable", "error"]
    prompts: list[str]
    cases: int
    leads: Sequence[int] = ()
    error: str | None = None


def leaning(cases: _HistoriesAndSamples, tolerance: float) -> float:
    """Return the log of the odds that these cases slipped together, from their histories and today's samples."""
    on_holding = slipped((tally_of(history), tally(samples, history, tolerance)) for history, samples in cases)
    drops = _graded_drops(cases)
    if len(drops) < 2 or fmean(drops) < tolerance * _PART_OF_TOLERANCE:
        return on_holding
    lean = stats.lean(drops)
    if lean < min(_GRADED_LEAN, stats.greatest_lean(len(drops)) - stats.ROUNDING):
        return on_holding
    return max(on_holding, _LEAN_FOR_PAIRS, lean**2 / 2)


def _graded_drops(cases: _HistoriesAndSamples) -> list[float]:
    """Return how far the score fell, for each case whose scores say more than whether it passed."""
    drops = []
    for history, samples in cases:
        if history.score:
            drops.append(history.score - stats.median(samples))
        elif history.score is None and 0 < stats.median(samples) < 1 and stats.mostly_passes(samples):
            drops.append(1.0 - stats.median(samples))  # until today, it passed only with a full score
    return drops


def is_clear_drop(cases: _HistoriesAndSamples, tolerance: float) -> bool:
    """True if the cases lean down far enough for that to be reported unconfirmed."""
    return leaning(cases, tolerance) >= _CLEAR_LEAN


def _leaning_of(prompts: CasesByPrompt, names: Iterable[str]) -> float:
    cases = [case for name in names for case in prompts[name]]
    tolerance = min((case.bounds.tolerance for case in cases), default=0)
    return leaning([(case.history, case.samples) for case in cases], tolerance)


def slipping(prompts: CasesByPrompt) -> CasesByPrompt:
    """Return the prompts whose cases earn pairs: none, all, or those that lean alone, which the rest would dilute."""
    every = [name for name, cases in prompts.items() if cases]
    if not every:
        return {}
    lean_for_one = _LEAN_FOR_PAIRS + math.log(len(every))  # among many prompts, one leans by chance
    alone = [name for name in every if _leaning_of(prompts, [name]) >= lean_for_one]
    lean, names = max((_leaning_of(prompts, names), names) for names in (every, alone))
    if lean < _LEAN_FOR_PAIRS:
        return {}
    return {name: prompts[name] for name in names}


async def small_drops(prompts: CasesByPrompt, purpose: str, bar: float) -> Drops | None:
    """Test with fresh pairs whether these prompts' cases are worse as a whole. Return None if they are cleared."""
    every = [case for cases in prompts.values() for case in cases]
    paired = [case for case in every if case.paired]
    signs = []
    if paired:
        pool = _Pool(paired, purpose)
        finding = await Experiment(pool.draw, pool.odds, pool.batches, _GIVE_UP_ODDS).until(bar)
        signs = pool.signs(finding.drawn)
        if finding.odds >= bar:
            names = [name for name, cases in prompts.items() if any(case.paired for case in cases)]
            return Drops("confirmed", names, len(paired), signs)
        if finding.error or met_an_outage(finding.drawn):
            return Drops("error", list(prompts), len(every), error=finding.error or stats.EMPTY_ANSWERS)
    if not signs and _leaning_of(prompts, prompts) >= _CLEAR_LEAN:
        return Drops("untestable", list(prompts), len(every))
    return None


class _Pool:
    """Cases from which one is picked at random for each pair, the solid ones more often."""

    def __init__(self, cases: list[GateCase], purpose: str) -> None:
        self._cases = cases
        self._purpose = purpose
        weights = [_LEAST_WEIGHT + solidity(tally_of(case.history)) for case in cases]
        self._summed_weights = list(itertools.accumulate(weights))
        self._picker = random.Random(len(cases))
        self._picked: list[GateCase] = []  # by the number of the pair
        # A large suite gets more batches, since the drop may be in a part of it.
        largest = _BATCHES[-1]
        self.batches = [*_BATCHES] + [largest] * (len(cases) // largest)

    async def draw(self, numbers: range) -> list[Pair]:
        self._picked += self._picker.choices(self._cases, cum_weights=self._summed_weights, k=len(numbers))
        draws = [self._picked[number].draw(self._purpose, range(number, number + 1)) for number in numbers]
        return [pair for (pair,) in await asyncio.gather(*draws)]

    def signs(self, pairs: Sequence[Pair]) -> list[int]:
        return [
            sign(pair.blessed, pair.edited, case.bounds.tolerance * _PART_OF_TOLERANCE)
            for pair, case in zip(pairs, self._picked, strict=False)
            if pair.blessed
        ]

    def odds(self, pairs: Sequence[Pair]) -> float:
        signs = self.signs(pairs)
        if 1 not in signs:
            return 0.0  # ties leave the odds alone, so a batch with no loss at all has to end the test
        return sign_odds(signs)
