"""The samples of `compare`: every case on every side, and fresh pairs for the cases that look worse."""

import asyncio

from promptreg.core.formats.run import Note, Sample
from promptreg.core.text import count
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.evidence import Pair
from promptreg.questions.compare.intervals import Passes
from promptreg.questions.compare.sides import Sides

CaseSamples = list[list[Sample]]  # the samples of one case, by side


class Sampler:
    """Draws every case on every side, in rounds. Its samples are those that `check` draws, so they share the cache."""

    def __init__(self, engine: Engine, sides: Sides) -> None:
        self._engine = engine
        self._sides = sides
        self.drawn: list[CaseSamples] = []  # in the order of the cases; only the first round's may have errors
        self._stopped = ""  # why a round could not be finished
        self._unconfirmed: dict[int, str] = {}  # the error that ended a case's pairs, by its place

    async def passes(self, look: int) -> list[Passes] | None:
        """Bring each case to this many rounds of samples, and return which of them passed, by side.

        Leaving out the cases that a side could not answer would flatter it, so after an error this returns None.
        """
        cases = await asyncio.gather(*(self._draw_case(place, look) for place in range(len(self._sides.cases))))
        errors = [error for error in map(error_on_any_side, cases) if error]
        if errors and self.drawn:
            self._stopped = f"No more samples could be drawn: {errors[0]}"
            return None
        self.drawn = cases
        if errors:
            self._stopped = f"{count(len(errors), 'case')} could not be evaluated: {errors[0]}"
            return None
        return [[_passes(case[side]) for case in cases] for side in range(len(self._sides.names))]

    async def pairs(self, side: int, place: int, numbers: range) -> list[Pair]:
        """Return pairs that count in no pass rate. Their case was picked for looking worse, which would bend it."""
        _, plan, variants = self._sides.cases[place]
        both = (variants[0], variants[side])
        old, new = await asyncio.gather(*(self._engine.sample(one, plan.case, numbers, "compare") for one in both))
        error = stats.first_error(old + new)
        if error:
            self._unconfirmed[place] = error
        return list(map(Pair, old, new))

    def notes(self) -> list[Note]:
        """Return a note on the samples that could not be had, if there are any."""
        if self._stopped:
            return [Note(level="error", kind="stopped", text=self._stopped)]
        if not self._unconfirmed:
            return []
        error = self._unconfirmed[min(self._unconfirmed)]
        text = f"{count(len(self._unconfirmed), 'case')} looked worse, and could not be confirmed: {error}"
        return [Note(level="review", kind="stopped", text=text)]

    async def _draw_case(self, place: int, rounds: int) -> CaseSamples:
        _, plan, variants = self._sides.cases[place]
        earlier: CaseSamples = self.drawn[place] if self.drawn else [[] for _ in variants]
        numbers = range(len(earlier[0]), plan.samples * rounds)
        further = await asyncio.gather(*(self._engine.sample(variant, plan.case, numbers) for variant in variants))
        return [old + new for old, new in zip(earlier, further, strict=True)]


def error_on_any_side(case: CaseSamples) -> str | None:
    return stats.first_error([sample for side in case for sample in side])


def _passes(samples: list[Sample]) -> list[bool]:
    return [bool(sample.passed) for sample in samples]
