"""E-values: the odds that a bet against "no worse than before" has won so far.

When nothing is worse, the chance that the odds ever reach x is at most 1/x, so one may look after every sample.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from promptreg.formats.baseline import Counts
from promptreg.formats.run import Sample
from promptreg.gate.history import holds, tally_of

_RATE_BETS = ((0.98, 0.05), (0.98, 0.5), (0.7, 0.05))  # pass rates of the blessed and of the edited prompt
_SIGN_STAKES = (0.9, 0.6)
_TIE = 0.75  # a tie costs a little, so that a case whose score stays put is given up on
_BROKEN_RATES = (0.03, 0.15)
_POOLED_STAKES = (0.3, 0.55, 0.8)


class Pair(NamedTuple):
    """`blessed` is None when only the edited side was run."""

    blessed: Sample | None
    edited: Sample

    @property
    def error(self) -> str | None:
        return self.edited.error or (self.blessed.error if self.blessed else None)


def _chance(rate: float, passed: bool | None) -> float:
    return rate if passed else 1 - rate


def sign(blessed: Sample, edited: Sample, margin: float) -> int:
    """1 when the edit did worse by more than the margin, -1 when better."""
    if blessed.passed != edited.passed:
        return 1 if blessed.passed else -1
    drop = (blessed.score or 0) - (edited.score or 0)
    return int(math.copysign(1, drop)) if abs(drop) > margin + 1e-9 else 0


def pair_odds(pairs: Sequence[tuple[Sample, Sample]], tolerance: float | None) -> float:
    """That the edit is worse. With a `tolerance` the scores are graded, and half the stake goes on their drop."""
    on_passing = fmean(
        math.prod(
            _chance(old, a.passed) * _chance(new, b.passed)
            / (_chance((old + new) / 2, a.passed) * _chance((old + new) / 2, b.passed))
            for a, b in pairs
        )
        for old, new in _RATE_BETS
    )  # fmt: skip
    if tolerance is None:
        return on_passing
    signs = [sign(a, b, tolerance) for a, b in pairs]
    on_scores = fmean(math.prod(1 + stake * lead if lead else _TIE for lead in signs) for stake in _SIGN_STAKES)
    return (on_passing + on_scores) / 2


def history_odds(history: Counts, fresh: Sequence[Sample], tolerance: float) -> float:
    """That fresh samples fall short of a history.

    They must be unlikely both for a case that holds half the time and for one with the history's counts.
    """
    held = [holds(sample, history, tolerance) for sample in fresh]
    (good, seen) = tally_of(history)
    predicted = 1.0
    for does in held:
        predicted *= _chance((good + 3) / (seen + 4), does)  # a Beta(3, 1) prior: most blessed cases are good
        good = good + does
        seen = seen + 1
    broken = fmean(math.prod(_chance(rate, does) for does in held) for rate in _BROKEN_RATES)
    return broken / max(predicted, 0.5 ** len(held))


def sign_odds(leads: Sequence[int]) -> float:
    """That the edit loses more pairs than it wins, over many cases."""
    logs = [leads.count(1) * math.log1p(stake) + leads.count(-1) * math.log1p(-stake) for stake in _POOLED_STAKES]
    return fmean(math.exp(min(log, 700)) for log in logs)
