"""E-values: the odds that a bet against "no worse than before" has won so far.

When nothing is worse, the chance that the odds ever reach x is at most 1/x, so one may look after every sample.
Each function spreads its stake over several bets, since the size of the harm is not known beforehand.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from promptreg.core.formats.baseline import Counts
from promptreg.core.formats.run import Sample
from promptreg.gate import stats
from promptreg.gate.history import holds, tally_of

_RATE_BETS = ((0.98, 0.05), (0.98, 0.5), (0.7, 0.05))  # pass rates of the blessed and of the edited prompt
_SIGN_STAKES = (0.9, 0.6)  # the shares that are staked on a lower score in each pair of one case
_TIE = 0.75  # a tie costs a little, so that a case whose score stays put is given up on
_BROKEN_RATES = (0.03, 0.15)  # how often a broken case may still hold
_POOLED_STAKES = (0.3, 0.55, 0.8)  # the shares that are staked on a loss in each pair, over many cases
# An outage has spoilt an experiment if it took at least this many of the pairs, and this share of them.
_FEWEST_LOST = 3
_LOST_SHARE = 0.25


class Pair(NamedTuple):
    """A sample of the blessed side and one of the edited side. `blessed` is None when only the edited side was run."""

    blessed: Sample | None
    edited: Sample

    @property
    def error(self) -> str | None:
        return self.edited.error or (self.blessed.error if self.blessed else None)


def both_sides(pairs: Sequence[Pair]) -> list[tuple[Sample, Sample]]:
    """Return the pairs that have a blessed side."""
    return [(pair.blessed, pair.edited) for pair in pairs if pair.blessed]


def met_an_outage(pairs: Sequence[Pair]) -> bool:
    """True if many pairs failed with no answer on either side. They look like ties, and must clear nothing."""
    lost = sum(_is_lost(pair.edited) and _is_lost(pair.blessed or pair.edited) for pair in pairs)
    return lost >= max(_FEWEST_LOST, len(pairs) * _LOST_SHARE)


def _is_lost(sample: Sample) -> bool:
    return not sample.passed and stats.is_blank(sample)


def sign(blessed: Sample, edited: Sample, margin: float) -> int:
    """Return 1 if the edit did worse by more than the margin, -1 if it did better, and 0 for a tie."""
    if blessed.passed != edited.passed:
        return 1 if blessed.passed else -1
    drop = (blessed.score or 0) - (edited.score or 0)
    if abs(drop) > margin + stats.ROUNDING:
        return 1 if drop > 0 else -1
    return 0


def pair_odds(pairs: Sequence[tuple[Sample, Sample]], tolerance: float | None) -> float:
    """Return the odds that the edit is worse on one case.

    With a `tolerance` the scores are graded, and half of the stake goes on their drop.
    """
    on_passing = fmean(_bet_on_rates(pairs, *rates) for rates in _RATE_BETS)
    if tolerance is None:
        return on_passing
    signs = [sign(blessed, edited, tolerance) for blessed, edited in pairs]
    on_scores = fmean(_bet_on_signs(signs, stake) for stake in _SIGN_STAKES)
    return (on_passing + on_scores) / 2


def _bet_on_rates(pairs: Sequence[tuple[Sample, Sample]], blessed_rate: float, edited_rate: float) -> float:
    """Return how much better two pass rates explain the pairs than their mean does on both sides."""
    same_rate = (blessed_rate + edited_rate) / 2
    odds = 1.0
    for blessed, edited in pairs:
        if_worse = _chance(blessed_rate, blessed.passed) * _chance(edited_rate, edited.passed)
        if_same = _chance(same_rate, blessed.passed) * _chance(same_rate, edited.passed)
        odds *= if_worse / if_same
    return odds


def _bet_on_signs(signs: Sequence[int], stake: float) -> float:
    factors = {1: 1 + stake, 0: _TIE, -1: 1 - stake}
    return math.prod(factors[one] for one in signs)


def history_odds(history: Counts, fresh: Sequence[Sample], tolerance: float) -> float:
    """Return the odds that fresh samples fall short of a history.

    They must be unlikely both for a case that holds half the time and for one with the history's counts.
    """
    outcomes = [holds(sample, history, tolerance) for sample in fresh]
    held, seen = tally_of(history)
    if_unchanged = 1.0
    for outcome in outcomes:
        expected_rate = (held + 3) / (seen + 4)  # a Beta(3, 1) prior: most blessed cases are good
        if_unchanged *= _chance(expected_rate, outcome)
        seen += 1
        if outcome:
            held += 1
    if_broken = fmean(_chance_of_all(rate, outcomes) for rate in _BROKEN_RATES)
    if_shaky = 0.5 ** len(outcomes)
    return if_broken / max(if_unchanged, if_shaky)


def sign_odds(signs: Sequence[int]) -> float:
    """Return the odds that the edit loses more pairs than it wins, over many cases."""
    losses = signs.count(1)
    wins = signs.count(-1)
    logs = [losses * math.log1p(stake) + wins * math.log1p(-stake) for stake in _POOLED_STAKES]
    return fmean(stats.odds_from_log(log) for log in logs)


def _chance(rate: float, passed: bool | None) -> float:
    return rate if passed else 1 - rate


def _chance_of_all(rate: float, outcomes: Sequence[bool]) -> float:
    return math.prod(_chance(rate, outcome) for outcome in outcomes)
