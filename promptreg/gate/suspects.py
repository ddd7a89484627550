"""One case on trial: whether it is a suspect, and what its fresh samples show."""

from dataclasses import dataclass, field
from typing import Any, Literal

from promptreg.formats.baseline import Record
from promptreg.gate import stats
from promptreg.gate.evidence import Outcome, Pair, pair_odds, record_odds, sign
from promptreg.schema import DEFAULT_BOUNDS, Bounds

Finding = Literal["regressed", "drifted", "cleared", "unconfirmed", "error"]
MOST_PAIRS = 30
# A suspect is cleared when its odds fall below these. Against a record a step costs one call, not two.
_GIVE_UP, _GIVE_UP_ON_RECORD = 0.15, 0.05
_DRIFT_WARNING_ODDS = 30.0  # drift that does not block takes no part of `false_alarm`


def fell(record: Record, screen: list[Outcome], bounds: Bounds) -> bool:
    flipped = record.status == "passed" and not stats.mostly_passes(screen)
    return flipped or record.score - stats.median(screen) > bounds.tolerance + 1e-9


@dataclass
class Contender:
    """A case with a record.

    `paired` says that the blessed side can be run and differs from the edited one. Without it, a fall from the
    record is a regression if the change `altered` what is sent, and drift if it did not.
    """

    key: Any
    record: Record
    screen: list[Outcome]
    paired: bool = True
    altered: bool = True
    drift_blocks: bool = False
    bounds: Bounds = DEFAULT_BOUNDS
    pairs: list[Pair] = field(default_factory=list)
    odds: float = 1.0
    finding: Finding | None = None

    @property
    def drop(self) -> float:
        """Against as many of the record's samples as were screened: the later ones were drawn only on disagreement."""
        blessed = self.record.scores[: len(self.screen)]
        return sum(blessed) / len(blessed) - sum(one.score for one in self.screen) / len(self.screen)

    @property
    def is_suspect(self) -> bool:
        return fell(self.record, self.screen, self.bounds)

    @property
    def collapsed(self) -> bool:
        """Whether every screened sample is worse than every recorded one."""
        if self.record.passes == len(self.record.scores) and not stats.passes(self.screen):
            return True
        return max(one.score for one in self.screen) < min(self.record.scores) - self.bounds.tolerance

    @property
    def worse(self) -> Finding:
        return "regressed" if self.altered else "drifted"

    @property
    def blocks(self) -> bool:
        return self.finding == "regressed" or (self.finding == "drifted" and self.drift_blocks)

    @property
    def whole_pairs(self) -> list[tuple[Outcome, Outcome]]:
        return [(pair.blessed, pair.edited) for pair in self.pairs if pair.blessed]

    def net_losses(self, margin: float) -> int:
        return sum(sign(a, b, margin) for a, b in self.whole_pairs)

    def add(self, pair: Pair | None, bar: float) -> None:
        """Take one more fresh pair. `bar` is the odds at which this case alone confirms."""
        if pair is None:
            self.finding = "error"
            return
        self.pairs.append(pair)
        self.paired = self.paired and pair.blessed is not None
        edited = [one.edited for one in self.pairs]
        fallen = record_odds(self.record, edited, self.bounds.tolerance)
        if self.paired:
            self._weigh_pairs(bar, fallen)
        else:
            self.odds = fallen
            self.finding = self.worse if fallen >= bar else "cleared" if fallen < _GIVE_UP_ON_RECORD else None
        if self.finding is None and len(self.pairs) >= MOST_PAIRS:
            self.finding = "cleared"

    def _weigh_pairs(self, bar: float, fallen: float) -> None:
        scores = (*self.record.scores, *(one.score for one in self.screen))
        graded = any(0 < score < 1 for score in scores)
        self.odds = pair_odds(self.whole_pairs, self.bounds.tolerance if graded else None)
        both_fallen = min(fallen, record_odds(self.record, [a for a, _ in self.whole_pairs], self.bounds.tolerance))
        bar *= 2 if self.drift_blocks else 1  # two ways to go red share the case's part of the false alarms
        if self.odds >= bar:
            self.finding = "regressed"
        elif both_fallen >= (bar if self.drift_blocks else _DRIFT_WARNING_ODDS) and self.odds < 1:
            self.finding = "drifted"
        elif self.odds < _GIVE_UP and both_fallen < _GIVE_UP:
            self.finding = "cleared"
