"""A prompt's result: its rows, and all that there is to say about it as a whole."""

from collections.abc import Iterator

from msgspec import structs

from promptreg.checks.relations import compared_part, normal
from promptreg.comparison.entries import Entry, Likeness
from promptreg.comparison.identity import identity_notes, models_of
from promptreg.comparison.limits import limit_notes, standings
from promptreg.core.case import BASE_SUFFIX
from promptreg.errors import EvaluationError
from promptreg.formats.identity import Models
from promptreg.formats.run import CaseResult, Note, PromptResult
from promptreg.gate.confirm import Trial
from promptreg.gate.review import length_shift, review_case
from promptreg.gate.thresholds import summarise
from promptreg.planning.plan import Plan, PromptPlan
from promptreg.sampling.sampler import Sampler
from promptreg.sampling.scoring import shown_output
from promptreg.text import count, likeness


def conclude(
    plan: Plan, prompt: PromptPlan, entries: list[Entry], trial: Trial | None, sampler: Sampler, *, enforce_bless: bool
) -> PromptResult:
    notes = list(prompt.notes)
    measure = _likeness(entries, sampler, notes)
    rows = [_as_removed_if_it_holds(entry.result(measure)) for entry in entries]
    gone = [CaseResult(id=key, status="removed", blessed=record) for key, record in prompt.removed.items()]
    blessed = prompt.baselines.blessed.models if prompt.baselines.blessed else Models()
    if prompt.prompt is None:
        return PromptResult(name=prompt.name, reasons=prompt.reasons, notes=notes, cases=gone)
    suite, models = standings(prompt, rows), models_of(prompt, sampler.pool)
    evaluated = not any(row.status == "error" for row in rows)
    if rows:
        notes += (_unless_accepted(note, prompt) for note in limit_notes(plan.head, prompt, entries, suite, sampler))
    notes += _small_drops(trial, entries)
    if not any(row.blocks for row in rows):  # blessing is not the next step after a regression
        notes += _staleness(plan, prompt, enforce=enforce_bless and evaluated)
    notes += identity_notes(blessed.model, models.model, model_changed=prompt.model_changed)
    if any(entry.rescored for entry in entries):
        text = "The judge or the embedding model is not as it was blessed, so the recorded scores are not compared."
        notes.append(Note(level="review", kind="scorer", text=text))
    notes += _what_the_branch_decided(prompt, [*rows, *gone])
    notes += length_shift([row for row in rows if not row.from_base])
    notes += _one_answer_for_all(entries)
    for entry, row in zip(entries, rows, strict=True):
        notes += review_case(row, entry.plan.gate.bounds.review_score_below, newly_known=entry.first_time)
    return PromptResult(
        name=prompt.name,
        version=prompt.prompt.settings.version or (prompt.baselines.own.version if prompt.baselines.own else None),
        base_version=prompt.baselines.base.version if prompt.baselines.base else None,
        path=prompt.prompt.path,
        reasons=prompt.reasons or ["its cases changed"],
        small_drops=bool(trial and trial.broad and trial.broad.outcome in ("regressed", "likely")),
        summary=summarise(list(suite.values())) if evaluated and rows else None,
        notes=notes,
        diff=prompt.diff,
        models=models,
        blessed_models=blessed,
        fingerprint=prompt.prompt.template.fingerprint,
        model_fingerprint=plan.head.model_fingerprint(prompt.prompt.model),
        cases=[*rows, *gone],
    )


def _likeness(entries: list[Entry], sampler: Sampler, notes: list[Note]) -> Likeness:
    """By meaning where the config names an embedding model, else by characters."""
    if not sampler.pool.head.config.embeddings or sampler.fatal:
        return likeness
    texts = [shown_output(sample) for entry in entries for sample in entry.samples if sample.score is not None]
    texts += [entry.record.text for entry in entries if entry.record]
    try:
        embedder = sampler.pool.embedder()
        embedder.vectors(filter(str.strip, texts))
        return embedder.similarity
    except EvaluationError as error:
        decides = any(entry.plan.gate.max_dissimilar is not None for entry in entries)
        text = f"Similarity to the blessed answers is by characters, not meaning: {error}"
        notes.append(Note(level="error" if decides else "review", kind="embeddings", text=text))
        return likeness


def _as_removed_if_it_holds(row: CaseResult) -> CaseResult:
    """A removed case was run once more; unless that shows something, it is simply gone."""
    was_removed = row.from_base and not row.id.endswith(BASE_SUFFIX)
    if was_removed and row.status in ("passed", "fixed", "known", "flaky"):
        return structs.replace(row, status="removed")
    return row


def _unless_accepted(note: Note, prompt: PromptPlan) -> Note:
    return structs.replace(note, level="info") if prompt.reason_for(note.kind) else note


def _small_drops(trial: Trial | None, entries: list[Entry]) -> Iterator[Note]:
    broad = trial.broad if trial else None
    if broad and broad.outcome == "regressed":
        text = f"Many small drops add up: of {broad.pairs} fresh pairs, the edit lost {broad.lost} and won {broad.won}."
        yield Note(level="block", kind="small_drops", text=text)
    elif broad and broad.outcome == "error":
        error = next((entry.error for entry in entries if entry.error), "")
        yield Note(level="error", kind="small_drops", text=f"Many small drops could not be tested: {error}")
    elif broad and broad.outcome == "untestable":
        text = "Many cases scored a little lower than blessed. With no blessed side to run, that is not confirmed."
        yield Note(level="review", kind="small_drops", text=text)


def _staleness(plan: Plan, prompt: PromptPlan, *, enforce: bool) -> Iterator[Note]:
    if not prompt.stale or plan.selection.blessing or not prompt.prompt:
        return
    required = plan.head.gate(prompt.prompt).require_bless or any(case.gate.require_bless for case in prompt.cases)
    command = "promptreg bless" + (f" --model {prompt.baselines.variant}" if prompt.baselines.variant else "")
    text = f"Its baseline is stale: {prompt.stale}. Run `{command}` and commit the result."
    yield Note(level="block" if enforce and required else "info", kind="stale", text=text)


def _what_the_branch_decided(prompt: PromptPlan, rows: list[CaseResult]) -> Iterator[Note]:
    for one in prompt.accepted:
        what = "A change of the whole prompt" if one.findings else f"A regression of {count(len(one.cases), 'case')}"
        yield Note(level="review", kind="accepted", text=f"{what} was accepted: {one.reason}")
    if removed := [row.id for row in rows if row.status == "removed"]:
        named = ", ".join(removed[:10]) + (", …" if removed[10:] else "")
        yield Note(level="review", kind="coverage", text=f"{count(len(removed), 'case')} removed: {named}")


def _one_answer_for_all(entries: list[Entry]) -> Iterator[Note]:
    sources = [
        (entry.plan.case.input, normal(compared_part(sample.transcript[0].output, entry.plan.case.spec.extract)))
        for entry in entries
        if entry.plan.case.spec.relations and (sample := entry.typical())
    ]
    if len({source for source, _ in sources}) > 1 and len({answer for _, answer in sources}) == 1:
        text = "Every metamorphic source got the same answer. A model that always says it satisfies every invariance."
        yield Note(level="review", kind="same_answer", text=text)
