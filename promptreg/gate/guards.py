"""Which instructions does some case guard? Each is deleted, most of them together, and a case that fails says which."""

import asyncio
import functools
import itertools
import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from promptreg.errors import EvaluationError
from promptreg.formats.baseline import Counts
from promptreg.formats.run import Sample
from promptreg.gate import stats
from promptreg.gate.evidence import Pair, pair_odds
from promptreg.gate.experiment import Experiment
from promptreg.gate.halving import Subset, smallest_breaking
from promptreg.gate.history import holds, solidity, tally_of

T = TypeVar("T")
FIRST_CASES = 2  # on which each instruction is tried alone
_GUARDED_ODDS = 100.0
_NAMING_ODDS = 20.0
_MOST_NAMED = 3
_BATCHES = (3, 2, 3, 4, 6, 12)
_GIVE_UP = 0.2
_WAVE = 4  # failing cases looked into at once: more would wait less, and find the same instruction more often


@dataclass(frozen=True, eq=False)
class Guard:
    """A passing case. `reaches` has the instructions that are sent for it.

    `draw` gives samples without some instructions, and `pairs` those beside samples of the whole prompt.
    """

    id: str
    history: Counts
    tolerance: float
    reaches: frozenset[int]
    draw: Callable[[Subset, str, range], Awaitable[list[Sample]]]
    pairs: Callable[[Subset, range], Awaitable[list[Pair]]]


class Search:
    """`guarded` has the cases that were confirmed to notice. `together` has sets that are missed only as a whole.

    Both hold what was found even when `run` raises EvaluationError, but only a whole run shows the rest unguarded.
    """

    def __init__(self, instructions: Sequence[int], cases: Sequence[Guard]) -> None:
        self._instructions = instructions
        self._cases = sorted(cases, key=lambda case: -solidity(tally_of(case.history)))
        self.guarded: dict[int, list[str]] = {}
        self.together: list[Subset] = []
        self._tried: set[tuple[Guard, int]] = set()

    async def run(self) -> None:
        await _all(self._try_alone(instruction, turn) for turn, instruction in enumerate(self._instructions))
        alone = len(self.guarded)
        await self._try_together("together")
        if len(self.guarded) > alone:  # a rule and its exception hide each other when both are gone
            await self._try_together("together again")

    async def _try_alone(self, instruction: int, turn: int) -> None:
        """This finds what most cases depend on, which would otherwise fail them all and hide the rest."""
        reached = [case for case in self._cases if instruction in case.reaches]
        solid = reached[: max(FIRST_CASES, len(reached) // 2)]
        cases = list(
            dict.fromkeys(solid[(turn * FIRST_CASES + step) % len(solid)] for step in range(FIRST_CASES * bool(solid)))
        )
        for case, missed in zip(
            cases, await _all(self._misses(case, (instruction,), "alone") for case in cases), strict=True
        ):
            if missed:
                await self._confirm(instruction, case)

    def _left(self, case: Guard) -> Subset:
        return tuple(
            one
            for one in self._instructions
            if one in case.reaches and one not in self.guarded and (case, one) not in self._tried
        )

    async def _try_together(self, purpose: str) -> None:
        began = {case: self._left(case) for case in self._cases}
        missed = await _all(self._misses(case, left, purpose) for case, left in began.items())
        waiting = failed = list(itertools.compress(self._cases, missed))
        while waiting:
            wave = waiting[:_WAVE]
            waiting = waiting[_WAVE:]
            culprits = await _all(self._culprits(case, began[case], purpose) for case in wave)
            by_instruction: dict[int, list[Guard]] = {}
            for case, found in zip(wave, culprits, strict=True):
                if found[1:]:
                    self.together.append(found)
                    self._tried.add((case, found[0]))
                elif found:
                    by_instruction.setdefault(found[0], []).append(case)
            await _all(self._confirm(instruction, *cases) for instruction, cases in by_instruction.items())
            waiting += itertools.compress(wave, culprits)  # it may miss another instruction too
        await self._name_more(failed, began)

    async def _culprits(self, case: Guard, failed_without: Subset, purpose: str) -> Subset:
        breaks = functools.partial(self._breaks, case, purpose)
        left = self._left(case)
        if left != failed_without and not await self._misses(case, left, purpose):
            return ()  # what has been found since explains it
        return await smallest_breaking(left, breaks) if left and await breaks(left) else ()

    async def _name_more(self, failed: list[Guard], began: dict[Guard, Subset]) -> None:
        """In a small suite, the cases that failed are few enough to ask which of the found instructions they missed."""
        unnamed = [case for case in failed if not any(case.id in ids for ids in self.guarded.values())]

        async def name(instruction: int) -> None:
            cases = [case for case in unnamed if instruction in began[case]]
            missed = await _all(self._misses(case, (instruction,), "alone") for case in cases)
            await self._confirm(instruction, *itertools.compress(cases, missed))

        found = [one for one in self.guarded if any(one in left for left in began.values())]
        await _all(map(name, found if len(found) * len(unnamed) <= 60 else []))

    async def _misses(self, case: Guard, deleted: Subset, purpose: str) -> bool:
        samples = await case.draw(deleted, purpose, range(1)) if deleted else []
        error = stats.first_error(samples)
        if error:
            raise EvaluationError(error)
        return not all(holds(sample, case.history, case.tolerance) for sample in samples)

    async def _breaks(self, case: Guard, purpose: str, deleted: Subset) -> bool:
        """Whether it misses far more often than its history says. A case that is shaky anyway needs more samples."""
        held, seen = tally_of(case.history)
        usual = min(0.95, (held + 2.5) / (seen + 3))

        def measure(samples: Sequence[Sample]) -> float:
            return math.prod(
                0.2 / usual if holds(sample, case.history, case.tolerance) else 0.8 / (1 - usual) for sample in samples
            )

        draw = functools.partial(case.draw, deleted, f"halving {purpose}")
        finding = await Experiment(draw, measure, (1, 1, 1, 1, 1, 1), 0.1).until(20)
        if finding.error:
            raise EvaluationError(finding.error)
        return finding.odds > 1

    async def _confirm(self, instruction: int, *cases: Guard) -> None:
        """By pairs with and without this instruction alone. Once it is guarded, less is needed to name a case."""
        for case in cases:
            if (case, instruction) in self._tried or len(self.guarded.get(instruction, ())) >= _MOST_NAMED:
                continue
            self._tried.add((case, instruction))
            bar = _NAMING_ODDS if instruction in self.guarded else _GUARDED_ODDS
            measure = functools.partial(_odds, case.tolerance)
            finding = await Experiment(
                functools.partial(case.pairs, (instruction,)), measure, _BATCHES, _GIVE_UP
            ).until(bar)
            if finding.odds >= bar:
                self.guarded.setdefault(instruction, []).append(case.id)
            elif finding.error:
                raise EvaluationError(finding.error)


def _odds(tolerance: float, pairs: Sequence[Pair]) -> float:
    whole = [(pair.blessed, pair.edited) for pair in pairs if pair.blessed]
    is_graded = any(sample.passed and sample.score != 1 for pair in whole for sample in pair)
    return pair_odds(whole, tolerance if is_graded else None)


async def _all(steps: Iterable[Awaitable[T]]) -> list[T]:
    """Every step ends before an error is raised, so that what the others found is kept."""
    results: list[Any] = await asyncio.gather(*steps, return_exceptions=True)
    error = next((result for result in results if isinstance(result, BaseException)), None)
    if error:
        raise error
    return results
