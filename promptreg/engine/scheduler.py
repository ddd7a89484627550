"""The engine. Experiments ask it for samples, and it keeps the model busy with whatever has been asked for."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, NamedTuple, TypeVar

from msgspec import structs

from promptreg.checks import kind_of
from promptreg.checks.scoring import Scorer
from promptreg.core.case import Case
from promptreg.core.trace import Answer, Request, Step, Trace
from promptreg.data import digest
from promptreg.engine.models import ModelPool, ProjectServices
from promptreg.engine.threads import Workers, parallel
from promptreg.errors import BudgetError, EvaluationError, FatalError, ProjectError, RejectedError, TransientError
from promptreg.formats.run import Sample
from promptreg.gate.evidence import Pair
from promptreg.planning.plan import CasePlan
from promptreg.project.variant import Variant
from promptreg.providers.connection import Connection
from promptreg.targets import target_for

T = TypeVar("T")
Progress = Callable[[str, int, int], None]  # the stage, how many are done, and of how many
FIRST = "sample"  # the purpose of a case's first samples, which every later draw overtakes
_STRAGGLERS = 0.02
_EMBEDDING_BATCH = 64


class Draw(NamedTuple):
    """One sample to take. `label` tells it from the case's others; `versus` is the other side of its pair."""

    variant: Variant
    label: tuple[Any, ...]
    versus: Variant | None = None


