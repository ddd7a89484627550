"""One sample's calls: each is given its seed and looked up in the cache, or else asked of the model."""

import contextlib
import functools
import itertools
from typing import NamedTuple

from msgspec import structs

from promptreg.core.trace import Answer, Request, Step, Trace
from promptreg.data import digest, seed_for
from promptreg.engine.models import ModelPool
from promptreg.errors import EvaluationError, FatalError, ProjectError, RejectedError
from promptreg.planning.plan import CasePlan
from promptreg.project.variant import Variant
from promptreg.providers.connection import Connection
from promptreg.targets import target_for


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
        self.cached: list[Answer] = []

    def trace(self, plan: CasePlan, draw: Draw) -> Trace:
        case, steps = plan.case, itertools.count()
        try:
            target = target_for(draw.variant, case)
            trace = target.run(draw.variant, case, lambda request: self._ask(plan, draw, next(steps), request))
        except ProjectError as error:
            if draw.variant is plan.variant:
                raise
            return Trace([], RejectedError(str(error)))
        if trace.error and (draw.variant is plan.variant or self.same_model(draw.variant, plan.variant)):
            self.note(trace.error)
        return trace

    def note(self, error: EvaluationError) -> None:
        if isinstance(error, FatalError):
            self.fatal = self.fatal or str(error)

    def same_model(self, a: Variant, b: Variant) -> bool:
        with contextlib.suppress(EvaluationError):
            return self._connection(a) is self._connection(b)
        return False

    def keep_pair(self, draw: Draw, *traces: Trace) -> None:
        """Whole or not at all: a half from before the model moved would blame the edit for that."""
        if draw.unsaved and draw.versus and not any(trace.error for trace in traces):
            a, b = self._connection(draw.variant), self._connection(draw.versus)
            for key, answer in draw.unsaved.items():
                self._pool.cache.put(key, answer, a.lifetime or b.lifetime, keep=a.cached and b.cached)

    def _connection(self, variant: Variant) -> Connection:
        return self._pool.connection(variant.project, variant.model)

    def _ask(self, plan: CasePlan, draw: Draw, step: int, request: Request) -> Step:
        if self.fatal:
            raise FatalError(self.fatal)
        model, cache, label = self._connection(draw.variant), self._pool.cache, (draw.purpose, draw.number)
        seed = seed_for(plan.case.id, ("blessed", label) if draw.blessed else label, step)
        request = structs.replace(request, seed=seed, vars=request.vars if model.provider.sends_vars else {})
        if self.timed:
            answer, cached = model.complete_unretried(request), False
        elif draw.versus and draw.unsaved is not None:
            other = self._connection(draw.versus)
            key = digest(model.key, request, other.key, draw.versus.script(plan.case))
            stored = cache.get(key, Answer, keep=model.cached and other.cached)
            answer, cached = stored or draw.unsaved.setdefault(key, model.complete(request)), stored is not None
        else:
            ask = functools.partial(model.complete, request)
            answer, cached = cache.once(digest(model.key, request), Answer, ask, model.lifetime, keep=model.cached)
        if cached:
            self.cached.append(answer)
        if not draw.blessed:
            model.saw(answer)
        return Step(request, answer, cached)
