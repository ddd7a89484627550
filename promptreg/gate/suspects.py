"""Finding suspects: whether a case's first samples, held against its history, earn more, and what those then show."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from promptreg.core.formats.baseline import Counts, History, Record
from promptreg.core.formats.run import Sample
from promptreg.core.schema import Bounds
from promptreg.gate import stats
from promptreg.gate.evidence import Pair
from promptreg.gate.experiment import Experiment, Finding
from promptreg.gate.history import mostly_passed, suspicion, tally, tally_of

DrawPairs = Callable[[str, range], Awaitable[list[Pair]]]  # gives fresh pairs, by their purpose and their numbers


class _Look(NamedTuple):
    """The batches of further samples that a surprising case may get, and the odds below which they have cleared it."""

    batches: tuple[int, ...]
    cleared_odds: float


# The odds are those that the case broke. These figures trade calls against power, as measured by benchmarks/gate.py.
_SURPRISING_ODDS = 0.5  # from here on, the first samples earn further ones
_SUSPECT_ODDS = 15.0  # from here on, the case is a suspect
_DEEP_HISTORY = 6  # against a history of fewer samples, further ones tell less than pairs do
_SHORT_LOOK = _Look((2, 2, 2), cleared_odds=1.5)
_LONG_LOOK = _Look((3, 2, 2, 3), cleared_odds=1.0)
_UNSURPRISING = Finding[Sample](odds=0)


def fell(record: Record, samples: Sequence[Sample], bounds: Bounds) -> bool:
    """True if samples are worse than their record by the plain median. It serves where no more can be drawn."""
    if record.status == "passed" and not stats.mostly_passes(samples):
        return True
    return record.score - stats.median(samples) > bounds.tolerance + stats.ROUNDING


async def look_further(
    history: History,
    samples: list[Sample],
    draw: Callable[[range], Awaitable[list[Sample]]],
    bounds: Bounds,
    *,
    passed: bool = False,
) -> Finding[Sample]:
    """Return the odds that a case broke, with the further samples that were drawn to tell.

    `draw` gives further samples of the edited side, numbered from 0. `passed` says that it was blessed as passing.
    """
    if passed and not mostly_passed(history) and not stats.passes(samples):
        return Finding(odds=_SUSPECT_ODDS)  # a poor history must not excuse a case that is reported as passing
    if not tally_of(history).held:
        return _UNSURPRISING  # what never held cannot break

    def odds_of_breaking(further: Sequence[Sample]) -> float:
        today = tally([*samples, *further], history, bounds.tolerance)
        misses = today.samples - today.held
        if misses == 0:
            return 0.0
        odds = suspicion(tally_of(history), today)
        if misses == 1:
            return min(odds, _SUSPECT_ODDS - 1)  # one miss alone makes no suspect
        return odds

    first_odds = odds_of_breaking([])
    if first_odds < _SURPRISING_ODDS:
        return _UNSURPRISING
    if first_odds >= _SUSPECT_ODDS:
        return Finding(odds=first_odds)
    look = _LONG_LOOK if history.samples >= _DEEP_HISTORY else _SHORT_LOOK
    experiment = Experiment(draw, odds_of_breaking, look.batches, look.cleared_odds)
    return await experiment.until(_SUSPECT_ODDS, Finding(odds=look.cleared_odds))  # so that one batch is always drawn


class Fall(NamedTuple):
    """What it means that a case fell from its history on the blessed side too. `why` says why that is no drift."""

    outcome: Literal["drifted", "regressed", "error"]
    blocks: bool
    why: str = ""


@dataclass(frozen=True, eq=False, slots=True)
class GateCase:
    """A case as the gate takes it: its history, today's samples, and a way to draw fresh pairs.

    `further` is what `look_further` found. `paired` says that the blessed side can be run and differs from the edited
    one. Without that, a fall from the history is a regression if the request differs from the blessed one. Any fall
    that the edit does not explain goes to `explain_fall`. `origin` gives the pairs against the version where the
    history starts, if that can be run.
    """

    history: Counts
    samples: list[Sample]
    further: Finding[Sample]
    draw: DrawPairs
    paired: bool
    request_differs: bool
    explain_fall: Callable[[Sequence[Pair]], Fall]
    bounds: Bounds
    origin: Callable[[], DrawPairs | None] = lambda: None

    @property
    def is_suspect(self) -> bool:
        return self.further.odds >= _SUSPECT_ODDS
