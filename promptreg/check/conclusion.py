"""A prompt's result: its rows, and all that there is to say about it as a whole."""

from collections.abc import Iterator

from msgspec import UNSET, structs

from promptreg.check.apps import with_what_it_sent
from promptreg.check.asked_models import model_change_notes
from promptreg.check.costs import CostComparison
from promptreg.check.findings import drop_notes, has_dropped, lost_gain_notes, slide_notes
from promptreg.check.first_samples import SampledCase
from promptreg.check.growth import GrowthLimits
from promptreg.check.harmless import remember_if_harmless
from promptreg.check.identity import identity_notes, models_of
from promptreg.check.judge_guard import guard_notes
from promptreg.check.limits import limit_notes, whole_suite
from promptreg.check.missed_calls import missed_call_notes
from promptreg.check.no_old_side import no_old_side_notes
from promptreg.check.observed import with_what_it_opened
from promptreg.check.planning.plan import Plan, PromptPlan
from promptreg.check.refactors import Judgement, judge_by_requests
from promptreg.check.rows import Likeness, is_first_time, removed_rows, row_of
from promptreg.checks.relations import compared_part, normal
from promptreg.core.errors import EvaluationError
from promptreg.core.formats.identity import Models
from promptreg.core.formats.run import CaseResult, Note, PromptResult
from promptreg.core.text import count, likeness, listing
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.decide import Decided
from promptreg.gate.review import length_shift, review_case
from promptreg.gate.thresholds import summarise
from promptreg.project.apps import AppSubject


async def conclude(
    engine: Engine, plan: Plan, prompt: PromptPlan, cases: list[SampledCase], decided: Decided, *, enforce_bless: bool
) -> PromptResult:
    """Return a prompt's result, once the gate has decided on its cases."""
    subject = prompt.subject
    removed = removed_rows(prompt)
    if subject is None:
        return PromptResult(name=prompt.name, reasons=prompt.reasons, notes=prompt.notes, cases=removed)
    baselines = prompt.baselines
    measure_likeness, embedding_notes = _likeness(engine, cases)
    rows = [row_of(prompt, case, measure_likeness) for case in cases]
    suite = whole_suite(prompt, rows)
    models = models_of(prompt, engine.pool)
    blessed_models = baselines.blessed.models if baselines.blessed else Models()
    costs = CostComparison(engine.pool, prompt, cases)
    ran = {row.id for row in rows}
    not_run = [case.id for case in prompt.cases if case.id not in ran]
    is_evaluated = not (decided.stopped_early or any(row.status == "error" for row in rows))
    dropped = has_dropped(decided.small_drops, prompt.name)

    notes = [*prompt.notes, *embedding_notes]
    if rows and not decided.stopped_early:
        notes += [_unless_accepted(prompt, note) for note in await limit_notes(engine, prompt, suite)]
    if is_evaluated:
        notes += await GrowthLimits(engine, plan, prompt, costs).notes()
        notes += [_unless_accepted(prompt, note) for note in await guard_notes(engine, prompt, cases)]
    notes += drop_notes(decided.small_drops, prompt.name)
    notes += slide_notes(decided.slide, prompt, cases)
    notes += _suspect_notes(rows)
    notes += no_old_side_notes(cases, rows)
    notes += lost_gain_notes(prompt, cases, rows)
    # Blessing is not the next step after a regression.
    is_red = dropped or decided.stopped_early or any(row.blocks for row in rows)
    judgement = Judgement() if is_red else await judge_by_requests(engine, prompt, cases, rows)
    notes += [*_stale_notes(plan, prompt, judgement.stale, enforce=enforce_bless), *judgement.notes]
    notes += identity_notes(blessed_models, models, model_changed=prompt.model_changed)
    notes += _scorer_notes(cases)
    notes += _judge_notes(cases)
    notes += _what_the_branch_decided(prompt, rows + removed)
    notes += length_shift([row for row in rows if not row.from_base])
    notes += _one_answer_for_all(cases)
    notes += _unread_calls(rows)
    notes += await missed_call_notes(engine.pool, cases)
    notes += _nothing_tested(prompt)
    for case, row in zip(cases, rows, strict=True):
        notes += review_case(row, case.plan.gate.bounds.review_score_below, newly_known=is_first_time(prompt, case))

    result = PromptResult(
        name=prompt.name,
        version=subject.settings.version or (baselines.own.version if baselines.own else None),
        base_version=baselines.base.version if baselines.base else None,
        path=subject.path,
        reasons=prompt.shown_reasons,
        small_drops=dropped,
        summary=summarise(list(suite.values())) if is_evaluated and rows else None,
        spending=costs.spending(),
        notes=notes,
        diff=prompt.diff,
        models=models,
        blessed_models=blessed_models,
        fingerprint=subject.fingerprint,
        model_fingerprint=plan.head.model_fingerprint(subject.model),
        sends=judgement.sends,
        cases=rows + removed,
        not_run=not_run or UNSET,
    )
    if not decided.stopped_early:
        remember_if_harmless(plan.head, prompt, result, judgement)
    result = with_what_it_opened(result, prompt, engine.pool, blessing=plan.selection.blessing)
    if not (isinstance(subject, AppSubject) and cases):
        return result
    if is_evaluated and not is_red:
        result = structs.replace(result, notes=result.notes + await model_change_notes(engine, prompt, cases))
    return with_what_it_sent(result, prompt, subject.app, cases)


