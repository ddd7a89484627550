"""Text that changes by itself in what an app sends, such as a UUID, and the pattern for `volatile` that masks it."""

import re
from collections.abc import Mapping, Sequence

from promptreg.core.app_calls import Relayed
from promptreg.core.data import as_text
from promptreg.core.formats.run import Note
from promptreg.core.redact import scrub
from promptreg.core.text import quote
from promptreg.core.trace import Step
from promptreg.targets.app.masks import masked

# A pattern stands before those that match a part of the same text.
_IDS_AND_TIMES = {
    "a UUID": r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "a time": r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?",
    "a date": r"\d{4}-\d\d-\d\d",
    "a time of day": r"\d\d?:\d\d:\d\d(\.\d+)?",
    "a timestamp": r"\b1\d{9,18}(\.\d+)?\b",
    "an id": r"\b[0-9a-f]{12,}\b",
}
# People edit such text too, so it is named only where the same code was seen to send two values.
_ANY_VALUE = _IDS_AND_TIMES | {"a number": r"\b\d+(\.\d+)?\b", "a token": r"[\w-]{16,}"}
_WHY_IT_MATTERS = "so no answer is reused, and every edit needs a bless"


def hint_between_runs(first: Sequence[Step], second: Sequence[Step], volatile: Sequence[str]) -> Note | None:
    """Return a hint if the calls of two runs of the same code differ only in text that a pattern can mask."""
    found = _difference(_text_of(first, volatile), _text_of(second, volatile), _ANY_VALUE)
    if not found:
        return None
    what, patterns = found
    return _hint(f"It sends {what} that differs on every run, {_WHY_IT_MATTERS}. Add {patterns} to its `volatile`.")


def hint_since_the_bless(blessed: list[list[str]], now: list[list[str]]) -> Note | None:
    """Return a hint if today's instructions differ from the blessed ones only in ids and times."""
    found = _difference(_joined(blessed), _joined(now), _IDS_AND_TIMES)
    if not found:
        return None
    what, patterns = found
    remedy = f"If that changes by itself, add {patterns} to its `volatile`."
    return _hint(f"Its instructions differ from the blessed ones only in {what}. {remedy}")


def hint_without_a_pattern(case_id: str) -> Note:
    problem = f"Its requests for {case_id} differ on every run, even with the same answers, {_WHY_IT_MATTERS}."
    return _hint(f"{problem} Find the text with `promptreg show {case_id}`, and add a pattern to its `volatile`.")


def _hint(text: str) -> Note:
    return Note(level="info", kind="volatile", text=text)


def _text_of(calls: Sequence[Step], volatile: Sequence[str]) -> str:
    """Return the keys and values of the calls' bodies, a line each."""
    bodies = [call.request.body if isinstance(call.request, Relayed) else call.request.messages for call in calls]
    return "\n".join(masked(value, volatile) for value in _leaves(bodies))


def _leaves(value: object) -> list[str]:
    if isinstance(value, dict):
        return _leaves([list(item) for item in value.items()])
    if isinstance(value, list):
        return [leaf for item in value for leaf in _leaves(item)]
    return [value] if isinstance(value, str) else [as_text(value)]


def _joined(instructions: list[list[str]]) -> str:
    return "\n".join(line for lines in instructions for line in lines)


def _difference(old: str, new: str, kinds: Mapping[str, str]) -> tuple[str, str] | None:
    """Return what two texts differ in and the patterns that mask it, or None if no such patterns make them equal."""
    names = []
    patterns = []
    for kind, pattern in kinds.items():
        old_values = {match[0] for match in re.finditer(pattern, old)}
        example = next((match[0] for match in re.finditer(pattern, new) if match[0] not in old_values), None)
        if example:
            names.append(f"{kind} ({quote(scrub(example))})")
            patterns.append(f"`'{pattern}'`")
            old = masked(old, [pattern])
            new = masked(new, [pattern])
    if not names or set(old.split("\n")) != set(new.split("\n")):
        return None
    return " and ".join(names), " and ".join(patterns)
