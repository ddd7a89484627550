"""The model calls of one sample, as the recorder hands them in."""

import contextlib
import json
import re
import secrets
import threading
import time
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from promptreg.core.app_calls import AppReply, AppRequest, Relayed, RelayedAnswer
from promptreg.core.case import Case
from promptreg.core.data import map_texts
from promptreg.core.errors import EvaluationError, ForgottenError, RejectedError
from promptreg.core.text import count, well_formed
from promptreg.core.trace import Step
from promptreg.models import protocols
from promptreg.models.failures import failure
from promptreg.models.relay import answer_in
from promptreg.models.routes import Route
from promptreg.targets.app.call_identity import CallIdentifier
from promptreg.targets.app.vendors import Destination, OwnServers, destination_of, own_address
from promptreg.targets.chat import AskModel
from promptreg.targets.omissions import body_without
from promptreg.targets.variant import AppVariant

_OUTAGE_STATUSES = (401, 402, 408, 429)  # below 500, these say that the model cannot be had, whatever was asked
_ID_IN_A_REPLY = re.compile(r'"id": ?"([^"\\]{4,})"')
_SAYS_IT_IS_GONE = re.compile(rb"(?i)previous.response|not.found|expired")


def refusal(status: int, problem: str) -> AppReply:
    """Return an error reply of promptreg's own, in a form that both OpenAI's and Anthropic's SDKs read."""
    body = {"type": "error", "error": {"type": "invalid_request_error", "message": f"promptreg: {problem}"}}
    return AppReply(status, {"content-type": "application/json"}, json.dumps(body).encode())


