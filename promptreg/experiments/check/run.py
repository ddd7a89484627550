"""The check: screen every case, let the gate confirm the suspects, and conclude."""

import asyncio
from dataclasses import replace

from msgspec import structs

from promptreg.engine.scheduler import Engine
from promptreg.errors import FatalError
from promptreg.experiments.blame import blame
from promptreg.experiments.check.blessed import BlessedSides
from promptreg.experiments.check.conclusion import conclude
from promptreg.experiments.check.identity import self_check
from promptreg.experiments.check.screen import Screened, sample_further, screen
from promptreg.formats.run import Note, Run
from promptreg.gate import stats
from promptreg.gate.comparison import Comparison
from promptreg.gate.confirm import confirm
from promptreg.gate.small_drops import small_drops
from promptreg.gate.verdict import verdict_of
from promptreg.planning.plan import CasePlan, Plan, PromptPlan


async def check(engine: Engine, plan: Plan, *, enforce_bless: bool, with_blame: bool) -> Run:
    pool = engine.pool
    try:
        for prompt in plan.prompts:
            self_check(prompt, pool, blessing=plan.selection.blessing)
    except FatalError as error:
        engine.caller.fatal = str(error)
    decided, results = await asyncio.gather(*(_decide(engine, plan, prompt) for prompt in plan.prompts)), []
    for prompt, (cases, drops) in zip(plan.prompts, decided, strict=True):
        result = await conclude(engine, plan, prompt, cases, drops, enforce_bless=enforce_bless)
        results.append(structs.replace(result, blame=await blame(engine, prompt, result)) if with_blame else result)
    notes = list(plan.notes)
    if engine.caller.fatal and any(case.status == "error" for result in results for case in result.cases):
        notes.append(Note(level="error", kind="stopped", text=engine.caller.fatal))
    if pool.cache.problem:
        notes.append(Note(level="info", kind="cache", text=pool.cache.problem))
    verdict, calls = verdict_of(results, notes), pool.budget.calls
    return Run(
        verdict=verdict, calls=calls, cached=len(engine.caller.cached), usage=pool.usage(), notes=notes, prompts=results
    )


async def _decide(engine: Engine, plan: Plan, prompt: PromptPlan) -> tuple[list[Screened], Note | None]:
    if prompt.prompt is None:
        return [], None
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
    return cases, drops
