"""One sample's calls: each is given its seed and looked up in the cache, or else asked of the model."""

import functools
import time
from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from promptreg.core.app_calls import Relayed, RelayedAnswer
from promptreg.core.case import Case
from promptreg.core.data import digest, seed_for
from promptreg.core.errors import EvaluationError, FatalError, ForgottenError, ProjectError, RejectedError
from promptreg.core.trace import Answer, Request, Step, Trace
from promptreg.engine.models import ModelPool
from promptreg.models.connection import Connection
from promptreg.targets.chat import AskModel
from promptreg.targets.run import run_sample
from promptreg.targets.variant import Variant

FIRST = "sample"  # the purpose of a case's own samples


class InPair(NamedTuple):
    """What a draw knows of the pair that it belongs to. `unsaved` holds the new answers of both sides."""

    other: Variant
    is_older: bool
    unsaved: dict[bytes, Answer]


class Draw(NamedTuple):
    """One sample to take.

    With `afresh`, a model that may have moved is asked again, whatever is cached. With `uncached`, any model is.
    """

    variant: Variant
    purpose: str
    number: int
    afresh: bool = False
    pair: InPair | None = None
    uncached: bool = False

    @property
    def is_older_side(self) -> bool:
        return bool(self.pair and self.pair.is_older)


def pair_of_draws(older: Variant, newer: Variant, purpose: str, number: int, afresh: bool) -> tuple[Draw, Draw]:
    unsaved: dict[bytes, Answer] = {}
    old = Draw(older, purpose, number, afresh, InPair(newer, is_older=True, unsaved=unsaved))
    new = Draw(newer, purpose, number, afresh, InPair(older, is_older=False, unsaved=unsaved))
    return old, new


