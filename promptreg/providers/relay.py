"""Passing an app's call on to its model, in the app's own protocol and with the model's key."""

import re
from typing import Any

from msgspec import structs

from promptreg.core.trace import Answer, Relayed, RelayedAnswer
from promptreg.errors import FilteredError
from promptreg.project.config import expand
from promptreg.providers import protocols
from promptreg.providers.base import Provider
from promptreg.providers.local import Local
from promptreg.providers.openai import OpenAI
from promptreg.providers.web import WebProvider, failure
from promptreg.redact import scrub


def relay(provider: Provider, request: Relayed) -> RelayedAnswer:
    """A content filter's refusal is the app's to handle; any other failure is raised, as for a prompt."""
    protocol = protocols.protocol_of(request.path)
    body = dict(request.body)
    if protocol and provider.settings.model:
        body["model"] = expand(provider.settings.model)
    if protocol == protocols.CHAT and request.seed is not None:
        body.setdefault("seed", request.seed)
    options = body.get("stream_options") or {}
    adds_usage = protocol == protocols.CHAT and body.get("stream") and not options.get("include_usage")
    body |= {"stream_options": options | {"include_usage": True}} if adds_usage else {}
    status, headers, raw = pass_on(provider, "POST", protocol or request.path, body, request.headers)
    content = scrub(raw.decode(errors="replace"))
    kind = headers.get("content-type", "application/json")
    if status >= 300:
        error = failure(status, content, headers)
        if not isinstance(error, FilteredError):
            raise error
        return RelayedAnswer(refused=True, finish_reason="content_filter", status=status, content=content)
    streamed = content.lstrip().startswith(("data:", "event:", ":"))
    answer = (
        protocols.answer_of(protocol, content, streamed=streamed) if protocol else Answer(output="(passed through)")
    )
    if adds_usage:  # the app did not ask for the last event, which has no choices and could trip it up
        content = re.sub(
            r'(?m)^data:.*"choices": ?\[\].*"usage".*\r?\n\r?\n?|^data:.*"usage".*"choices": ?\[\].*\r?\n\r?\n?',
            "",
            content,
        )
    return RelayedAnswer(
        **structs.asdict(answer), content=content, content_type="text/event-stream" if streamed else kind
    )


def pass_on(provider: Provider, method: str, path: str, body: Any, headers: dict[str, str]) -> tuple[int, Any, bytes]:
    """`path` is what follows /v1. It can lead to no other server than the model's."""
    server = provider.server() if isinstance(provider, Local) else provider
    assert isinstance(server, WebProvider)
    return server.web.send(method, path if isinstance(server, OpenAI) else f"../v1/{path}", body, headers)
