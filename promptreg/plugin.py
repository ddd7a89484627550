"""The names that plugins use. A check is a function from a Context to a Score; a provider subclasses Provider."""

from promptreg.checks.base import Context, Score
from promptreg.errors import EvaluationError, FatalError, TransientError
from promptreg.providers.base import Provider
from promptreg.results import Answer, Identity, Request, ToolCall

__all__ = [
    "Answer",
    "Context",
    "EvaluationError",
    "FatalError",
    "Identity",
    "Provider",
    "Request",
    "Score",
    "ToolCall",
    "TransientError",
]
