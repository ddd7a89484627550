"""Whether a sample costs more, or takes longer, than a limit allows."""

import asyncio
import itertools
import math
import random
from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from promptreg.gate.evidence import Pair
from promptreg.gate.experiment import Experiment, Finding

Amounts = Callable[[Pair], tuple[float, float]]  # of the blessed side and of the edited one
_SHARPNESS = (1, 3, 10, 100)  # from a bet on noisy amounts to one on amounts that never vary
_BATCHES = (12, 12, 24, 48, 96, 192)
_GIVE_UP = 0.02
_RECORDED_SAMPLES = 3


class Growth(NamedTuple):
    """A share, 0.3 for 30% more, and the least that it is likely to be."""

    share: float
    at_least: float

    def earns_pairs(self, limit: float) -> bool:
        """Records are noisy too, so what comes near the limit is tested."""
        return self.share > limit * 0.75


def _variance(amounts: Sequence[float]) -> float:
    """That of `statistics` works in fractions, which is far slower."""
    mean = fmean(amounts)
    return sum((amount - mean) ** 2 for amount in amounts) / (len(amounts) - 1)


def against_records(cases: Sequence[tuple[float, Sequence[float]]]) -> Growth:
    """From each case's recorded amount and today's. A record is taken to be as noisy as today's samples are."""
    before = sum(old for old, _ in cases)
    after = sum(fmean(new) for _, new in cases)
    noise = sum(_variance(new) * (1 / len(new) + 1 / _RECORDED_SAMPLES) for _, new in cases if new[1:])
    freedom = sum(len(new) - 1 for _, new in cases)
    if not before:
        return Growth(0.0, 0.0)
    margin = (3.3 + 20 / freedom) * math.sqrt(noise) if freedom else after / 2  # about Student's t at 0.001
    return Growth(after / before - 1, (after - margin) / before - 1)


def growth_odds(amounts: Sequence[tuple[float, float]], limit: float) -> float:
    """That the second of each pair is greater than the first by more than the limit.

    Where the two could be swapped, each factor has a mean of at most 1, however the amounts are spread.
    """
    excess = [(new - (1 + limit) * old) / (new + old) for old, new in amounts if new + old]
    logs = (sum(math.log(1 + 0.99 * math.tanh(sharp * part)) for part in excess) for sharp in _SHARPNESS)
    return fmean(math.exp(min(log, 700)) for log in logs)


def paired_growth(amounts: Sequence[tuple[float, float]]) -> float:
    lead = fmean((new - old) / (new + old) if new + old else 0 for old, new in amounts)
    return (1 + lead) / max(1 - lead, 1e-6) - 1


async def grows(
    draw: Callable[[int, int], Awaitable[Pair]], weights: Sequence[float], amounts: Amounts, limit: float, bar: float
) -> Finding[Pair]:
    """`draw` gives a pair by its case's place and its number. Cases are picked by weight, as they weigh on a bill."""
    chance = random.Random(len(weights))
    summed = list(itertools.accumulate(weights))

    async def batch(numbers: range) -> list[Pair]:
        places = chance.choices(range(len(weights)), cum_weights=summed, k=len(numbers))
        return await asyncio.gather(*map(draw, places, numbers))

    def measure(pairs: Sequence[Pair]) -> float:
        odds = growth_odds(both := list(map(amounts, pairs)), limit)
        return odds if paired_growth(both) > limit else min(odds, 1.0)  # many small rises may hide one large fall

    return await Experiment(batch, measure, _BATCHES, _GIVE_UP).until(bar)
