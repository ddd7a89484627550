"""Saying what changed: in a prompt, and in how strictly it is tested."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from promptreg.core.case import Case
from promptreg.core.formats.baseline import PromptText
from promptreg.core.formats.run import Note
from promptreg.core.schema import Gate
from promptreg.core.text import line_matcher
from promptreg.project.project import Project
from promptreg.project.prompts import Prompt
from promptreg.project.subject import Subject
from promptreg.prompts.template import Places

# The gate's keys that a lower value loosens. A higher value loosens all the others.
_LOOSER_WHEN_LOWER = (
    "false_alarm", "min_pass_rate", "soft_pass_rate", "min_stability", "dissimilar_below", "review_score_below",
    "require_bless",
)  # fmt: skip
_CONTEXT_LINES = 2  # enough to recognise the place, and few enough for a comment on a pull request


def prompt_changes(old: PromptText, new: PromptText) -> list[str]:
    """The ways in which two texts of a prompt differ, as clauses for the report. They must differ."""
    reasons = []
    if (old.messages, old.template) != (new.messages, new.template):
        reasons.append("its text changed")
    for name, lines in new.partials.items():
        if name in old.partials and old.partials[name] != lines:
            reasons.append(f"the partial {name} changed")
    for key in sorted({*old.params, *new.params}):
        if json.dumps(old.params.get(key)) != json.dumps(new.params.get(key)):
            reasons.append(f"the parameter {key} changed")
    if json.dumps(old.options) != json.dumps(new.options):
        reasons.append("its settings changed")
    return reasons or ["its partials changed"]


class _DiffLine(NamedTuple):
    """A line as a diff shows it, and the number of the file's line on which it stands: 0 if that is not known."""

    text: str
    number: int


def _documents(text: PromptText, places: Places) -> dict[str, list[_DiffLine]]:
    """The parts of a prompt that are diffed one by one: its messages, each partial, its parameters and its options."""
    documents = {places.path: _message_lines(text, places)}
    for name, partial in text.partials.items():
        documents[name] = [_DiffLine(line, number) for number, line in enumerate(partial, 1)]
    documents["params"] = _setting_lines(text.params)
    documents["options"] = _setting_lines(text.options)
    return documents


def _message_lines(text: PromptText, places: Places) -> list[_DiffLine]:
    lines = []
    if text.template != "jinja":
        lines.append(_DiffLine(f"template: {text.template}", places.syntax[1]))
    for index, message in enumerate(text.messages):
        content = message.content
        if len(content) > 1 and not content[-1]:
            content = content[:-1]  # a final newline starts no line
        numbered = [_DiffLine(line, places.line(index, offset)) for offset, line in enumerate(content)]
        if message.role == "text":
            lines += numbered
        elif len(content) > 1:
            lines.append(_DiffLine(f"{message.role}:", numbered[0].number))
            lines += [_DiffLine(f"  {line.text}", line.number) for line in numbered]
        else:
            lines.append(_DiffLine(f"{message.role}: {content[0]}", numbered[0].number))
    return lines


def _setting_lines(settings: Mapping[str, object]) -> list[_DiffLine]:
    return [_DiffLine(f"{key}: {json.dumps(value, ensure_ascii=False)}", 0) for key, value in settings.items()]


def diff_lines(group: Sequence[tuple[str, int, int, int, int]], old: list[str], new: list[str]) -> Iterator[str]:
    """The lines of a unified diff for one group of difflib's opcodes."""
    for action, old_start, old_end, new_start, new_end in group:
        if action == "equal":
            yield from (f" {line}" for line in old[old_start:old_end])
        else:
            yield from (f"-{line}" for line in old[old_start:old_end])
            yield from (f"+{line}" for line in new[new_start:new_end])


def prompt_diff(old: PromptText, prompt: Prompt) -> str:
    """The diff from an earlier text to the prompt.

    A prompt that lives elsewhere may be a small part of its file, so there each hunk names its line.
    """
    places = prompt.template.places
    before = _documents(old, Places(places.path))
    after = _documents(prompt.stored, places)
    lines: list[str] = []
    for name in {**after, **before}:
        old_lines = [line.text for line in before.get(name, [])]
        new_lines = [line.text for line in after.get(name, [])]
        if old_lines == new_lines:
            continue
        for group in line_matcher(old_lines, new_lines).get_grouped_opcodes(_CONTEXT_LINES):
            _, old_at, _, new_at, _ = next(opcode for opcode in group if opcode[0] != "equal")
            where = name
            if prompt.is_elsewhere and new_lines:
                number = after[name][min(new_at, len(new_lines) - 1)].number
                if number:
                    old_line = _line_at(old_lines, old_at)
                    path, number = places.place_of_change(number, old_line, _line_at(new_lines, new_at))
                    where = f"{path if name == places.path else places.partials.get(name, name)}:{number}"
            lines.append(f"@@ {where} @@")
            lines += diff_lines(group, old_lines, new_lines)
    return "\n".join(lines)


def _line_at(lines: list[str], index: int) -> str:
    return lines[index] if index < len(lines) else ""


def loosened(old: Gate, new: Gate, where: str) -> list[Note]:
    """A note for each key that the new gate sets more loosely than the old one. `where` says whose gate it is."""
    notes = []
    for key, before in structs.asdict(old).items():
        after = getattr(new, key)
        if _is_looser(key, before, after):
            text = f"The gate is looser{where}: {key} was {_shown(before)} and is {_shown(after)}."
            notes.append(Note(level="review", kind="coverage", text=text))
    return notes


def _is_looser(key: str, before: float | None, after: float | None) -> bool:
    if key in _LOOSER_WHEN_LOWER:
        return (after or 0) < (before or 0)
    if key == "max_unsafe_rate":  # unset is its strictest
        return after is not None and (before is None or after > before)
    return before is not None and (after is None or after > before)


def _shown(value: object) -> str:
    return "unset" if value is None else json.dumps(value)


class Strictness(NamedTuple):
    """How strictly a case is tested, besides what its checks are. `category` is None unless it has a gate."""

    hard: bool
    quarantined: bool
    cannot_fail: bool
    samples: int
    category: str | None


def strictness_of(project: Project, prompt: Subject, case: Case) -> Strictness:
    hard = case.is_hard(project.gate(prompt, case))
    category = case.spec.category if project.category(case).gate != Gate() else None
    return Strictness(
        hard=hard,
        quarantined=bool(case.spec.quarantine),
        cannot_fail=case.cannot_fail,
        samples=project.samples(prompt, case),
        category=category,
    )


def weakened(old: Strictness, new: Strictness) -> list[str]:
    """The ways in which a case is now tested less strictly, as clauses for a note."""
    ways = {
        "is now quarantined": new.quarantined and not old.quarantined,
        "is no longer hard": old.hard and not new.hard,
        "can no longer fail": new.cannot_fail and not old.cannot_fail,
        f"takes {new.samples} samples, not {old.samples}": new.samples < old.samples,
    }
    return [way for way, applies in ways.items() if applies]
