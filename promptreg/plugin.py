"""The names that plugins use. A check is a function from a Context to a Score; a provider subclasses Provider."""

from promptreg.checks.base import Context, Score, check
from promptreg.errors import EvaluationError, FatalError, RejectedError, TransientError
from promptreg.providers.base import Provider, Setup
from promptreg.results import Answer, Identity, Request, ToolCall

__all__ = [
    "Answer",
    "Context",
    "EvaluationError",
    "FatalError",
    "Identity",
    "Provider",
    "RejectedError",
    "Request",
    "Score",
    "Setup",
    "ToolCall",
    "TransientError",
    "check",
]
