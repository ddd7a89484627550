"""Which instructions of a prompt would no case miss?"""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from promptreg.baselines.staleness import stale_prompt
from promptreg.engine.caller import FIRST
from promptreg.engine.scheduler import Engine
from promptreg.errors import EvaluationError, ProjectError
from promptreg.experiments.check.identity import self_check
from promptreg.formats.baseline import Counts, PromptText, Record
from promptreg.formats.coverage import Coverage, Instruction, Passage, PromptCoverage
from promptreg.formats.run import Note, PromptResult, Sample
from promptreg.gate import stats
from promptreg.gate.evidence import Pair
from promptreg.gate.guards import FIRST_CASES, Guard, Search
from promptreg.gate.halving import Subset
from promptreg.gate.history import counted, history_of
from promptreg.gate.verdict import verdict_of
from promptreg.planning.instructions import Instructions
from promptreg.planning.plan import CasePlan, Plan, PromptPlan
from promptreg.project.variant import Variant
from promptreg.text import count, listing, quote

_CALLS_A_FIND = 40  # about, to find an instruction and confirm it


class Deletions:
    """One prompt, and the cases that could notice a deletion from it."""

    def __init__(self, prompt: PromptPlan) -> None:
        assert prompt.prompt
        self.prompt = prompt
        template = prompt.prompt.template
        head = prompt.cases[0].project if prompt.cases else None
        source = head.text(template.places.path).split("\n") if head else []
        self.instructions = Instructions(template.text, replace(template.places, source=source))
        own = prompt.baselines.own if head and not stale_prompt(prompt.baselines.own, head, prompt.prompt) else None
        records = {
            plan.id: (structs.replace(plan, afresh=False), own.record_of(plan.case) if own else None)
            for plan in prompt.cases
            if not (plan.from_base or plan.case.cannot_fail or plan.case.spec.quarantine)
        }
        self.cases: list[tuple[CasePlan, Record | None]] = [
            (plan, record) for plan, record in records.values() if not record or record.status == "passed"
        ]
        self._variants: dict[Subset, Variant] = {}

    def variant(self, deleted: Subset) -> Variant:
        if deleted not in self._variants:
            self._variants[deleted] = self.cases[0][0].variant.with_text(self.instructions.without(deleted))
        return self._variants[deleted]

    def announcement(self, instructions: int) -> str:
        unknown = sum(plan.samples for plan, record in self.cases if not record)
        a_sample = sum(plan.case.calls for plan, _ in self.cases) / len(self.cases)
        least = unknown + instructions * min(FIRST_CASES, len(self.cases)) + len(self.cases)
        most = least + 2 * len(self.cases) + _CALLS_A_FIND * instructions
        return (
            f"{self.prompt.name}: {count(instructions, 'instruction')} and {count(len(self.cases), 'case')} take about "
            f"{count(round(least * a_sample), 'call')} if none is guarded, and {round(most * a_sample):,} if all are."
        )

    async def search(self, engine: Engine, chosen: Sequence[int]) -> tuple[list[Instruction], int, str | None]:
        """The chosen instructions as they were found, how many cases passed, and the error that ended the search."""
        search = Search(chosen, [])
        guards = []
        error = None
        try:
            histories = await asyncio.gather(*(_history(engine, *case) for case in self.cases))
            failure = next((history for history in histories if isinstance(history, str)), None)
            if failure:
                raise EvaluationError(failure)
            guards = [
                self._guard(engine, plan, history, chosen)
                for (plan, _), history in zip(self.cases, histories, strict=True)
                if isinstance(history, Counts)
            ]
            if not guards:
                raise EvaluationError("none of its cases passes, so none can notice a deletion.")
            await (search := Search(chosen, guards)).run()
        except EvaluationError as stopped:
            error = str(stopped)
        reached = {index for guard in guards for index in guard.reaches}
        return [self._found(index, search, reached, whole=not error) for index in chosen], len(guards), error

    def _guard(self, engine: Engine, plan: CasePlan, history: Counts, chosen: Sequence[int]) -> Guard:
        async def draw(deleted: Subset, purpose: str, numbers: range) -> list[Sample]:
            return await engine.samples(self.variant(deleted), plan, f"coverage {purpose}", numbers)

        async def pairs(deleted: Subset, numbers: range) -> list[Pair]:
            return await engine.pairs(
                plan.variant, structs.replace(plan, variant=self.variant(deleted)), "coverage", numbers
            )

        whole = plan.variant.script(plan.case)
        reaches = frozenset(
            index
            for index in chosen
            if (variant := self.variant((index,))).can_run(plan.case) and variant.script(plan.case) != whole
        )
        return Guard(plan.id, history, plan.gate.bounds.tolerance, reaches, draw, pairs)

    def _found(self, index: int, search: Search, reached: set[int], *, whole: bool) -> Instruction:
        path, line, text, _ = self.instructions.all[index]
        cases = search.guarded.get(index, [])
        remark = ""
        others = [
            self.instructions.all[other]
            for found in search.together
            if index in found
            for other in found
            if other != index
        ]
        if whole and index not in reached:
            remark = "it is sent for no passing case"
        elif others and not cases:
            places = sorted({f"{one.path}:{one.line}" for one in others})
            remark = f"a case failed when it went together with {listing(places, 3)}"
        return Instruction(
            path=path,
            line=line,
            text=text,
            guarded_by=cases,
            remark=remark,
            status="guarded" if cases else "unguarded" if whole else "unknown",
        )

    def passages(self) -> Iterator[Passage]:
        assert self.prompt.prompt
        instructions = self.instructions
        messages = self.prompt.prompt.template.text.messages
        for key, prose in instructions.documents.items():
            spans = [(*one.spans[key], index) for index, one in enumerate(instructions.all) if key in one.spans]
            at = 0
            role = messages[key].role if isinstance(key, int) else "partial"
            for start, end, index in [*spans, (len(prose.text), len(prose.text), None)]:
                for first, last, instruction in ((at, start, None), (start, end, index)):
                    if first < last:
                        path, line = instructions.place(key, first)
                        text = prose.text[first:last]
                        starts = None if first else role
                        yield Passage(path=path, line=line, text=text, role=starts, instruction=instruction)
                at = end


