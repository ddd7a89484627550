"""The part of a run that `show` is asked for, cut down until a coding agent can read it."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import structs

from promptreg.core.trace import step_lines
from promptreg.formats.run import CaseResult, Exchange, PromptResult, Run, Sample
from promptreg.formats.shown import Shown, ShownAnswer, ShownCase, ShownCheck, ShownMessage, ShownPrompt
from promptreg.reports import wording
from promptreg.reports.advice import next_step
from promptreg.reports.casepage import Group, groups
from promptreg.reports.worddiff import short_diff, sides, word_diff
from promptreg.reports.wording import Row
from promptreg.text import clip

T = TypeVar("T")
Sent = Mapping[str, Mapping[str, list[ShownMessage]]]  # by prompt and case
_BYTES_A_CASE = 1120
_FEWEST_CASES = 7


class Limits(NamedTuple):
    """The most characters of a text, and the most items of a list."""

    text: int
    items: int

    def ends(self, items: Sequence[T]) -> list[T]:
        """The first and the last few, since instructions come first and the question last."""
        return [*items[:1], *items[1:][-self.items :]]


WHOLE = Limits(10**9, 10**9)
_SHRINKING = (
    WHOLE,
    Limits(2000, 20),
    Limits(800, 8),
    Limits(400, 4),
    Limits(240, 2),
    Limits(160, 1),
    Limits(100, 1),
    Limits(50, 1),
)


def fitted(run: Run, sent: Sent, rows: Sequence[Row], notes: Sequence[str]) -> Shown:
    """About a kilobyte a case. One case alone is whole."""
    for limits in _SHRINKING:
        shown = excerpt(run, sent, rows, notes, limits)
        if len(rows) == 1 or len(msgspec.json.encode(shown)) <= _BYTES_A_CASE * max(_FEWEST_CASES, len(rows)):
            break
    return shown


def excerpt(run: Run, sent: Sent, rows: Sequence[Row], notes: Sequence[str], limits: Limits) -> Shown:
    by_prompt: dict[str, list[Row]] = {}
    for row in rows:
        by_prompt.setdefault(row.prompt.name, []).append(row)
    return Shown(
        verdict=run.verdict,
        date=run.date,
        head=run.head,
        cut=limits != WHOLE,
        notes=[clip(text, 2 * limits.text) for text in notes[: 2 * limits.items]],
        prompts=[
            _prompt(own[0].prompt, [row.case for row in own], sent.get(name, {}), limits)
            for name, own in by_prompt.items()
        ],
        next_step=next_step(run),
    )


def _prompt(
    prompt: PromptResult, cases: list[CaseResult], sent: Mapping[str, list[ShownMessage]], limits: Limits
) -> ShownPrompt:
    messages = [_recorded(case) or sent.get(case.id, []) for case in cases]
    places = zip(*(own[:-1] for own in messages if cases[1:]), strict=False)
    shared = [place[0] for place in itertools.takewhile(lambda place: len(set(place)) == 1, places)]
    params = next((sample.params for case in cases for sample in case.samples), {})
    return ShownPrompt(
        name=prompt.name,
        path=prompt.path,
        diff=short_diff(prompt.diff, limits.text, 4 + 4 * limits.items),
        guilty=[f"{hunk.path}:{hunk.line}" for hunk in prompt.blame.hunks] if prompt.blame else [],
        params={key: value for key, value in params.items() if key != "seed" and len(str(value)) <= limits.text},
        sent=_messages(shared, limits),
        cases=[_case(case, own[len(shared) :], limits) for case, own in zip(cases, messages, strict=True)],
    )


def _recorded(case: CaseResult) -> list[ShownMessage]:
    """What an app sent is known only from its trace."""
    events = sample.trace or [] if (sample := wording.worst_sample(case)) else []
    return [ShownMessage(role=event.role or "", content=event.text) for event in events if event.kind == "message"]


def _messages(messages: Sequence[ShownMessage], limits: Limits) -> list[ShownMessage]:
    """A long one keeps both ends: a question often follows a document."""

    def cut(text: str) -> str:
        return text if len(text) <= limits.text else f"{text[: limits.text // 2]}…{text[-(limits.text // 2) :]}"

    return [ShownMessage(role=message.role, content=cut(message.content)) for message in limits.ends(messages)]


def _case(case: CaseResult, sent: Sequence[ShownMessage], limits: Limits) -> ShownCase:
    alike = groups(structs.replace(case, further=[], confirmations=[]))
    worst = alike[0].sample if alike else Sample()
    blessed = case.blessed.text if case.blessed else None
    old_steps = case.blessed.steps if case.blessed else []
    steps = step_lines(worst.trace or [], limits.text) if old_steps or worst.tools else []
    return ShownCase(
        id=case.id,
        status=case.status,
        at=f"{case.path}:{case.line}" if case.path else "",
        sent=_messages(sent, limits),
        blessed=blessed and _cut(blessed, worst.shown, limits)[0],
        answers=[_answer(group, blessed, limits) for group in alike[: limits.items]],
        blessed_steps=[clip(step, limits.text) for step in old_steps[: 2 * limits.items]],
        steps=steps[: 2 * limits.items],
    )


def _cut(blessed: str, today: str, limits: Limits) -> tuple[str, str]:
    is_short = max(len(blessed), len(today)) <= limits.text
    return (blessed, today) if is_short else sides(word_diff(blessed, today, limits.text))


def _answer(group: Group, blessed: str | None, limits: Limits) -> ShownAnswer:
    sample = group.sample
    checks = sample.checks if limits == WHOLE else sorted(sample.checks, key=lambda check: (check.passed, check.warn))
    return ShownAnswer(
        text=_cut(blessed or sample.shown, sample.shown, limits)[1],
        samples=group.size,
        passed=bool(sample.passed),
        checks=[
            ShownCheck(
                type=check.type,
                passed=check.passed,
                reason=clip(f"turn {check.turn}: {check.reason}" if check.turn else check.reason, limits.text),
                warn=check.warn,
            )
            for check in checks[: limits.items]
        ],
        turns=[
            Exchange(label=label, input=clip(turn.input, limits.text), output=clip(turn.output, limits.text))
            for label, turn in limits.ends(wording.transcript(sample))
        ],
        error=sample.error and clip(sample.error, limits.text),
    )