def _likeness(engine: Engine, cases: list[SampledCase]) -> tuple[Likeness, list[Note]]:
    """Return a measure of how alike answers are: by meaning if the config names embeddings, else by characters."""
    if not engine.pool.head.config.embeddings or engine.caller.fatal:
        return likeness, []
    texts = [sample.shown for case in cases for sample in case.samples if not sample.error]
    texts += [case.record.text for case in cases if case.record]
    try:
        embedder = engine.pool.embedder()
        embedder.vectors(filter(str.strip, texts))
        return embedder.similarity, []
    except EvaluationError as error:
        decides = any(case.plan.gate.max_dissimilar is not None for case in cases)
        text = f"Similarity to the blessed answers is by characters, not meaning: {error}"
        return likeness, [Note(level="error" if decides else "review", kind="embeddings", text=text)]


def _unless_accepted(prompt: PromptPlan, note: Note) -> Note:
    return structs.replace(note, level="info") if prompt.reason_for(note.kind) else note


def _suspect_notes(rows: list[CaseResult]) -> Iterator[Note]:
    suspects = sum(row.status == "suspect" for row in rows)
    if suspects:
        text = f"{count(suspects, 'more case')} fell too. The verdict stood, so no calls were spent on confirming that."
        yield Note(level="review", kind="suspect", text=text)


def _scorer_notes(cases: list[SampledCase]) -> Iterator[Note]:
    if any(case.rescored for case in cases):
        text = "The judge or the embedding model is not as it was blessed, so the recorded scores are not compared."
        yield Note(level="review", kind="scorer", text=text)


def _judge_notes(cases: list[SampledCase]) -> Iterator[Note]:
    """Yield a note on each thing that the judge had to grade without, and on each case that is graded as blessed."""
    ids_by_thing: dict[str, list[str]] = {}
    for case in cases:
        things = [thing for sample in case.samples for check in sample.checks for thing in check.unseen]
        for thing in dict.fromkeys(things):
            ids_by_thing.setdefault(thing, []).append(case.plan.id)
        if case.grading_note:
            yield case.grading_note
    for thing, ids in ids_by_thing.items():
        yield Note(level="review", kind="judge", text=f"The judge graded {listing(ids)} without {thing}.")


def _stale_notes(plan: Plan, prompt: PromptPlan, stale: str | None, *, enforce: bool) -> Iterator[Note]:
    if not stale or plan.selection.blessing or not prompt.subject:
        return
    gates = [plan.head.gate(prompt.subject), *(case.gate for case in prompt.cases)]
    blocks = enforce and any(gate.require_bless for gate in gates)
    model = prompt.baselines.model
    command = f"promptreg bless --model {model}" if model else "promptreg bless"
    text = f"Its baseline is stale: {stale}. Run `{command}` and commit the result."
    yield Note(level="block" if blocks else "info", kind="stale", text=text)


def _what_the_branch_decided(prompt: PromptPlan, rows: list[CaseResult]) -> Iterator[Note]:
    """Yield a note on each accept and on the removed cases, which a reviewer should see."""
    for accepted in prompt.active_accepts:
        if accepted.findings:
            what = f"A change of the whole prompt ({', '.join(accepted.findings)})"
        else:
            what = f"A regression of {count(len(accepted.cases), 'case')}"
        yield Note(level="review", kind="accepted", text=f"{what} was accepted: {accepted.reason}")
    removed = [row.id for row in rows if row.status == "removed"]
    if removed:
        yield Note(level="review", kind="coverage", text=f"{count(len(removed), 'case')} removed: {listing(removed)}")


def _nothing_tested(prompt: PromptPlan) -> Iterator[Note]:
    """Yield a note if none of the cases that were run could have failed."""
    cases = [plan.case for plan in prompt.cases if not plan.from_base]
    if cases and all(case.spec.quarantine or case.cannot_fail for case in cases):
        text = (
            "Nothing was tested: each case that was run is quarantined or has no check that can fail. "
            f"`promptreg suggest {prompt.name}` writes checks."
        )
        yield Note(level="review", kind="coverage", text=text)


def _unread_calls(rows: list[CaseResult]) -> Iterator[Note]:
    """Yield a note if tool calls came as text. The tool checks do not count them, so `not-tool-call` passes."""
    ids = [row.id for row in rows if any(sample.unread_call for sample in row.samples)]
    if ids:
        text = (
            f"The model wrote a tool call as text, and the server did not read it as a call, in: {listing(ids)}. "
            "Check the server's chat template and its tool-call parser."
        )
        yield Note(level="review", kind="unread_call", text=text)


def _one_answer_for_all(cases: list[SampledCase]) -> Iterator[Note]:
    """Yield a note if the metamorphic cases all got the same answer, which would make their relations hold for free."""
    inputs = set()
    answers = set()
    for sampled in cases:
        case = sampled.plan.case
        sample = stats.typical(sampled.samples) if case.spec.relations else None
        if sample:
            inputs.add(case.input)
            answers.add(normal(compared_part(sample.transcript[0].output, case.spec.extract)))
    if len(inputs) > 1 and len(answers) == 1:
        text = "Every metamorphic source got the same answer. A model that always says it satisfies every invariance."
        yield Note(level="review", kind="same_answer", text=text)
