"""Summaries of a few samples."""

import math
import statistics
from collections.abc import Sequence

from promptreg.gate.evidence import Outcome

FURTHER_SAMPLES = 6


def median(outcomes: Sequence[Outcome]) -> float:
    return round(statistics.median(one.score for one in outcomes), 4)


def passes(outcomes: Sequence[Outcome]) -> int:
    return sum(one.passed for one in outcomes)


def mostly_passes(outcomes: Sequence[Outcome]) -> bool:
    return 2 * passes(outcomes) > len(outcomes)


def disagree(outcomes: Sequence[Outcome]) -> bool:
    return 0 < passes(outcomes) < len(outcomes)


def stability(scores: Sequence[float]) -> float:
    """One minus the coefficient of variation, and no less than 0."""
    if min(scores) == max(scores):
        return 1.0
    mean = sum(scores) / len(scores)
    deviation = math.sqrt(sum((score - mean) ** 2 for score in scores) / len(scores))
    return round(max(0.0, 1 - deviation / mean), 4)


def wilson(passing: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    share, weight = passing / total, 1.96**2 / total
    centre, spread = share + weight / 2, math.sqrt(share * (1 - share) * weight + weight * weight / 4)
    return round(max(0.0, (centre - spread) / (1 + weight)), 4), round(min(1.0, (centre + spread) / (1 + weight)), 4)


def lean(differences: Sequence[float]) -> float:
    """How far their sum is from 0, in standard deviations of a sum whose signs were thrown at random."""
    spread = math.sqrt(sum(one * one for one in differences))
    return sum(differences) / spread if spread else 0.0
