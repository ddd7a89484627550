"""What no case's status says: small drops, a slide, a lost gain, and answers that are empty or cut off."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from promptreg.check.first_samples import SampledCase
from promptreg.check.planning.plan import PromptPlan
from promptreg.checks.scoring import token_limit
from promptreg.core.case import Case
from promptreg.core.formats.run import CaseResult, Note, PromptResult, Sample
from promptreg.core.text import listing
from promptreg.gate import stats
from promptreg.gate.small_drops import Drops
from promptreg.gate.suspects import fell


def has_dropped(drops: Drops | None, prompt: str) -> bool:
    """True if pairs have confirmed that many small drops of a prompt add up."""
    return bool(drops and drops.outcome == "confirmed" and prompt in drops.prompts)


def drop_notes(drops: Drops | None, prompt: str | None) -> Iterator[Note]:
    """Yield the note on small drops for a prompt or, with None, for the run. One about several prompts is the run's."""
    if not drops:
        return
    is_about_several = len(drops.prompts) > 1
    owner = None if is_about_several else drops.prompts[0]
    if prompt != owner:
        return
    if drops.outcome == "confirmed":
        where = f" in {listing(drops.prompts, 5)}" if is_about_several else ""
        text = f"Many small drops add up{where}: {_tally(drops, 'the edit')}."
        yield Note(level="block", kind="small_drops", text=text)
    elif drops.outcome == "error":
        yield Note(level="error", kind="small_drops", text=f"Many small drops could not be tested: {drops.error}")
    else:
        text = "Many cases scored a little lower than blessed. With no blessed side to run, that is not confirmed."
        yield Note(level="review", kind="small_drops", text=text)


def slide_notes(slide: Drops | None, prompt: PromptPlan, cases: list[SampledCase]) -> Iterator[Note]:
    """Yield a note if a prompt's answers got worse over several versions, none of which was a regression alone."""
    blessed = prompt.baselines.blessed
    if not (slide and blessed and prompt.name in slide.prompts) or prompt.reason_for("slide"):
        return
    histories = [case.record.history for case in cases if case.record and case.record.history]
    starts = Counter(history.since for history in histories if history.start)
    if not starts:
        return
    [(first, _)] = starts.most_common(1)
    if slide.outcome == "confirmed":
        evidence = f"Against {first}, " + _tally(slide, "today's prompt")
    elif slide.outcome == "error":
        evidence = f"That could not be confirmed: {str(slide.error).rstrip('.')}"
    else:
        evidence = f"That is not confirmed, since this clone's history lacks {first} or it cannot be run"
    remedy = f'If that is fine: `promptreg bless {prompt.name} --accept "REASON"`.'
    text = f"Answers slid from {first} to {blessed.version}, in steps too small to see. {evidence}. {remedy}"
    yield Note(level="review", kind="slide", text=text)


def lost_gain_notes(prompt: PromptPlan, cases: list[SampledCase], rows: list[CaseResult]) -> Iterator[Note]:
    """Yield a note on each case that this branch improved and blessed, and that has fallen back.

    It is held against the base's record, by which it is no worse.
    """
    own = prompt.baselines.own
    for case, row in zip(cases, rows, strict=True):
        gained = own.record_of(case.plan.case) if own else None
        if not (gained and case.record and row.status in ("known", "passed", "flaky")) or case.rescored:
            continue
        bounds = case.plan.gate.bounds
        is_fixed = gained.status == "passed" and case.record.status == "known"
        is_gain = is_fixed or gained.score - case.record.score > bounds.tolerance + stats.ROUNDING
        if is_gain and fell(gained, case.samples, bounds):
            text = f"This branch blessed it with a score of {gained.score:.2f}, and it has fallen back. {row.reason}"
            yield Note(level="review", kind="known" if is_fixed else "low_score", case=row.id, text=text.strip())


def _tally(drops: Drops, side: str) -> str:
    return f"of {len(drops.leads)} fresh pairs, {side} lost {drops.leads.count(1)} and won {drops.leads.count(-1)}"


def without_outage(cases: list[SampledCase], suite_size: int) -> list[SampledCase]:
    """Turn empty answers into errors, as the server's trouble, unless pairs show that the edit brings them on."""
    return list(map(_with_empty_as_error, cases)) if _is_outage(cases, suite_size) else cases


def _is_outage(cases: list[SampledCase], suite_size: int) -> bool:
    """True if most answers are empty. Cases blessed with no answer show nothing, and nor do a few new ones."""
    if any(map(_regressed_in_pairs, cases)):
        return False
    new_cases_tell = 2 * len(cases) > suite_size
    telling = [case for case in cases if (case.record.text.strip() if case.record else new_cases_tell)]
    return _mostly_empty([sample for case in telling for sample in case.samples])


def _regressed_in_pairs(case: SampledCase) -> bool:
    decision = case.decision
    return bool(decision and decision.outcome == "regressed" and decision.finding.drawn[0].blessed)


def _with_empty_as_error(case: SampledCase) -> SampledCase:
    samples = [Sample(error=stats.EMPTY_ANSWERS) if _is_empty(sample) else sample for sample in case.samples]
    return replace(case, samples=samples, decision=None) if stats.first_error(samples) else case


def _mostly_empty(samples: Sequence[Sample]) -> bool:
    return 2 * sum(map(_is_empty, samples)) > len(samples)


def _is_empty(sample: Sample) -> bool:
    return sample.is_empty and stats.is_blank(sample)


def cut_answer_notes(plans: list[PromptPlan], results: list[PromptResult]) -> Iterator[Note]:
    """Yield a note on the prompts whose answers were mostly cut off by the token limit."""
    names_by_parameter: dict[str, list[str]] = {}
    for plan, result in zip(plans, results, strict=True):
        aware = {case.id for case in plan.cases if _checks_how_it_ends(case.case)}
        samples = [sample for row in result.cases if row.id not in aware for sample in row.samples]
        cut = sum(sample.finish_reason == "length" for sample in samples)
        if plan.subject and 2 * cut > len(samples):
            names_by_parameter.setdefault(token_limit(plan.subject.stored.params), []).append(plan.name)
    for parameter, names in names_by_parameter.items():
        text = f"Most answers of {listing(names)} were cut off by the token limit. Raise `{parameter}`."
        yield Note(level="review", kind="token_limit", text=text)


def _checks_how_it_ends(case: Case) -> bool:
    return any(check.type == "finish-reason" for check in case.spec.all_checks)
