"""A case's first samples, and the record that they are held against."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, replace

from promptreg.engine.caller import FIRST, Draw
from promptreg.engine.scheduler import Engine
from promptreg.experiments.check.blessed import BlessedSides
from promptreg.experiments.check.identity import has_same_scorers
from promptreg.experiments.check.sent import instructions_of
from promptreg.formats.baseline import Record
from promptreg.formats.run import Sample
from promptreg.gate import stats
from promptreg.gate.comparison import Comparison, DrawPairs, fell, look_further
from promptreg.gate.confirm import Decision
from promptreg.gate.evidence import Pair
from promptreg.gate.history import history_of, without_scores
from promptreg.gate.records import record_of
from promptreg.planning.plan import CasePlan, PromptPlan
from promptreg.project.variant import Variant


@dataclass(frozen=True, eq=False, slots=True)
class Screened:
    """`record` is the plan's, unless that cannot be compared; `rescored` says that another judge made it,
    and `changed` that it is of the case as it once was.

    `accepted` is the reason that covers the case. Only a case with a `comparison` goes before the gate.
    `sent` and `models` are the instructions and the models' names in an app's first sample.
    """

    plan: CasePlan
    samples: list[Sample]
    record: Record | None
    rescored: bool = False
    changed: bool = False
    accepted: str | None = None
    comparison: Comparison | None = None
    decision: Decision | None = None
    sent: Sequence[list[str]] = ()
    models: Sequence[str] = ()

    @property
    def can_fail(self) -> bool:
        """Whether further samples can change its status."""
        case = self.plan.case
        hard_miss = self.plan.hard and stats.passes(self.samples) < len(self.samples)
        return not (
            stats.first_error(self.samples) or hard_miss or case.spec.quarantine or case.cannot_fail or self.accepted
        )


@dataclass(frozen=True, slots=True)
class _Pairs:
    """Draws a case's pairs. It is kept for every case until the verdict, and is far smaller than closures."""

    engine: Engine
    plan: CasePlan
    blessed: Variant | None
    sides: BlessedSides
    since: str

    def __call__(self, purpose: str, numbers: range) -> Awaitable[list[Pair]]:
        return self.engine.pairs(self.blessed, self.plan, purpose, numbers)

    def from_origin(self) -> DrawPairs | None:
        return replace(self, blessed=origin) if (origin := self.sides.origin(self.plan, self.since)) else None


async def screen(engine: Engine, prompt: PromptPlan, plan: CasePlan, blessed: BlessedSides) -> Screened:
    case = await _with_record(engine, prompt, await _first_samples(engine, plan), blessed)
    case = replace(case, accepted=accepted_reason(prompt, plan, case.record, case.samples))
    if not case.can_fail:
        return case
    if case.record is None:  # with no record to fall back on, two unlucky samples of three would fail the run
        is_unsure = stats.disagree(case.samples) and not stats.mostly_passes(case.samples)
        return await sample_further(engine, case) if is_unsure else case

    def draw_further(numbers: range) -> Awaitable[list[Sample]]:
        return engine.samples(
            plan.variant, plan, FIRST, range(plan.samples + numbers.start, plan.samples + numbers.stop)
        )

    bounds = plan.gate.bounds
    (variant, altered, edited) = blessed.of(plan)
    history = history_of(case.record, bounds.tolerance)
    history = without_scores(history) if case.changed else history
    further = await look_further(history, case.samples, draw_further, bounds, passed=case.record.status == "passed")
    pairs = _Pairs(engine, plan, variant, blessed, history.since)
    drift_blocks = not edited or prompt.model_changed or case.changed
    return replace(
        case,
        comparison=Comparison(
            history,
            case.samples,
            further,
            pairs,
            bool(variant),
            altered,
            drift_blocks,
            bounds,
            pairs.from_origin,
        ),
    )


async def _first_samples(engine: Engine, plan: CasePlan) -> Screened:
    traces = await engine.traces(plan, [Draw(plan.variant, FIRST, number) for number in range(plan.samples)])
    case = Screened(plan, await engine.scored(plan, traces), plan.record, changed=plan.changed)
    app = plan.variant.app
    if not app:
        return case
    models = [
        str(name) for step in traces[0].steps for call in step.calls if (name := call.request.params.get("model"))
    ]
    return replace(case, sent=instructions_of(traces[0], plan.case, app), models=models)


async def sample_further(engine: Engine, case: Screened) -> Screened:
    plan = case.plan
    numbers = range(len(case.samples), plan.samples + stats.FURTHER_SAMPLES)
    return replace(case, samples=case.samples + await engine.samples(plan.variant, plan, FIRST, numbers))


def accepted_reason(prompt: PromptPlan, plan: CasePlan, record: Record | None, samples: list[Sample]) -> str | None:
    """A reason for a drop of the whole prompt covers any case that fell today."""
    own = next((accepted.reason for accepted in prompt.accepted if {plan.id, plan.base_id} & {*accepted.cases}), None)
    if own:
        return own
    whole = prompt.reason_for("small_drops")
    return whole if whole and record and stats.scores(samples) and fell(record, samples, plan.gate.bounds) else None


async def _with_record(engine: Engine, prompt: PromptPlan, case: Screened, blessed: BlessedSides) -> Screened:
    """Where no record compares, the blessed prompt is run on today's case and stands in for one.

    Otherwise an edit could hide behind a new judge or a changed case. If it fails too, the old record still says
    whether the case passed.
    """
    plan = case.plan
    old = case.record
    own = prompt.baselines.own
    if old and not (plan.comparable and has_same_scorers(engine, plan, plan.baseline)):
        rescored = plan.baseline is not prompt.baselines.usual
        record = own.record_of(plan.case) if own and has_same_scorers(engine, plan, own) else None
        record = None if record and record.status == "known" and old.status == "passed" and rescored else record
        case = replace(
            case, record=record or (old if rescored else None), rescored=rescored, changed=rescored and not record
        )
    elif not _needs_stand_in(case):
        return case
    variant = blessed.of(plan).variant
    fresh = await engine.samples(variant, plan, FIRST, range(plan.samples)) if variant else []
    error = stats.first_error(sample for sample in fresh if not sample.rejected)
    if error:
        failure = Sample(error=f"the blessed prompt could not be scored afresh: {error}")
        return replace(case, samples=[*case.samples, failure])
    if not stats.first_error(fresh) and stats.mostly_passes(fresh):
        return replace(case, record=record_of(plan.case.fingerprint, fresh, "passed"), changed=False)
    return case


def _needs_stand_in(case: Screened) -> bool:
    """Only where it can change the outcome: for a graded score, or a failure that no passing record speaks against."""
    if not (case.plan.baseline and (case.changed or not case.record) and case.can_fail):
        return False
    if not stats.mostly_passes(case.samples):
        return not (case.record and case.record.status == "passed")
    return case.changed and any(sample.passed and sample.score != 1 for sample in case.samples)
