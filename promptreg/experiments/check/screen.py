"""A case's first samples, and the record that they are held against."""

import functools
from dataclasses import dataclass, replace

from msgspec import structs

from promptreg.engine.scheduler import FIRST, Engine
from promptreg.experiments.check.blessed import BlessedSides
from promptreg.experiments.check.identity import has_same_scorers
from promptreg.formats.baseline import Record
from promptreg.formats.run import Sample
from promptreg.gate import stats
from promptreg.gate.comparison import Comparison, fell
from promptreg.gate.confirm import Decision
from promptreg.gate.records import record_of
from promptreg.planning.plan import CasePlan, PromptPlan
from promptreg.project.variant import Variant


@dataclass(frozen=True, eq=False)
class Screened:
    """`record` is the plan's, unless that cannot be compared; `rescored` says that another judge made it.

    `accepted` is the reason that covers the case. Only a case with a `comparison` goes before the gate.
    """

    plan: CasePlan
    samples: list[Sample]
    record: Record | None
    rescored: bool = False
    accepted: str | None = None
    comparison: Comparison | None = None
    decision: Decision | None = None

    @property
    def can_fail(self) -> bool:
        """Whether further samples can change its status."""
        case, hard_miss = self.plan.case, self.plan.hard and stats.passes(self.samples) < len(self.samples)
        return not (
            stats.first_error(self.samples) or hard_miss or case.spec.quarantine or case.cannot_fail or self.accepted
        )


async def screen(engine: Engine, prompt: PromptPlan, plan: CasePlan, blessed: BlessedSides) -> Screened:
    case = Screened(plan, await engine.samples(plan.variant, plan, FIRST, range(plan.samples)), plan.record)
    if plan.record and not (plan.comparable and has_same_scorers(engine, plan, plan.baseline)):
        case = await _rescored(engine, prompt, case, blessed.of(plan).variant)
    case = replace(case, accepted=accepted_reason(prompt, plan, case.record, case.samples))
    if not case.can_fail:
        return case
    if case.record is None:  # with no record to fall back on, two unlucky samples of three would fail the run
        is_unsure = stats.disagree(case.samples) and not stats.mostly_passes(case.samples)
        return await sample_further(engine, case) if is_unsure else case
    variant, altered, edited = blessed.of(plan)
    draw, drift_blocks = functools.partial(engine.pairs, variant, plan), not edited or prompt.model_changed
    comparison = Comparison(case.record, case.samples, draw, bool(variant), altered, drift_blocks, plan.gate.bounds)
    return replace(case, comparison=comparison)


async def sample_further(engine: Engine, case: Screened) -> Screened:
    plan = case.plan
    numbers = range(len(case.samples), plan.samples + stats.FURTHER_SAMPLES)
    return replace(case, samples=case.samples + await engine.samples(plan.variant, plan, FIRST, numbers))


def accepted_reason(prompt: PromptPlan, plan: CasePlan, record: Record | None, samples: list[Sample]) -> str | None:
    """A reason for a drop of the whole prompt covers any case that fell today."""
    if own := next((accepted.reason for accepted in prompt.accepted if plan.id in accepted.cases), None):
        return own
    whole = prompt.reason_for("small_drops")
    return whole if whole and record and stats.scores(samples) and fell(record, samples, plan.gate.bounds) else None


async def _rescored(engine: Engine, prompt: PromptPlan, case: Screened, blessed: Variant | None) -> Screened:
    """A record by another judge or model cannot be compared, so the blessed prompt is scored afresh in its place.

    Otherwise an edit could hide behind a change of judge.
    """
    plan, old, own = case.plan, case.record, prompt.baselines.own
    fresh = await engine.samples(blessed, plan, FIRST, range(plan.samples)) if blessed else []
    record = own.record_of(plan.case) if own and has_same_scorers(engine, plan, own) else None
    case = replace(case, record=record, rescored=plan.baseline is not prompt.baselines.usual)
    if error := stats.first_error(sample for sample in fresh if not sample.rejected):
        failure = Sample(error=f"the blessed prompt could not be scored afresh: {error}")
        return replace(case, samples=[*case.samples, failure])
    if not stats.first_error(fresh) and stats.mostly_passes(fresh):
        return replace(case, record=record_of(plan.case.fingerprint, fresh, "passed"))
    if not record and case.rescored and old and old.status == "known" and not stats.first_error(case.samples):
        return replace(
            case, record=structs.replace(record_of(old.fingerprint, case.samples, "known"), output=old.output)
        )
    return case
