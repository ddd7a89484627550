"""Saying what changed: in a prompt, and in how strictly it is tested."""

import difflib
import json
from typing import NamedTuple

from msgspec import structs

from promptreg.core.case import Case
from promptreg.formats.baseline import PromptText
from promptreg.formats.run import Note
from promptreg.project.project import Project
from promptreg.project.prompts import Prompt
from promptreg.schema import Gate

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
    return reasons or ["its partials changed"]


def _documents(text: PromptText, path: str) -> dict[str, list[str]]:
    lines = [] if text.template == "jinja" else [f"template: {text.template}"]
    for message in text.messages:
        first, *rest = message.content[:-1] if message.content[1:] and not message.content[-1] else message.content
        if message.role == "text":
            lines += [first, *rest]
        else:
            lines += (
                [f"{message.role}:", *(f"  {line}" for line in (first, *rest))]
                if rest
                else [f"{message.role}: {first}"]
            )
    params = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in text.params.items()]
    return {path: lines, **text.partials, "params": params}


def prompt_diff(old: PromptText, new: PromptText, path: str) -> str:
    before, after = _documents(old, path), _documents(new, path)
    lines: list[str] = []
    for name in {**after, **before}:
        a, b = before.get(name, []), after.get(name, [])
        for group in difflib.SequenceMatcher(None, a, b, autojunk=False).get_grouped_opcodes(2) if a != b else []:
            lines.append(f"@@ {name} @@")
            for action, a_start, a_end, b_start, b_end in group:
                lines += [(" " if action == "equal" else "-") + line for line in a[a_start:a_end]]
                lines += ["+" + line for line in b[b_start:b_end] if action != "equal"]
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