async def _history(engine: Engine, plan: CasePlan, record: Record | None) -> Counts | str | None:
    """None for a case that does not pass, and the error for one that could not be run."""
    if record:
        return history_of(record, plan.gate.bounds.tolerance)
    samples = await engine.samples(plan.variant, plan, FIRST, range(plan.samples))
    return stats.first_error(samples) or (
        counted(samples, plan.gate.bounds.tolerance) if stats.mostly_passes(samples) else None
    )


def coverable(plan: Plan) -> tuple[list[Deletions], list[Note]]:
    """A prompt that cannot be covered is an error if it was named or is the only one, and else a note."""
    found = []
    problems = []
    for prompt in (prompt for prompt in plan.prompts if prompt.prompt):
        if prompt.prompt and prompt.prompt.app:
            problems.append(
                f"{prompt.name} is an app. To cover its instructions, list their constants under `prompts`."
            )
        elif (deletions := Deletions(prompt)).cases:
            found.append(deletions)
        else:
            remedy = "Add a case with a check, make it pass, and bless it."
            problems.append(f"{prompt.name} has no passing case that could notice a deletion. {remedy}")
    if problems and (plan.selection.prompts or not found):
        raise ProjectError(problems[0])
    return found, [Note(level="review", kind="coverage", text=text) for text in problems]


async def coverage(engine: Engine, prompts: list[Deletions], notes: list[Note], least: float | None) -> Coverage:
    for deletions in prompts:
        self_check(deletions.prompt, engine.pool, blessing=True)
    searched = await asyncio.gather(*(one.search(engine, range(len(one.instructions.all))) for one in prompts))
    results = []
    notes = list(notes)
    for deletions, (instructions, cases, error) in zip(prompts, searched, strict=True):
        name = deletions.prompt.name
        model = engine.pool.connection(engine.pool.head, deletions.cases[0][0].variant.model)
        passages = list(deletions.passages())
        results.append(
            PromptCoverage(name=name, cases=cases, model=model.observed(), instructions=instructions, passages=passages)
        )
        notes += [Note(level="error", kind="stopped", text=f"{name}: {error}")] if error else []
    statuses = [one.status for result in results for one in result.instructions]
    share = round(statuses.count("guarded") / len(statuses), 4) if statuses else None
    if least is not None and statuses and 1 - statuses.count("unguarded") / len(statuses) < least - 1e-9:
        notes.append(Note(level="block", kind="unguarded", text=f"{share:.0%} are guarded, and --min is {least:.0%}."))
    return Coverage(verdict=verdict_of([], notes), share=share, prompts=results, notes=notes, **engine.effort())


async def unguarded_additions(
    engine: Engine, prompt: PromptPlan, result: PromptResult, say: Callable[[str], None]
) -> list[Note]:
    """For `check --coverage`: a note on each instruction that the change adds and no case guards."""
    if not (prompt.prompt and prompt.cases) or any(row.status == "error" for row in result.cases):
        return []
    if prompt.prompt.app:
        return [Note(level="info", kind="unguarded", text="--coverage leaves out an app's instructions.")]
    if result.small_drops or any(row.status == "regressed" for row in result.cases):  # a new line may be the cause
        return [Note(level="info", kind="unguarded", text="--coverage waits until nothing regresses.")]
    deletions = Deletions(prompt)
    added = deletions.instructions.added_since(_text_at_base(prompt))
    if not added:
        return []
    passing = {row.id for row in result.cases if row.passed}
    deletions.cases = [case for case in deletions.cases if case[0].id in passing]
    if not deletions.cases:
        text = f"It has no passing case that could guard its {count(len(added), 'new instruction')}."
        return [Note(level="review", kind="unguarded", text=text)]
    say(deletions.announcement(len(added)))
    instructions, _, error = await deletions.search(engine, added)
    tried = "no case" if len(prompt.cases) >= len(prompt.suite) else "none of the cases that were run"
    notes = [_unguarded(one, tried) for one in instructions if one.status == "unguarded"]
    return [Note(level="error", kind="unguarded", text=f"--coverage could not finish: {error}")] if error else notes


def _unguarded(added: Instruction, tried: str) -> Note:
    said = f"{tried} got worse without the new {quote(' '.join(added.text.split()), 200)}"
    text = f"{added.path}:{added.line}: {said}. It may be untested, or needless."
    return Note(level="review", kind="unguarded", text=text)


def _text_at_base(prompt: PromptPlan) -> PromptText | None:
    """What was last blessed there, since an edit on the default branch is in the base already."""
    base = prompt.base_project
    name = prompt.renamed_from or prompt.name
    baselines = prompt.baselines
    blessed = baselines.base or (None if base else baselines.own)
    if blessed:
        return blessed.prompt
    with contextlib.suppress(ProjectError):
        return base.prompt(name).template.text if base and name in base.prompt_files else None
    return None