class Caller:
    """Makes the model calls of a run's samples.

    `fatal` is the error that ended the run, after which every call fails at once. `timed` is for load tests.
    """

    def __init__(self, pool: ModelPool, *, timed: bool) -> None:
        self._pool = pool
        self._code: dict[Variant, bytes] = {}
        self.timed = timed
        self.fatal: str | None = None
        self.cached: list[str] = []  # when each answer from the cache was given

    def trace(self, case: Case, draw: Draw) -> Trace:
        """Take one sample. An earlier variant that no longer runs fails only its own samples, and never the run."""
        variant = draw.variant
        ask = AskModel(
            ask=functools.partial(self._ask, case, draw),
            connection=functools.partial(self._connection, variant),
            shared=self._pool.shared,
            ask_for_no_sample=functools.partial(self._ask, case, Draw(variant, FIRST, 0)),
            budget=self._pool.budget,
            is_timed=self.timed,
        )
        try:
            trace = run_sample(variant, case, ask)
        except ProjectError as error:
            if variant.today is None:
                raise
            return Trace([], RejectedError(str(error)))
        if isinstance(trace.error, ForgottenError) and not draw.uncached:
            return self.trace(case, draw._replace(uncached=True))
        if trace.error and (variant.today is None or self.same_model(variant, variant.today)):
            self.note(trace.error)
        return trace

    @property
    def cache_age(self) -> int | None:
        """The age in seconds of the oldest answer that came from the cache."""
        oldest = min(filter(None, self.cached), default=None)
        if oldest is None:
            return None
        return max(0, int(time.time() - datetime.fromisoformat(oldest).timestamp()))

    def note(self, error: EvaluationError) -> None:
        """End the run if no later call can succeed after this error."""
        if isinstance(error, FatalError):
            self.fatal = self.fatal or str(error)

    def same_model(self, a: Variant, b: Variant) -> bool:
        try:
            return self._connection(a) is self._connection(b)
        except EvaluationError:
            return False

    def keep_pair(self, draw: Draw, old: Trace, new: Trace) -> None:
        """Cache a pair whole or not at all: a half from before the model moved would blame the edit for that."""
        assert draw.pair
        answers = draw.pair.unsaved
        if old.error or new.error or not all(_is_worth_keeping(draw, answer) for answer in answers.values()):
            return
        own = self._connection(draw.variant)
        other = self._connection(draw.pair.other)
        for key, answer in answers.items():
            self._pool.cache.put(key, answer, own.lifetime or other.lifetime, keep=own.cached and other.cached)

    def _connection(self, variant: Variant, model: str | None = None) -> Connection:
        return self._pool.connection(variant.project, model or variant.model)

    def _ask(self, case: Case, draw: Draw, request: Request) -> Step:
        if self.fatal:
            raise FatalError(self.fatal)
        model = self._connection(draw.variant, request.model if isinstance(request, Relayed) else None)
        if not model.provider.sends_vars:
            request = structs.replace(request, vars={})
        request = structs.replace(request, seed=_seed(case, draw, request))
        answer, was_cached = self._answer(model, draw, request)
        if was_cached:
            self.cached.append(answer.time or "")
        names_model = answer.model or not isinstance(request, Relayed)
        if names_model and not draw.is_older_side:
            model.saw(answer)
        return Step(request, structs.replace(answer, cost=model.cost_of(answer)), was_cached)

    def _answer(self, model: Connection, draw: Draw, request: Request) -> tuple[Answer, bool]:
        """Return the answer to a request, and whether it came from the cache."""
        if self.timed:
            return model.complete_unretried(request), False
        cache = self._pool.cache
        kind: type[Answer] = RelayedAnswer if isinstance(request, Relayed) else Answer
        may_have_moved = draw.afresh and not model.identity.sha256  # one that is known by its hash cannot have
        fresh = may_have_moved or draw.uncached
        if draw.pair is None:
            key = digest(model.key, request.cache_key)
            ask = functools.partial(model.complete, request, draw.variant)
            store_if = functools.partial(_is_worth_keeping, draw)
            return cache.once(key, kind, ask, model.lifetime, keep=model.cached, fresh=fresh, store_if=store_if)
        other = self._connection(draw.pair.other)
        key = digest(
            model.key, request.cache_key, other.key, *self._code_of(draw.variant), *self._code_of(draw.pair.other)
        )
        stored = cache.get(key, kind, keep=model.cached and other.cached, fresh=fresh)
        if stored is not None:
            return stored, True
        return draw.pair.unsaved.setdefault(key, model.complete(request, draw.variant)), False

    def _code_of(self, variant: Variant) -> list[bytes]:
        """Return a digest of all an app's files. An edit of any must renew both sides of its pairs, or neither."""
        if not variant.stored.is_app:
            return []
        if variant not in self._code:
            self._code[variant] = digest(variant.project.app_footprint(variant.name).object_ids())
        return [self._code[variant]]


def _seed(case: Case, draw: Draw, request: Request) -> int:
    """Derive a call's seed from its request and its sample's number.

    So an edit draws new luck, and the same request hits the cache. Evidence must be independent, so a later draw
    also differs by its case and by the other side of its pair. Raw turns have no part, since their ids are random.
    """
    request = structs.replace(request, raw_turns={})
    if draw.purpose == FIRST:
        return seed_for(request.identity, draw.purpose, draw.number, None)
    other_side = draw.pair.other.script(case) if draw.pair else None
    return seed_for(request.identity, draw.purpose, draw.number, (case.id, draw.is_older_side, other_side))


def _is_worth_keeping(draw: Draw, answer: Answer) -> bool:
    """False for an answer that says so, and for an empty one, which a server in trouble may send for a while."""
    if isinstance(answer, RelayedAnswer) and not answer.may_be_cached:
        return False
    if answer.finish_reason == "content_filter" and draw.purpose != FIRST:
        return False  # it confirms nothing, so a later run must be able to ask again
    return not answer.is_empty or answer.finish_reason in ("length", "pause_turn")
