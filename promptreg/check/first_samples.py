"""A case's first samples, and the record that they are held against."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from promptreg.check.blessed import BlessedSides
from promptreg.check.draws import CaseDraws
from promptreg.check.drift import DriftTest
from promptreg.check.earlier_grading import graded_as_blessed
from promptreg.check.identity import has_same_scorers
from promptreg.check.planning.plan import CasePlan, PromptPlan
from promptreg.check.sent import AskedModels, instructions_of, models_asked_for
from promptreg.check.volatile import hint_between_runs
from promptreg.core.formats.baseline import Record
from promptreg.core.formats.run import Note, Sample
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.confirm import Decision
from promptreg.gate.history import history_of, without_scores
from promptreg.gate.records import record_of
from promptreg.gate.suspects import DrawPairs, GateCase, fell, look_further
from promptreg.targets.variant import AppVariant


@dataclass(frozen=True, eq=False, slots=True)
class SampledCase:
    """A case with its samples, on its way from the plan to a row of the report."""

    plan: CasePlan
    samples: list[Sample]
    record: Record | None  # the plan's, unless that cannot be compared
    rescored: bool = False  # another judge or embedding model made the plan's record
    case_differs: bool = False  # the record is of the case as it once was
    accepted: str | None = None  # the reason that excuses it
    gate_case: GateCase | None = None  # only a case that has one goes before the gate
    decision: Decision | None = None
    grading_note: Note | None = None  # says why it is graded as when it was blessed
    sent: Sequence[list[str]] = ()  # the instructions in an app's first sample
    models: AskedModels = field(default_factory=dict)  # the models that this sample asked for
    hint: Note | None = None  # names text in an app's first request that differs from sample to sample

    @property
    def can_fail(self) -> bool:
        """True if further samples can change its status."""
        case = self.plan.case
        if stats.first_error(self.samples) or case.spec.quarantine or case.cannot_fail or self.accepted:
            return False
        has_failed_already = self.plan.hard and stats.passes(self.samples) < len(self.samples)
        return not has_failed_already


async def sample_case(engine: Engine, prompt: PromptPlan, plan: CasePlan, blessed: BlessedSides) -> SampledCase:
    """Take a case's first samples, and a few more if they fall short of its history."""
    case = await _first_samples(engine, plan)
    as_blessed = await graded_as_blessed(engine, plan, case.samples, blessed)
    if as_blessed:
        plan, samples, note = as_blessed
        case = replace(case, plan=plan, samples=samples, grading_note=note)
    case = await _with_record(engine, prompt, case, blessed)
    case = replace(case, accepted=accepted_reason(prompt, plan, case.record, case.samples))
    if not case.can_fail:
        return case
    if case.record is None:  # with no record to fall back on, two unlucky samples of three would fail the run
        is_unsure = stats.disagree(case.samples) and not stats.mostly_passes(case.samples)
        return await sample_further(engine, case) if is_unsure else case
    draws = CaseDraws(engine, plan)

    async def draw_further(numbers: range) -> list[Sample]:
        return await draws.samples(range(plan.samples + numbers.start, plan.samples + numbers.stop))

    bounds = plan.gate.bounds
    side = blessed.of(plan)
    history = history_of(case.record, bounds.tolerance)
    if case.case_differs:
        history = without_scores(history)
    further = await look_further(history, case.samples, draw_further, bounds, passed=case.record.status == "passed")
    gate_case = GateCase(
        history=history,
        samples=case.samples,
        further=further,
        draw=functools.partial(draws.pairs, side.variant),
        paired=side.variant is not None,
        request_differs=side.request_differs,
        explain_fall=DriftTest(engine.pool, prompt, plan, case.record, side, case.case_differs).explain,
        bounds=bounds,
        origin=functools.partial(_pairs_with_origin, draws, blessed, history.since),
    )
    return replace(case, gate_case=gate_case)


