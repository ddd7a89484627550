"""`promptreg coverage`: searching every instruction of the chosen prompts."""

import asyncio

from promptreg.check.identity import verify_models
from promptreg.check.planning.plan import Plan
from promptreg.core.errors import ProjectError
from promptreg.core.formats.coverage import Coverage, PromptCoverage
from promptreg.core.formats.run import Note
from promptreg.engine.scheduler import Engine
from promptreg.gate.stats import ROUNDING
from promptreg.gate.verdict import verdict_of
from promptreg.project.apps import AppSubject
from promptreg.questions.coverage.deletions import Deletions, deletions_of
from promptreg.questions.coverage.passages import passages_of


def coverable(plan: Plan) -> tuple[list[Deletions], list[Note]]:
    """Return the prompts that can be covered. Another is an error if it was named or none is left, and else a note."""
    found = []
    problems = []
    for prompt in plan.prompts:
        deletions = deletions_of(prompt)
        if deletions and deletions.witnesses:
            found.append(deletions)
        elif isinstance(prompt.subject, AppSubject):
            remedy = "To cover its instructions, list their constants under `prompts`."
            problems.append(f"{prompt.name} is an app. {remedy}")
        elif prompt.subject:
            remedy = "Add a case with a check, make it pass, and bless it."
            problems.append(f"{prompt.name} has no passing case that could notice a deletion. {remedy}")
    if problems and (plan.selection.prompts or not found):
        raise ProjectError(problems[0])
    return found, [Note(level="review", kind="coverage", text=text) for text in problems]


async def coverage(engine: Engine, prompts: list[Deletions], notes: list[Note], least: float | None) -> Coverage:
    """Find the guards of every instruction. `least` is the share given with --min."""
    for deletions in prompts:
        verify_models(deletions.prompt, engine.pool, blessing=True)
    searches = await asyncio.gather(*(one.search(engine, range(len(one.instructions.all))) for one in prompts))
    results = []
    notes = list(notes)
    for deletions, searched in zip(prompts, searches, strict=True):
        today = deletions.today
        result = PromptCoverage(
            name=today.name,
            cases=searched.passing_cases,
            model=engine.pool.connection(today.project, today.model).observed(),
            instructions=searched.instructions,
            passages=list(passages_of(today.stored, deletions.instructions)),
        )
        results.append(result)
        if searched.error:
            notes.append(Note(level="error", kind="stopped", text=f"{today.name}: {searched.error}"))
    statuses = [instruction.status for result in results for instruction in result.instructions]
    share = round(statuses.count("guarded") / len(statuses), 4) if statuses else None
    if statuses and least is not None:
        at_best = 1 - statuses.count("unguarded") / len(statuses)  # if all that are still unknown were guarded
        if at_best < least - ROUNDING:
            text = f"{share:.0%} are guarded, and --min is {least:.0%}."
            notes.append(Note(level="block", kind="unguarded", text=text))
    return Coverage(verdict=verdict_of([], notes), share=share, prompts=results, notes=notes, **engine.effort())
