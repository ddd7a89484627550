"""Testing whether a sample costs more, or takes longer, than a limit allows. An *amount* is a cost or a time."""

import asyncio
import itertools
import math
import random
from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from promptreg.gate import stats
from promptreg.gate.evidence import Pair
from promptreg.gate.experiment import Experiment, Finding

Amounts = Callable[[Pair], tuple[float, float]]  # gives the amounts of a pair's blessed side and of its edited side

_SHARPNESSES = (1, 3, 10, 100)  # from a bet on noisy amounts to one on amounts that never vary
_MOST_STAKED = 0.99  # so that one pair cannot lose all
_NEAR_THE_LIMIT = 0.75  # records are noisy too, so growth of this share of the limit is tested
_RECORDED_SAMPLES = 3  # a recorded amount is taken to be the mean of the default number of samples
# These two trade calls against power, as measured by benchmarks/questions.py.
_BATCHES = (12, 12, 24, 48, 96, 192)
_GIVE_UP_ODDS = 0.02


class Growth(NamedTuple):
    """How much an amount grew: a share, such as 0.3 for 30% more, and the least that the share is likely to be."""

    share: float
    at_least: float

    def earns_pairs(self, limit: float) -> bool:
        """True if the growth is near enough to the limit to be tested with fresh pairs."""
        return self.share > limit * _NEAR_THE_LIMIT


def against_records(cases: Sequence[tuple[float, Sequence[float]]]) -> Growth:
    """Return the growth from each case's recorded amount to today's. A record is taken to be as noisy as those."""
    before = sum(recorded for recorded, _ in cases)
    if not before:
        return Growth(0.0, 0.0)
    after = sum(fmean(today) for _, today in cases)
    degrees_of_freedom = sum(len(today) - 1 for _, today in cases)
    if degrees_of_freedom:
        variance = sum(stats.variance(today) * (1 / len(today) + 1 / _RECORDED_SAMPLES) for _, today in cases)
        students_t = 3.3 + 20 / degrees_of_freedom  # roughly, at a risk of 0.001
        margin = students_t * math.sqrt(variance)
    else:
        margin = after / 2
    return Growth(share=after / before - 1, at_least=(after - margin) / before - 1)


def growth_odds(amounts: Sequence[tuple[float, float]], limit: float) -> float:
    """Return the odds that the second amount of each pair is greater than the first by more than the limit.

    Where the two could be swapped, each factor has a mean of at most 1, however the amounts are spread.
    """
    excesses = [(new - (1 + limit) * old) / (new + old) for old, new in amounts if new + old]
    bets = []
    for sharpness in _SHARPNESSES:
        factors = [1 + _MOST_STAKED * math.tanh(sharpness * excess) for excess in excesses]
        bets.append(stats.odds_from_log(sum(map(math.log, factors))))
    return fmean(bets)


def paired_growth(amounts: Sequence[tuple[float, float]]) -> float:
    """Return the typical growth from the first amount of a pair to the second. No one pair can outweigh the rest."""
    lead = fmean((new - old) / (new + old) if new + old else 0 for old, new in amounts)
    return (1 + lead) / max(1 - lead, 1e-6) - 1


async def grows(
    draw: Callable[[int, int], Awaitable[Pair]], weights: Sequence[float], amounts: Amounts, limit: float, bar: float
) -> Finding[Pair]:
    """Draw pairs until the odds of growth beyond the limit reach the bar, or are given up on.

    `draw` gives a pair by its case's place and its number. Cases are picked by weight, as they weigh on a bill.
    """
    picker = random.Random(len(weights))
    summed_weights = list(itertools.accumulate(weights))

    async def draw_batch(numbers: range) -> list[Pair]:
        places = picker.choices(range(len(weights)), cum_weights=summed_weights, k=len(numbers))
        return await asyncio.gather(*map(draw, places, numbers))

    def odds_of_growth(pairs: Sequence[Pair]) -> float:
        measured = [amounts(pair) for pair in pairs]
        odds = growth_odds(measured, limit)
        if paired_growth(measured) > limit:
            return odds
        return min(odds, 1.0)  # many small rises may hide one large fall

    return await Experiment(draw_batch, odds_of_growth, _BATCHES, _GIVE_UP_ODDS).until(bar)
