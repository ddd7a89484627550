"""The check: screen every case, let the gate confirm the suspects, and conclude."""

import asyncio
from dataclasses import replace

from msgspec import structs

from promptreg.engine.scheduler import Engine
from promptreg.errors import FatalError
from promptreg.experiments.blame import blame
from promptreg.experiments.check.blessed import BlessedSides
from promptreg.experiments.check.conclusion import conclude
from promptreg.experiments.check.models import self_check
from promptreg.experiments.check.rows import removed_rows
from promptreg.experiments.check.screen import Screened, sample_further, screen
from promptreg.formats.run import Note, PromptResult, Run
from promptreg.gate import stats
from promptreg.gate.confirm import confirm
from promptreg.gate.screen import Comparison
from promptreg.gate.small_drops import small_drops
from promptreg.gate.verdict import verdict_of
from promptreg.planning.plan import CasePlan, Plan, PromptPlan


async def check(engine: Engine, plan: Plan, *, enforce_bless: bool, with_blame: bool) -> Run:
    pool = engine.pool
    try:
        for prompt in plan.prompts:
            self_check(prompt, pool, blessing=plan.selection.blessing)
    except FatalError as error:
        engine.fatal = str(error)
    results = await asyncio.gather(*(_check_prompt(engine, plan, prompt, enforce_bless) for prompt in plan.prompts))
    for index, prompt in enumerate(plan.prompts if with_blame else []):
        results[index] = structs.replace(results[index], blame=await blame(engine, prompt, results[index].cases))
    notes = list(plan.notes)
    if engine.fatal and any(case.status == "error" for result in results for case in result.cases):
        notes.append(Note(level="error", kind="stopped", text=engine.fatal))
    if pool.cache.problem:
        notes.append(Note(level="info", kind="cache", text=pool.cache.problem))
    verdict, calls = verdict_of(results, notes), pool.budget.calls
    return Run(verdict=verdict, calls=calls, cached=engine.cached, usage=pool.usage(), notes=notes, prompts=results)


async def _check_prompt(engine: Engine, plan: Plan, prompt: PromptPlan, enforce_bless: bool) -> PromptResult:
    if prompt.prompt is None:
        return PromptResult(name=prompt.name, reasons=prompt.reasons, notes=prompt.notes, cases=removed_rows(prompt))
    blessed, screened = BlessedSides(prompt, engine.pool), dict[str, Screened]()

    async def compared(case: CasePlan) -> Comparison | None:
        screened[case.id] = await screen(engine, prompt, case, blessed)
        return screened[case.id].comparison

    share, bounds = len(prompt.cases) / max(plan.total_cases, 1), plan.head.gate(prompt.prompt).bounds
    decisions = await confirm([compared(case) for case in prompt.cases], share, bounds)
    unharmed = [case for case, decision in decisions.items() if not decision or decision.outcome == "cleared"]
    drops = None if prompt.reason_for("small_drops") else await small_drops(unharmed, share, bounds)
    cases = [screened[case.id] for case in prompt.cases]
    cases = [replace(case, decision=decisions[case.comparison]) if case.comparison else case for case in cases]
    if plan.selection.blessing:
        further = [case for case in cases if case.can_fail and not case.decision and stats.disagree(case.samples)]
        deeper = dict(
            zip(further, await asyncio.gather(*(sample_further(engine, case) for case in further)), strict=True)
        )
        cases = [deeper.get(case, case) for case in cases]
    return await conclude(engine, plan, prompt, cases, drops, enforce_bless=enforce_bless)
