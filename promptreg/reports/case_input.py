"""A case's input, in a form short enough to lead a row."""

import contextlib
import json

from promptreg.core.data import as_text
from promptreg.core.text import clip

# The names that users give to the variable that holds the question.
_QUESTION_NAMES = ("input", "question", "query", "message", "user_input", "prompt")
_OTHER_VARIABLE_LENGTH = 60  # enough to tell one case from another


def variables(case_input: str) -> dict[str, str]:
    """The variables of an input: the question first and then the shortest, so that a long document hides nothing.

    A run stores several variables as one JSON object.
    """
    values = {"input": case_input}
    if case_input.startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            values = {name: as_text(value) for name, value in json.loads(case_input).items()}
    names = sorted(values, key=lambda name: (name not in _QUESTION_NAMES, len(values[name])))
    return {name: values[name] for name in names}


def short_input(case_input: str, limit: int) -> str:
    """An input's one variable, or all of them with their names. All but the first are cut short."""
    values = variables(case_input)
    if not values:
        return ""
    first, *others = values
    if not others:
        return clip(values[first], limit)
    parts = [f"{first}: {values[first]}"]
    parts += [f"{name}: {clip(values[name], _OTHER_VARIABLE_LENGTH)}" for name in others]
    return clip(" · ".join(parts), limit)
