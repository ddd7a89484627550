"""The check: screen every case, let the gate decide, and conclude."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from msgspec import structs

from promptreg.engine.scheduler import Engine
from promptreg.errors import FatalError
from promptreg.experiments.blame import blame
from promptreg.experiments.check.blessed import BlessedSides
from promptreg.experiments.check.conclusion import conclude
from promptreg.experiments.check.findings import cut_answer_notes, drop_notes, without_outage
from promptreg.experiments.check.identity import self_check
from promptreg.experiments.check.screen import Screened, sample_further, screen
from promptreg.formats.run import Note, Run
from promptreg.gate import stats
from promptreg.gate.comparison import Comparison
from promptreg.gate.decide import Decided, Incoming, Screening, decide
from promptreg.gate.verdict import verdict_of
from promptreg.planning.plan import Plan, PromptPlan


async def check(
    engine: Engine,
    plan: Plan,
    say: Callable[[str], None],
    *,
    enforce_bless: bool,
    with_blame: bool,
    with_coverage: bool,
) -> Run:
    pool = engine.pool
    caller = engine.caller
    try:
        for prompt in plan.prompts:
            self_check(prompt, pool, blessing=plan.selection.blessing)
    except FatalError as error:
        caller.note(error)
    begun = {prompt.name: asyncio.Event() for prompt in plan.prompts}
    screens = _start_screening(engine, plan, begun)
    decided = await decide(
        {
            prompt.name: _screening(plan, prompt, screens[prompt.name], begun[prompt.name])
            for prompt in plan.prompts
            if prompt.cases
        }
    )
    settled = await asyncio.gather(
        *(_settled(engine, plan, prompt, screens[prompt.name], decided) for prompt in plan.prompts)
    )
    screens = {}
    decided = decided._replace(cases={})
    results = []  # a prompt's rows take the memory of its screening
    for prompt in plan.prompts:
        result = await conclude(engine, plan, prompt, settled.pop(0), decided, enforce_bless=enforce_bless)
        if with_coverage:
            from promptreg.experiments.coverage import unguarded_additions

            unguarded = await unguarded_additions(engine, prompt, result, say)
            result = structs.replace(result, notes=[*result.notes, *unguarded])
        results.append(structs.replace(result, blame=await blame(engine, prompt, result)) if with_blame else result)
    notes = [*plan.notes, *drop_notes(decided.small_drops, None), *cut_answer_notes(plan.prompts, results)]
    if caller.fatal and any(case.status == "error" for result in results for case in result.cases):
        notes.append(Note(level="error", kind="stopped", text=caller.fatal))
    if pool.cache.problem:
        notes.append(Note(level="info", kind="cache", text=pool.cache.problem))
    return Run(verdict=verdict_of(results, notes), **engine.effort(), notes=notes, prompts=results)


def _start_screening(
    engine: Engine, plan: Plan, begun: dict[str, asyncio.Event]
) -> dict[str, list[asyncio.Future[Screened]]]:
    def begin(place: int) -> Awaitable[Screened]:
        begun[owners[place].name].set()
        return screen(engine, owners[place], cases[place], blessed[owners[place].name])

    blessed = {prompt.name: BlessedSides(prompt, engine.pool) for prompt in plan.prompts}
    cases = [case for prompt in plan.prompts for case in prompt.cases]
    owners = [prompt for prompt in plan.prompts for _ in prompt.cases]
    screens = iter(engine.each(cases, begin))
    return {prompt.name: [next(screens) for _ in prompt.cases] for prompt in plan.prompts}


def _screening(
    plan: Plan, prompt: PromptPlan, screens: list[asyncio.Future[Screened]], begun: asyncio.Event
) -> Screening:
    async def compared(screened: Awaitable[Screened]) -> Comparison | None:
        return (await screened).comparison

    async def incoming() -> Incoming:
        await begun.wait()
        return list(map(compared, screens))

    assert prompt.prompt
    share = len(screens) / plan.total_cases
    bounds = plan.head.gate(prompt.prompt).bounds
    return Screening(incoming, share, bounds, prompt.reason_for("small_drops") is not None)


async def _settled(
    engine: Engine, plan: Plan, prompt: PromptPlan, screens: list[asyncio.Future[Screened]], decided: Decided
) -> list[Screened]:
    """Each case with its decision. For `bless`, one whose samples disagree gets more, so that luck is not recorded."""
    cases = [screened.result() for screened in screens]
    cases = without_outage(
        [
            replace(case, decision=it) if (it := case.comparison and decided.cases[case.comparison]) else case
            for case in cases
        ],
        len(prompt.suite),
    )
    unsure = [
        case
        for case in cases
        if plan.selection.blessing and case.can_fail and not case.decision and stats.disagree(case.samples)
    ]
    deeper = dict(zip(unsure, await asyncio.gather(*(sample_further(engine, case) for case in unsure)), strict=True))
    return [deeper.get(case, case) for case in cases]
