"""A prompt's records after a bless: today's samples, added to the histories that still hold."""

import json
from typing import Any

import msgspec
from msgspec import structs
from semver import Version

from promptreg.baselines.versions import model_facts
from promptreg.core.case import Case
from promptreg.data import plain
from promptreg.formats.baseline import Baseline, History, Record, Tokens
from promptreg.formats.run import CaseResult, PromptResult
from promptreg.gate.history import history_of
from promptreg.gate.records import blessed_record, continued, every_sample
from promptreg.planning.plan import PromptPlan

_LONGEST_CASE = 2000


def next_records(plan: PromptPlan, result: PromptResult, *, restart: bool) -> dict[str, Record]:
    """Of the cases that were run. `restart` ends every history. One that starts here has no `since` yet."""
    own = plan.baselines.own
    base = plan.baselines.base
    rows = {row.id: row for row in result.cases}
    if base and plan.prompt and not (own and (own.prompt == base.prompt or base.prompt != plan.prompt.template.text)):
        own = base  # the branch has none, or its edit was undone
    earlier = {record.fingerprint: record for record in own.cases.values()} if own else {}
    rescored = any(note.kind == "scorer" for note in result.notes)
    same_model = bool(
        own
        and result.models.model
        and (own.model_fingerprint, model_facts(own.model))
        == (result.model_fingerprint, model_facts(result.models.model))
    )
    blessed = plan.cases[0].variant.with_text(own.prompt) if own and plan.cases and same_model else None
    records = {}
    for case in (case for case in plan.cases if not case.from_base and rows[case.id].score is not None):
        row = rows[case.id]
        tolerance = case.gate.bounds.tolerance
        record = structs.replace(blessed_record(row, tolerance), case=_stored(case.case))
        old = own and (own.record_of(case.case) or earlier.get(row.fingerprint))
        is_other = restart or (rescored and case.case.needs - {"code"}) or (case.changed and old == case.record)
        if (
            own
            and old
            and old.status == record.status
            and not (is_other or row.status in ("regressed", "drifted", "failed", "suspect"))
        ):
            history = history_of(old, tolerance)
            history = structs.replace(history, since=history.since or own.version)
            if case.variant.app:
                is_same = same_model and (
                    own.prompt == case.variant.template.text or (old.requests or "none") == record.requests
                )
            else:
                is_same = bool(
                    blessed
                    and blessed.can_run(case.case)
                    and blessed.script(case.case) == case.variant.script(case.case)
                )
            if is_same:
                record = _unchanged(old, record, row, history)
            elif row.status != "accepted":
                history = continued(history, every_sample(row), tolerance)
                shipped = same_model and not _began_on_this_branch(history, plan.baselines.base)
                record = structs.replace(
                    record, history=history if shipped else structs.replace(history, since="", start=None)
                )
        records[case.id] = record
    return records


def _unchanged(old: Record, new: Record, row: CaseResult, history: History) -> Record:
    """The same request draws the same samples, which add nothing. Only a new answer or warning is recorded."""
    is_news = (
        old.warnings != new.warnings
        or old.tools not in (None, *(sample.tools for sample in row.samples))
        or old.text not in (sample.shown for sample in every_sample(row))
    )
    unsafe = new.unsafe if is_news or old.unsafe is None else old.unsafe
    tokens = new.tokens if is_news or not old.tokens or _moved(old.tokens, new.tokens) else old.tokens
    return structs.replace(
        new if is_news else old, history=history, tokens=tokens, case=new.case, requests=new.requests, unsafe=unsafe
    )


def _moved(old: Tokens, new: Tokens | None) -> bool:
    """Further than luck would take them, as when a model has begun to reason at length."""
    return new is not None and not 0.8 <= (new.input + new.output + 1) / (old.input + old.output + 1) <= 1.25


def _began_on_this_branch(history: History, base: Baseline | None) -> bool:
    """Such a version is derived anew by each bless, so the text that it first named is gone."""
    return base is not None and Version.parse(history.since) > Version.parse(base.version)


def _stored(case: Case) -> dict[str, Any] | None:
    """Kept so that a later edit can be held to the case as it was blessed, whatever has become of its file."""
    spec = structs.replace(case.spec, description=None, metadata={}, difficulty=None, question_type=None)
    stored: dict[str, Any] = msgspec.to_builtins(
        spec, enc_hook=lambda value: plain(value) if plain(value) is not value else repr(value)
    )
    return stored if "code" not in case.needs and len(json.dumps(stored)) <= _LONGEST_CASE else None
