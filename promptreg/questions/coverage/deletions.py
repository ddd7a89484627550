"""Deleting a prompt's instructions, to find the cases that notice."""

import asyncio
from collections.abc import Sequence
from typing import Literal, NamedTuple

from promptreg.baselines.staleness import stale_prompt
from promptreg.check.planning.plan import CasePlan, PromptPlan
from promptreg.core.errors import EvaluationError
from promptreg.core.formats.baseline import Counts, Record
from promptreg.core.formats.coverage import InstructionResult
from promptreg.core.formats.run import Sample
from promptreg.core.text import count, listing
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.evidence import Pair
from promptreg.gate.halving import Subset
from promptreg.gate.history import counted, history_of
from promptreg.questions.coverage.instructions import instructions_in
from promptreg.questions.coverage.search import FIRST_CASES, Guard, GuardSearch
from promptreg.targets.variant import PromptVariant, Variant

_CALLS_A_FIND = 40  # about, to find the case that guards an instruction and to confirm it


class Witness(NamedTuple):
    """A case that could notice a deletion, with its record if that is of today's prompt."""

    plan: CasePlan
    record: Record | None


class Searched(NamedTuple):
    """The outcome of a search. `error` is what ended it early."""

    instructions: list[InstructionResult]
    passing_cases: int
    error: str | None


class Deletions:
    """The instructions of one prompt, and the cases that could notice if one were deleted."""

    def __init__(self, prompt: PromptPlan, today: PromptVariant) -> None:
        self.prompt = prompt
        self.today = today
        self.instructions = instructions_in(today)
        self.witnesses = _witnesses(prompt, today)
        self._variants: dict[Subset, Variant] = {}

    def without(self, deleted: Subset) -> Variant:
        if deleted not in self._variants:
            self._variants[deleted] = self.today.with_text(self.instructions.without(deleted))
        return self._variants[deleted]

    def announcement(self, instructions: int) -> str:
        """Say how many calls a search for this many instructions takes."""
        cases = len(self.witnesses)
        first_samples = sum(plan.samples for plan, record in self.witnesses if not record)
        calls_a_sample = sum(plan.case.calls for plan, _ in self.witnesses) / cases
        least = first_samples + instructions * min(FIRST_CASES, cases) + cases
        most = least + 2 * cases + _CALLS_A_FIND * instructions
        return (
            f"{self.prompt.name}: {count(instructions, 'instruction')} and {count(cases, 'case')} take about "
            f"{count(round(least * calls_a_sample), 'call')} if none is guarded, "
            f"and {round(most * calls_a_sample):,} if all are."
        )

    async def search(self, engine: Engine, chosen: Sequence[int]) -> Searched:
        """Find the cases that guard each of the chosen instructions, which are given by their places."""
        search = GuardSearch(chosen, [])
        guards = []
        error = None
        try:
            guards = await self._guards(engine, chosen)
            search = GuardSearch(chosen, guards)
            await search.run()
        except EvaluationError as stopped:
            error = str(stopped)
        reached = {index for guard in guards for index in guard.reaches}
        instructions = [self._as_found(index, search, reached, finished=not error) for index in chosen]
        return Searched(instructions, len(guards), error)

    async def _guards(self, engine: Engine, chosen: Sequence[int]) -> list[Guard]:
        """Return the passing cases, as the search takes them. A case with no record is sampled first."""

        async def first_samples(witness: Witness) -> list[Sample]:
            return [] if witness.record else await engine.sample(self.today, witness.plan.case, witness.plan.samples)

        drawn = await asyncio.gather(*map(first_samples, self.witnesses))
        guards = []
        for (plan, record), samples in zip(self.witnesses, drawn, strict=True):
            error = stats.first_error(samples)
            if error:
                raise EvaluationError(error)
            tolerance = plan.gate.bounds.tolerance
            if record:
                guards.append(self._guard(engine, plan, history_of(record, tolerance), chosen))
            elif stats.mostly_passes(samples):
                guards.append(self._guard(engine, plan, counted(samples, tolerance), chosen))
        if not guards:
            raise EvaluationError("none of its cases passes, so none can notice a deletion.")
        return guards

    def _guard(self, engine: Engine, plan: CasePlan, history: Counts, chosen: Sequence[int]) -> Guard:
        case = plan.case

        async def draw(deleted: Subset, purpose: str, numbers: range) -> list[Sample]:
            return await engine.sample(self.without(deleted), case, numbers, f"coverage {purpose}")

        async def pairs(deleted: Subset, numbers: range) -> list[Pair]:
            return await engine.pairs(self.today, self.without(deleted), case, numbers, "coverage")

        def is_sent(index: int) -> bool:
            shortened = self.without((index,))
            return shortened.can_run(case) and shortened.script(case) != self.today.script(case)

        return Guard(plan.id, history, plan.gate.bounds.tolerance, frozenset(filter(is_sent, chosen)), draw, pairs)

    def _as_found(self, index: int, search: GuardSearch, reached: set[int], *, finished: bool) -> InstructionResult:
        instruction = self.instructions.all[index]
        cases = search.guarded.get(index, [])
        partners = {other for group in search.together if index in group for other in group} - {index}
        remark = ""
        if finished and index not in reached:
            remark = "it is sent for no passing case"
        elif partners and not cases:
            others = [self.instructions.all[other] for other in partners]
            places = sorted({f"{other.path}:{other.line}" for other in others})
            remark = f"a case failed when it went together with {listing(places, 3)}"
        not_guarded: Literal["unguarded", "unknown"] = "unguarded" if finished else "unknown"
        return InstructionResult(
            path=instruction.path,
            line=instruction.line,
            text=instruction.text,
            guarded_by=cases,
            remark=remark,
            status="guarded" if cases else not_guarded,
        )


def deletions_of(prompt: PromptPlan) -> Deletions | None:
    """Return the deletions of a prompt, or None if it has no text of its own or no case to run."""
    today = prompt.cases[0].variant if prompt.cases else None
    return Deletions(prompt, today) if isinstance(today, PromptVariant) else None


def _witnesses(prompt: PromptPlan, today: Variant) -> list[Witness]:
    assert prompt.subject
    own = prompt.baselines.own
    if stale_prompt(own, today.project, prompt.subject):
        own = None
    witnesses = [Witness(plan, own.record_of(plan.case) if own else None) for plan in prompt.cases if plan.is_graded]
    return [witness for witness in witnesses if not witness.record or witness.record.status == "passed"]
