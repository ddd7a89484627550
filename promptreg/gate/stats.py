"""Summaries of a few samples."""

import math
import statistics
from collections.abc import Iterable, Sequence

from promptreg.formats.run import Sample

FURTHER_SAMPLES = 6


def scores(samples: Sequence[Sample]) -> list[float]:
    """An error is neither a score nor a failure, so it is left out."""
    return [sample.score for sample in samples if sample.score is not None]


def first_error(samples: Iterable[Sample]) -> str | None:
    return next((sample.error for sample in samples if sample.error), None)


def median(samples: Sequence[Sample]) -> float:
    return round(statistics.median(scores(samples)), 4)


def passes(samples: Sequence[Sample]) -> int:
    return sum(bool(sample.passed) for sample in samples)


def mostly_passes(samples: Sequence[Sample]) -> bool:
    return 2 * passes(samples) > len(samples)


def disagree(samples: Sequence[Sample]) -> bool:
    return 0 < passes(samples) < len(samples)


def stability(scores: Sequence[float]) -> float:
    """One minus the coefficient of variation, and no less than 0."""
    if min(scores) == max(scores):
        return 1.0
    mean = sum(scores) / len(scores)
    deviation = math.sqrt(sum((score - mean) ** 2 for score in scores) / len(scores))
    return round(max(0.0, 1 - deviation / mean), 4)


def wilson(passing: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    share = passing / total
    weight = 1.96**2 / total
    centre = share + weight / 2
    spread = math.sqrt(share * (1 - share) * weight + weight * weight / 4)
    return round(max(0.0, (centre - spread) / (1 + weight)), 4), round(min(1.0, (centre + spread) / (1 + weight)), 4)


def lean(differences: Sequence[float]) -> float:
    """How far their sum is from 0, in standard deviations of a sum whose signs were thrown at random."""
    spread = math.sqrt(sum(difference**2 for difference in differences))
    return sum(differences) / spread if spread else 0.0
