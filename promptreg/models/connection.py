"""A model of the config, ready to be called: checked, retried, counted, and its answers cleaned."""

import contextlib
import itertools
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, TypeVar

from msgspec import structs

from promptreg.core.app_calls import AppReply, AppRequest, Relayed
from promptreg.core.data import as_text, digest
from promptreg.core.errors import (
    BudgetError,
    EvaluationError,
    FatalError,
    FilteredError,
    PromptregError,
    RejectedError,
    TransientError,
)
from promptreg.core.formats.identity import Identity
from promptreg.core.formats.run import Usage
from promptreg.core.redact import SECRET_NAME, public_flags, remember_secret, scrubbed
from promptreg.core.registry import PROVIDERS
from promptreg.core.trace import Answer, Request
from promptreg.models.base import Provider, Setup
from promptreg.models.budget import Budget
from promptreg.models.cleaning import cleaned, storable
from promptreg.models.expectations import needs_a_reply, require_expected
from promptreg.models.failures import DeniedError
from promptreg.models.replies import require_finished
from promptreg.models.retries import Retrier
from promptreg.models.slots import Slots
from promptreg.models.weights import with_weights
from promptreg.project.config import expand, model_name
from promptreg.project.prices import pricing
from promptreg.project.project import Project

T = TypeVar("T")
_UNHASHED_LIFETIME = 24 * 3600.0  # seconds in the cache, since a model whose weights have no hash can change unseen
_ANSWER_VERSION = 2  # raised when more is read from a reply, so that no cached answer lacks it


