"""Passing an app's request on to its model's server. Only the key, the seed and the model's name are changed."""

import json
import re
from typing import Any

from msgspec import structs

from promptreg.core.app_calls import AppReply, AppRequest, Relayed, RelayedAnswer
from promptreg.core.errors import EvaluationError, FilteredError, RejectedError
from promptreg.core.redact import SECRET_NAME, concealed
from promptreg.core.trace import Answer
from promptreg.models import protocols
from promptreg.models.base import Provider
from promptreg.models.local import Local
from promptreg.models.openai import OpenAI
from promptreg.models.replies import expecting, require_finished
from promptreg.models.routes import Route, target_of
from promptreg.models.transport import HttpReply
from promptreg.models.web import WebProvider

KEY_HEADERS = ("authorization", "x-api-key", "api-key")
# These describe one connection, and the recorder has one on each side.
_CONNECTION_HEADERS = ("connection", "keep-alive", "transfer-encoding", "content-length", "te", "trailer", "upgrade")
_NOT_SENT_ON = (*_CONNECTION_HEADERS, "host", "accept-encoding", "expect", "x-promptreg-sample")
_NOT_SENT_BACK = (*_CONNECTION_HEADERS, "content-encoding", "set-cookie")  # a cookie must not reach the cache
_USAGE_EVENT = re.compile(rb'(?m)^data:(?=.*"choices": ?\[\])(?=.*"usage").*\r?\n\r?\n?')
_UNFINISHED = ("queued", "in_progress")


def relay(provider: Provider, request: Relayed) -> RelayedAnswer:
    """Send an app's request for a chat or an embedding, and return both the answer and the reply for the app.

    A reply that is no answer is raised, as it is for a prompt, and is added to the request's `failed_replies`.
    """
    route = Route.of(request.sent)
    body = _with_model_and_seed(request, route)
    adds_usage = _lacks_usage(request, route)
    if adds_usage:
        body["stream_options"] = (body.get("stream_options") or {}) | {"include_usage": True}
    sent = request.sent if body == request.body else structs.replace(request.sent, content=_encoded(body))
    server = _server_of(provider)
    reply = _send(server, sent, request.sent_model)
    for_app = reply_for_app(reply)
    try:
        answer = _read_reply(reply, request, route, server)
    except FilteredError:  # a content filter's refusal is the app's to handle
        answer = RelayedAnswer(refused=True, finish_reason="content_filter")
    except EvaluationError:
        request.failed_replies.append(for_app)
        raise
    # The app did not ask for the last event, which has no choices and could trip it up.
    content = _USAGE_EVENT.sub(b"", reply.content) if adds_usage else reply.content
    usual_type = "text/event-stream" if _is_streamed(reply.text()) else "application/json"
    headers = {"content-type": usual_type} | for_app.headers  # without one, Node's SDKs do not read the reply
    return structs.replace(answer, status=reply.status, headers=headers, content=content.decode("latin-1"))


def pass_on(provider: Provider, request: AppRequest) -> AppReply:
    """Send any other request of an app, and return the reply unread."""
    return reply_for_app(_send(_server_of(provider), request, model=None))


def headers_for_server(request: AppRequest) -> dict[str, str]:
    return {name: value for name, value in request.headers.items() if name not in _NOT_SENT_ON}


def reply_for_app(reply: HttpReply) -> AppReply:
    reply.headers.encoding = "latin-1"  # which the recorder writes, so each byte comes back as it was
    headers = {name: value for name, value in reply.headers.items() if name not in _NOT_SENT_BACK}
    if reply.location:  # a relative one would lead to the recorder
        headers["location"] = reply.location
    return AppReply(reply.status, headers, reply.content)


def answer_in(protocol: str, text: str) -> RelayedAnswer:
    """Return the answer in a reply. A paused turn, or a response that is yet to be made, is the app's to go on with."""
    is_streamed = _is_streamed(text)
    if protocol == protocols.RESPONSES and not is_streamed:
        with expecting("a response", text):
            response = json.loads(text)
            if response.get("status") in _UNFINISHED:
                return RelayedAnswer(background_id=response["id"], may_be_cached=False)
    answer = protocols.answer_of(protocol, text, streamed=is_streamed)
    if answer.finish_reason != "pause_turn":
        require_finished(answer.finish_reason)
    # A stream has its text in pieces, where the cache would not find a secret to conceal.
    may_be_in_pieces = is_streamed or protocol in protocols.OLLAMA
    splits_a_secret = may_be_in_pieces and concealed(answer.shown) != answer.shown
    return RelayedAnswer(**structs.asdict(answer), may_be_cached=not splits_a_secret)


def _is_streamed(text: str) -> bool:
    return text.lstrip().startswith(("data:", "event:", "id:", "retry:", ":"))


def _read_reply(reply: HttpReply, request: Relayed, route: Route, server: WebProvider) -> RelayedAnswer:
    if not reply.is_success:
        error = server.web.error_of(reply)
        is_missing = reply.status in (404, 405)  # the app may fall back on another model or route, so the run goes on
        raise RejectedError(str(error)) if is_missing else error
    if not route.protocol:
        counted = _embedding_usage(reply) if request.needs_tokens else Answer()
        return RelayedAnswer(output="(passed through)", model=counted.model, input_tokens=counted.input_tokens)
    answer = answer_in(route.protocol, reply.text())
    if request.body.get("conversation"):  # the server keeps it, so it has to see each call
        return structs.replace(answer, may_be_cached=False)
    return answer


def _embedding_usage(reply: HttpReply) -> Answer:
    with expecting("a list of embeddings", reply.text()):
        embeddings = reply.json()
        usage = embeddings.get("usage") or {}
        tokens = usage.get("prompt_tokens") or usage.get("total_tokens") or embeddings.get("prompt_eval_count")
        return Answer(model=embeddings.get("model"), input_tokens=tokens)


def _with_model_and_seed(request: Relayed, route: Route) -> dict[str, Any]:
    """Return the app's body with the model that the config names, and with a seed unless it has one."""
    body = dict(request.body)
    if request.sent_model:
        body["model"] = request.sent_model
    if request.seed is None:
        return body
    if route.protocol == protocols.CHAT:
        body.setdefault("seed", request.seed)
    elif route.protocol in protocols.OLLAMA:
        body["options"] = {"seed": request.seed} | (body.get("options") or {})
    return body


def _lacks_usage(request: Relayed, route: Route) -> bool:
    """True for a streamed chat whose tokens are needed, but which the server counts only when it is asked to."""
    if not (request.needs_tokens and route.protocol == protocols.CHAT and request.body.get("stream")):
        return False
    stream_options = request.body.get("stream_options") or {}
    return not stream_options.get("include_usage")


def _encoded(body: dict[str, Any]) -> bytes:
    """Return a body as JSON. Half of a surrogate pair, which a text cut in JavaScript may end with, is escaped."""
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def _server_of(provider: Provider) -> WebProvider:
    server = provider.server() if isinstance(provider, Local) else provider
    assert isinstance(server, WebProvider)
    return server


def _send(server: WebProvider, request: AppRequest, model: str | None) -> HttpReply:
    """Send a request with the model's key in place of the app's. No path can lead to another server."""
    configured_keys = [name.lower() for name in server.settings.headers if re.search(SECRET_NAME, name)]
    replaced = (*KEY_HEADERS, *configured_keys)
    headers = {name: value for name, value in headers_for_server(request).items() if name not in replaced}
    target = target_of(request, server.web.url, adds_v1=not isinstance(server, OpenAI), model=model)
    return server.web.forward(request.method, target, headers, request.content)
