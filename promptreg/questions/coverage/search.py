"""The search behind `coverage`, for the instructions of a prompt that some case guards.

A case guards an instruction if it fails once that is deleted. Each instruction is first deleted alone for a few cases.
The rest are then deleted together, and halving finds which of them a failing case needs. Pairs confirm every find.
"""

import asyncio
import functools
import itertools
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from promptreg.core.errors import EvaluationError
from promptreg.core.formats.baseline import Counts
from promptreg.core.formats.run import Sample
from promptreg.gate import stats
from promptreg.gate.evidence import Pair, both_sides, pair_odds
from promptreg.gate.experiment import Experiment
from promptreg.gate.halving import Subset, smallest_breaking
from promptreg.gate.history import holds, solidity, tally_of

T = TypeVar("T")
FIRST_CASES = 2  # the number of cases on which each instruction is deleted alone
_WAVE = 4  # failing cases looked into at once: more would wait less, and find the same instruction more often
_MOST_NAMED = 3  # cases that are named for one instruction
_MOST_CALLS_FOR_NAMING = 60  # beyond this, no calls are spent on naming more cases

# Confirming a find with pairs. benchmarks/questions.py measures what these find and cost.
_GUARDED_ODDS = 100.0  # to call an instruction guarded
_NAMING_ODDS = 20.0  # to name one more case for an instruction that is guarded already
_CONFIRM_BATCHES = (3, 2, 3, 4, 6, 12)
_CONFIRM_GIVE_UP_ODDS = 0.2

# One decision while halving. It may be rough, since pairs confirm the result.
_HALVING_ODDS = 20
_HALVING_BATCHES = (1, 1, 1, 1, 1, 1)
_HALVING_GIVE_UP_ODDS = 0.1
_HOLDS_IF_BROKEN = 0.2
_MISSES_IF_BROKEN = 0.8
_HIGHEST_USUAL_RATE = 0.95  # so that one miss never decides, however solid the case


@dataclass(frozen=True, eq=False)
class Guard:
    """A passing case, which may guard instructions. `reaches` has the instructions that are sent for it.

    `draw` gives samples without some instructions, and `pairs` gives those beside samples of the whole prompt.
    """

    id: str
    history: Counts
    tolerance: float
    reaches: frozenset[int]
    draw: Callable[[Subset, str, range], Awaitable[list[Sample]]]
    pairs: Callable[[Subset, range], Awaitable[list[Pair]]]


