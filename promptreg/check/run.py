"""The check: sample every case, let the gate decide, and conclude."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from msgspec import structs

from promptreg.check.blessed import BlessedSides
from promptreg.check.conclusion import conclude
from promptreg.check.fail_fast import judged_at_once, not_run_notes
from promptreg.check.findings import cut_answer_notes, drop_notes, without_outage
from promptreg.check.first_samples import SampledCase, sample_case, sample_further
from promptreg.check.hidden_breaks import with_hidden_breaks
from promptreg.check.identity import verify_models
from promptreg.check.order import FailedBefore, Rank, fail_fast_ranks, usual_ranks
from promptreg.check.planning.plan import Plan, PromptPlan
from promptreg.core.errors import FatalError
from promptreg.core.formats.run import Note, PromptResult, Run
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.decide import Decided, GatePrompt, Incoming, decide
from promptreg.gate.early_stop import EarlyStop
from promptreg.gate.suspects import GateCase
from promptreg.gate.verdict import verdict_of

# A further question about a prompt's result, such as blame. It returns the result with its answer added.
FurtherQuestion = Callable[[Engine, PromptPlan, PromptResult], Awaitable[PromptResult]]


@dataclass
class _Sampling:
    """One prompt's cases while they are being sampled. One that an early stop leaves out ends as None."""

    prompt: PromptPlan
    blessed: BlessedSides
    begun: asyncio.Event = field(default_factory=asyncio.Event)
    cases: list[asyncio.Future[SampledCase | None]] = field(default_factory=list)


async def check(
    engine: Engine,
    plan: Plan,
    questions: list[FurtherQuestion],
    *,
    enforce_bless: bool,
    fail_fast: bool = False,
    failed_before: FailedBefore | None = None,
) -> Run:
    """Run a plan, and return the result of each prompt with the verdict.

    With `fail_fast` it stops at the first confirmed red, and the cases that `failed_before` begin early.
    """
    try:
        for prompt in plan.prompts:
            verify_models(prompt, engine.pool, blessing=plan.selection.blessing)
    except FatalError as error:
        engine.caller.note(error)
    ranks = fail_fast_ranks(plan.prompts, failed_before or {}) if fail_fast else usual_ranks(plan.prompts)
    stop = EarlyStop(len(ranks)) if fail_fast else None
    cases_by_prompt, decided = await _sample_and_decide(engine, plan, ranks, stop)
    results = []
    for prompt in plan.prompts:
        cases = cases_by_prompt.pop(0)  # so that a large run does not hold both its samples and its rows
        result = await conclude(engine, plan, prompt, cases, decided, enforce_bless=enforce_bless)
        for question in (with_hidden_breaks, *questions):
            result = await question(engine, _as_it_ran(prompt, result), result)
        results.append(result)
    notes = [*plan.notes, *drop_notes(decided.small_drops, None), *cut_answer_notes(plan.prompts, results)]
    notes += not_run_notes(results)
    fatal = engine.caller.fatal
    if fatal and any(case.status == "error" for result in results for case in result.cases):
        notes.append(Note(level="error", kind="stopped", text=fatal))
    if engine.pool.cache.problem:
        notes.append(Note(level="info", kind="cache", text=engine.pool.cache.problem))
    return structs.replace(Run(verdict=verdict_of(results, notes), notes=notes, prompts=results), **engine.effort())


def _as_it_ran(prompt: PromptPlan, result: PromptResult) -> PromptPlan:
    """Return a prompt's plan without the cases that an early stop left out."""
    left_out = set(result.not_run or ())
    return structs.replace(prompt, cases=[case for case in prompt.cases if case.id not in left_out])


async def _sample_and_decide(
    engine: Engine, plan: Plan, ranks: list[Rank], stop: EarlyStop | None
) -> tuple[list[list[SampledCase]], Decided]:
    """Return each prompt's cases with their decisions, and what the gate decided about whole prompts."""
    samplings = _start_sampling(engine, plan, ranks, stop)
    decided = await decide({one.prompt.name: _for_the_gate(plan, one) for one in samplings if one.cases}, stop)
    cases_by_prompt = await asyncio.gather(*(_with_decisions(engine, plan, one, decided) for one in samplings))
    return cases_by_prompt, decided._replace(cases={})


def _start_sampling(engine: Engine, plan: Plan, ranks: list[Rank], stop: EarlyStop | None) -> list[_Sampling]:
    """Start sampling the cases, in the order of their ranks."""
    samplings = [_Sampling(prompt, BlessedSides(prompt, engine.pool)) for prompt in plan.prompts]
    queue = [(sampling, case) for sampling in samplings for case in sampling.prompt.cases]
    order = sorted(range(len(queue)), key=ranks.__getitem__)

    async def take(turn: int) -> SampledCase | None:
        sampling, case = queue[order[turn]]
        sampling.begun.set()
        if stop and not await stop.may_begin():
            return None
        sampled = await sample_case(engine, sampling.prompt, case, sampling.blessed)
        return await judged_at_once(stop, plan, sampling.prompt, sampled) if stop else sampled

    at_once = plan.head.config.concurrency if stop else None  # a case that has begun is paid for, stop or no stop
    futures = engine.each([queue[place][1].samples for place in order], take, at_once=at_once)
    by_place = dict(zip(order, futures, strict=True))
    for place, (sampling, _) in enumerate(queue):
        sampling.cases.append(by_place[place])
    return samplings


def _for_the_gate(plan: Plan, sampling: _Sampling) -> GatePrompt:
    """Return a prompt's cases as the gate takes them: one by one, as their samples come in."""

    async def gate_case_of(future: Awaitable[SampledCase | None]) -> GateCase | None:
        case = await future
        return case.gate_case if case and not case.decision else None

    async def incoming() -> Incoming:
        await sampling.begun.wait()
        return list(map(gate_case_of, sampling.cases))

    prompt = sampling.prompt
    assert prompt.subject
    bounds = plan.head.gate(prompt.subject).bounds
    return GatePrompt(incoming, plan.share_of(prompt), bounds, prompt.reason_for("small_drops") is not None)


async def _with_decisions(engine: Engine, plan: Plan, sampling: _Sampling, decided: Decided) -> list[SampledCase]:
    """Return a prompt's cases that were run, each with the gate's decision.

    For `bless`, a case whose samples disagree gets more of them, so that luck is not recorded.
    """
    cases = []
    for case in filter(None, (future.result() for future in sampling.cases)):
        decision = decided.cases.get(case.gate_case) if case.gate_case else None
        cases.append(replace(case, decision=decision) if decision else case)
    cases = without_outage(cases, len(sampling.prompt.suite))
    if not plan.selection.blessing:
        return cases
    unsure = [case for case in cases if case.can_fail and not case.decision and stats.disagree(case.samples)]
    further = await asyncio.gather(*(sample_further(engine, case) for case in unsure))
    replacements = dict(zip(unsure, further, strict=True))
    return [replacements.get(case, case) for case in cases]
