"""Stopping a run at its first confirmed red.

A suspect is tried as soon as it is found, against the bar that it would face if every case of its prompt were a
suspect. No bar of the whole run is higher, and the gate later weighs the very same pairs. So a run stops only on
evidence that would make the whole run red, and one that does not stop ends as it would have without this.
"""

import asyncio
from dataclasses import replace

from promptreg.gate.confirm import bar_for_one
from promptreg.gate.evidence import Pair
from promptreg.gate.suspects import DrawPairs, GateCase
from promptreg.gate.trial import blocking_odds, is_likely_to_block, try_for_naming, try_for_the_verdict


class EarlyStop:
    """Lets the cases of a run begin, until one is known to make it red.

    `has_stopped` says that some will never begin. A red that comes after the last has begun stops nothing.
    """

    def __init__(self, cases: int) -> None:
        self.has_stopped = False
        self._waiting = cases
        self._trial = asyncio.Lock()  # one suspect is tried at a time, and no case begins meanwhile

    async def may_begin(self) -> bool:
        """True if one more case is to be run."""
        async with self._trial:
            if self.has_stopped:
                return False
            self._waiting -= 1
            return True

    def note_red(self) -> None:
        self.has_stopped = self._waiting > 0

    async def put_on_trial(self, suspect: GateCase, cases: int, share: float) -> GateCase | None:
        """Try a suspect, and return it as the gate is to take it. It is None if the run stopped before its turn.

        `cases` is how many its prompt has, and `share` is that prompt's part of the run.
        """
        async with self._trial:
            if self.has_stopped:
                return None
            if not self._waiting:
                return suspect  # there is nothing left to save
            suspect = replace(suspect, draw=_drawing_once(suspect.draw))
            if await _is_red_alone(suspect, bar_for_one(suspect, cases, share)):
                self.note_red()
            return suspect


async def _is_red_alone(suspect: GateCase, bar: float) -> bool:
    finding = await try_for_naming(suspect)
    if not is_likely_to_block(suspect, finding):
        return False
    finding = await try_for_the_verdict(suspect, finding, bar)
    return blocking_odds(suspect, finding.drawn) >= bar


def _drawing_once(draw: DrawPairs) -> DrawPairs:
    """Return a way to draw that gives the same pairs when it is asked again. The cache may be off."""
    drawn: dict[tuple[str, range], list[Pair]] = {}

    async def draw_once(purpose: str, numbers: range) -> list[Pair]:
        if (purpose, numbers) not in drawn:
            drawn[purpose, numbers] = await draw(purpose, numbers)
        return drawn[purpose, numbers]

    return draw_once