class GuardSearch:
    """A search for the guarded instructions of one prompt.

    `guarded` has, for each instruction, the cases that were confirmed to notice its deletion. `together` has the sets
    of instructions that are missed only as a whole. Both hold what was found even when `run` raises EvaluationError,
    but only a whole run shows that the rest are unguarded.
    """

    def __init__(self, instructions: Sequence[int], cases: Sequence[Guard]) -> None:
        self._instructions = instructions
        self._cases = sorted(cases, key=lambda case: -solidity(tally_of(case.history)))  # the most solid first
        self.guarded: dict[int, list[str]] = {}
        self.together: list[Subset] = []
        self._tried: set[tuple[Guard, int]] = set()

    async def run(self) -> None:
        await _finish_all(self._try_alone(instruction, place) for place, instruction in enumerate(self._instructions))
        found_alone = len(self.guarded)
        await self._try_together("together")
        if len(self.guarded) > found_alone:  # a rule and its exception hide each other when both are gone
            await self._try_together("together again")

    async def _try_alone(self, instruction: int, place: int) -> None:
        """Delete one instruction for a few cases. One that most cases need would else fail all, and hide the rest."""
        cases = self._first_cases(instruction, place)
        for case in await _missing_alone(cases, instruction):
            await self._confirm(instruction, [case])

    def _first_cases(self, instruction: int, place: int) -> list[Guard]:
        """Return the cases to try an instruction alone on. The instructions take turns among the more solid half."""
        reached = [case for case in self._cases if instruction in case.reaches]
        solid = reached[: max(FIRST_CASES, len(reached) // 2)]
        count = min(FIRST_CASES, len(solid))
        return [solid[(place * FIRST_CASES + offset) % len(solid)] for offset in range(count)]

    def _undecided(self, case: Guard) -> Subset:
        """Return the instructions that a case may yet turn out to guard."""
        unguarded = [one for one in self._instructions if one in case.reaches and one not in self.guarded]
        return tuple(one for one in unguarded if (case, one) not in self._tried)

    async def _try_together(self, purpose: str) -> None:
        """Delete all undecided instructions at once for each case, and look into the cases that then fail."""
        deleted = {case: self._undecided(case) for case in self._cases}
        missed = await _finish_all(_misses(case, deleted[case], purpose) for case in self._cases)
        failed = list(itertools.compress(self._cases, missed))
        waiting = failed
        while waiting:
            wave = waiting[:_WAVE]
            needs = await _finish_all(self._needed_by(case, deleted[case], purpose) for case in wave)
            await self._confirm_needs(dict(zip(wave, needs, strict=True)))
            may_need_more = [case for case, needed in zip(wave, needs, strict=True) if needed]
            waiting = waiting[_WAVE:] + may_need_more
        await self._name_more(failed, deleted)

    async def _needed_by(self, case: Guard, failed_without: Subset, purpose: str) -> Subset:
        """Return a smallest set of undecided instructions whose deletion breaks a case, or none."""
        undecided = self._undecided(case)
        if not undecided:
            return ()
        if undecided != failed_without and not await _misses(case, undecided, purpose):
            return ()  # what has been found since explains the failure
        breaks = functools.partial(_breaks, case, purpose)
        if not await breaks(undecided):
            return ()
        return await smallest_breaking(undecided, breaks)

    async def _confirm_needs(self, needs: dict[Guard, Subset]) -> None:
        """Confirm each instruction that a case needs alone, and note the sets that are needed only as a whole."""
        by_instruction: dict[int, list[Guard]] = {}
        for case, needed in needs.items():
            if len(needed) > 1:
                self.together.append(needed)
                self._tried.add((case, needed[0]))
            elif needed:
                by_instruction.setdefault(needed[0], []).append(case)
        await _finish_all(self._confirm(instruction, cases) for instruction, cases in by_instruction.items())

    async def _name_more(self, failed: list[Guard], deleted: dict[Guard, Subset]) -> None:
        """Ask which of the found instructions the other failed cases need, if they are few, as in a small suite."""
        named_ids = set(itertools.chain(*self.guarded.values()))
        unnamed = [case for case in failed if case.id not in named_ids]
        ever_deleted = set(itertools.chain(*deleted.values()))
        found = [instruction for instruction in self.guarded if instruction in ever_deleted]

        async def name_cases(instruction: int) -> None:
            cases = [case for case in unnamed if instruction in deleted[case]]
            await self._confirm(instruction, await _missing_alone(cases, instruction))

        if len(found) * len(unnamed) <= _MOST_CALLS_FOR_NAMING:
            await _finish_all(map(name_cases, found))

    async def _confirm(self, instruction: int, cases: Sequence[Guard]) -> None:
        """Test with pairs, with and without this one instruction, whether each case guards it."""
        for case in cases:
            named = self.guarded.get(instruction, [])
            if (case, instruction) in self._tried or len(named) >= _MOST_NAMED:
                continue
            self._tried.add((case, instruction))
            bar = _NAMING_ODDS if named else _GUARDED_ODDS
            draw = functools.partial(case.pairs, (instruction,))
            measure = functools.partial(_odds_of_harm, case.tolerance)
            finding = await Experiment(draw, measure, _CONFIRM_BATCHES, _CONFIRM_GIVE_UP_ODDS).until(bar)
            if finding.odds >= bar:
                self.guarded.setdefault(instruction, []).append(case.id)
            elif finding.error:
                raise EvaluationError(finding.error)


async def _missing_alone(cases: Sequence[Guard], instruction: int) -> list[Guard]:
    """Return the cases whose one sample misses when only this instruction is deleted."""
    missed = await _finish_all(_misses(case, (instruction,), "alone") for case in cases)
    return list(itertools.compress(cases, missed))


async def _misses(case: Guard, deleted: Subset, purpose: str) -> bool:
    """True if one sample without these instructions falls short of the case's history."""
    if not deleted:
        return False
    samples = await case.draw(deleted, purpose, range(1))
    error = stats.first_error(samples)
    if error:
        raise EvaluationError(error)
    return not all(holds(sample, case.history, case.tolerance) for sample in samples)


async def _breaks(case: Guard, purpose: str, deleted: Subset) -> bool:
    """True if a case misses far more often than its history says. One that is shaky anyway needs more samples."""
    held, seen = tally_of(case.history)
    usual_rate = min(_HIGHEST_USUAL_RATE, (held + 2.5) / (seen + 3))  # a prior of three samples that mostly held

    def odds_of_breaking(samples: Sequence[Sample]) -> float:
        odds = 1.0
        for sample in samples:
            if holds(sample, case.history, case.tolerance):
                odds *= _HOLDS_IF_BROKEN / usual_rate
            else:
                odds *= _MISSES_IF_BROKEN / (1 - usual_rate)
        return odds

    draw = functools.partial(case.draw, deleted, f"halving {purpose}")
    finding = await Experiment(draw, odds_of_breaking, _HALVING_BATCHES, _HALVING_GIVE_UP_ODDS).until(_HALVING_ODDS)
    if finding.error:
        raise EvaluationError(finding.error)
    return finding.odds > 1


def _odds_of_harm(tolerance: float, pairs: Sequence[Pair]) -> float:
    whole_pairs = both_sides(pairs)
    is_graded = any(sample.passed and sample.score != 1 for sample in itertools.chain(*whole_pairs))
    return pair_odds(whole_pairs, tolerance if is_graded else None)


async def _finish_all(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Run jobs side by side. All end before an error is raised, so that what the others found is kept."""
    results: list[Any] = await asyncio.gather(*jobs, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results
