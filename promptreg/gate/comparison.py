"""A case after its first samples, and whether they make it a suspect."""

import functools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from promptreg.formats.baseline import Record
from promptreg.formats.run import Sample
from promptreg.gate import stats
from promptreg.gate.evidence import Pair
from promptreg.schema import DEFAULT_BOUNDS, Bounds

DrawPairs = Callable[[str, range], Awaitable[list[Pair]]]


def fell(record: Record, samples: Sequence[Sample], bounds: Bounds) -> bool:
    flipped = record.status == "passed" and not stats.mostly_passes(samples)
    return flipped or record.score - stats.median(samples) > bounds.tolerance + 1e-9


@dataclass(frozen=True, eq=False)
class Comparison:
    """A case that is held against its record. `draw` gives fresh pairs, by their purpose and their numbers.

    `paired` says that the blessed side can be run and differs from the edited one. Without it, a fall from the
    record is a regression if the change `altered` what is sent, and drift if it did not.
    """

    record: Record
    samples: list[Sample]
    draw: DrawPairs
    paired: bool = True
    altered: bool = True
    drift_blocks: bool = False
    bounds: Bounds = DEFAULT_BOUNDS

    @functools.cached_property
    def is_suspect(self) -> bool:
        return fell(self.record, self.samples, self.bounds)

    @property
    def drop(self) -> float:
        """Against as many of the record's samples as were screened: the later ones were drawn only on disagreement."""
        return fmean(self.record.scores[: len(self.samples)]) - fmean(stats.scores(self.samples))

    @property
    def is_graded(self) -> bool:
        return any(0 < score < 1 for score in (*self.record.scores, *stats.scores(self.samples)))
