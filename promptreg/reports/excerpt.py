"""The part of a run that `show` is asked for, cut down until a coding agent can read it."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import structs

from promptreg.core.trace import step_lines
from promptreg.formats.run import CaseResult, Exchange, PromptResult, Run, Sample
from promptreg.formats.shown import Said, Shown, ShownAnswer, ShownCase, ShownCheck, ShownPrompt
from promptreg.reports import wording
from promptreg.reports.advice import next_step
from promptreg.reports.casepage import Group, groups
from promptreg.reports.worddiff import short_diff, sides, word_diff
from promptreg.reports.wording import Row
from promptreg.text import clip

T = TypeVar("T")
Sent = Mapping[str, Mapping[str, list[Said]]]  # by prompt and case
_BYTES_A_CASE, _FEWEST_CASES = 1120, 7


class Room(NamedTuple):
    """The most characters of a text, and the most items of a list."""

    text: int
    items: int

    def ends(self, items: Sequence[T]) -> list[T]:
        """The first and the last few, since instructions come first and the question last."""
        return [*items[:1], *items[1:][-self.items :]]


WHOLE = Room(10**9, 10**9)
_ROOMS = (WHOLE, Room(2000, 20), Room(800, 8), Room(400, 4), Room(240, 2), Room(160, 1), Room(100, 1), Room(50, 1))


def fitted(run: Run, sent: Sent, rows: Sequence[Row], notes: Sequence[str]) -> Shown:
    """About a kilobyte a case. One case alone is whole."""
    for room in _ROOMS:
        shown = excerpt(run, sent, rows, notes, room)
        if len(rows) == 1 or len(msgspec.json.encode(shown)) <= _BYTES_A_CASE * max(_FEWEST_CASES, len(rows)):
            break
    return shown


def excerpt(run: Run, sent: Sent, rows: Sequence[Row], notes: Sequence[str], room: Room) -> Shown:
    by_prompt: dict[str, list[Row]] = {}
    for row in rows:
        by_prompt.setdefault(row.prompt.name, []).append(row)
    return Shown(
        verdict=run.verdict,
        date=run.date,
        head=run.head,
        cut=room != WHOLE,
        notes=[clip(text, 2 * room.text) for text in notes[: 2 * room.items]],
        prompts=[
            _prompt(own[0].prompt, [row.case for row in own], sent.get(name, {}), room)
            for name, own in by_prompt.items()
        ],
        next_step=next_step(run),
    )


def _prompt(prompt: PromptResult, cases: list[CaseResult], sent: Mapping[str, list[Said]], room: Room) -> ShownPrompt:
    messages = [_recorded(case) or sent.get(case.id, []) for case in cases]
    places = zip(*(own[:-1] for own in messages if cases[1:]), strict=False)
    shared = [place[0] for place in itertools.takewhile(lambda place: len(set(place)) == 1, places)]
    params = next((sample.params for case in cases for sample in case.samples), {})
    return ShownPrompt(
        name=prompt.name,
        path=prompt.path,
        diff=short_diff(prompt.diff, room.text, 4 + 4 * room.items),
        guilty=[f"{hunk.path}:{hunk.line}" for hunk in prompt.blame.hunks] if prompt.blame else [],
        params={key: value for key, value in params.items() if key != "seed" and len(str(value)) <= room.text},
        sent=_messages(shared, room),
        cases=[_case(case, own[len(shared) :], room) for case, own in zip(cases, messages, strict=True)],
    )


def _recorded(case: CaseResult) -> list[Said]:
    """What an app sent is known only from its trace."""
    events = sample.trace or [] if (sample := wording.worst_sample(case)) else []
    return [Said(role=event.role or "", content=event.text) for event in events if event.kind == "message"]


def _messages(messages: Sequence[Said], room: Room) -> list[Said]:
    """A long one keeps both ends: a question often follows a document."""

    def cut(text: str) -> str:
        return text if len(text) <= room.text else f"{text[: room.text // 2]}…{text[-(room.text // 2) :]}"

    return [Said(role=message.role, content=cut(message.content)) for message in room.ends(messages)]


def _case(case: CaseResult, sent: Sequence[Said], room: Room) -> ShownCase:
    alike = groups(structs.replace(case, further=[], confirmations=[]))
    worst, blessed = alike[0].sample if alike else Sample(), case.blessed.text if case.blessed else None
    old_steps = case.blessed.steps if case.blessed else []
    steps = step_lines(worst.trace or [], room.text) if old_steps or worst.tools else []
    return ShownCase(
        id=case.id,
        status=case.status,
        at=f"{case.path}:{case.line}" if case.path else "",
        sent=_messages(sent, room),
        blessed=blessed and _cut(blessed, worst.shown, room)[0],
        answers=[_answer(group, blessed, room) for group in alike[: room.items]],
        blessed_steps=[clip(step, room.text) for step in old_steps[: 2 * room.items]],
        steps=steps[: 2 * room.items],
    )


def _cut(blessed: str, today: str, room: Room) -> tuple[str, str]:
    is_short = max(len(blessed), len(today)) <= room.text
    return (blessed, today) if is_short else sides(word_diff(blessed, today, room.text))


def _answer(group: Group, blessed: str | None, room: Room) -> ShownAnswer:
    sample = group.sample
    checks = sample.checks if room == WHOLE else sorted(sample.checks, key=lambda check: (check.passed, check.warn))
    return ShownAnswer(
        text=_cut(blessed or sample.shown, sample.shown, room)[1],
        samples=group.size,
        passed=bool(sample.passed),
        checks=[
            ShownCheck(
                type=check.type,
                passed=check.passed,
                reason=clip(f"turn {check.turn}: {check.reason}" if check.turn else check.reason, room.text),
                warn=check.warn,
            )
            for check in checks[: room.items]
        ],
        turns=[
            Exchange(label=label, input=clip(turn.input, room.text), output=clip(turn.output, room.text))
            for label, turn in room.ends(wording.transcript(sample))
        ],
        error=sample.error and clip(sample.error, room.text),
    )
