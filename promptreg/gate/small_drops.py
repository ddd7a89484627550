"""One test for many drops, each too small to make its case a suspect."""

import asyncio
import itertools
from collections.abc import Sequence
from statistics import fmean

from promptreg.formats.run import Note
from promptreg.gate import stats
from promptreg.gate.comparison import Comparison
from promptreg.gate.evidence import Pair, sign, sign_odds
from promptreg.gate.experiment import Experiment
from promptreg.schema import Bounds

_PART = 0.3  # of a prompt's share of `false_alarm`
_LEAN = 1.6  # standard deviations by which the screen must lean down before pairs are paid for
_BATCHES, _GIVE_UP = (24, 48, 96, 232), 0.05


def leans_down(cases: Sequence[Comparison], bounds: Bounds) -> bool:
    drops = [case.drop for case in cases]
    return bool(drops) and stats.lean(drops) >= _LEAN and fmean(drops) >= bounds.tolerance / 4


async def small_drops(cases: Sequence[Comparison], share: float, bounds: Bounds) -> Note | None:
    """`cases` are those that were no suspects, or were cleared."""
    if not leans_down(cases, bounds):
        return None
    text = "Many cases scored a little lower than blessed. With no blessed side to run, that is not confirmed."
    if not (paired := sorted((case for case in cases if case.paired), key=lambda case: case.record.flaky)):
        return (
            Note(level="review", kind="small_drops", text=text)
            if stats.lean([case.drop for case in cases]) >= 3
            else None
        )

    async def draw(numbers: range) -> list[Pair]:
        drawn = (paired[number % len(paired)].draw("small drops", range(number, number + 1)) for number in numbers)
        return [pair for (pair,) in await asyncio.gather(*drawn)]

    def leads(pairs: Sequence[Pair]) -> list[int]:
        return [sign(blessed, edited, bounds.tolerance / 4) if blessed else 0 for blessed, edited in pairs]

    def measure(pairs: Sequence[Pair]) -> float:
        if not any(pair.blessed for pair in pairs):
            return 0
        return sign_odds(zip(leads(pairs), itertools.cycle(case.record.flaky for case in paired), strict=False))

    bar = 1 / (bounds.false_alarm * share * _PART)
    finding = await Experiment(draw, measure, _BATCHES, _GIVE_UP).until(bar)
    if finding.odds >= bar:
        lost, won = map(leads(finding.drawn).count, (1, -1))
        text = f"Many small drops add up: of {len(finding.drawn)} fresh pairs, the edit lost {lost} and won {won}."
        return Note(level="block", kind="small_drops", text=text)
    if finding.error:
        return Note(level="error", kind="small_drops", text=f"Many small drops could not be tested: {finding.error}")
    return None if finding.odds else Note(level="review", kind="small_drops", text=text)
