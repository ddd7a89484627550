"""The inputs on which checks are learnt and proven: a prompt's cases, and new ones from a log or the author."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import UNSET

from promptreg.core.case import Case
from promptreg.core.data import as_text, plain
from promptreg.core.errors import ProjectError
from promptreg.core.redact import scrub
from promptreg.core.schema import FILE_PREFIX, CaseSpec, Turn
from promptreg.core.text import likeness
from promptreg.project.cases import make_case
from promptreg.targets.variant import Variant

_NEAR_COPY = 0.85  # the likeness from which two texts are the same input
_ACTIVE = re.compile(rf"\{{\{{|\{{%|{FILE_PREFIX}")  # what would make a value a template or the name of a file


@dataclass(frozen=True, eq=False)
class Input:
    """A case to try checks on. `question` is what it asks, as a case file has it, without its id or checks.

    One that `is_new` is in no file yet. `aim` is the index of the instruction that the author wrote it for.
    """

    case: Case
    question: dict[str, Any]
    is_new: bool = False
    aim: int | None = None


def existing_input(case: Case) -> Input:
    spec = case.spec
    asked = CaseSpec(
        input=spec.input,
        vars=spec.vars,
        history=spec.history,
        turns=[Turn(user=turn.user) for turn in spec.turns],
        tools=spec.tools,
        max_steps=spec.max_steps,
        transform=spec.transform,
        dialect=spec.dialect,
        written_by=spec.written_by,
    )
    return Input(case, msgspec.to_builtins(asked, enc_hook=plain))


def new_input(variant: Variant, question: dict[str, Any], aim: int | None = None) -> Input | None:
    """Return an input that is in no file, or None if the variant cannot run it."""
    try:
        case = make_case(question, variant.project)
    except ProjectError:
        return None
    return Input(case, question, is_new=True, aim=aim) if variant.can_run(case) else None


def texts_of(case: Case) -> dict[str, str]:
    """Return those of a case's variables that are written out as plain text, which the author can write too."""
    written = dict(case.spec.vars)
    if case.spec.input is not UNSET or case.spec.turns:
        written["input"] = case.vars["input"] if case.spec.turns else case.spec.input
    return {name: text for name, text in written.items() if isinstance(text, str) and is_inert(text)}


def question_like(pattern: Input | None, texts: dict[str, str]) -> dict[str, Any]:
    """Return a question with these texts, and with the pattern's other variables and its stubbed tools."""
    kept = pattern.question if pattern else {}
    variables = dict(kept.get("vars", {}))
    if "input" in kept:
        variables["input"] = kept["input"]
    variables |= texts
    question = variables if list(variables) == ["input"] else {"vars": variables}
    return question | {key: kept[key] for key in ("tools", "max_steps") if key in kept}


def is_inert(value: Any) -> bool:
    """True if a value is only data in a case file: it holds no template, no file's name and no secret."""
    if isinstance(value, dict):
        return is_inert([*value, *value.values()])
    if isinstance(value, list):
        return all(map(is_inert, value))
    return not isinstance(value, str) or (not _ACTIVE.search(value) and scrub(value) == value)


def is_near_copy(text: str, others: Iterable[str]) -> bool:
    return any(likeness(text.casefold(), other.casefold()) >= _NEAR_COPY for other in others)


def words_of(case: Case) -> str:
    """Return all of a case's variables as one text."""
    return "\n".join(map(as_text, case.vars.values()))


def nearest_first(inputs: Sequence[Input], index: int, instruction: str) -> list[Input]:
    """Return inputs by how likely an instruction is to matter: those aimed at it, then those that share its words."""
    stems = _stems(instruction)
    return sorted(inputs, key=lambda one: (one.aim != index, -len(stems & _stems(words_of(one.case)))))


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.casefold())}
