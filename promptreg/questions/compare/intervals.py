"""The statistics behind `compare`: whether one side passes more often than another.

The answer is an interval over the cases, which stays valid as more samples are added to them.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

from promptreg.core.formats.compare import SideVerdict

_LUCK_OF_ONE_SAMPLE = 0.05  # assumed, since one sample shows no variance
_LARGER_SUITES = [1.1**power for power in range(1, 100)]  # the multiples of a suite's size that `more_cases` tries
Passes = Sequence[Sequence[bool]]  # by case, then by sample


class Difference(NamedTuple):
    """The difference of a side's pass rate from the reference's.

    `more_cases` is about how many more cases would decide it. `luck_decides` says that the verdict would be another
    if the samples had no chance in them, and `wants_samples` that more samples might decide it.
    """

    mean: float
    interval: tuple[float, float]
    verdict: SideVerdict
    more_cases: int | None = None
    luck_decides: bool = False
    wants_samples: bool = False


def difference(reference: Passes, side: Passes, margin: float, risk: float) -> Difference:
    """Return a side's difference. `risk` is the chance that its interval misses the true one."""
    leads = [fmean(new) - fmean(old) for old, new in zip(reference, side, strict=True)]
    cases = len(leads)
    mean = fmean(leads)
    mean_square = fmean(lead**2 for lead in leads)
    interval = _interval(mean, mean_square, cases, risk)
    verdict = _verdict(interval, margin)
    if verdict in ("better", "worse"):
        return Difference(mean, interval, verdict)

    luck = sum(_luck(passes) for passes in (*reference, *side)) / cases
    interval_without_luck = _interval(mean, max(mean_square - luck, mean**2), cases, risk)
    luck_decides = _verdict(interval_without_luck, margin) != verdict
    if verdict == "no-worse":
        return Difference(mean, interval, verdict, None, luck_decides, wants_samples=luck_decides)

    luck_is_large = luck > mean_square / 4 > 0
    more_cases = _more_cases(mean, mean_square, cases, risk, margin)
    return Difference(mean, interval, verdict, more_cases, luck_decides, wants_samples=luck_decides or luck_is_large)


def _interval(mean: float, mean_square: float, cases: int, risk: float) -> tuple[float, float]:
    """Return the interval of the cases' mean difference.

    Half a case that is won and half a case that is lost are added, so that a few cases which agree prove little.
    """
    centre = mean * cases / (cases + 1)
    variance = max((mean_square * cases + 1) / (cases + 1) - centre**2, 0)
    z = NormalDist().inv_cdf(1 - risk / 2)
    students_t = z + (z**3 + z) / (4 * cases)  # roughly
    half_width = students_t * math.sqrt(variance / cases)
    return max(-1.0, centre - half_width), min(1.0, centre + half_width)


def _verdict(interval: tuple[float, float], margin: float) -> SideVerdict:
    low, high = interval
    if low > 0:
        return "better"
    if low > -margin:
        return "no-worse"
    if high < 0:
        return "worse"
    return "undecided"


def _luck(passes: Sequence[bool]) -> float:
    """Return the variance of a case's pass rate that comes from having few samples."""
    seen = len(passes)
    if seen <= 1:
        return _LUCK_OF_ONE_SAMPLE
    passed = sum(passes)
    return passed * (seen - passed) / (seen**2 * (seen - 1))


def _more_cases(mean: float, mean_square: float, cases: int, risk: float, margin: float) -> int | None:
    """Return about how many more cases like these would give a verdict, or None if no likely number would."""
    for multiple in _LARGER_SUITES:
        size = math.ceil(cases * multiple)
        if _verdict(_interval(mean, mean_square, size, risk), margin) != "undecided":
            return _roughly(size - cases)
    return None


def _roughly(number: int) -> int:
    """Return a number rounded to its first digit, or to its first two from 100 on."""
    kept_digits = 2 if number >= 100 else 1
    return round(number, kept_digits - len(str(number)))
