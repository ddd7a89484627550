"""The part of a run that `show` is asked for, cut down until a coding agent can read it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import structs

from promptreg.core.formats.run import CaseResult, CheckResult, Exchange, Run, Sample
from promptreg.core.formats.shown import Shown, ShownAnswer, ShownCase, ShownCheck, ShownMessage, ShownPrompt
from promptreg.core.text import clip
from promptreg.core.trace import step_lines
from promptreg.reports.case_text import transcript, worst_sample
from promptreg.reports.rows import Row
from promptreg.reports.sample_groups import SampleGroup, sample_groups
from promptreg.reports.worddiff import cut_around_change, short_diff

T = TypeVar("T")
Sent = Mapping[str, Mapping[str, list[ShownMessage]]]  # the messages that were sent, by prompt and case
_BYTES_A_CASE = 1120  # about a kilobyte, so that many failures fit in an agent's context
_FEWEST_CASES = 7  # fewer cases share the room of this many


class ExcerptLimits(NamedTuple):
    """How far an excerpt is cut."""

    text: int  # the most characters of a text
    items: int  # the most items of a list

    def ends(self, items: Sequence[T]) -> list[T]:
        """The first item and the last few, since instructions come first and the question last."""
        rest = items[1:]
        return [*items[:1], *rest[-self.items :]]


Limits = ExcerptLimits
WHOLE = ExcerptLimits(text=10**9, items=10**9)
_LOOSEST_FIRST = (
    WHOLE,
    ExcerptLimits(text=2000, items=20),
    ExcerptLimits(text=800, items=8),
    ExcerptLimits(text=400, items=4),
    ExcerptLimits(text=240, items=2),
    ExcerptLimits(text=160, items=1),
    ExcerptLimits(text=100, items=1),
    ExcerptLimits(text=50, items=1),
)


def fitted(run: Run, sent: Sent, rows: Sequence[Row], notes: Sequence[str]) -> Shown:
    """The fullest excerpt that takes about a kilobyte a case. One case alone is whole."""
    room = _BYTES_A_CASE * max(_FEWEST_CASES, len(rows))
    for limits in _LOOSEST_FIRST:
        shown = excerpt(run, sent, rows, notes, limits)
        if len(rows) == 1 or len(msgspec.json.encode(shown)) <= room:
            break
    return shown


def excerpt(run: Run, sent: Sent, rows: Sequence[Row], notes: Sequence[str], limits: ExcerptLimits) -> Shown:
    """The given rows and notes of a run, cut to the limits."""
    rows_by_prompt: dict[str, list[Row]] = {}
    for row in rows:
        rows_by_prompt.setdefault(row.prompt.name, []).append(row)
    return Shown(
        verdict=run.verdict,
        date=run.date,
        head=run.head,
        cut=limits != WHOLE,
        notes=[clip(text, 2 * limits.text) for text in notes[: 2 * limits.items]],
        prompts=[_prompt(own_rows, sent.get(name, {}), limits) for name, own_rows in rows_by_prompt.items()],
        next_step=run.causes[0].next_step if run.causes else "",
        causes=run.causes,
    )


def _prompt(rows: list[Row], sent: Mapping[str, list[ShownMessage]], limits: ExcerptLimits) -> ShownPrompt:
    prompt = rows[0].prompt
    cases = [row.case for row in rows]
    requests = [_recorded_messages(case) or sent.get(case.id, []) for case in cases]
    shared = _shared_start(requests)
    hunks = prompt.blame.hunks if prompt.blame else []
    return ShownPrompt(
        name=prompt.name,
        path=prompt.path,
        diff=short_diff(prompt.diff, width=limits.text, most_lines=4 + 4 * limits.items),
        guilty=[f"{hunk.path}:{hunk.line}" for hunk in hunks],
        params=_params(cases, limits),
        sent=_cut_messages(shared, limits),
        cases=[_case(case, messages[len(shared) :], limits) for case, messages in zip(cases, requests, strict=True)],
    )


def _recorded_messages(case: CaseResult) -> list[ShownMessage]:
    """The messages in a case's trace. What an app sent is known only from there."""
    sample = worst_sample(case)
    if not sample or not sample.trace:
        return []
    messages = [event for event in sample.trace if event.kind == "message"]
    return [ShownMessage(role=message.role or "", content=message.text) for message in messages]


def _shared_start(requests: list[list[ShownMessage]]) -> list[ShownMessage]:
    """The messages that several requests all begin with. Each request keeps its last message for itself."""
    if len(requests) < 2:
        return []
    openings = [messages[:-1] for messages in requests]
    shared = []
    for messages in zip(*openings, strict=False):
        if len(set(messages)) > 1:
            break
        shared.append(messages[0])
    return shared


def _params(cases: list[CaseResult], limits: ExcerptLimits) -> dict[str, Any]:
    """The parameters of the first sample, but for its seed and those that are too long."""
    samples = [sample for case in cases for sample in case.samples]
    params = samples[0].params if samples else {}
    return {key: value for key, value in params.items() if key != "seed" and len(str(value)) <= limits.text}


def _cut_messages(messages: Sequence[ShownMessage], limits: ExcerptLimits) -> list[ShownMessage]:
    kept = limits.ends(messages)
    return [ShownMessage(role=message.role, content=_both_ends(message.content, limits.text)) for message in kept]


def _both_ends(text: str, limit: int) -> str:
    """A text without its middle, if it is too long. A question often follows a document."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}…{text[-half:]}"


def _case(case: CaseResult, sent: Sequence[ShownMessage], limits: ExcerptLimits) -> ShownCase:
    groups = sample_groups(structs.replace(case, further=[], confirmations=[]))
    worst = groups[0].sample if groups else Sample()
    blessed = case.blessed.text if case.blessed else None
    shown_blessed = blessed
    if blessed:
        shown_blessed, _ = cut_around_change(blessed, worst.shown, limits.text)
    blessed_steps = case.blessed.steps if case.blessed else []
    steps = []
    if blessed_steps or worst.tools:
        steps = step_lines(worst.trace or [], limits.text)
    most_steps = 2 * limits.items
    return ShownCase(
        id=case.id,
        status=case.status,
        at=f"{case.path}:{case.line}" if case.path else "",
        sent=_cut_messages(sent, limits),
        blessed=shown_blessed,
        answers=[_answer(group, blessed, limits) for group in groups[: limits.items]],
        blessed_steps=[clip(step, limits.text) for step in blessed_steps[:most_steps]],
        steps=steps[:most_steps],
    )


def _answer(group: SampleGroup, blessed: str | None, limits: ExcerptLimits) -> ShownAnswer:
    sample = group.sample
    _, text = cut_around_change(blessed or sample.shown, sample.shown, limits.text)
    checks = sample.checks
    if limits != WHOLE:  # those that failed come first, so that they are kept
        checks = sorted(checks, key=lambda check: (check.passed, check.warn))
    turns = [
        Exchange(label=label, input=clip(turn.input, limits.text), output=clip(turn.output, limits.text))
        for label, turn in limits.ends(transcript(sample))
    ]
    return ShownAnswer(
        text=text,
        samples=group.size,
        passed=bool(sample.passed),
        checks=[_check(check, limits) for check in checks[: limits.items]],
        turns=turns,
        error=None if sample.error is None else clip(sample.error, limits.text),
    )


def _check(check: CheckResult, limits: ExcerptLimits) -> ShownCheck:
    reason = f"turn {check.turn}: {check.reason}" if check.turn else check.reason
    return ShownCheck(
        type=check.type, passed=check.passed, reason=clip(reason, limits.text), warn=check.warn, guards=check.guards
    )
