"""A model of the config, ready to be called: checked, retried, counted, and its answers cleaned."""

import contextlib
import itertools
import json
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import structs

from promptreg.core.message import ToolCall
from promptreg.core.trace import Answer, Relayed, RelayedAnswer, Request
from promptreg.data import as_text, digest
from promptreg.errors import (
    BudgetError,
    EvaluationError,
    FatalError,
    FilteredError,
    PromptregError,
    RejectedError,
    TransientError,
)
from promptreg.formats.identity import Identity
from promptreg.formats.run import Usage
from promptreg.project.config import expand
from promptreg.project.prices import pricing
from promptreg.project.project import Project
from promptreg.providers.base import Provider, Setup
from promptreg.providers.reasoning import without_reasoning
from promptreg.providers.replies import require_finished
from promptreg.providers.retries import Retrier
from promptreg.providers.web import DeniedError
from promptreg.providers.weights import with_weights
from promptreg.redact import SECRET_NAME, public_flags, public_name, remember_secret, scrub
from promptreg.registry import PROVIDERS
from promptreg.text import well_formed

T = TypeVar("T")
UNPINNED_LIFETIME = 24 * 3600.0


class Budget:
    """The `calls` of one run, over all models. The limit is on requests, so each retry counts against it."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._lock = threading.Lock()
        self._requests = self.calls = 0

    def spend(self, *, retry: bool = False) -> None:
        with self._lock:
            if self._limit is not None and self._requests >= self._limit:
                raise BudgetError(f"--max-calls {self._limit} ran out before a decision. Raise it.")
            self._requests += 1
            self.calls += not retry


class Connection:
    """Making one is the self-check: it raises FatalError unless the model answers and is what `expect` says."""

    def __init__(self, project: Project, name: str, budget: Budget) -> None:
        config = project.config
        self.name = name
        self.settings = project.config.model(name)
        self._budget = budget
        self._retrier = Retrier(config.concurrency, config.retries)
        self._lock = threading.Lock()
        self._usage = Usage(model=name, calls=0, input_tokens=0, output_tokens=0)
        self._takes_schemas = True
        self._served: Counter[tuple[str | None, str | None]] = Counter()
        self._home = project.root
        setup = Setup(name, self.settings, config.timeout, self._home, project.checkout, budget.spend)
        remember_secret(os.environ.get(self.settings.api_key_env or "", "").strip())  # an application may echo it too
        with self._named_errors():
            self.provider: Provider = PROVIDERS.get(self.settings.provider)(setup)
            known = self._configured(project.watched.fingerprint(name))
            try:
                self.identity = Retrier(1, config.retries).run(lambda: self.provider.identify(known))
            except TransientError as error:
                raise FatalError(str(error)) from None
        address = [expand(text or "") for text in (self.settings.base_url, self.settings.url, self.settings.model)]
        routing = [expand(text) for header, text in self.settings.headers.items() if not re.search(SECRET_NAME, header)]
        routing.append(expand(as_text(self.settings.body)))
        facts = structs.replace(self.identity, name="", sources={})
        self.key = digest(
            facts,
            project.model_fingerprint(name),
            project.watched.unwatched_imports(name),
            routing,
            None if facts.sha256 else address,
        )
        self.cached = self.provider.cached_by_default if self.settings.cache is None else self.settings.cache
        self.cost_of = pricing(self.settings, own_weights=bool(facts.sha256))
        self.lifetime = None if facts.sha256 else UNPINNED_LIFETIME

    def _configured(self, watched: str | None) -> Identity:
        settings = self.settings
        model = settings.model and scrub(public_name(expand(settings.model)))
        known = Identity(name=self.name, provider=settings.provider, model=model)
        known = known.learn("the files under `watch`", watch_fingerprint=watched)
        if settings.model_file and settings.provider != "local":
            path = self._home / Path(os.path.expanduser(expand(settings.model_file)))
            known = with_weights(known, path, "model_file in the config")
        return known.learn("server_flags in the config", flags=public_flags(expand(settings.server_flags or "")))

    def verify(self) -> None:
        expect = self.settings.expect
        identity = self.identity
        if (expect.model and not identity.served) or expect.system_fingerprint:  # only a reply tells these
            reply = self.complete(self.provider.greeting())
            identity = identity.learn("a reply", served=reply.model, system_fingerprint=reply.system_fingerprint)
        pins: dict[str, tuple[str | None, str | None, Callable[[str, str], bool]]] = {
            "sha256": (expect.sha256 and expect.sha256.lower(), identity.sha256, str.startswith),
            "model": (expect.model, identity.served, str.__eq__),
            "system_fingerprint": (expect.system_fingerprint, identity.system_fingerprint, str.__eq__),
            "build": (expect.build, identity.build, str.__contains__),
            "flags": (expect.flags, identity.flags, lambda actual, wanted: f" {wanted} " in f" {actual} "),
        }
        for key, (wanted, actual, agrees) in pins.items():
            if wanted and not (actual and agrees(actual, wanted)):
                raise FatalError(
                    f'model "{self.name}": expect.{key} is {wanted}, but the server\'s is {actual or "unknown"}. '
                    "Serve the expected model, or change `expect`."
                )

    def _retried(self, call: Callable[[], T]) -> T:
        tries = itertools.count()

        def attempt() -> T:
            self._budget.spend(retry=next(tries) > 0)
            return call()

        with self._named_errors():
            return self._retrier.run(attempt)

    def complete(self, request: Request) -> Answer:
        return self._retried(lambda: self._attempt(request))

    def complete_unretried(self, request: Request) -> Answer:
        """One attempt, outside the budget and the limit on concurrency, for load tests."""
        with self._named_errors():
            return self._attempt(request)

    def complete_structured(self, request: Request) -> Answer:
        """With the request's schema, unless the server turns out to have no structured output."""
        if self._takes_schemas:
            try:
                return self.complete(request)
            except RejectedError:
                pass
        answer = self.complete(structs.replace(request, schema=None))
        self._takes_schemas = False
        return answer

    def drops_tools(self, tools: Any) -> bool:
        with contextlib.suppress(DeniedError, TransientError):  # a gateway may deny whatever it does not know
            return self.provider.drops_tools(tools)
        return False

    def pass_on(self, method: str, path: str, body: Any, headers: dict[str, str]) -> tuple[int, Any, bytes]:
        """An app's call that is neither a chat nor an embedding, such as an upload. Its reply is not looked at."""
        from promptreg.providers.relay import pass_on

        return self._retried(lambda: pass_on(self.provider, method, path, body, headers))

    def saw(self, answer: Answer) -> None:
        """Note what a reply, fresh or cached, says of the model."""
        self._served[answer.model, answer.system_fingerprint] += 1

    def observed(self) -> Identity:
        """The identity with the served name and fingerprint that most replies gave."""
        if not self._served or self.identity.sha256:  # next to a hash they add nothing, and often name a path
            return self.identity
        (served, system), _ = max(self._served.items(), key=lambda seen: (seen[1], str(seen[0])))
        return self.identity.learn("the replies", served=served, system_fingerprint=system)

    def _attempt(self, request: Request) -> Answer:
        request = request if self.settings.seed and self.settings.api == "chat" else structs.replace(request, seed=None)
        began = datetime.now(UTC)
        started = time.perf_counter()
        try:
            answer = _relay(self.provider, request) if isinstance(request, Relayed) else self.provider.complete(request)
        except FilteredError:
            answer = Answer(refused=True, finish_reason="content_filter")
        latency = round(time.perf_counter() - started, 4)
        answer = structs.replace(
            _cleaned(answer), latency=latency, time=began.isoformat(timespec="seconds"), seed=request.seed
        )
        self._count(answer)
        require_finished(answer.finish_reason)
        return answer

    def embed(self, texts: list[str]) -> list[list[float]]:
        vectors, tokens = self._retried(lambda: self.provider.embed(texts))
        if len(vectors) != len(texts):
            raise EvaluationError(f'model "{self.name}": it gave {len(vectors)} vectors for {len(texts)} texts.')
        self._count(Answer(input_tokens=tokens))
        return vectors

    def _count(self, answer: Answer) -> None:
        cost = self.cost_of(answer)
        with self._lock:
            so_far = self._usage
            self._usage = Usage(
                model=self.name,
                calls=so_far.calls + 1,
                input_tokens=so_far.input_tokens + (answer.input_tokens or 0),
                output_tokens=so_far.output_tokens + (answer.output_tokens or 0),
                cost=so_far.cost if cost is None else round((so_far.cost or 0) + cost, 9),
            )

    def usage(self) -> Usage:
        return self._usage

    @contextlib.contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except EvaluationError as error:
            if not isinstance(error, BudgetError):
                error.args = (well_formed(scrub(f'model "{self.name}": {error}')),)
            raise
        except PromptregError:
            raise
        except Exception as error:  # a plugin's bug, or a reply of a shape that no server should send
            problem = scrub(f'model "{self.name}": the provider failed: {type(error).__name__}: {error}')
            raise EvaluationError(well_formed(problem)) from error


def _relay(provider: Provider, request: Relayed) -> Answer:
    from promptreg.providers.relay import relay  # it imports every protocol, which only an app needs

    return relay(provider, request)


def _cleaned(answer: Answer) -> Answer:
    """Fit to be stored: no reasoning, no echoed key, no path, and every field of its declared type."""
    fields = structs.asdict(answer)
    fields["output"] = well_formed(scrub(without_reasoning(answer.output)))
    fields["model"] = answer.model and well_formed(scrub(public_name(answer.model)))
    if answer.tool_calls:
        calls = [structs.asdict(ToolCall.from_dict(structs.asdict(call))) for call in answer.tool_calls]
        fields["tool_calls"] = json.loads(well_formed(scrub(json.dumps(calls, ensure_ascii=False))))
    return msgspec.convert(fields, RelayedAnswer if isinstance(answer, RelayedAnswer) else Answer, strict=False)
