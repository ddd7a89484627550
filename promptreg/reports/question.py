"""What a case asked, in a form that leads a row."""

import contextlib
import json
from typing import Protocol

from promptreg.data import as_text
from promptreg.text import clip

_ASKING = ("input", "question", "query", "message", "user_input", "prompt")


class _Asked(Protocol):
    @property
    def input(self) -> str: ...


def variables(case: _Asked) -> dict[str, str]:
    """The question first and then the shortest, so that a long document hides nothing."""
    given = {"input": case.input}
    if case.input.startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            given = {name: as_text(value) for name, value in json.loads(case.input).items()}
    return dict(sorted(given.items(), key=lambda item: (item[0] not in _ASKING, len(item[1]))))


def question(case: _Asked, limit: int) -> str:
    """Its one variable, or all of them with their names. Only the first is given more than a glance."""
    (first, text), *others = variables(case).items() or [("", "")]
    if not others:
        return clip(text, limit)
    return clip(" · ".join([f"{first}: {text}", *(f"{name}: {clip(value, 60)}" for name, value in others)]), limit)
