"""Is one side better than another? An interval over cases, which stays valid as their samples are added to."""

import math
from collections.abc import Awaitable, Callable, Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

from promptreg.formats.side_by_side import SideVerdict

LOOKS = (1, 2, 4)  # multiples of each case's number of samples
_RISK = 0.02  # at each look; since the looks share their samples, that is under 5% in all
Passes = Sequence[Sequence[bool]]  # by case, then by sample


class Difference(NamedTuple):
    """Of a side's pass rate from the reference's. `more_cases` is about how many more would decide it."""

    mean: float
    interval: tuple[float, float]
    verdict: SideVerdict
    more_cases: int | None
    wants_samples: bool


def _interval(mean: float, square: float, cases: float, risk: float) -> tuple[float, float]:
    """From the cases' mean difference and its mean square.

    Half a case that is won and half a case that is lost are added, so that a few cases which agree prove little.
    """
    centre = mean * cases / (cases + 1)
    z = NormalDist().inv_cdf(1 - risk / 2)
    spread = max((square * cases + 1) / (cases + 1) - centre**2, 0)
    half = (z + (z**3 + z) / (4 * cases)) * math.sqrt(spread / cases)  # about Student's t
    return max(-1.0, centre - half), min(1.0, centre + half)


def _verdict(interval: tuple[float, float], margin: float) -> SideVerdict:
    low, high = interval
    return "better" if low > 0 else "no-worse" if low > -margin else "worse" if high < 0 else "undecided"


def difference(reference: Passes, side: Passes, margin: float, rivals: int = 1) -> Difference:
    """`rivals` is the number of sides that are held against the reference, which share the risk."""
    leads = [fmean(new) - fmean(old) for old, new in zip(reference, side, strict=True)]
    cases = len(leads)
    mean = fmean(leads)
    square = fmean(lead**2 for lead in leads)
    risk = _RISK / rivals
    interval = _interval(mean, square, cases, risk)
    verdict = _verdict(interval, margin)
    luck = sum(_luck(passes) for passes in (*reference, *side)) / cases
    without_luck = _verdict(_interval(mean, max(square - luck, mean**2), cases, risk), margin)
    wants_samples = without_luck != verdict or (verdict == "undecided" and luck > square / 4 > 0)
    larger = (math.ceil(cases * 1.1**step) for step in range(1, 100 if verdict == "undecided" else 0))
    enough = next(
        (size for size in larger if _verdict(_interval(mean, square, size, risk), margin) != "undecided"), None
    )
    more = enough and round(enough - cases, 1 - len(str(enough - cases)) + (enough - cases >= 100))
    return Difference(mean, interval, verdict, more, wants_samples and verdict not in ("better", "worse"))


def _luck(passes: Sequence[bool]) -> float:
    """The variance of a case's pass rate that comes from having few samples."""
    held = sum(passes)
    seen = len(passes)
    return held * (seen - held) / (seen**2 * (seen - 1)) if seen > 1 else 0.05


async def differences(draw: Callable[[int], Awaitable[Sequence[Passes] | None]], margin: float) -> list[Difference]:
    """Of each side but the first. `draw` gives all sides' passes at a look, or None once it can give no more."""
    found: list[Difference] = []
    for look in LOOKS:
        if (found and not any(one.wants_samples for one in found)) or not (sides := await draw(look)):
            break
        found = [difference(sides[0], side, margin, len(sides) - 1) for side in sides[1:]]
    return found
