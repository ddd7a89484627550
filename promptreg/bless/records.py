"""A prompt's records after a bless: today's samples, added to the histories that still hold."""

import json
from typing import Any

import msgspec
from msgspec import structs
from semver import Version

from promptreg.baselines.versions import model_facts
from promptreg.check.planning.plan import CasePlan, PromptPlan
from promptreg.core.case import GRADING, Case
from promptreg.core.data import plain
from promptreg.core.formats.baseline import Baseline, History, Record, Tokens
from promptreg.core.formats.run import CaseResult, PromptResult
from promptreg.gate.history import history_of
from promptreg.gate.records import blessed_record, continued, every_sample
from promptreg.targets.variant import PromptVariant

_LONGEST_STORED_CASE = 2000  # characters of JSON
_ENDS_A_HISTORY = ("regressed", "drifted", "failed", "suspect")
_LUCK_IN_TOKENS = 1.25  # by chance, the tokens of the same request stay within this factor


def next_records(plan: PromptPlan, result: PromptResult, *, restart: bool) -> dict[str, Record]:
    """Return the new record of each case that has a scored row. `restart` ends every history.

    A history that starts here has no `since` yet, as the new version is derived from these records.
    """
    previous = _previous_baseline(plan)
    histories = _Histories(plan, result, previous) if previous and not restart else None
    rows = {row.id: row for row in result.cases}
    graded_as_blessed = {note.case for note in result.notes if note.kind == "grading"}
    records = {}
    for case in plan.cases:
        row = rows.get(case.id)
        if case.from_base or row is None or row.score is None:
            continue
        record = structs.replace(blessed_record(row, case.gate.bounds.tolerance), case=_stored(case.case))
        if "judge" in case.case.needs and case.id not in graded_as_blessed:
            record = structs.replace(record, grading=GRADING)
        records[case.id] = histories.carried_over(case, row, record) if histories else record
    return records


def _previous_baseline(plan: PromptPlan) -> Baseline | None:
    """Return the baseline whose histories go on: the branch's own, unless it has none or its edit was undone."""
    own = plan.baselines.own
    base = plan.baselines.base
    if not (base and plan.subject):
        return own
    if own is None:
        return base
    is_undone = own.prompt != base.prompt and base.prompt == plan.subject.stored
    return base if is_undone else own


class _Histories:
    """The histories in a prompt's previous baseline, which its new records may go on with."""

    def __init__(self, plan: PromptPlan, result: PromptResult, previous: Baseline) -> None:
        self._base = plan.baselines.base
        self._previous = previous
        self._by_fingerprint = {record.fingerprint: record for record in previous.cases.values()}
        self._rescored = any(note.kind == "scorer" for note in result.notes)
        self._sends_other_requests = result.sends == "other"
        model = result.models.model
        same_settings = previous.model_fingerprint == result.model_fingerprint
        self._same_model = same_settings and model is not None and model_facts(previous.model) == model_facts(model)
        today = plan.cases[0].variant if plan.cases else None
        self._blessed_text: PromptVariant | None = None
        if isinstance(today, PromptVariant) and not previous.prompt.is_app:
            self._blessed_text = today.with_text(previous.prompt)

    def carried_over(self, case: CasePlan, row: CaseResult, record: Record) -> Record:
        """Return a new record with the case's history so far, if that still describes it."""
        old = self._previous.record_of(case.case) or self._by_fingerprint.get(row.fingerprint)
        if old is None or old.status != record.status or row.status in _ENDS_A_HISTORY:
            return record
        has_other_scorer = self._rescored and case.case.needs - {"code"}
        if has_other_scorer or (case.case_differs and old == case.record):
            return record
        tolerance = case.gate.bounds.tolerance
        history = history_of(old, tolerance)
        history = structs.replace(history, since=history.since or self._previous.version)
        if self._sends_the_same(case, old, record):
            return _unchanged(old, record, row, history)
        if row.status == "accepted":
            return record
        history = continued(history, every_sample(row), tolerance)
        if not self._same_model or _began_on_this_branch(history, self._base):
            history = structs.replace(history, since="", start=None)
        return structs.replace(record, history=history)

    def _sends_the_same(self, case: CasePlan, old: Record, new: Record) -> bool:
        """True if the same model gets the same requests for a case as when it was last blessed."""
        today = case.variant
        if not self._same_model:
            return False
        if not isinstance(today, PromptVariant):
            is_same_code = self._previous.prompt == today.stored and not self._sends_other_requests
            return is_same_code or (bool(old.requests) and old.requests == new.requests)
        blessed = self._blessed_text
        return bool(blessed and blessed.can_run(case.case) and blessed.sends_the_same_as(today, case.case))


def _unchanged(old: Record, new: Record, row: CaseResult, history: History) -> Record:
    """Return the record for an unchanged request, whose samples add nothing but perhaps a new answer or warning."""
    is_news = (
        old.warnings != new.warnings
        or old.tools not in (None, *(sample.tools for sample in row.samples))
        or old.text not in (sample.shown for sample in every_sample(row))
    )
    if is_news:
        return structs.replace(new, history=history)
    unsafe = new.unsafe if old.unsafe is None else old.unsafe
    tokens = old.tokens if old.tokens and not _moved(old.tokens, new.tokens) else new.tokens
    kept = structs.replace(old, history=history, tokens=tokens, case=new.case, unsafe=unsafe)
    if new.requests == old.requests:
        return kept
    return structs.replace(kept, requests=new.requests, own_requests=new.own_requests)


def _moved(old: Tokens, new: Tokens | None) -> bool:
    """True if the tokens moved further than luck would take them, as when a model has begun to reason at length."""
    if new is None:
        return False
    ratio = (new.input + new.output + 1) / (old.input + old.output + 1)
    return not 1 / _LUCK_IN_TOKENS <= ratio <= _LUCK_IN_TOKENS


def _began_on_this_branch(history: History, base: Baseline | None) -> bool:
    """True if a history starts at an unmerged version. Each bless derives that anew, so its first text is gone."""
    return base is not None and Version.parse(history.since) > Version.parse(base.version)


def _stored(case: Case) -> dict[str, Any] | None:
    """Return the case as a record keeps it, so that a later edit can be held to it whatever becomes of its file."""
    if "code" in case.needs:
        return None
    spec = structs.replace(case.spec, description=None, metadata={}, difficulty=None, question_type=None)
    stored: dict[str, Any] = msgspec.to_builtins(spec, enc_hook=_as_json)
    return stored if len(json.dumps(stored)) <= _LONGEST_STORED_CASE else None


def _as_json(value: object) -> object:
    converted = plain(value)
    return repr(value) if converted is value else converted