class Tape:
    """Gets the model's replies to the calls of one sample, and keeps those calls.

    `error` ends the sample as an error, whatever the app makes of it. `failure` ends it as failed, since it ran out of
    steps. `rejected` is a request that the model would not take. It counts unless a later call gets an answer.
    `queued_seconds` is how long the calls have waited to be sent.
    """

    def __init__(self, ask: AskModel, variant: AppVariant, case: Case, max_steps: int) -> None:
        self.id = secrets.token_hex(8)
        self.error: Exception | None = None
        self.rejected: RejectedError | None = None
        self.failure: str | None = None
        self.calls_under_way = 0
        self.queued_seconds = 0.0
        self._progress_under_way = 0
        self._last_activity = time.monotonic()
        self._seen: set[int] = set()  # hashes of the requests that were no chat
        self._ask = ask
        self._variant = variant
        self._case = case
        self._max_steps = max_steps
        self._lock = threading.Lock()
        self._identifier = CallIdentifier(case, variant.app.volatile)
        self._calls: list[Step | None] = []  # None holds the place of a call that has no answer
        self._in_background: dict[str, int] = {}  # the places of unfinished responses, by the path that fetches each

    @property
    def calls(self) -> list[Step]:
        """The answered calls, in the order in which they were made."""
        return [call for call in self._calls if call]

    @property
    def has_ended(self) -> bool:
        return bool(self.error or self.failure)

    @property
    def idle_seconds(self) -> float:
        """The time since the app was given a turn, or last made progress. It is 0 while it waits for the model."""
        return 0 if self._progress_under_way else time.monotonic() - self._last_activity

    def note_activity(self) -> None:
        self._last_activity = time.monotonic()

    @contextlib.contextmanager
    def call_under_way(self) -> Iterator[None]:
        with self._lock:
            self.calls_under_way += 1
        try:
            yield
        finally:
            with self._lock:
                self.calls_under_way -= 1

    def reply(self, request: AppRequest) -> AppReply:
        """Return the reply to one of the app's requests. It is the server's, unless the server gave none."""
        route = Route.of(request)
        with self._lock:
            is_progress = self._is_progress(request, route)
            self._progress_under_way += is_progress
        try:
            body = _json_object(request.content) if route.protocol or route.is_embedding else None
            return self._pass_on(request, route) if body is None else self._relay(request, route, body)
        except Exception as error:
            return self._failed(error, refusal(400, str(error)))
        finally:
            with self._lock:
                if is_progress:
                    self.note_activity()
                self._progress_under_way -= is_progress

    def _is_progress(self, request: AppRequest, route: Route) -> bool:
        """False for polling, which may never end: a GET, or a repeat of a call that `max_steps` does not count."""
        if request.method == "GET":
            return False
        if route.protocol:
            return True
        sent = hash((request.path, request.content))
        is_new = sent not in self._seen
        self._seen.add(sent)
        return is_new

    def _failed(self, error: Exception, reply: AppReply) -> AppReply:
        """Keep an error, and return the reply that tells the app of it."""
        if isinstance(error, RejectedError) and not isinstance(error, ForgottenError):
            self.rejected = error
            return reply
        self.error = self.error or error
        return structs.replace(reply, headers=reply.headers | {"x-should-retry": "false"})  # the sample has ended

    def _pass_on(self, request: AppRequest, route: Route) -> AppReply:
        """Send a request that is no call for a model to its server, with no cache and no record."""
        destination = destination_of(self._variant, route)
        own_reply = None if destination.speaks_it else self._ask_own_server(request, route)
        if own_reply:
            return own_reply
        reply = self._ask.connection(destination.model).pass_on(request)
        is_failed_call = route.protocol and reply.status >= 400  # one whose body could not be read
        if _is_outage(reply.status) or is_failed_call:
            return self._failed(failure(reply.status, reply.content.decode(errors="replace"), reply.headers), reply)
        if self._is_about_a_forgotten_reply(request, reply):
            return self._failed(ForgottenError(f"the server no longer has {route.rest}."), reply)
        if request.method == "GET" and reply.status == 200 and route.rest in self._in_background:
            return self._after_poll(route.rest, destination.model, reply)
        return reply

    def _after_poll(self, path: str, model: str, reply: AppReply) -> AppReply:
        """Once a response in the background is finished, make it the answer of the call that began it."""
        try:
            answer = answer_in(protocols.RESPONSES, reply.content.decode(errors="replace"))
        except EvaluationError as error:
            return self._failed(error, reply)
        place = None if answer.background_id else self._in_background.pop(path, None)
        if place is not None:
            call = self._calls[place]
            assert call
            self._calls[place] = structs.replace(call, answer=self._ask.connection(model).count_late(answer))
        return reply

    def _ask_own_server(self, request: AppRequest, route: Route) -> AppReply | None:
        """Return the reply of the server that the app's SDK would call by itself, if the app has a key for that."""
        address = own_address(self._variant, route.vendor)
        if address is None:
            return None
        servers: OwnServers = self._ask.shared(OwnServers)
        reply = servers.send(address, request, self._variant.project.config.timeout)
        if not _is_outage(reply.status):
            return reply
        problem = f"the app called {route.rest} at {route.vendor} with its own key, and got HTTP {reply.status}."
        return self._failed(EvaluationError(problem), reply)

    def _relay(self, request: AppRequest, route: Route, body: dict[str, Any]) -> AppReply:
        """Get the reply to a chat or embeddings call from the cache or the model. Only a chat call is a step."""
        destination = destination_of(self._variant, route, body.get("model"))
        if route.is_embedding and not destination.speaks_it:
            return self._pass_on(request, route)
        if self._variant.omitted and route.protocol:
            body = body_without(self._variant.omitted, route.protocol, body)
            request = structs.replace(request, content=json.dumps(body).encode())
        readable = map_texts(body, well_formed)
        with self._lock:
            place = len(self._calls)
            if route.protocol and place >= self._max_steps:
                self.failure = f"it still calls the model after {count(place, 'step')}, which is max_steps"
                return refusal(400, self.failure)
            if route.protocol:
                self._calls.append(None)
            identity = self._identifier.identify(request, route, readable)
        relayed = Relayed(
            messages=_messages_in(readable, route),
            params=_params_in(readable, route),
            sent=request,
            body=body,
            known_as=identity,
            model=destination.model,
            sent_model=destination.sent_model,
            needs_tokens=self._needs_tokens(destination) if route.protocol else destination.is_for_embeddings,
        )
        started = time.perf_counter()
        try:
            call = self._ask(relayed)
        except EvaluationError as error:
            if not relayed.failed_replies:
                raise
            return self._after_failed_call(request, route, error, relayed.failed_replies[-1])
        answer = call.answer
        assert isinstance(answer, RelayedAnswer)
        if route.protocol:
            self._calls[place] = call
            self.rejected = None
            with_the_model = 0 if call.cached else answer.latency or 0
            self.queued_seconds += time.perf_counter() - started - with_the_model
        if answer.background_id:
            self._in_background[f"{protocols.RESPONSES}/{answer.background_id}"] = place
        return answer.reply

    def _after_failed_call(self, request: AppRequest, route: Route, error: Exception, reply: AppReply) -> AppReply:
        if self._is_about_a_forgotten_reply(request, reply):
            return self._failed(ForgottenError(str(error)), reply)
        if reply.status == 404 and not destination_of(self._variant, route).speaks_it:
            advice = f"None of the app's models speaks its protocol. List one of the provider {route.vendor} too."
            unspoken = RejectedError(f"the app called {route.rest}, and got HTTP 404. {advice}")
            return self._ask_own_server(request, route) or self._failed(unspoken, reply)
        return self._failed(error, reply)

    def _is_about_a_forgotten_reply(self, request: AppRequest, reply: AppReply) -> bool:
        """True if the server cannot find something, and the request has an id that came from the cache."""
        is_gone = reply.status == 404 or (reply.status == 400 and _SAYS_IT_IS_GONE.search(reply.content))
        if not is_gone:
            return False
        cached = [call.answer.content for call in self.calls if call.cached and isinstance(call.answer, RelayedAnswer)]
        sent = request.path + request.content.decode("latin-1")
        return any(found in sent for found in _ID_IN_A_REPLY.findall("".join(cached)))

    def _needs_tokens(self, destination: Destination) -> bool:
        """True if the config has a price for the model, or a limit on what this case costs."""
        project = self._variant.project
        has_price = project.config.model(destination.model).price is not None
        limits_growth = project.gate(self._variant.subject, self._case).max_cost_growth is not None
        return has_price or limits_growth or any(check.type.endswith("cost") for check in self._case.spec.all_checks)


def _is_outage(status: int) -> bool:
    return status >= 500 or status in _OUTAGE_STATUSES


def _json_object(content: bytes) -> dict[str, Any] | None:
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return body if isinstance(body, dict) else None


def _messages_in(body: dict[str, Any], route: Route) -> list[dict[str, Any]]:
    """Return a request's messages as traces have them. If they are malformed, it is for the server to say so."""
    try:
        messages = protocols.messages_of(route.protocol, body) if route.protocol else []
    except (LookupError, TypeError, AttributeError):
        return []
    return [message.as_dict() for message in messages]


def _params_in(body: dict[str, Any], route: Route) -> dict[str, Any]:
    """Return the model and the tools that a request asks for. At Azure, the deployment decides the model."""
    params: dict[str, Any] = {key: body[key] for key in ("model", "tools") if key in body}
    if route.deployment:
        params["model"] = route.deployment
    return params