class Connection:
    """One model of the config, for any number of threads. Making one asks the server what it runs.

    `key` stands for the model in the cache, `cached` says whether its answers go there, and `lifetime` for how long.
    `slots` orders its calls, if the server is llama.cpp.
    """

    def __init__(self, project: Project, name: str, budget: Budget) -> None:
        config = project.config
        self.name = name
        self.settings = config.model(name)
        self._budget = budget
        self._retrier = Retrier(config.concurrency, config.retries)
        self._usage = Usage(model=name, calls=0, input_tokens=0, output_tokens=0)
        self._usage_lock = threading.Lock()
        self._takes_schemas = True
        self._served: Counter[tuple[str | None, str | None]] = Counter()  # by served name and system fingerprint

        api_key = os.environ.get(self.settings.api_key_env or "", "")
        remember_secret(api_key.strip())  # even if the provider does not send it, since an application may echo it
        observation = project.model_footprint(name).observation
        setup = Setup(name, self.settings, config.timeout, project.root, project.checkout, budget.spend, observation)
        with self._named_errors():
            self.provider: Provider = PROVIDERS.get(self.settings.provider)(setup)
            self.identity = self._identify(project)

        has_hash = bool(self.identity.sha256)
        self.key = self._cache_key(project)
        self.cached = self.provider.cached_by_default if self.settings.cache is None else self.settings.cache
        self.lifetime = None if has_hash else _UNHASHED_LIFETIME
        self.cost_of = pricing(self.settings, self.identity)
        self.slots = Slots(self.provider.slot_count(self.identity))

    def _identify(self, project: Project) -> Identity:
        known = self._identity_from_config(project)
        retrier = Retrier(concurrency=1, retries=project.config.retries)
        try:
            return retrier.run(lambda: self.provider.identify(known))
        except TransientError as error:
            raise FatalError(str(error)) from None

    def _identity_from_config(self, project: Project) -> Identity:
        settings = self.settings
        known = Identity(name=self.name, provider=settings.provider, model=model_name(settings))
        known = known.learn("the files under `watch`", watch_fingerprint=project.watched.fingerprint(self.name))
        if settings.model_file and settings.provider != "local":
            path = project.root / os.path.expanduser(expand(settings.model_file))
            known = with_weights(known, path, "model_file in the config")
        flags = public_flags(expand(settings.server_flags or ""))
        return known.learn("server_flags in the config", flags=flags)

    def _cache_key(self, project: Project) -> bytes:
        """Return a digest of all that decides which model answers. Weights with a hash are the same at any address."""
        settings = self.settings
        address = [expand(text or "") for text in (settings.base_url, settings.url, settings.model)]
        routing = [expand(value) for header, value in settings.headers.items() if not re.search(SECRET_NAME, header)]
        routing.append(expand(as_text(settings.body)))
        facts = structs.replace(self.identity, name="", sources={})
        return digest(
            _ANSWER_VERSION,
            facts,
            project.model_fingerprint(self.name),
            project.model_code(self.name),
            routing,
            None if facts.sha256 else address,
        )

    def verify(self) -> None:
        """Raise FatalError unless the server is what the config's `expect` says."""
        identity = self.identity
        if needs_a_reply(self.settings.expect, identity):
            reply = self.complete(self.provider.greeting())
            identity = identity.learn("a reply", served=reply.model, system_fingerprint=reply.system_fingerprint)
        require_expected(self.name, self.settings.expect, identity)

    def complete(self, request: Request, sender: object = None) -> Answer:
        """Return the model's answer, within the budget and with retries. `sender` is the variant that asks, if any."""
        return self._retried(lambda: self.slots.in_turn(request, sender, self._attempt), sender)

    def complete_unretried(self, request: Request) -> Answer:
        """Make one attempt, outside the budget and the limit on concurrency. This is for load tests."""
        with self._named_errors():
            return self._attempt(request)

    def complete_structured(self, request: Request) -> Answer:
        """Ask with the request's schema, or without it once the server has turned out to refuse schemas.

        This is for helper models, whose words are stored and shown, so the answer has no secret.
        """
        if self._takes_schemas:
            with contextlib.suppress(RejectedError):
                return scrubbed(self.complete(request))
        answer = self.complete(structs.replace(request, schema=None))
        self._takes_schemas = False
        return scrubbed(answer)

    def embed(self, texts: list[str]) -> list[list[float]]:
        """Return a vector for each text."""
        vectors, tokens = self._retried(lambda: self.provider.embed(texts))
        if len(vectors) != len(texts):
            raise EvaluationError(f'model "{self.name}": it gave {len(vectors)} vectors for {len(texts)} texts.')
        self._add_to_usage(Answer(input_tokens=tokens))
        return vectors

    def pass_on(self, request: AppRequest) -> AppReply:
        """Send an app's request that is neither a chat nor an embedding, such as an upload. The reply is not read."""
        from promptreg.models.relay import pass_on  # only an app needs every protocol

        return self._retried(lambda: pass_on(self.provider, request))

    def count_late(self, answer: Answer) -> Answer:
        """Count an answer that an app fetched some time after the call for it, and return it with its cost."""
        answer = cleaned(answer)
        self._add_to_usage(answer, calls=0)
        self.saw(answer)
        return structs.replace(answer, cost=self.cost_of(answer))

    def drops_tools(self, tools: Any) -> bool:
        """True if it is known that the model would never see these tools."""
        try:
            return self.provider.drops_tools(tools)
        except (DeniedError, TransientError):  # a gateway may deny whatever it does not know
            return False

    def saw(self, answer: Answer) -> None:
        """Note what a reply, fresh or cached, says of the model."""
        self._served[answer.model, answer.system_fingerprint] += 1

    def observed(self) -> Identity:
        """Return the identity, with the served name and fingerprint that most replies gave."""
        if not self._served or self.identity.sha256:  # next to a hash they add nothing, and often name a path
            return self.identity
        # A tie goes by the names, so that the order of the replies does not matter.
        served, system_fingerprint = max(self._served, key=lambda names: (self._served[names], str(names)))
        return self.identity.learn("the replies", served=served, system_fingerprint=system_fingerprint)

    def usage(self) -> Usage:
        """Return the calls, tokens and cost so far."""
        return self._usage

    def _retried(self, call: Callable[[], T], sender: object = None) -> T:
        attempts = itertools.count()

        def attempt() -> T:
            is_retry = next(attempts) > 0
            self._budget.spend(retry=is_retry)
            return call()

        with self._named_errors():
            return self._retrier.run(attempt, sender)

    def _attempt(self, request: Request) -> Answer:
        takes_seed = self.settings.seed and self.settings.api == "chat"
        if not takes_seed:
            request = structs.replace(request, seed=None)
        sent_at = datetime.now(UTC).isoformat(timespec="seconds")
        started = time.perf_counter()
        answer = self._ask_provider(request)
        latency = round(time.perf_counter() - started, 4)
        answer = structs.replace(cleaned(answer), latency=latency, time=sent_at, seed=request.seed)
        self._add_to_usage(answer)
        if not isinstance(request, Relayed):  # the relay has seen to that
            require_finished(answer.finish_reason)
        return answer

    def _ask_provider(self, request: Request) -> Answer:
        try:
            if isinstance(request, Relayed):
                from promptreg.models.relay import relay  # only an app needs every protocol

                return relay(self.provider, request)
            return self.provider.complete(request)
        except FilteredError:
            return Answer(refused=True, finish_reason="content_filter")

    def _add_to_usage(self, answer: Answer, calls: int = 1) -> None:
        cost = self.cost_of(answer)
        with self._usage_lock:
            so_far = self._usage
            total_cost = so_far.cost
            if cost is not None:
                total_cost = round((total_cost or 0) + cost, 9)
            self._usage = Usage(
                model=self.name,
                calls=so_far.calls + calls,
                input_tokens=so_far.input_tokens + (answer.input_tokens or 0),
                output_tokens=so_far.output_tokens + (answer.output_tokens or 0),
                cost=total_cost,
            )

    @contextlib.contextmanager
    def _named_errors(self) -> Iterator[None]:
        """Put the model's name before the message of each failure, and take secrets out of it."""
        try:
            yield
        except BudgetError:  # the budget belongs to no one model
            raise
        except EvaluationError as error:
            error.args = (storable(f'model "{self.name}": {error}'),)
            raise
        except PromptregError:
            raise
        except Exception as error:  # a plugin's bug, or a reply of a shape that no server should send
            problem = f'model "{self.name}": the provider failed: {type(error).__name__}: {error}'
            raise EvaluationError(storable(problem)) from error
