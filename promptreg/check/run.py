"""The check: sample every case, let the gate decide, and conclude."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from msgspec import structs

from promptreg.check.blessed import BlessedSides
from promptreg.check.conclusion import conclude
from promptreg.check.findings import cut_answer_notes, drop_notes, without_outage
from promptreg.check.first_samples import SampledCase, sample_case, sample_further
from promptreg.check.guards import guarding_an_edit
from promptreg.check.hidden_breaks import with_hidden_breaks
from promptreg.check.identity import verify_models
from promptreg.check.planning.plan import Plan, PromptPlan
from promptreg.core.errors import FatalError
from promptreg.core.formats.run import Note, PromptResult, Run
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.decide import Decided, GatePrompt, Incoming, decide
from promptreg.gate.suspects import GateCase
from promptreg.gate.verdict import verdict_of

# A further question about a prompt's result, such as blame. It returns the result with its answer added.
FurtherQuestion = Callable[[Engine, PromptPlan, PromptResult], Awaitable[PromptResult]]


@dataclass
class _Sampling:
    """One prompt's cases while they are being sampled."""

    prompt: PromptPlan
    blessed: BlessedSides
    begun: asyncio.Event = field(default_factory=asyncio.Event)
    cases: list[asyncio.Future[SampledCase]] = field(default_factory=list)


async def check(engine: Engine, plan: Plan, questions: list[FurtherQuestion], *, enforce_bless: bool) -> Run:
    """Run a plan, and return the result of each prompt with the verdict."""
    try:
        for prompt in plan.prompts:
            verify_models(prompt, engine.pool, blessing=plan.selection.blessing)
    except FatalError as error:
        engine.caller.note(error)
    cases_by_prompt, decided = await _sample_and_decide(engine, plan)
    results = []
    for prompt in plan.prompts:
        cases = cases_by_prompt.pop(0)  # so that a large run does not hold both its samples and its rows
        result = await conclude(engine, plan, prompt, cases, decided, enforce_bless=enforce_bless)
        for question in (with_hidden_breaks, *questions):
            result = await question(engine, prompt, result)
        results.append(result)
    notes = [*plan.notes, *drop_notes(decided.small_drops, None), *cut_answer_notes(plan.prompts, results)]
    fatal = engine.caller.fatal
    if fatal and any(case.status == "error" for result in results for case in result.cases):
        notes.append(Note(level="error", kind="stopped", text=fatal))
    if engine.pool.cache.problem:
        notes.append(Note(level="info", kind="cache", text=engine.pool.cache.problem))
    return structs.replace(Run(verdict=verdict_of(results, notes), notes=notes, prompts=results), **engine.effort())


async def _sample_and_decide(engine: Engine, plan: Plan) -> tuple[list[list[SampledCase]], Decided]:
    """Return each prompt's cases with their decisions, and what the gate decided about whole prompts."""
    samplings = _start_sampling(engine, plan)
    decided = await decide({one.prompt.name: _for_the_gate(plan, one) for one in samplings if one.cases})
    cases_by_prompt = await asyncio.gather(*(_with_decisions(engine, plan, one, decided) for one in samplings))
    return cases_by_prompt, decided._replace(cases={})


def _start_sampling(engine: Engine, plan: Plan) -> list[_Sampling]:
    """Start sampling all cases. Those that guard an edited line go first."""
    samplings = [_Sampling(prompt, BlessedSides(prompt, engine.pool)) for prompt in plan.prompts]
    queue = [(sampling, case) for sampling in samplings for case in sampling.prompt.cases]

    def begin(place: int) -> Awaitable[SampledCase]:
        sampling, case = queue[place]
        sampling.begun.set()
        return sample_case(engine, sampling.prompt, case, sampling.blessed)

    urgent = {prompt.name: guarding_an_edit(prompt) for prompt in plan.prompts}
    is_urgent = [case.id in urgent[sampling.prompt.name] for sampling, case in queue]
    order = sorted(range(len(queue)), key=lambda place: not is_urgent[place])
    futures = engine.each([queue[place][1].samples for place in order], lambda turn: begin(order[turn]))
    by_place = dict(zip(order, futures, strict=True))
    for place, (sampling, _) in enumerate(queue):
        sampling.cases.append(by_place[place])
    return samplings


def _for_the_gate(plan: Plan, sampling: _Sampling) -> GatePrompt:
    """Return a prompt's cases as the gate takes them: one by one, as their samples come in."""

    async def gate_case_of(case: Awaitable[SampledCase]) -> GateCase | None:
        return (await case).gate_case

    async def incoming() -> Incoming:
        await sampling.begun.wait()
        return list(map(gate_case_of, sampling.cases))

    prompt = sampling.prompt
    assert prompt.prompt
    share = len(sampling.cases) / plan.total_cases
    bounds = plan.head.gate(prompt.prompt).bounds
    return GatePrompt(incoming, share, bounds, prompt.reason_for("small_drops") is not None)


async def _with_decisions(engine: Engine, plan: Plan, sampling: _Sampling, decided: Decided) -> list[SampledCase]:
    """Return a prompt's cases, each with the gate's decision.

    For `bless`, a case whose samples disagree gets more of them, so that luck is not recorded.
    """
    cases = []
    for future in sampling.cases:
        case = future.result()
        decision = decided.cases[case.gate_case] if case.gate_case else None
        cases.append(replace(case, decision=decision) if decision else case)
    cases = without_outage(cases, len(sampling.prompt.suite))
    if not plan.selection.blessing:
        return cases
    unsure = [case for case in cases if case.can_fail and not case.decision and stats.disagree(case.samples)]
    further = await asyncio.gather(*(sample_further(engine, case) for case in unsure))
    replacements = dict(zip(unsure, further, strict=True))
    return [replacements.get(case, case) for case in cases]
