"""Telling a refactor from an edit that needs a bless. An app's files only say when to look: what it sends decides."""

import asyncio
from typing import Literal, NamedTuple

from msgspec import UNSET, UnsetType, structs

from promptreg.baselines.staleness import is_judged_by_requests, stale_besides_its_text, stale_prompt
from promptreg.check.drift import own_part
from promptreg.check.first_samples import SampledCase
from promptreg.check.planning.plan import Plan, PromptPlan
from promptreg.check.requests import RequestComparison, first_trace
from promptreg.checks.sample_fields import requests_fingerprint
from promptreg.core.formats.baseline import Baseline
from promptreg.core.formats.run import CaseResult, Note
from promptreg.core.text import listing
from promptreg.engine.scheduler import Engine

_CANNOT_TELL = (
    "Its recorded requests are not the blessed ones. The code that was blessed cannot be run in this clone, so it is "
    "not known whether an edit, the model's answers or the app's data changed them."
)


class Judgement(NamedTuple):
    """What an app's run says of its baseline: why that is `stale`, if it is. `sends` is as in a prompt's result.

    `is_new_refactor` says that its files are not the blessed ones, and that all its cases send the blessed requests.
    """

    stale: str | None = None
    sends: Literal["same", "other"] | UnsetType = UNSET
    notes: tuple[Note, ...] = ()
    is_new_refactor: bool = False


async def judge_by_requests(
    engine: Engine, prompt: PromptPlan, cases: list[SampledCase], rows: list[CaseResult]
) -> Judgement:
    """Judge the baseline of an app that has no blocking case. Any other prompt is judged by its plan."""
    own = prompt.baselines.own
    app = prompt.subject
    head = engine.pool.head
    cases = [case for case in cases if not (case.plan.from_base or case.plan.case.spec.quarantine)]
    if not (own and app and cases and is_judged_by_requests(own, app)) or stale_besides_its_text(own, head, app):
        return Judgement(prompt.stale)
    by_files = stale_prompt(own, head, app)
    if not (by_files or prompt.is_edited or prompt.last_blessed) or any(row.status == "error" for row in rows):
        return Judgement(prompt.stale)

    judgement = await _judge(engine, prompt, own, cases, rows, by_files)
    runs_all = len(cases) == sum(not case.spec.quarantine for case in prompt.suite.values())
    is_new_refactor = judgement.sends == "same" and bool(by_files) and runs_all
    return judgement._replace(stale=prompt.stale or judgement.stale, is_new_refactor=is_new_refactor)


async def _judge(
    engine: Engine,
    prompt: PromptPlan,
    own: Baseline,
    cases: list[SampledCase],
    rows: list[CaseResult],
    by_files: str | None,
) -> Judgement:
    """Judge by the requests and the statuses. Where those cannot tell, `by_files` stands: why the files are stale."""
    sent = [(case.plan, case.samples[0].requests or None) for case in cases]
    requests = await RequestComparison(engine, prompt, own).of(sent)
    if requests.are == "other":
        return Judgement("it sends other requests than when it was blessed", "other")
    if requests.hint:
        return Judgement(by_files, notes=(requests.hint,))
    changed = _changed_statuses(own, rows) if prompt.is_edited else []
    if changed:
        return Judgement(by_files and f"its code changed, and so did the status of {listing(changed)}")
    if not all(_is_accounted_for(own, case) for case in cases):
        return Judgement(by_files)
    if requests.are == "unknown" and not _only_adds_cases(prompt, own, cases):
        return _without_the_blessed_code(prompt, own, cases, by_files)
    return Judgement(sends="same")


def _only_adds_cases(prompt: PromptPlan, own: Baseline, cases: list[SampledCase]) -> bool:
    """True if the change leaves the app alone, and each case that has a record sent the blessed requests."""
    sent = {case.plan.case.fingerprint: case.samples[0].requests for case in cases}
    sends_as_recorded = all(sent.get(record.fingerprint) == record.requests for record in own.cases.values())
    return sends_as_recorded and not prompt.is_edited


def _without_the_blessed_code(
    prompt: PromptPlan, own: Baseline, cases: list[SampledCase], by_files: str | None
) -> Judgement:
    """Judge by the part of the requests that the model's answers do not decide, and else by the files.

    The files do not count against an agent that the change leaves alone. They may differ by an earlier refactor.
    """
    if all(_has_the_blessed_own_part(own, case) for case in cases):
        return Judgement()
    is_agent = any(case.samples[0].own_requests for case in cases)
    if by_files and (prompt.is_edited or not is_agent):
        return Judgement(by_files)
    if not prompt.stale and any(lines not in own.sent for case in cases for lines in case.sent):
        return Judgement(notes=(Note(level="review", kind="recorded", text=_CANNOT_TELL),))
    return Judgement()


def _has_the_blessed_own_part(own: Baseline, case: SampledCase) -> bool:
    record = own.record_of(case.plan.case)
    return record is not None and own_part(record) == own_part(case.samples[0])


def _changed_statuses(own: Baseline, rows: list[CaseResult]) -> list[str]:
    """Return the cases that pass but are blessed as failing, or the reverse. A drift is no doing of the code."""
    changed = []
    for row in rows:
        record = own.cases.get(row.id)
        if record is None or row.from_base or row.watched or row.status in ("drifted", "quarantined"):
            continue
        if row.passed != (record.status == "passed"):
            changed.append(row.id)
    return changed


def _is_accounted_for(own: Baseline, case: SampledCase) -> bool:
    """True if a case's requests were recorded, or else it gives the blessed answer, which is all that is known."""
    record = own.record_of(case.plan.case)
    if case.samples[0].requests:
        return True
    return record is not None and any(sample.shown == record.text for sample in case.samples)


async def with_standing_accepts(engine: Engine, plan: Plan) -> Plan:
    """Return the plan in which an app that was only refactored after `bless --accept` keeps that accept."""
    prompts = []
    for prompt in plan.prompts:
        if prompt.accepts_before_an_edit and await _sends_the_blessed_requests(engine, prompt):
            prompt = structs.replace(prompt, active_accepts=prompt.accepts_before_an_edit)
        prompts.append(prompt)
    return structs.replace(plan, prompts=prompts)


async def _sends_the_blessed_requests(engine: Engine, prompt: PromptPlan) -> bool:
    assert prompt.baselines.own
    traces = await asyncio.gather(*(first_trace(engine, case.variant, case) for case in prompt.cases))
    if any(trace.error for trace in traces):
        return False
    sent = [(case, requests_fingerprint(trace.calls)) for case, trace in zip(prompt.cases, traces, strict=True)]
    requests = await RequestComparison(engine, prompt, prompt.baselines.own).of(sent)
    return requests.are == "same"