async def sample_further(engine: Engine, case: SampledCase) -> SampledCase:
    """Return the case with a fixed number of further samples, for when its first ones disagree."""
    numbers = range(len(case.samples), case.plan.samples + stats.FURTHER_SAMPLES)
    further = await CaseDraws(engine, case.plan).samples(numbers)
    return replace(case, samples=case.samples + further)


def accepted_reason(prompt: PromptPlan, plan: CasePlan, record: Record | None, samples: list[Sample]) -> str | None:
    """Return the reason that excuses a case. One for a drop of the whole prompt covers any case that fell today."""
    for accepted in prompt.active_accepts:
        if plan.id in accepted.cases or plan.base_id in accepted.cases:
            return accepted.reason
    reason = prompt.reason_for("small_drops")
    if reason and record and stats.scores(samples) and fell(record, samples, plan.gate.bounds):
        return reason
    return None


def _pairs_with_origin(draws: CaseDraws, blessed: BlessedSides, version: str) -> DrawPairs | None:
    """Return a way to draw pairs against the version at which a case's history starts, if that can be run."""
    origin = blessed.origin(draws.plan, version)
    return functools.partial(draws.pairs, origin) if origin else None


async def _first_samples(engine: Engine, plan: CasePlan) -> SampledCase:
    traces = await engine.trace(plan.variant, plan.case, plan.samples, afresh=plan.afresh)
    samples = await engine.score(plan.case, traces, home=plan.project)
    case = SampledCase(plan, samples, plan.record, case_differs=plan.case_differs)
    if not isinstance(plan.variant, AppVariant):
        return case
    sent = instructions_of(traces[0], plan.case, plan.variant.app)
    hint = hint_between_runs(traces[0].calls[:1], traces[-1].calls[:1], plan.variant.app.volatile)
    return replace(case, sent=sent, models=models_asked_for(traces[0]), hint=hint)


async def _with_record(engine: Engine, prompt: PromptPlan, case: SampledCase, blessed: BlessedSides) -> SampledCase:
    """Give a case a record that its samples can be compared with.

    Where there is none, the blessed prompt is run on today's case and stands in for one. Otherwise an edit could hide
    behind a new judge or a changed case. If the blessed prompt fails too, the old record still says whether it passed.
    """
    plan = case.plan
    if case.record and not (plan.comparable and has_same_scorers(engine, plan, plan.baseline)):
        case = _without_foreign_scores(engine, prompt, case, case.record)
    elif not _needs_stand_in(case):
        return case
    variant = blessed.of(plan).variant
    if variant is None:
        return case
    fresh = await CaseDraws(engine, plan).samples(range(plan.samples), variant=variant)
    error = stats.first_error(sample for sample in fresh if not sample.rejected)
    if error:
        failure = Sample(error=f"the blessed prompt could not be scored afresh: {error}")
        return replace(case, samples=[*case.samples, failure])
    if not stats.first_error(fresh) and stats.mostly_passes(fresh):
        return replace(case, record=record_of(plan.case.fingerprint, fresh, "passed"), case_differs=False)
    return case


def _without_foreign_scores(engine: Engine, prompt: PromptPlan, case: SampledCase, old: Record) -> SampledCase:
    """Replace a record that another model or scorer made, by the branch's own if today's scorers made that."""
    plan = case.plan
    own = prompt.baselines.own
    record = own.record_of(plan.case) if own and has_same_scorers(engine, plan, own) else None
    if plan.baseline is prompt.baselines.usual:  # another model's record says nothing about this one
        return replace(case, record=record, case_differs=False)
    if record and record.status == "known" and old.status == "passed":
        record = None  # the branch must not excuse a case that passed at the base
    return replace(case, record=record or old, rescored=True, case_differs=record is None)


def _needs_stand_in(case: SampledCase) -> bool:
    """True if a stand-in can change the outcome: for a graded score, or a failure with no passing record."""
    lacks_record = case.case_differs or not case.record
    if not (case.plan.baseline and lacks_record and case.can_fail):
        return False
    if not stats.mostly_passes(case.samples):
        return not (case.record and case.record.status == "passed")
    return case.case_differs and any(sample.passed and sample.score != 1 for sample in case.samples)
