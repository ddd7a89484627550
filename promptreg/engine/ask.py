"""The one way to ask a helper model, such as the judge, for JSON."""

from collections.abc import Callable
from typing import Any, TypeVar

from promptreg.core.data import digest, seed_for
from promptreg.core.trace import Answer, Request
from promptreg.engine.cache import Cache
from promptreg.models.connection import Connection

T = TypeVar("T")


def ask(
    model: Connection,
    messages: list[dict[str, Any]],
    schema: dict[str, Any],
    *,
    read: Callable[[Answer], T],
    cache: Cache,
    number: int = 0,
) -> T:
    """Ask a helper model for JSON of a schema, and return what `read` makes of the reply.

    The call counts against --max-calls, and its reply is cached. Another `number` gives another reply to the same
    messages. `read` raises EvaluationError for a reply that is of no use, and such a reply is not cached.
    """
    params = model.provider.plain_params()
    request = Request(messages=messages, params=params, seed=seed_for(messages, number), schema=schema)

    def usable_reply() -> Answer:
        reply = model.complete_structured(request)
        read(reply)
        return reply

    reply, _ = cache.once(digest(model.key, request), Answer, usable_reply, model.lifetime, keep=model.cached)
    model.saw(reply)
    return read(reply)