class Engine:
    """`fatal` is the error that ended the run, after which every draw fails at once.

    With `load`, that many samples are in flight, with no cache and no retries.
    """

    def __init__(self, pool: ModelPool, progress: Progress | None = None, *, load: int | None = None) -> None:
        self.pool = pool
        self.fatal: str | None = None
        self.cached = 0
        self._progress, self._load, self._config = progress, load, pool.head.config
        self._tracers, self._scorers = Workers(load or self._config.concurrency), Workers(self._config.concurrency)
        self._asked = self._traced = self._stragglers = 0
        self._unembedded: set[str] = set()
        self._embedded: asyncio.Event = asyncio.Event()

    def run(self, experiment: Coroutine[Any, Any, T]) -> T:
        """On a thread of its own, since the caller may be a test that has an event loop already."""
        try:
            return parallel(asyncio.run, [experiment], 1)[0]
        finally:
            self._progress = None
            self._tracers.close()
            self._scorers.close()

    async def samples(self, variant: Variant, plan: CasePlan, purpose: str, numbers: range) -> list[Sample]:
        draws = [Draw(variant, (purpose, number)) for number in numbers]
        return await self.scored(plan, await self.traces(plan, draws))

    async def pairs(self, blessed: Variant | None, plan: CasePlan, purpose: str, numbers: range) -> list[Pair]:
        """Today's variant beside the blessed one. A blessed side that cannot be run any more is left out."""
        if blessed is None:
            return [Pair(None, sample) for sample in await self.samples(plan.variant, plan, purpose, numbers)]
        draws: list[Draw] = []
        for label in ((purpose, number) for number in numbers):
            draws += Draw(blessed, ("blessed", label), plan.variant), Draw(plan.variant, label, blessed)
        traces = await self.traces(plan, draws)
        samples = await self.scored(plan, traces)
        passing_errors = (BudgetError, TransientError) if self._same_model(blessed, plan.variant) else BudgetError
        return [
            Pair(old if not trace.error or isinstance(trace.error, passing_errors) else None, new)
            for trace, old, new in zip(traces[::2], samples[::2], samples[1::2], strict=True)
        ]

    async def traces(self, plan: CasePlan, draws: Sequence[Draw]) -> list[Trace]:
        """In the order asked for, whichever ends first."""
        self._count(asked=len(draws))
        jobs = [
            self._tracers.submit(
                functools.partial(self._patient_trace, plan, draw),
                urgent=draw.label[0] != FIRST or draw.label[1] >= plan.samples,
            )
            for draw in draws
        ]
        traces = await asyncio.gather(*jobs)
        self.cached += sum(step.cached for trace in traces for step in trace.steps)
        self._count(traced=len(draws))
        return traces

    async def scored(self, plan: CasePlan, traces: Sequence[Trace]) -> list[Sample]:
        await self._embed(_texts_to_embed(plan.case, traces))
        if not plan.case.needs:
            return [self._score(plan, trace) for trace in traces]
        return await asyncio.gather(
            *(self._scorers.submit(functools.partial(self._score, plan, trace)) for trace in traces)
        )

    def _count(self, asked: int = 0, traced: int = 0) -> None:
        self._asked, self._traced = self._asked + asked, self._traced + traced
        if self._progress:
            self._progress("Sampling", self._traced, self._asked)

    def _connection(self, variant: Variant) -> Connection:
        return self.pool.connection(variant.project, variant.model)

    def _same_model(self, a: Variant, b: Variant) -> bool:
        with contextlib.suppress(EvaluationError):
            return self._connection(a) is self._connection(b)
        return False

    def _patient_trace(self, plan: CasePlan, draw: Draw) -> Trace:
        """In a run that otherwise goes well, a sample that failed all its tries was unlucky: it gets another round."""
        trace = self._trace(plan, draw)
        if isinstance(trace.error, TransientError) and self._config.retries and not self._load:
            self._stragglers += 1
            if self._stragglers <= max(1, self._asked * _STRAGGLERS):
                trace = self._trace(plan, draw)
        if isinstance(trace.error, FatalError) and (
            draw.variant is plan.variant or self._same_model(draw.variant, plan.variant)
        ):
            self.fatal = self.fatal or str(trace.error)
        if "embeddings" in plan.case.needs and not trace.error:
            with contextlib.suppress(EvaluationError):
                self.pool.embedder().expect(trace.answers[-1].output)
        return trace

    def _trace(self, plan: CasePlan, draw: Draw) -> Trace:
        case, variant = plan.case, draw.variant
        try:
            return target_for(variant, case).run(
                variant, case, (case.id, draw.label), functools.partial(self._ask, case, draw)
            )
        except ProjectError as error:
            if variant is plan.variant:
                raise
            return Trace([], RejectedError(str(error)))

    def _ask(self, case: Case, draw: Draw, request: Request) -> Step:
        if self.fatal:
            raise FatalError(self.fatal)
        model = self._connection(draw.variant)
        request = request if model.provider.sends_vars else structs.replace(request, vars={})
        if self._load:
            answer, cached = model.complete_unretried(request), False
        else:
            # The two sides of a pair are kept for each other and as long as each other, so that they are of one day.
            other = self._connection(draw.versus) if draw.versus else model
            key = digest(model.key, request, draw.versus and (other.key, draw.versus.script(case)))
            keep, lifetime = model.cached and other.cached, model.lifetime or other.lifetime
            answer, cached = self.pool.cache.once(key, Answer, lambda: model.complete(request), lifetime, keep=keep)
        if draw.label[0] != "blessed":
            model.saw(answer)
        return Step(request, answer, cached)

    async def _embed(self, texts: list[str]) -> None:
        """Texts wait for one another, until they fill a batch or the model has no more answers to give."""
        self._unembedded.update(texts)
        embedded = self._embedded
        if self._unembedded and (len(self._unembedded) >= _EMBEDDING_BATCH or self._traced == self._asked):
            batch, self._unembedded, self._embedded = sorted(self._unembedded), set(), asyncio.Event()
            with contextlib.suppress(EvaluationError):  # each check that needs a vector reports it
                await self._scorers.submit(lambda: self.pool.embedder().vectors(batch))
            embedded.set()
        if texts:
            await embedded.wait()

    def _score(self, plan: CasePlan, trace: Trace) -> Sample:
        if trace.error:
            return Sample(error=str(trace.error), rejected=isinstance(trace.error, RejectedError))
        services = ProjectServices(self.pool, plan.project)
        try:
            return Scorer(plan.case, trace, services, plan.project.config.classifier).sample()
        except EvaluationError as error:
            if isinstance(error, FatalError):
                self.fatal = self.fatal or str(error)
            return Sample(output=trace.answers[-1].output, error=str(error), rejected=isinstance(error, RejectedError))


def _texts_to_embed(case: Case, traces: Sequence[Trace]) -> list[str]:
    if "embeddings" not in case.needs or not (
        outputs := [step.answer.output for trace in traces for step in trace.steps]
    ):
        return []
    wanted = [text for check in case.spec.all_checks if kind_of(check).needs == "embeddings" for text in check.value]
    return [text for text in (*outputs, *wanted) if text.strip()]
