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
from promptreg.gate.evidence import Pair, both_sides, sign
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
_TRIAL_BATCHES = (3, 3, 6)
_TRIAL_ODDS = 20.0  # three samples that all hold

_PROOF = "fix proof"
_PROOF_RATES = _Rates(good=0.97, bad=0.7)  # a check now and then fails a case that holds only seven times in ten
_PROOF_BATCHES = (8, 4, 6, 10, 12)
_PROOF_ODDS = 30.0  # for the first candidate; the nth needs n² times as much, so that all their luck stays small
_GIVE_UP_ODDS = 0.04
_HARD_SAMPLES = 60  # one miss fails a hard case, so it takes this many to show that misses are rare

# A case may be unsteady with any wording. Pairs then show whether the candidate does as well as can be expected.
_PAIR_BATCHES = (12, 12, 24)
_FURTHER_PAIRS = 12  # for each earlier candidate
_CLEARLY_WORSE = math.exp(2.3)  # six pairs that all point the same way
_BETTER = 0.99


async def failing_the_trial(engine: Engine, variant: Variant | None, cases: Sequence[HarmedCase]) -> list[HarmedCase]:
    """Return the cases that a variant does not seem to mend. One that does not load or run mends none."""

    async def is_mended(case: HarmedCase) -> bool:
        if variant is None or not variant.can_run(case.plan.case):
            return False
        draw = functools.partial(_draw, CaseDraws(engine, case.plan), _TRIAL, variant)
        odds = functools.partial(_odds_of_good, _TRIAL_RATES, case.plan, case.row)
        finding = await Experiment(draw, odds, _TRIAL_BATCHES, 1 / _TRIAL_ODDS).until(_TRIAL_ODDS)
        return finding.odds > 1

    mended = await asyncio.gather(*map(is_mended, cases))
    return [case for case, is_done in zip(cases, mended, strict=True) if not is_done]


class Steadiness(NamedTuple):
    """Whether a case is proven to hold with a candidate, and all the samples that were weighed."""

    is_proven: bool
    samples: list[Sample]


async def steadiness(engine: Engine, case: HarmedCase, reference: Variant | None, attempt: int) -> Steadiness:
    """Sample a case that passed a candidate's check further, until it is clear whether that was luck.

    It must nearly always hold, or else do as well as the `reference`. `attempt` counts the candidates from 1.
    """
    plan, row = case
    draws = CaseDraws(engine, plan)
    first = [sample for sample in (*row.samples, *row.further) if not sample.error]

    def odds(further: Sequence[Sample]) -> float:
        return _odds_of_good(_PROOF_RATES, plan, row, [*first, *further])

    bar = _PROOF_ODDS * attempt**2
    experiment = Experiment(functools.partial(_draw, draws, _PROOF, None), odds, _PROOF_BATCHES, _GIVE_UP_ODDS)
    finding = await experiment.until(bar, Finding(odds=odds([])))
    samples = [*first, *finding.drawn]
    if plan.hard and stats.passes(samples) < len(samples):
        return Steadiness(False, samples)
    if finding.odds >= bar or reference is None or not reference.can_run(plan.case):
        return Steadiness(finding.odds >= bar, samples)
    return Steadiness(await _is_as_good(draws, reference, attempt), samples)


async def never_misses(engine: Engine, case: HarmedCase) -> Steadiness:
    """Sample a hard case that once failed, until it misses or has held for long enough."""
    samples: list[Sample] = []
    step = _HARD_SAMPLES // 5
    for start in range(0, _HARD_SAMPLES, step):
        samples += await _draw(CaseDraws(engine, case.plan), _PROOF, None, range(start, start + step))
        if stats.passes(samples) < len(samples):
            return Steadiness(False, samples)
    return Steadiness(True, samples)


async def _is_as_good(draws: CaseDraws, reference: Variant, attempt: int) -> bool:
    tolerance = draws.plan.gate.bounds.tolerance

    def lean(pairs: Sequence[Pair]) -> float:
        return math.exp(stats.lean([sign(old, new, tolerance) for old, new in both_sides(pairs)]))

    draw = functools.partial(draws.pairs, reference, _PROOF)
    batches = (*_PAIR_BATCHES, _FURTHER_PAIRS * (attempt - 1))
    finding = await Experiment(draw, lean, batches, _BETTER).until(_CLEARLY_WORSE)
    if finding.error:
        raise EvaluationError(finding.error)
    whole = both_sides(finding.drawn)
    reference_works = 2 * stats.passes([old for old, _ in whole]) > len(finding.drawn)
    return reference_works and finding.odds < _CLEARLY_WORSE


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
