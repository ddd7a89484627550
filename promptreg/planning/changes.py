"""Saying what changed: in a prompt, and in how strictly it is tested."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from promptreg.core.case import Case
from promptreg.formats.baseline import PromptText
from promptreg.formats.run import Note
from promptreg.project.project import Project
from promptreg.project.prompts import Prompt
from promptreg.project.template import Places
from promptreg.schema import Gate
from promptreg.text import line_matcher

_LOOSER_WHEN_LOWER = (
    "false_alarm", "min_pass_rate", "soft_pass_rate", "min_stability", "dissimilar_below", "review_score_below",
    "require_bless",
)  # fmt: skip


def prompt_changes(old: PromptText, new: PromptText) -> list[str]:
    reasons = ["its text changed"] if (old.messages, old.template) != (new.messages, new.template) else []
    partials = [name for name, lines in new.partials.items() if old.partials.get(name, lines) != lines]
    reasons += [f"the partial {name} changed" for name in partials]
    keys = sorted(
        key for key in {*old.params, *new.params} if json.dumps(old.params.get(key)) != json.dumps(new.params.get(key))
    )
    reasons += [f"the parameter {key} changed" for key in keys]
    reasons += ["its settings changed"] if old.options != new.options else []
    return reasons or ["its partials changed"]


def _documents(text: PromptText, places: Places) -> dict[str, list[tuple[str, int]]]:
    """Each document's lines as a diff shows them, with the line of the file on which each stands."""
    lines = [] if text.template == "jinja" else [(f"template: {text.template}", places.syntax[1])]
    for index, message in enumerate(text.messages):
        content = message.content[:-1] if message.content[1:] and not message.content[-1] else message.content
        numbered = [(line, places.line(index, offset)) for offset, line in enumerate(content)]
        if message.role == "text":
            lines += numbered
        elif content[1:]:
            lines += [(f"{message.role}:", numbered[0][1]), *((f"  {line}", number) for line, number in numbered)]
        else:
            lines.append((f"{message.role}: {content[0]}", numbered[0][1]))
    settings = {
        name: [(f"{key}: {json.dumps(value, ensure_ascii=False)}", 0) for key, value in getattr(text, name).items()]
        for name in ("params", "options")
    }
    partials = {
        name: [(line, number) for number, line in enumerate(partial, 1)] for name, partial in text.partials.items()
    }
    return {places.path: lines, **partials, **settings}


def diff_lines(group: Sequence[tuple[str, int, int, int, int]], a: list[str], b: list[str]) -> Iterator[str]:
    for action, a_start, a_end, b_start, b_end in group:
        yield from ((" " if action == "equal" else "-") + line for line in a[a_start:a_end])
        yield from ("+" + line for line in b[b_start:b_end] if action != "equal")


def prompt_diff(old: PromptText, prompt: Prompt) -> str:
    """A prompt that lives elsewhere may be a small part of its file, so there each piece names its line."""
    places = prompt.template.places
    before = _documents(old, Places(places.path))
    after = _documents(prompt.template.text, places)
    lines: list[str] = []
    for name in {**after, **before}:
        a, b = ([line for line, _ in side.get(name, [])] for side in (before, after))
        for group in line_matcher(a, b).get_grouped_opcodes(2) if a != b else []:
            _, a_at, _, b_at, _ = next(step for step in group if step[0] != "equal")
            where = name
            if prompt.is_elsewhere and b and (number := after[name][min(b_at, len(b) - 1)][1]):
                number = places.line_of_change(number, "".join(a[a_at:][:1]), "".join(b[b_at:][:1]))
                where = f"{places.partials.get(name, name)}:{number}"
            lines.append(f"@@ {where} @@")
            lines += diff_lines(group, a, b)
    return "\n".join(lines)


def loosened(old: Gate, new: Gate, where: str) -> list[Note]:
    notes = []
    for key, before in structs.asdict(old).items():
        after = getattr(new, key)
        if key == "max_unsafe_rate":  # unset is its strictest
            looser = after is not None and (before is None or after > before)
        elif key in _LOOSER_WHEN_LOWER:
            looser = bool(before) and (after or 0) < before
        else:
            looser = before is not None and (after is None or after > before)
        if looser:
            was, now = ("unset" if value is None else json.dumps(value) for value in (before, after))
            text = f"The gate is looser{where}: {key} was {was} and is {now}."
            notes.append(Note(level="review", kind="coverage", text=text))
    return notes


class Strictness(NamedTuple):
    """How strictly a case is tested, besides what its checks are. `category` is None unless it has a gate."""

    hard: bool
    quarantined: bool
    cannot_fail: bool
    samples: int
    category: str | None


def strictness_of(project: Project, prompt: Prompt, case: Case) -> Strictness:
    hard = case.is_hard(project.gate(prompt, case))
    category = case.spec.category if project.category(case).gate != Gate() else None
    return Strictness(hard, bool(case.spec.quarantine), case.cannot_fail, project.samples(prompt, case), category)


def weakened(old: Strictness, new: Strictness) -> list[str]:
    ways = {
        "is now quarantined": new.quarantined and not old.quarantined,
        "is no longer hard": old.hard and not new.hard,
        "can no longer fail": new.cannot_fail and not old.cannot_fail,
        f"takes {new.samples} samples, not {old.samples}": new.samples < old.samples,
    }
    return [way for way, applies in ways.items() if applies]
