"""A case against its history: whether its first samples earn a few more, and whether it is then a suspect."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from promptreg.formats.baseline import Counts, History, Record
from promptreg.formats.run import Sample
from promptreg.gate import stats
from promptreg.gate.evidence import Pair
from promptreg.gate.experiment import Experiment, Finding
from promptreg.gate.history import suspicion, tally, tally_of
from promptreg.schema import Bounds

DrawPairs = Callable[[str, range], Awaitable[list[Pair]]]
# Odds that the case broke: those that earn more samples, that clear it after those, and that make it a suspect.
_SURPRISING = 0.5
_CLEAR = 0.14
_SUSPECT = 20.0
_FURTHER = (3, 4, 6)
_DEEP = 6  # the last batch tells little against a history that is not this deep
_UNSURPRISING = Finding[Sample](odds=0)


def fell(record: Record, samples: Sequence[Sample], bounds: Bounds) -> bool:
    """The plain rule, for where no further sample can be had."""
    flipped = record.status == "passed" and not stats.mostly_passes(samples)
    return flipped or record.score - stats.median(samples) > bounds.tolerance + 1e-9


async def look_further(
    history: History,
    samples: list[Sample],
    draw: Callable[[range], Awaitable[list[Sample]]],
    bounds: Bounds,
    *,
    passed: bool = False,
) -> Finding[Sample]:
    """`draw` gives further samples of the edited side, numbered from 0. `passed` is the case's status."""
    if passed and 2 * history.passes <= history.samples and not stats.passes(samples):
        return Finding(odds=_SUSPECT)  # a poor history must not excuse a case that is reported as passing

    def measure(further: Sequence[Sample]) -> float:
        today = tally([*samples, *further], history, bounds.tolerance)
        odds = suspicion(tally_of(history), today)
        misses = today.samples - today.held
        return odds if misses > 1 else misses * min(odds, _SUSPECT - 1)  # one miss alone makes no suspect

    if not tally_of(history).held or (odds := measure([])) < _SURPRISING:  # what never held cannot break
        return _UNSURPRISING
    batches = _FURTHER if history.samples >= _DEEP else _FURTHER[:-1]
    return await Experiment(draw, measure, batches, _CLEAR).until(_SUSPECT, Finding(odds=odds))


@dataclass(frozen=True, eq=False, slots=True)
class Comparison:
    """A screened case before the gate. `draw` gives fresh pairs, by their purpose and their numbers.

    `paired` says that the blessed side can be run and differs from the edited one. Without it, a fall from the
    history is a regression if the change `altered` what is sent, and drift if it did not. `origin` gives the pairs
    against the version where the history starts, if that can be run.
    """

    history: Counts
    samples: list[Sample]
    further: Finding[Sample]
    draw: DrawPairs
    paired: bool
    altered: bool
    drift_blocks: bool
    bounds: Bounds
    origin: Callable[[], DrawPairs | None] = lambda: None

    @property
    def is_suspect(self) -> bool:
        return self.further.odds >= _SUSPECT
