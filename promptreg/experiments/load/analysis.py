"""From timed attempts to figures, and to findings that noise alone would rarely give."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from promptreg.core.trace import Trace, totals
from promptreg.errors import TimedOutError, TransientError
from promptreg.formats.load import Level, Limits, Slice
from promptreg.formats.run import Note, NoteKind, Sample
from promptreg.gate import stats
from promptreg.gate.evidence import sign, sign_odds
from promptreg.planning.plan import CasePlan
from promptreg.schema import Bounds
from promptreg.text import count

_SLICES = 10


class Attempt(NamedTuple):
    """`sample` is None for a failed attempt, and for a case that has nothing to pass."""

    plan: CasePlan
    began: float
    trace: Trace
    sample: Sample | None = None


def _percentile(attempts: Sequence[Attempt], share: float) -> float | None:
    times = sorted(answer.latency or 0 for attempt in attempts for answer in attempt.trace.answers)
    return times[math.ceil(share * len(times)) - 1] if times else None


def _scored(attempts: Sequence[Attempt]) -> list[tuple[CasePlan, Sample]]:
    return [(plan, sample) for plan, _, _, sample in attempts if sample and not sample.error]


def _pass_rate(attempts: Sequence[Attempt]) -> float | None:
    samples = [sample for _, sample in _scored(attempts)]
    return round(stats.passes(samples) / len(samples), 4) if samples else None


def measure(concurrency: int, attempts: Sequence[Attempt], seconds: float) -> Level:
    answers = [answer for attempt in attempts for answer in attempt.trace.answers]
    errors = [attempt.trace.error for attempt in attempts if attempt.trace.error]
    requests = len(answers) + len(errors)
    size = math.ceil(len(attempts) / _SLICES)
    used = totals(answers)
    parts = [attempts[start : start + size] for start in range(0, len(attempts), size)]
    return Level(
        concurrency=concurrency,
        requests=requests,
        seconds=round(seconds, 3),
        requests_per_second=round(len(answers) / seconds, 2),
        tokens_per_second=None if used["output_tokens"] is None else round(used["output_tokens"] / seconds, 1),
        p50=_percentile(attempts, 0.5),
        p90=_percentile(attempts, 0.9),
        p95=_percentile(attempts, 0.95),
        p99=_percentile(attempts, 0.99),
        success_rate=round(len(answers) / requests, 4),
        timeout_rate=round(sum(isinstance(error, TimedOutError) for error in errors) / requests, 4),
        rate_limit_rate=round(
            sum(isinstance(error, TransientError) and error.rate_limited for error in errors) / requests, 4
        ),
        pass_rate=_pass_rate(attempts),
        first_error=str(errors[0]) if errors else None,
        timeline=[
            Slice(at=round(part[0].began, 3), p50=_percentile(part, 0.5), pass_rate=_pass_rate(part)) for part in parts
        ],
        input_tokens=used["input_tokens"],
        output_tokens=used["output_tokens"],
        cost=used["cost"],
    )


def missed_limits(level: Level, limits: Limits) -> Iterator[Note]:
    figures: dict[NoteKind, tuple[str, float | None, float | None]] = {
        "max_p95": ("p95 is", level.p95, limits.max_p95),
        "max_p99": ("p99 is", level.p99, limits.max_p99),
        "min_success": ("the success rate is", level.success_rate, limits.min_success),
        "min_rps": ("the requests a second are", level.requests_per_second, limits.min_rps),
        "min_pass_rate": ("the share of answers that pass is", level.pass_rate, limits.min_pass_rate),
    }
    where = f"At concurrency {level.concurrency}"
    for key, (words, value, limit) in figures.items():
        if value is not None and limit is not None and (value > limit if key.startswith("max") else value < limit):
            unit = " s" if key.startswith("max") else ""
            text = f"{where} {words} {value:g}{unit}; --{key.replace('_', '-')} is {limit:g}."
            yield Note(level="block", kind=key, text=text)
    if level.first_error:
        text = f"{where}, {1 - level.success_rate:.1%} of the requests failed. The first: {level.first_error}"
        yield Note(level="review" if level.success_rate else "error", kind="requests", text=text)


def quality_notes(levels: dict[int, list[Attempt]], bounds: Bounds) -> Iterator[Note]:
    """Each level against the lowest, and each level's second half against its first."""
    lowest = min(levels)
    contests = {
        f"at concurrency {level} than at {lowest}": (levels[lowest], attempts)
        for level, attempts in levels.items()
        if level != lowest
    }
    for level, attempts in levels.items():
        half = len(attempts) // 2
        contests[f"late than early at concurrency {level}"] = attempts[:half], attempts[half:]
    for words, (before, after) in contests.items():
        signs = [sign(a, b, bounds.tolerance / 4) for a, b in _same_case_pairs(before, after)]
        if sign_odds(signs) >= len(contests) / bounds.false_alarm:
            tally = f"of {len(signs)} pairs on the same case, {signs.count(1)} were worse and {signs.count(-1)} better"
            yield Note(level="block", kind="quality", text=f"Answers are worse {words}: {tally}.")


def baseline_notes(attempts: Sequence[Attempt]) -> Iterator[Note]:
    """Answers that are equally bad at every level show no effect of load, but are no reason for a green."""
    by_case: dict[str, list[bool]] = {}
    for plan, sample in _scored(attempts):
        if plan.record and plan.record.status == "passed":
            by_case.setdefault(plan.id, []).append(bool(sample.passed))
    failing = [case for case, passed in by_case.items() if len(passed) > 1 and not any(passed)]
    if failing:
        text = f"{count(len(failing), 'case')} that passed when blessed never passed here: {', '.join(failing[:10])}."
        yield Note(level="review", kind="quality", text=text)


def _same_case_pairs(before: Sequence[Attempt], after: Sequence[Attempt]) -> Iterator[tuple[Sample, Sample]]:
    waiting: dict[str, list[Sample]] = {}
    for plan, sample in _scored(before):
        waiting.setdefault(plan.id, []).append(sample)
    for plan, sample in _scored(after):
        if waiting.get(plan.id):
            yield waiting[plan.id].pop(), sample
