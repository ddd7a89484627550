"""The names that plugins use. A check is a function from a Context to a Score; a provider subclasses Provider."""

from promptreg.checks.base import Context, Score, check
from promptreg.core.errors import EvaluationError, FatalError, RejectedError, TransientError
from promptreg.core.formats.identity import Identity
from promptreg.core.message import ToolCall
from promptreg.core.trace import Answer, Event, Request
from promptreg.models.base import Provider, Setup

__all__ = [
    "Answer",
    "Context",
    "EvaluationError",
    "Event",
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
