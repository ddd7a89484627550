"""The two experiments on a candidate: a quick trial that chooses it, and a long one that proves it on a case."""

import asyncio
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from promptreg.check.draws import CaseDraws
from promptreg.check.planning.plan import CasePlan
from promptreg.core.errors import EvaluationError
from promptreg.core.formats.run import CaseResult, Sample
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.experiment import Experiment, Finding
from promptreg.gate.history import history_of, holds
from promptreg.questions.blame.search import HarmedCase
from promptreg.targets.variant import Variant


class _Rates(NamedTuple):
    """The two rates of holding that an experiment tells apart."""

    good: float
    bad: float


# The trial and the proof have purposes of their own, so that no sample on which a candidate was chosen proves it.
_TRIAL = "fix trial"
_TRIAL_RATES = _Rates(good=0.9, bad=0.3)
_BROKEN_RATES = _Rates(good=0.6, bad=0.08)  # lenient, so that no innocent line is blamed for a flaky case
_TRIAL_BATCHES = (3, 3, 6)
_TRIAL_ODDS = 20.0

_PROOF = "fix proof"
_PROOF_RATES = _Rates(good=0.99, bad=0.8)  # a check now and then fails a case that holds only eight times in ten
_PROOF_BATCHES = (5, 8, 7, 10, 15)
_PROOF_ODDS = 30.0  # for the first candidate; the nth needs n² times as much, so that all their luck stays small
_GIVE_UP_ODDS = 0.04
# One miss fails a hard case, so it takes this many to show that misses are rare. The nth try needs n times as many.
_HARD_SAMPLES = 60
_HARD_BATCH = 12

# A case may be unsteady with any wording. Pairs then show whether the candidate does as well as can be expected.
_BESIDE = "fix reference"
_PAIR_BATCHES = (12,) * 4
_CLEARLY_WORSE = 2.8  # standard deviations, such as eight misses against none
_UNSTEADY_MISSES = 3  # of the reference; fewer may be the slips of a steady case
_MISSES_A_MISS = 2.5  # the candidate may have this many for each of the reference's...
_SPARE_MISSES = 2  # ...and this many more
_MOST_MISSES = 2 / 3  # a case that misses more often than this is not unsteady, but broken


async def failing_the_trial(engine: Engine, variant: Variant | None, cases: Sequence[HarmedCase]) -> list[HarmedCase]:
    """Return the cases that do not seem to hold nearly always with a variant."""
    return await _failing(engine, variant, cases, _TRIAL_RATES)


async def still_broken(engine: Engine, variant: Variant | None, cases: Sequence[HarmedCase]) -> list[HarmedCase]:
    """Return the cases that hardly ever hold with a variant."""
    return await _failing(engine, variant, cases, _BROKEN_RATES)


async def _failing(
    engine: Engine, variant: Variant | None, cases: Sequence[HarmedCase], rates: _Rates
) -> list[HarmedCase]:
    """Return the cases that seem to hold at the bad rate. A variant that does not load or run fails them all."""

    async def is_mended(case: HarmedCase) -> bool:
        if variant is None or not variant.can_run(case.plan.case):
            return False
        draw = functools.partial(_draw, CaseDraws(engine, case.plan), _TRIAL, variant)
        odds = functools.partial(_odds_of_good, rates, case.plan, case.row)
        finding = await Experiment(draw, odds, _TRIAL_BATCHES, 1 / _TRIAL_ODDS).until(_TRIAL_ODDS)
        return finding.odds > 1

    mended = await asyncio.gather(*map(is_mended, cases))
    return [case for case, is_done in zip(cases, mended, strict=True) if not is_done]


class Steadiness(NamedTuple):
    """Whether a case is proven to hold with a candidate, and all the samples that were weighed."""

    is_proven: bool
    samples: list[Sample]


async def steadiness(engine: Engine, case: HarmedCase, attempt: int) -> Steadiness:
    """Sample a case that passed a candidate's check further, until it is clear whether it nearly always holds.

    `attempt` counts the candidates from 1.
    """
    plan, row = case
    first = [sample for sample in (*row.samples, *row.further) if not sample.error]

    def odds(further: Sequence[Sample]) -> float:
        return _odds_of_good(_PROOF_RATES, plan, row, [*first, *further])

    draw = functools.partial(_draw, CaseDraws(engine, plan), _PROOF, None)
    bar = _PROOF_ODDS * attempt**2
    finding = await Experiment(draw, odds, _PROOF_BATCHES, _GIVE_UP_ODDS).until(bar, Finding(odds=odds([])))
    samples = [*first, *finding.drawn]
    has_failed = plan.hard and stats.passes(samples) < len(samples)
    return Steadiness(finding.odds >= bar and not has_failed, samples)


async def never_misses(engine: Engine, case: HarmedCase, attempt: int) -> Steadiness:
    """Sample a hard case, until it misses or has held for long enough. `attempt` counts the candidates from 1."""
    draws = CaseDraws(engine, case.plan)
    samples: list[Sample] = []
    while len(samples) < _HARD_SAMPLES * attempt:
        samples += await _draw(draws, _PROOF, None, range(len(samples), len(samples) + _HARD_BATCH))
        if stats.passes(samples) < len(samples):
            return Steadiness(False, samples)
    return Steadiness(True, samples)


async def is_as_good(engine: Engine, case: HarmedCase, reference: Variant) -> bool:
    """True if a case misses about as seldom with a candidate as with the reference, with which it mostly holds."""
    plan, row = case
    draws = CaseDraws(engine, plan)
    drawn = old_misses = new_misses = 0
    for batch in _PAIR_BATCHES:
        numbers = range(drawn, drawn + batch)
        old, new = await asyncio.gather(*(_draw(draws, _BESIDE, side, numbers) for side in (reference, None)))
        drawn += batch
        old_misses += sum(not _holds(plan, row, sample) for sample in old)
        new_misses += sum(not _holds(plan, row, sample) for sample in new)
        if new_misses - old_misses > _CLEARLY_WORSE * math.sqrt(new_misses + old_misses):
            return False
        if _UNSTEADY_MISSES <= old_misses < drawn / 2 and new_misses <= old_misses:
            return True
    is_close = new_misses <= _MISSES_A_MISS * old_misses + _SPARE_MISSES
    return is_close and max(old_misses, new_misses) < drawn * _MOST_MISSES


async def _draw(draws: CaseDraws, purpose: str, variant: Variant | None, numbers: range) -> list[Sample]:
    """Draw samples, of which a crash counts as a miss. Raises EvaluationError at an outage."""
    drawn = await draws.samples(numbers, purpose, variant)
    samples = [Sample(score=0.0, passed=False) if sample.rejected else sample for sample in drawn]
    error = stats.first_error(samples)
    if error:
        raise EvaluationError(error)
    return samples


def _odds_of_good(rates: _Rates, plan: CasePlan, row: CaseResult, samples: Sequence[Sample]) -> float:
    """Return the odds that samples hold at the good rate, and not at the bad one."""
    held = sum(_holds(plan, row, sample) for sample in samples)
    missed = len(samples) - held
    log = held * math.log(rates.good / rates.bad) + missed * math.log((1 - rates.good) / (1 - rates.bad))
    return stats.odds_from_log(log)


def _holds(plan: CasePlan, row: CaseResult, sample: Sample) -> bool:
    """True if a sample passes, and scores about as well as the case did when it was blessed."""
    record = row.blessed
    if not (sample.passed and record and plan.comparable) or plan.case_differs:
        return bool(sample.passed)
    tolerance = plan.gate.bounds.tolerance
    return holds(sample, history_of(record, tolerance), tolerance)
