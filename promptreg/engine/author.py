"""The author: the model that proposes inputs, checks and lines of a prompt. What it writes is only ever data."""

from typing import Any

from promptreg.checks.jsontext import embedded
from promptreg.core.errors import BudgetError, EvaluationError, FatalError
from promptreg.core.redact import scrub
from promptreg.core.trace import Answer
from promptreg.engine.ask import ask
from promptreg.engine.models import ModelPool
from promptreg.targets.variant import Variant

LONGEST_PROMPT = 8000  # characters of a prompt that the author is shown
LONGEST_SHOWN = 400  # of an input, an answer or a reason


def author_of(variant: Variant) -> str | None:
    """Return the name of the author among the config's models. An application cannot stand in for one."""
    config = variant.project.config
    name = config.author or config.judge or variant.model
    return None if config.model(name).is_application else name


class AuthorModel:
    """A model of the config that is asked for JSON objects. `name` is what marks its work."""

    def __init__(self, pool: ModelPool, model: str) -> None:
        self._cache = pool.cache
        self._model = pool.connection(pool.head, model)
        self.name = self._model.identity.file or self._model.identity.model or model
        self.was_cut_off = False

    def ask(self, task: str, schema: dict[str, Any], number: int = 0) -> dict[str, Any]:
        """Return the JSON object in the reply, which is empty if there is none."""
        messages = [{"role": "user", "content": scrub(task)}]
        try:
            return ask(self._model, messages, schema, read=self._object_in, cache=self._cache, number=number)
        except (BudgetError, FatalError):
            raise
        except EvaluationError:
            return {}

    def _object_in(self, reply: Answer) -> dict[str, Any]:
        self.was_cut_off |= reply.finish_reason == "length"
        for value in embedded(reply.output):
            if isinstance(value, dict):
                return value
        raise EvaluationError("the author's reply has no JSON object.")


def object_of(properties: dict[str, Any]) -> dict[str, Any]:
    """Return the schema of an object with just these properties."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
