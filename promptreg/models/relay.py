"""Passing an app's call on to its model, in the app's own protocol and with the model's key."""

import re
from typing import Any

from msgspec import structs

from promptreg.core.errors import FilteredError, RejectedError
from promptreg.core.redact import scrub
from promptreg.core.trace import Answer, Relayed, RelayedAnswer
from promptreg.models import protocols
from promptreg.models.base import Provider
from promptreg.models.local import Local
from promptreg.models.openai import OpenAI
from promptreg.models.transport import HttpReply
from promptreg.models.web import WebProvider
from promptreg.project.config import expand

_USAGE_EVENT = re.compile(r'(?m)^data:(?=.*"choices": ?\[\])(?=.*"usage").*\r?\n\r?\n?')
_CHARSET = re.compile(r"(?i)charset=[^;]*")


def relay(provider: Provider, request: Relayed) -> RelayedAnswer:
    """Send an app's request for a chat or an embedding, and return both the answer and the reply for the app.

    A content filter's refusal is the app's to handle. Any other failure is raised, as it is for a prompt.
    """
    protocol = protocols.protocol_of(request.path)
    body = _with_model_and_seed(provider, request, protocol)
    stream_options = body.get("stream_options") or {}
    adds_usage = protocol == protocols.CHAT and body.get("stream") and not stream_options.get("include_usage")
    if adds_usage:
        body["stream_options"] = stream_options | {"include_usage": True}

    server = _server_of(provider)
    reply = _send(server, "POST", protocol or request.path, body, request.headers)
    content = scrub(reply.text())
    if not reply.is_success:
        error = server.web.error_of(reply)
        if not isinstance(error, FilteredError):
            raise error
        return RelayedAnswer(refused=True, finish_reason="content_filter", status=reply.status, content=content)

    streamed = content.lstrip().startswith(("data:", "event:", ":"))
    if protocol:
        answer = protocols.answer_of(protocol, content, streamed=streamed)
    else:
        answer = Answer(output="(passed through)")
    if adds_usage:  # the app did not ask for the last event, which has no choices and could trip it up
        content = _USAGE_EVENT.sub("", content)
    content_type = "text/event-stream" if streamed else _content_type(reply)
    return RelayedAnswer(**structs.asdict(answer), content=content, content_type=content_type)


def pass_on(provider: Provider, method: str, path: str, body: Any, headers: dict[str, str]) -> HttpReply:
    """Send any other request of an app, and return the reply unread."""
    server = _server_of(provider)
    reply = _send(server, method, path, body, headers)
    if reply.redirect_message:  # the app is not given the reply's headers, so it could not follow
        raise RejectedError(str(server.web.error_of(reply)))
    return reply


def _with_model_and_seed(provider: Provider, request: Relayed, protocol: str | None) -> dict[str, Any]:
    """Return the app's body with the model that the config names, and with a seed unless it has one."""
    body = dict(request.body)
    if protocol and provider.settings.model:
        body["model"] = expand(provider.settings.model)
    if protocol == protocols.CHAT and request.seed is not None:
        body.setdefault("seed", request.seed)
    return body


def _server_of(provider: Provider) -> WebProvider:
    server = provider.server() if isinstance(provider, Local) else provider
    assert isinstance(server, WebProvider)
    return server


def _send(server: WebProvider, method: str, path: str, body: Any, headers: dict[str, str]) -> HttpReply:
    """Send to the path that follows /v1. No path can lead to another server than the model's."""
    if not isinstance(server, OpenAI):  # the other providers' addresses need not end in /v1
        path = f"../v1/{path}"
    return server.web.send(method, path, body, headers)


def _content_type(reply: HttpReply) -> str:
    """Return the content type for the app, which gets the text in UTF-8 whatever the server sent."""
    return _CHARSET.sub("charset=utf-8", reply.headers.get("content-type", "application/json"))
