"""One sample's calls: each is given its seed and looked up in the cache, or else asked of the model."""

import contextlib
import functools
import time
from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from promptreg.core.case import Case
from promptreg.core.trace import Answer, Relayed, RelayedAnswer, Request, Step, Trace
from promptreg.data import digest, seed_for
from promptreg.engine.models import ModelPool
from promptreg.errors import EvaluationError, FatalError, ProjectError, RejectedError
from promptreg.planning.plan import CasePlan
from promptreg.project.variant import Variant
from promptreg.providers.connection import Connection
from promptreg.targets import AskModel, target_for

FIRST = "sample"  # the purpose of a case's own samples


class Draw(NamedTuple):
    """One sample to take. In a pair, `versus` is the other side, and `unsaved` holds the answers of both."""

    variant: Variant
    purpose: str
    number: int
    versus: Variant | None = None
    blessed: bool = False
    unsaved: dict[bytes, Answer] | None = None


def pair_of_draws(blessed: Variant, edited: Variant, purpose: str, number: int) -> tuple[Draw, Draw]:
    unsaved: dict[bytes, Answer] = {}
    return Draw(blessed, purpose, number, edited, True, unsaved), Draw(edited, purpose, number, blessed, False, unsaved)


class Caller:
    """`fatal` is the error that ended the run, after which every call fails at once. `timed` is for load tests."""

    def __init__(self, pool: ModelPool, *, timed: bool) -> None:
        self._pool = pool
        self.timed = timed
        self.fatal: str | None = None
        self.cached: list[str] = []  # when each answer from the cache was given

    def trace(self, plan: CasePlan, draw: Draw) -> Trace:
        try:
            trace = target_for(draw.variant, plan.case).run(draw.variant, plan.case, self._model(plan, draw))
        except ProjectError as error:
            if draw.variant is plan.variant:
                raise
            return Trace([], RejectedError(str(error)))
        if trace.error and (draw.variant is plan.variant or self.same_model(draw.variant, plan.variant)):
            self.note(trace.error)
        return trace

    @property
    def cache_age(self) -> int | None:
        oldest = min(filter(None, self.cached), default=None)
        return max(0, int(time.time() - datetime.fromisoformat(oldest).timestamp())) if oldest else None

    def note(self, error: EvaluationError) -> None:
        if isinstance(error, FatalError):
            self.fatal = self.fatal or str(error)

    def same_model(self, a: Variant, b: Variant) -> bool:
        with contextlib.suppress(EvaluationError):
            return self._connection(a) is self._connection(b)
        return False

    def keep_pair(self, draw: Draw, *traces: Trace) -> None:
        """Whole or not at all: a half from before the model moved would blame the edit for that."""
        if (
            draw.unsaved
            and draw.versus
            and not any(trace.error for trace in traces)
            and all(map(_worth_keeping, draw.unsaved.values()))
        ):
            a = self._connection(draw.variant)
            b = self._connection(draw.versus)
            for key, answer in draw.unsaved.items():
                self._pool.cache.put(key, answer, a.lifetime or b.lifetime, keep=a.cached and b.cached)

    def _model(self, plan: CasePlan, draw: Draw) -> AskModel:
        return AskModel(
            functools.partial(self._ask, plan, draw), lambda: self._connection(draw.variant), self._pool.shared
        )

    def _connection(self, variant: Variant) -> Connection:
        return self._pool.connection(variant.project, variant.model)

    def _ask(self, plan: CasePlan, draw: Draw, request: Request) -> Step:
        if self.fatal:
            raise FatalError(self.fatal)
        model = self._connection(draw.variant)
        cache = self._pool.cache
        request = structs.replace(request, vars=request.vars if model.provider.sends_vars else {})
        request = structs.replace(request, seed=_seed(plan.case, draw, request))
        fresh = plan.afresh and not model.identity.sha256  # it may have moved since the answers that were blessed
        kind: type[Answer] = RelayedAnswer if isinstance(request, Relayed) else Answer
        if self.timed:
            answer = model.complete_unretried(request)
            cached = False
        elif draw.versus and draw.unsaved is not None:
            other = self._connection(draw.versus)
            key = digest(model.key, request.identity, other.key)
            stored = cache.get(key, kind, keep=model.cached and other.cached, fresh=fresh)
            answer = stored or draw.unsaved.setdefault(key, model.complete(request))
            cached = stored is not None
        else:
            key = digest(model.key, request.identity)
            ask = functools.partial(model.complete, request)
            answer, cached = cache.once(
                key, kind, ask, model.lifetime, keep=model.cached, fresh=fresh, store_if=_worth_keeping
            )
        if cached:
            self.cached.append(answer.time or "")
        if not draw.blessed and (answer.model or not isinstance(request, Relayed)):
            model.saw(answer)
        return Step(request, structs.replace(answer, cost=model.cost_of(answer)), cached)


def _seed(case: Case, draw: Draw, request: Request) -> int:
    """From the request and the sample's number: an edit draws new luck, and the same request hits the cache.

    Evidence must be independent, so a later draw also differs by its case and by the other side of its pair.
    """
    apart = None if draw.purpose == FIRST else (case.id, draw.blessed, draw.versus and draw.versus.script(case))
    return seed_for(request.identity, draw.purpose, draw.number, apart)


def _worth_keeping(answer: Answer) -> bool:
    """A server in trouble may send empty answers for a while."""
    return not answer.is_empty or answer.finish_reason == "length"
