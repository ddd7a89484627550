"""Summaries of a few samples."""

import math
import statistics
from collections.abc import Iterable, Sequence

from promptreg.core.formats.run import CheckResult, Sample
from promptreg.core.trace import step_lines

EMPTY_ANSWERS = (
    "most answers are empty, though the server reported no error. Try later, or quarantine cases that get none."
)
FURTHER_SAMPLES = 6  # drawn to settle the status of a case whose first samples leave it in doubt
ROUNDING = 1e-9  # the slack in a comparison with a limit, so that the rounding of floats never decides one
_LARGEST_LOG = 700  # math.exp overflows a little above this
_Z_95 = 1.96  # the standard deviations on either side of a 95% interval


def scores(samples: Sequence[Sample]) -> list[float]:
    """Return the samples' scores. An error is neither a score nor a failure, so it is left out."""
    return [sample.score for sample in samples if sample.score is not None]


def first_error(samples: Iterable[Sample]) -> str | None:
    return next((sample.error for sample in samples if sample.error), None)


def is_blank(sample: Sample) -> bool:
    """True if the model said and did nothing, with no reason given, as a server in trouble may for a while."""
    if sample.error or sample.refused or sample.finish_reason == "length":
        return False
    if sample.trace:  # an app may put words of its own around nothing, and an agent may only use its tools
        return not step_lines(sample.trace)
    return sample.is_empty


def median(samples: Sequence[Sample]) -> float:
    return round(statistics.median(scores(samples)), 4)


def typical(samples: Sequence[Sample], *, passed: bool | None = None) -> Sample | None:
    """Return the median of the scored samples. With `passed`, only those that passed or failed count, if any did."""
    scored = [sample for sample in samples if not sample.error]
    agreeing = [sample for sample in scored if sample.passed == passed]
    ranked = sorted(agreeing or scored, key=lambda sample: (sample.passed, sample.score))
    return ranked[(len(ranked) - 1) // 2] if ranked else None


def deciding_check(sample: Sample | None) -> CheckResult | None:
    """Return the first check that a sample failed or, if it passed them all, the one that scored lowest."""
    checks = [check for check in sample.checks if not check.warn] if sample else []
    failed = [check for check in checks if not check.passed]
    return failed[0] if failed else min(checks, key=lambda check: check.score, default=None)


def passes(samples: Sequence[Sample]) -> int:
    return sum(bool(sample.passed) for sample in samples)


def mostly_passes(samples: Sequence[Sample]) -> bool:
    return 2 * passes(samples) > len(samples)


def disagree(samples: Sequence[Sample]) -> bool:
    """True if some samples pass and some do not."""
    return 0 < passes(samples) < len(samples)


def variance(values: Sequence[float]) -> float:
    """Return the sample variance, which is 0 for one value. `statistics.variance` uses fractions, and is far slower."""
    mean = statistics.fmean(values)
    return sum((value - mean) ** 2 for value in values) / max(len(values) - 1, 1)


def stability(scores: Sequence[float]) -> float:
    """Return one minus the coefficient of variation, and no less than 0."""
    if min(scores) == max(scores):
        return 1.0
    mean = sum(scores) / len(scores)
    deviation = math.sqrt(sum((score - mean) ** 2 for score in scores) / len(scores))
    return round(max(0.0, 1 - deviation / mean), 4)


def wilson(passing: float, total: int) -> tuple[float, float]:
    """Return Wilson's 95% interval of a share."""
    share = passing / total
    weight = _Z_95**2 / total
    centre = share + weight / 2
    spread = math.sqrt(share * (1 - share) * weight + weight * weight / 4)
    low = max(0.0, (centre - spread) / (1 + weight))
    high = min(1.0, (centre + spread) / (1 + weight))
    return round(low, 4), round(high, 4)


def lean(differences: Sequence[float]) -> float:
    """Return how far the differences' sum is from 0, in standard deviations of a sum with random signs."""
    spread = math.sqrt(sum(difference**2 for difference in differences))
    return sum(differences) / spread if spread else 0.0


def greatest_lean(count: int) -> float:
    """Return the lean of this many equal differences, which no others can pass."""
    return float(count**0.5)


def odds_from_log(log: float) -> float:
    """Return the odds that have this log, cut off before they overflow."""
    return math.exp(min(log, _LARGEST_LOG))
