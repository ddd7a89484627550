"""What a case's history leads one to expect of today's samples. This decides where calls go, and never what is red.

A sample *holds* if it is about as good as the history: it passes, and its score is not much lower than usual.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import structs

from promptreg.core.formats.baseline import Counts, History, Record
from promptreg.core.formats.run import Sample
from promptreg.gate import stats

# The rates at which a case may hold, from solid to broken, and how common each is before anything is known of it.
_RATES = (0.995, 0.97, 0.88, 0.75, 0.6, 0.35, 0.05)
_PRIOR = (0.5, 0.15, 0.1, 0.1, 0.08, 0.04, 0.03)
_SOLID = slice(2)  # the rates of a case that nearly always holds
_WORKING = slice(5)  # the rates of a case that mostly holds
# "It broke" means that a solid case now holds half of the time, or that a working one hardly ever does.
_HALF_BROKEN_RATE = 0.5
_BROKEN_RATE = 0.05
_BROKEN_WEIGHT = 0.5  # of the second way to break, beside the first
_SLIPS = (0.9, 0.96)  # what many small drops may have left of every rate
_FEW_SAMPLES = 12  # see `suspicion`


class Tally(NamedTuple):
    """How many of some samples held."""

    held: int
    samples: int

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.held + other.held, self.samples + other.samples)


def tally_of(counts: Counts) -> Tally:
    """Return the tally that a history has stored."""
    held = counts.passes if counts.held is None else counts.held
    return Tally(min(held, counts.samples), counts.samples)


def tally(samples: Sequence[Sample], counts: Counts, tolerance: float) -> Tally:
    """Return the tally of samples that are held against a history."""
    return Tally(sum(holds(sample, counts, tolerance) for sample in samples), len(samples))


def mostly_passed(counts: Counts) -> bool:
    return 2 * counts.passes > counts.samples


def holds(sample: Sample, counts: Counts, tolerance: float) -> bool:
    """True if a sample is about as good as a history. A graded case that mostly fails is held to its score alone."""
    must_pass = mostly_passed(counts) or counts.score is None
    if must_pass and not sample.passed:
        return False
    lowest_score = _usual_score(counts) - (counts.spread or 0) - tolerance
    return (sample.score or 0) >= lowest_score - stats.ROUNDING


def _usual_score(counts: Counts) -> float:
    if counts.score is not None:
        return counts.score
    return 1.0 if mostly_passed(counts) else 0.0


def counted(samples: Sequence[Sample], tolerance: float, earlier: History | None = None) -> History:
    """Return a history with these samples added. Only a case with graded scores gets a score and a spread."""
    before = earlier or History(samples=0, passes=0)
    total = before.samples + len(samples)
    history = structs.replace(before, samples=total, passes=before.passes + stats.passes(samples))
    is_graded = before.score is not None or any(sample.score != sample.passed for sample in samples)
    if not is_graded:
        return history
    score = (_usual_score(before) * before.samples + stats.median(samples) * len(samples)) / total
    passing = [sample for sample in samples if sample.passed]
    typical_scores = stats.scores(passing) or stats.scores(samples)
    squares = (before.spread or 0) ** 2 * before.samples + stats.variance(typical_scores) * len(samples)
    spread = math.sqrt(squares / total)
    history = structs.replace(history, score=round(score, 3), spread=round(spread, 3) or None)
    held = tally_of(before).held + tally(samples, history, tolerance).held
    return structs.replace(history, held=held)


def history_of(record: Record, tolerance: float) -> History:
    """Return a record's history. In format 1 that is its own few samples, of which the best are those that passed."""
    if record.history:
        return record.history
    best_first = sorted(record.scores, reverse=True)
    samples = [Sample(score=score, passed=rank < record.passes) for rank, score in enumerate(best_first)]
    return counted(samples, tolerance)


def without_scores(counts: Counts) -> History:
    """Return a history for a case that is now scored in another way. Only whether it passed still says something."""
    held = counts.passes if mostly_passed(counts) else counts.samples
    return History(samples=counts.samples, passes=counts.passes, held=held, score=0.0)


@functools.cache
def solidity(history: Tally) -> float:
    """Return the chance that a case nearly always holds."""
    return math.exp(_log_sum(_log_belief(history)[_SOLID]))


@functools.cache
def suspicion(history: Tally, today: Tally) -> float:
    """Return how much better "it broke" explains today's samples than "it is as it was".

    Many samples can lie far from both rates that "it broke" stands for, so their share is also weighed as a few.
    """
    was_solid = _log_sum(_log_belief(history)[_SOLID])
    was_working = _log_sum(_log_belief(history)[_WORKING])
    half_broken = was_solid + _log_chance(today, _HALF_BROKEN_RATE)
    broken = was_working + math.log(_BROKEN_WEIGHT) + _log_chance(today, _BROKEN_RATE)
    odds = stats.odds_from_log(_log_sum([half_broken, broken]) - _log_expected(history, today))
    if today.samples <= _FEW_SAMPLES:
        return odds
    as_a_few = Tally(round(today.held * _FEW_SAMPLES / today.samples), _FEW_SAMPLES)
    return max(odds, suspicion(history, as_a_few))


def slipped(cases: Iterable[tuple[Tally, Tally]]) -> float:
    """Return the log of how much better "all slipped a little" explains today's samples than "all are as they were".

    Each case is the tally of its history, and today's.
    """
    by_case = [_log_odds_of_slips(history, today) for history, today in cases]
    if not by_case:
        return 0.0
    by_slip = [sum(column) for column in zip(*by_case, strict=True)]
    return _log_sum(by_slip) - math.log(len(by_slip))


@functools.cache
def _log_odds_of_slips(history: Tally, today: Tally) -> list[float]:
    return [_log_expected(history, today, slip) - _log_expected(history, today) for slip in _SLIPS]


@functools.cache
def _log_belief(history: Tally) -> list[float]:
    """Return, for each of `_RATES`, the log of the chance that it is the case's rate."""
    logs = [math.log(prior) + _log_chance(history, rate) for prior, rate in zip(_PRIOR, _RATES, strict=True)]
    total = _log_sum(logs)
    return [log - total for log in logs]


def _log_expected(history: Tally, today: Tally, slip: float = 1.0) -> float:
    """Return the log of the chance of today's samples, if the case kept this share of its rate."""
    beliefs = zip(_log_belief(history), _RATES, strict=True)
    return _log_sum([belief + _log_chance(today, rate * slip) for belief, rate in beliefs])


def _log_chance(seen: Tally, rate: float) -> float:
    return seen.held * math.log(rate) + (seen.samples - seen.held) * math.log1p(-rate)


def _log_sum(logs: Sequence[float]) -> float:
    """Return the log of the sum of some numbers, from their logs."""
    largest = max(logs)
    return largest + math.log(sum(math.exp(log - largest) for log in logs))
