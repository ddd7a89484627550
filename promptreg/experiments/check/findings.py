"""What is said once about many cases: small drops, a slide, and answers that are empty or cut off."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from promptreg.checks.scoring import token_limit
from promptreg.core.trace import step_lines
from promptreg.experiments.check.screen import Screened
from promptreg.formats.run import Note, PromptResult, Sample
from promptreg.gate import stats
from promptreg.gate.small_drops import Drops
from promptreg.planning.plan import PromptPlan
from promptreg.text import listing

_EMPTY = "most answers are empty, though the server reported no error. Try later, or quarantine cases that get none."


def has_dropped(drops: Drops | None, prompt: str) -> bool:
    return bool(drops and drops.outcome == "confirmed" and prompt in drops.prompts)


def drop_notes(drops: Drops | None, prompt: str | None) -> Iterator[Note]:
    """The note goes to its prompt or, when it is about several, to the run, for which `prompt` is None."""
    if not drops or prompt != (None if drops.prompts[1:] else drops.prompts[0]):
        return
    if drops.outcome == "confirmed":
        where = f" in {listing(drops.prompts, 5)}" if drops.prompts[1:] else ""
        yield Note(
            level="block", kind="small_drops", text=f"Many small drops add up{where}: {_tally(drops, 'the edit')}."
        )
    elif drops.outcome == "error":
        yield Note(level="error", kind="small_drops", text=f"Many small drops could not be tested: {drops.error}")
    else:
        text = "Many cases scored a little lower than blessed. With no blessed side to run, that is not confirmed."
        yield Note(level="review", kind="small_drops", text=text)


def slide_notes(slide: Drops | None, prompt: PromptPlan, cases: list[Screened]) -> Iterator[Note]:
    histories = [case.record.history for case in cases if case.record and case.record.history]
    starts = Counter(history.since for history in histories if history.start)
    if not (slide and prompt.name in slide.prompts and starts and prompt.baselines.blessed) or prompt.reason_for(
        "slide"
    ):
        return
    first = starts.most_common(1)[0][0]
    last = prompt.baselines.blessed.version
    evidence = {
        "confirmed": f"Against {first}, " + _tally(slide, "today's prompt"),
        "untestable": f"That is not confirmed, since this clone's history lacks {first} or it cannot be run",
        "error": f"That could not be confirmed: {str(slide.error).rstrip('.')}",
    }[slide.outcome]
    remedy = f'If that is fine: `promptreg bless {prompt.name} --accept "REASON"`.'
    text = f"Answers slid from {first} to {last}, in steps too small to see. {evidence}. {remedy}"
    yield Note(level="review", kind="slide", text=text)


def _tally(drops: Drops, side: str) -> str:
    return f"of {len(drops.leads)} fresh pairs, {side} lost {drops.leads.count(1)} and won {drops.leads.count(-1)}"


def without_outage(cases: list[Screened], suite: int) -> list[Screened]:
    """Empty answers are the server's trouble, and so an error, unless pairs show that the edit brings them on.

    A few new cases of a larger `suite` show no outage, and neither do cases that were blessed with no answer.
    """

    def is_empty(sample: Sample) -> bool:
        has_acted = bool(step_lines(sample.trace or []))
        return not (sample.error or has_acted) and sample.is_empty and sample.finish_reason != "length"

    def mostly_empty(samples: Sequence[Sample]) -> bool:
        return 2 * sum(map(is_empty, samples)) > len(samples)

    def as_error(case: Screened) -> Screened:
        samples = [Sample(error=_EMPTY) if is_empty(sample) else sample for sample in case.samples]
        return replace(case, samples=samples, decision=None) if stats.first_error(samples) else case

    by_edit = any(
        case.decision and case.decision.outcome == "regressed" and case.decision.finding.drawn[0].blessed
        for case in cases
    )
    telling = [case for case in cases if (case.record.text.strip() if case.record else 2 * len(cases) > suite)]
    everywhere = not by_edit and mostly_empty([sample for case in telling for sample in case.samples])
    drifted = {
        case for case in cases if case.decision and case.decision.outcome == "drifted" and mostly_empty(case.samples)
    }
    return [as_error(case) if everywhere or case in drifted else case for case in cases]


def cut_answer_notes(plans: list[PromptPlan], results: list[PromptResult]) -> Iterator[Note]:
    """A case that checks how its answer ends knows of the limit."""
    cut: dict[str, list[str]] = {}
    for plan, result in zip(plans, results, strict=True):
        aware = {
            case.id for case in plan.cases if any(check.type == "finish-reason" for check in case.case.spec.all_checks)
        }
        samples = [sample for row in result.cases if row.id not in aware for sample in row.samples]
        if plan.prompt and 2 * sum(sample.finish_reason == "length" for sample in samples) > len(samples):
            cut.setdefault(token_limit(plan.prompt.template.text.params), []).append(plan.name)
    for parameter, names in cut.items():
        text = f"Most answers of {listing(names)} were cut off by the token limit. Raise `{parameter}`."
        yield Note(level="review", kind="token_limit", text=text)
