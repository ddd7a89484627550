"""A prompt's result: its rows, and all that there is to say about it as a whole."""

from collections.abc import Iterator

from msgspec import structs

from promptreg.checks.relations import compared_part, normal
from promptreg.engine.scheduler import Engine
from promptreg.errors import EvaluationError
from promptreg.experiments.check.apps import app_notes
from promptreg.experiments.check.findings import drop_notes, has_dropped, slide_notes
from promptreg.experiments.check.identity import identity_notes, models_of
from promptreg.experiments.check.limits import limit_notes, whole_suite
from promptreg.experiments.check.rows import Likeness, is_first_time, removed_rows, row_of, typical
from promptreg.experiments.check.screen import Screened
from promptreg.experiments.check.sent_diff import sent_by, sent_diff
from promptreg.experiments.check.spending import Bill
from promptreg.formats.identity import Models
from promptreg.formats.run import CaseResult, Note, PromptResult
from promptreg.gate.decide import Decided
from promptreg.gate.review import length_shift, review_case
from promptreg.gate.thresholds import summarise
from promptreg.planning.plan import Plan, PromptPlan
from promptreg.text import count, likeness, listing


async def conclude(
    engine: Engine, plan: Plan, prompt: PromptPlan, cases: list[Screened], decided: Decided, *, enforce_bless: bool
) -> PromptResult:
    if prompt.prompt is None:
        return PromptResult(name=prompt.name, reasons=prompt.reasons, notes=prompt.notes, cases=removed_rows(prompt))
    measure, embedding_notes = _likeness(engine, cases)
    rows = [row_of(prompt, case, measure) for case in cases]
    gone = removed_rows(prompt)
    blessed = prompt.baselines.blessed.models if prompt.baselines.blessed else Models()
    suite = whole_suite(prompt, rows)
    models = models_of(prompt, engine.pool)
    evaluated = not any(row.status == "error" for row in rows)
    notes = [*prompt.notes, *embedding_notes]
    for note in await limit_notes(engine, prompt, suite) if rows else ():
        notes.append(structs.replace(note, level="info") if prompt.reason_for(note.kind) else note)
    bill = Bill(engine, plan, prompt, cases)
    notes += [note async for note in bill.notes()] if evaluated else []
    notes += [*drop_notes(decided.small_drops, prompt.name), *slide_notes(decided.slide, prompt, cases)]
    untested = sum(row.status == "suspect" for row in rows)
    if untested:
        text = f"{count(untested, 'more case')} fell too. The verdict stood, so no pairs were spent on them."
        notes.append(Note(level="review", kind="suspect", text=text))
    dropped = has_dropped(decided.small_drops, prompt.name)
    if not (dropped or any(row.blocks for row in rows)):  # blessing is not the next step after a regression
        notes += _staleness(plan, prompt, enforce=enforce_bless)
    notes += identity_notes(blessed.model, models.model, model_changed=prompt.model_changed)
    if any(case.rescored for case in cases):
        text = "The judge or the embedding model is not as it was blessed, so the recorded scores are not compared."
        notes.append(Note(level="review", kind="scorer", text=text))
    notes += _what_the_branch_decided(prompt, [*rows, *gone])
    notes += length_shift([row for row in rows if not row.from_base])
    notes += _one_answer_for_all(cases)
    notes += _nothing_tested(prompt)
    for case, row in zip(cases, rows, strict=True):
        notes += review_case(row, case.plan.gate.bounds.review_score_below, newly_known=is_first_time(prompt, case))
    result = PromptResult(
        name=prompt.name,
        version=prompt.prompt.settings.version or (prompt.baselines.own.version if prompt.baselines.own else None),
        base_version=prompt.baselines.base.version if prompt.baselines.base else None,
        path=prompt.prompt.path,
        reasons=prompt.reasons or ["its cases changed"],
        small_drops=dropped,
        summary=summarise(list(suite.values())) if evaluated and rows else None,
        spending=bill.spending(),
        notes=notes,
        diff=prompt.diff,
        models=models,
        blessed_models=blessed,
        fingerprint=prompt.prompt.template.fingerprint,
        model_fingerprint=plan.head.model_fingerprint(prompt.prompt.model),
        cases=[*rows, *gone],
    )
    return _with_what_it_sent(result, prompt, cases) if prompt.prompt.app and cases else result


def _with_what_it_sent(result: PromptResult, prompt: PromptPlan, cases: list[Screened]) -> PromptResult:
    """Only a whole suite that was evaluated shows all that an app sends."""
    model = result.models.model
    blessed = prompt.baselines.blessed
    result = structs.replace(result, notes=[*result.notes, *app_notes(prompt, cases, model.model if model else None)])
    if any(case.samples[0].error for case in cases) or prompt.suite.keys() - {case.plan.id for case in cases}:
        return result
    return structs.replace(result, sent=(sent := sent_by(cases)), diff=sent_diff(blessed.sent, sent) if blessed else "")


def _likeness(engine: Engine, cases: list[Screened]) -> tuple[Likeness, list[Note]]:
    """By meaning where the config names an embedding model, else by characters."""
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


def _staleness(plan: Plan, prompt: PromptPlan, *, enforce: bool) -> Iterator[Note]:
    if not prompt.stale or plan.selection.blessing or not prompt.prompt:
        return
    required = plan.head.gate(prompt.prompt).require_bless or any(case.gate.require_bless for case in prompt.cases)
    command = "promptreg bless" + (f" --model {prompt.baselines.model}" if prompt.baselines.model else "")
    text = f"Its baseline is stale: {prompt.stale}. Run `{command}` and commit the result."
    yield Note(level="block" if enforce and required else "info", kind="stale", text=text)


def _what_the_branch_decided(prompt: PromptPlan, rows: list[CaseResult]) -> Iterator[Note]:
    for accepted in prompt.accepted:
        cases = f"A regression of {count(len(accepted.cases), 'case')}"
        what = f"A change of the whole prompt ({', '.join(accepted.findings)})" if accepted.findings else cases
        yield Note(level="review", kind="accepted", text=f"{what} was accepted: {accepted.reason}")
    removed = [row.id for row in rows if row.status == "removed"]
    if removed:
        yield Note(level="review", kind="coverage", text=f"{count(len(removed), 'case')} removed: {listing(removed)}")


def _nothing_tested(prompt: PromptPlan) -> Iterator[Note]:
    able = [case for case in prompt.suite.values() if not (case.spec.quarantine or case.cannot_fail)]
    if not able and any(case.spec.quarantine for case in prompt.suite.values()):
        text = "Nothing was tested: each of its cases is quarantined or has no check that can fail."
        yield Note(level="review", kind="coverage", text=text)


def _one_answer_for_all(cases: list[Screened]) -> Iterator[Note]:
    sources = [
        (case.plan.case.input, normal(compared_part(sample.transcript[0].output, case.plan.case.spec.extract)))
        for case in cases
        if case.plan.case.spec.relations and (sample := typical(case.samples))
    ]
    if len({source for source, _ in sources}) > 1 and len({answer for _, answer in sources}) == 1:
        text = "Every metamorphic source got the same answer. A model that always says it satisfies every invariance."
        yield Note(level="review", kind="same_answer", text=text)
