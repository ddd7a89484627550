"""What a case's history leads one to expect of today's samples. It decides where calls are spent, and never red."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec import structs

from promptreg.formats.baseline import Counts, History, Record
from promptreg.formats.run import Sample
from promptreg.gate import stats

# The rates at which a case may hold, from solid to broken, and how common each is before anything is known of it.
_RATES = (0.995, 0.97, 0.88, 0.75, 0.6, 0.35, 0.05)
_PRIOR = (0.5, 0.15, 0.1, 0.1, 0.08, 0.04, 0.03)
_SLIPS = (0.9, 0.96)  # what many small drops may have left of every rate
_MOST_SAMPLES = 12


class Tally(NamedTuple):
    held: int
    samples: int


def tally_of(counts: Counts) -> Tally:
    return Tally(min(counts.passes if counts.held is None else counts.held, counts.samples), counts.samples)


def holds(sample: Sample, counts: Counts, tolerance: float) -> bool:
    """A graded case that mostly fails is held to its score alone."""
    mostly_passes = 2 * counts.passes > counts.samples
    usual = counts.score if counts.score is not None else float(mostly_passes)
    must_pass = mostly_passes or counts.score is None
    return (sample.score or 0) >= usual - (counts.spread or 0) - tolerance - 1e-9 and bool(
        sample.passed or not must_pass
    )


def tally(samples: Sequence[Sample], counts: Counts, tolerance: float) -> Tally:
    return Tally(sum(holds(sample, counts, tolerance) for sample in samples), len(samples))


def counted(samples: Sequence[Sample], tolerance: float, earlier: History | None = None) -> History:
    """A history with these samples added."""
    before = earlier or History(samples=0, passes=0)
    history = structs.replace(
        before, samples=before.samples + len(samples), passes=before.passes + stats.passes(samples)
    )
    if before.score is None and all(sample.score == sample.passed for sample in samples):
        return history
    usual = before.score if before.score is not None else float(2 * before.passes > before.samples)
    score = round((usual * before.samples + stats.median(samples) * len(samples)) / history.samples, 3)
    alike = stats.scores([sample for sample in samples if sample.passed]) or stats.scores(samples)
    squares = (before.spread or 0) ** 2 * before.samples + _variance(alike) * len(samples)
    history = structs.replace(history, score=score, spread=round(math.sqrt(squares / history.samples), 3) or None)
    return structs.replace(history, held=tally_of(before).held + tally(samples, history, tolerance).held)


def _variance(scores: list[float]) -> float:
    mean = fmean(scores)
    return sum((score - mean) ** 2 for score in scores) / max(len(scores) - 1, 1)


def history_of(record: Record, tolerance: float) -> History:
    """A record of format 1 is a history of its own few samples, of which the best are those that passed."""
    ranked = enumerate(sorted(record.scores, reverse=True))
    return record.history or counted(
        [Sample(score=score, passed=rank < record.passes) for rank, score in ranked], tolerance
    )


def without_scores(counts: Counts) -> History:
    """For a case that is now scored in another way: only whether it passed still says something."""
    held = counts.passes if 2 * counts.passes > counts.samples else counts.samples
    return History(samples=counts.samples, passes=counts.passes, held=held, score=0.0)


def _log_chance(seen: Tally, rate: float) -> float:
    return seen.held * math.log(rate) + (seen.samples - seen.held) * math.log1p(-rate)


def _log_sum(logs: Sequence[float]) -> float:
    return (top := max(logs)) + math.log(sum(math.exp(log - top) for log in logs))


@functools.cache
def _belief(history: Tally) -> list[float]:
    logs = [math.log(prior) + _log_chance(history, rate) for prior, rate in zip(_PRIOR, _RATES, strict=True)]
    return [log - _log_sum(logs) for log in logs]


def _expected(history: Tally, today: Tally, factor: float = 1.0) -> float:
    return _log_sum(
        [log + _log_chance(today, rate * factor) for log, rate in zip(_belief(history), _RATES, strict=True)]
    )


@functools.cache
def solidity(history: Tally) -> float:
    """The chance that the case nearly always holds."""
    return math.exp(_log_sum(_belief(history)[:2]))


@functools.cache
def suspicion(history: Tally, today: Tally) -> float:
    """How much better "it broke" explains today's samples than "it is as it was".

    Many samples can lie far from both rates that "it broke" stands for, so their share is also weighed as a few.
    """
    solid = _log_sum(_belief(history)[:2])
    works = _log_sum(_belief(history)[:5])
    broke = _log_sum([solid + _log_chance(today, 0.5), works + math.log(0.5) + _log_chance(today, 0.05)])
    odds = math.exp(min(broke - _expected(history, today), 700))
    if today.samples <= _MOST_SAMPLES:
        return odds
    return max(odds, suspicion(history, Tally(round(today.held * _MOST_SAMPLES / today.samples), _MOST_SAMPLES)))


@functools.cache
def _slips(history: Tally, today: Tally) -> list[float]:
    return [_expected(history, today, factor) - _expected(history, today) for factor in _SLIPS]


def slipped(cases: Iterable[tuple[Tally, Tally]]) -> float:
    """The log of how much better "all slipped a little" explains these histories' samples of today."""
    totals = [sum(column) for column in zip(*itertools.starmap(_slips, cases), strict=True)]
    return _log_sum(totals) - math.log(len(totals)) if totals else 0.0
