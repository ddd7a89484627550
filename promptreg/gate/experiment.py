"""The one way of comparing: draw in growing batches, measure the odds, and stop when they are clear."""

import itertools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from promptreg.formats.run import Sample
from promptreg.gate.evidence import Pair

T = TypeVar("T", bound=Sample | Pair)


@dataclass(frozen=True)
class Finding(Generic[T]):
    """`drawn` holds no error: the first one ends the experiment, and is kept in `error`."""

    drawn: Sequence[T] = ()
    odds: float = 1.0
    error: str | None = None


@dataclass(frozen=True)
class Experiment(Generic[T]):
    """`draw` gives the samples or pairs with these numbers, and `measure` the odds of harm after all so far.

    Batches are weighed whole and in order, so a finding never depends on timing or concurrency.
    """

    draw: Callable[[range], Awaitable[Sequence[T]]]
    measure: Callable[[Sequence[T]], float]
    batches: Sequence[int]
    give_up: float

    async def until(self, bar: float, earlier: Finding[T] | None = None) -> Finding[T]:
        """Draws until the odds reach the bar or fall below `give_up`. It can go on from an earlier, lower bar."""
        finding = earlier or Finding()
        for total in itertools.accumulate(self.batches):
            if finding.error or not self.give_up <= finding.odds < bar:
                break
            if total > len(finding.drawn):
                batch = await self.draw(range(len(finding.drawn), total))
                drawn = [*finding.drawn, *itertools.takewhile(lambda item: not item.error, batch)]
                finding = Finding(
                    drawn,
                    self.measure(drawn) if drawn else 1.0,
                    next((item.error for item in batch if item.error), None),
                )
        return finding
