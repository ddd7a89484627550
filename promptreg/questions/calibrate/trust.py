"""Whether a judge's shares are surely high enough, and how many more labels would tell."""

from typing import NamedTuple

from promptreg.core.formats.calibration import Trust
from promptreg.gate import stats

DEFAULT_BAR = 0.8  # a judge that is always right shows this much with 16 labels of each kind
_MOST_LABELS = 10_000  # of one kind; a share that needs more is too near the bar to tell


class Agreement(NamedTuple):
    """How many labelled answers of one kind a judge got right."""

    right: int
    total: int

    @property
    def share(self) -> float | None:
        return round(self.right / self.total, 4) if self.total else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return stats.wilson(self.right, self.total) if self.total else None


def trust(agreements: list[Agreement], bar: float) -> tuple[Trust, int | None]:
    """Return the verdict on a judge and, if it is undecided, about how many more labels would decide.

    That number assumes that the shares stay as they are. One share below the bar decides alone.
    """
    below = [_more_labels(agreement, bar) for agreement in agreements if agreement.right / agreement.total < bar]
    if below:
        fewest = min((more for more in below if more is not None), default=None)
        return ("untrusted", None) if fewest == 0 else ("undecided", fewest)
    needed = [_more_labels(agreement, bar) for agreement in agreements]
    if None in needed:
        return "undecided", None
    together = sum(more or 0 for more in needed)
    return ("undecided", together) if together else ("trusted", None)


def _more_labels(agreement: Agreement, bar: float) -> int | None:
    """Return how many more labels would put the share's interval on one side of the bar."""
    share = agreement.right / agreement.total
    for total in range(agreement.total, agreement.total + _MOST_LABELS):
        low, high = stats.wilson(share * total, total)
        if low >= bar or high < bar:
            return total - agreement.total
    return None
