"""An experiment: draw in growing batches, measure the odds of harm, and stop when they are clear."""

import itertools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from promptreg.core.formats.run import Sample
from promptreg.gate.evidence import Pair

T = TypeVar("T", bound=Sample | Pair)


@dataclass(frozen=True)
class Finding(Generic[T]):
    """What an experiment drew, and the odds that it ended with.

    `drawn` holds no error: the first one ends the experiment, and is kept in `error`.
    """

    drawn: Sequence[T] = ()
    odds: float = 1.0
    error: str | None = None


@dataclass(frozen=True)
class Experiment(Generic[T]):
    """A way to draw samples or pairs, a measure of them, and a rule for when to stop.

    `draw` gives those with some numbers, and `measure` gives the odds of harm after all that were drawn so far.
    `is_futile` may end it on any other grounds, since giving up can raise no false alarm.
    Batches are weighed whole and in order, so a finding never depends on timing or concurrency.
    """

    draw: Callable[[range], Awaitable[Sequence[T]]]
    measure: Callable[[Sequence[T]], float]
    batches: Sequence[int]
    give_up: float
    is_futile: Callable[[Sequence[T]], bool] | None = None

    async def until(self, bar: float, earlier: Finding[T] | None = None) -> Finding[T]:
        """Draw until the odds reach the bar or fall below `give_up`. It can go on from an earlier, lower bar."""
        finding = earlier or Finding()
        for total in itertools.accumulate(self.batches):
            is_clear = finding.odds < self.give_up or finding.odds >= bar
            if finding.error or is_clear:
                break
            if total <= len(finding.drawn):
                continue
            finding = await self._draw_up_to(total, finding)
            if self.is_futile and self.is_futile(finding.drawn):
                break
        return finding

    async def _draw_up_to(self, total: int, earlier: Finding[T]) -> Finding[T]:
        drawn = list(earlier.drawn)
        error = None
        for item in await self.draw(range(len(drawn), total)):
            if item.error:
                error = item.error
                break
            drawn.append(item)
        odds = self.measure(drawn) if drawn else 1.0
        return Finding(drawn, odds, error)
