"""The figures of a load test's level: rates, latencies and tokens, worked out from its timed attempts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from promptreg.check.planning.plan import CasePlan
from promptreg.core.errors import TimedOutError, TransientError
from promptreg.core.formats.load import Level, Slice
from promptreg.core.formats.run import Sample
from promptreg.core.trace import Trace, totals
from promptreg.gate import stats

_SLICES = 10  # the saved result's timeline is in tenths of a level


class Attempt(NamedTuple):
    """One try at a case under load."""

    plan: CasePlan
    began: float  # in seconds since its level began
    trace: Trace
    sample: Sample | None = None  # None if the attempt failed, or the case has nothing to pass


def scored_samples(attempts: Sequence[Attempt]) -> list[tuple[CasePlan, Sample]]:
    """The samples that have a score, each after its case."""
    return [(attempt.plan, attempt.sample) for attempt in attempts if attempt.sample and not attempt.sample.error]


def measure(concurrency: int, attempts: Sequence[Attempt], seconds: float) -> Level:
    """The figures of one level, whose attempts took `seconds` in all."""
    answers = [answer for attempt in attempts for answer in attempt.trace.answers]
    errors = [attempt.trace.error for attempt in attempts if attempt.trace.error]
    timeouts = [error for error in errors if isinstance(error, TimedOutError)]
    rate_limits = [error for error in errors if isinstance(error, TransientError) and error.rate_limited]
    requests = len(answers) + len(errors)
    used = totals(answers)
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
        timeout_rate=round(len(timeouts) / requests, 4),
        rate_limit_rate=round(len(rate_limits) / requests, 4),
        pass_rate=_pass_rate(attempts),
        first_error=str(errors[0]) if errors else None,
        timeline=_timeline(attempts),
        input_tokens=used["input_tokens"],
        output_tokens=used["output_tokens"],
        cost=used["cost"],
    )


def _timeline(attempts: Sequence[Attempt]) -> list[Slice]:
    size = math.ceil(len(attempts) / _SLICES)
    timeline = []
    for start in range(0, len(attempts), size):
        part = attempts[start : start + size]
        timeline.append(Slice(at=round(part[0].began, 3), p50=_percentile(part, 0.5), pass_rate=_pass_rate(part)))
    return timeline


def _percentile(attempts: Sequence[Attempt], share: float) -> float | None:
    """The latency that this share of the answers did not exceed, by nearest rank."""
    answers = [answer for attempt in attempts for answer in attempt.trace.answers]
    if not answers:
        return None
    latencies = sorted(answer.latency or 0 for answer in answers)
    rank = math.ceil(share * len(latencies))
    return latencies[rank - 1]


def _pass_rate(attempts: Sequence[Attempt]) -> float | None:
    samples = [sample for _, sample in scored_samples(attempts)]
    return round(stats.passes(samples) / len(samples), 4) if samples else None
