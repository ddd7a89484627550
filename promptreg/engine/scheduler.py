"""The engine. Experiments ask it for samples, and it keeps the model busy with whatever has been asked for."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

from promptreg.checks import CHECKS, kind_of
from promptreg.checks.scoring import Scorer
from promptreg.core.case import Case
from promptreg.core.trace import Trace, totals
from promptreg.data import seed_for
from promptreg.engine.caller import FIRST, Caller, Draw, pair_of_draws
from promptreg.engine.models import ModelPool, ProjectServices
from promptreg.engine.threads import Workers, parallel
from promptreg.errors import BudgetError, EvaluationError, RejectedError, TransientError
from promptreg.formats.run import Sample
from promptreg.gate.evidence import Pair
from promptreg.planning.plan import CasePlan
from promptreg.project.variant import Variant

T = TypeVar("T")
Progress = Callable[[str, int, int], None]  # the stage, how many are done, and of how many
_STRAGGLERS = 0.02
_EMBEDDING_BATCH = 64
_CASES_AT_ONCE = 128  # beyond the concurrency, so that the model has work while others wait for their checks


class Engine:
    """With `load`, that many samples are in flight, with no cache and no retries."""

    def __init__(self, pool: ModelPool, progress: Progress | None = None, *, load: int | None = None) -> None:
        self.pool = pool
        self.caller = Caller(pool, timed=bool(load))
        self._progress = progress
        self._config = pool.head.config
        self._tracers, self._scorers = Workers(load or self._config.concurrency), Workers(self._config.concurrency)
        self._plain_checks = Workers(1)  # a plugin's check need not be safe for threads
        self._foreseen = self._asked = self._traced = self._scored = self._stragglers = 0
        self._judges: dict[tuple[int, str], set[str]] = {}
        self._unembedded: set[str] = set()
        self._embedded = asyncio.Event()
        self._takers: list[asyncio.Task[None]] = []

    def run(self, experiment: Coroutine[Any, Any, T]) -> T:
        """On a thread of its own, since the caller may be a test that has an event loop already."""
        loop = asyncio.new_event_loop()
        task = loop.create_task(experiment)

        def to_its_end(_: object) -> T:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                return runner.run(asyncio.wait_for(task, None))

        try:
            return parallel(to_its_end, [None], 1)[0]
        finally:
            self._progress = None
            with contextlib.suppress(RuntimeError):  # it has ended, unless this is Ctrl-C
                loop.call_soon_threadsafe(task.cancel)
            for workers in (self._tracers, self._scorers, self._plain_checks):
                workers.close()

    def each(self, plans: Sequence[CasePlan], work: Callable[[int], Awaitable[T]]) -> list[asyncio.Future[T]]:
        """`work` for each of many cases, by its place. Only so many are under way at once, which bounds the memory."""
        results = [asyncio.Future[T]() for _ in plans]
        waiting = enumerate(zip(plans, list(results), strict=True))
        self._foreseen += sum(plan.samples for plan in plans)

        async def take() -> None:
            for place, (plan, result) in waiting:
                self._foreseen -= plan.samples
                try:
                    result.set_result(await work(place))
                except Exception as error:
                    if not result.done():  # else the run was interrupted
                        result.set_exception(error)

        at_once = min(len(plans), _CASES_AT_ONCE + 2 * self._config.concurrency)
        self._takers += [asyncio.create_task(take()) for _ in range(at_once)]
        return results

    async def samples(self, variant: Variant, plan: CasePlan, purpose: str, numbers: range) -> list[Sample]:
        return await self.scored(plan, await self.traces(plan, [Draw(variant, purpose, number) for number in numbers]))

    async def pairs(self, blessed: Variant | None, plan: CasePlan, purpose: str, numbers: range) -> list[Pair]:
        """Today's variant beside the blessed one. A blessed side that cannot be run any more is left out."""
        if blessed is None:
            return [Pair(None, sample) for sample in await self.samples(plan.variant, plan, purpose, numbers)]
        draws = [draw for number in numbers for draw in pair_of_draws(blessed, plan.variant, purpose, number)]
        traces = await self.traces(plan, draws)
        for draw, old, new in zip(draws[::2], traces[::2], traces[1::2], strict=True):
            self.caller.keep_pair(draw, old, new)
        samples = await self.scored(plan, traces)
        outages = (BudgetError, TransientError) if self.caller.same_model(blessed, plan.variant) else BudgetError
        return [
            Pair(old if not trace.error or isinstance(trace.error, outages) else None, new)
            for trace, old, new in zip(traces[::2], samples[::2], samples[1::2], strict=True)
        ]

    async def unscored_pair(self, blessed: Variant, plan: CasePlan, purpose: str, number: int, *, keep: bool) -> Pair:
        """One side after the other, in random order, for their tokens and time. Without `keep` it is always fresh."""
        draws = pair_of_draws(blessed, plan.variant, purpose, number)
        order = draws[:: 1 if seed_for(plan.id, purpose, number) % 2 else -1]
        traces = {draw.blessed: (await self.traces(plan, [draw]))[0] for draw in order}
        if keep:
            self.caller.keep_pair(draws[0], *traces.values())
        self._scored += len(traces)
        self._show_progress()
        return Pair(_unscored(traces[True]), _unscored(traces[False]))

    async def traces(self, plan: CasePlan, draws: Sequence[Draw]) -> list[Trace]:
        """In the order asked for, whichever ends first. Follow-ups overtake the first samples of other cases."""
        self._asked += len(draws)
        self._show_progress()
        urgent = not any(draw.purpose == FIRST and draw.number == 0 for draw in draws)
        traces = await self._tracers.map(functools.partial(self._trace, plan), draws, urgent=urgent)
        self._traced += len(draws)
        asyncio.get_running_loop().call_soon(self._embed_if_due)
        return traces

    async def scored(self, plan: CasePlan, traces: Sequence[Trace]) -> list[Sample]:
        texts = _texts_to_embed(plan.case, traces)
        if texts:
            self._unembedded.update(texts)
            embedded = self._embedded
            asyncio.get_running_loop().call_soon(self._embed_if_due)  # after cases that have yet to ask for answers
            await embedded.wait()
        if plan.case.needs:
            # A server that holds one model at a time would swap them on every call, so there the judge waits its turn.
            workers = self._tracers if self.pool.judge_shares_server(plan.variant.model) else self._scorers
            samples = await workers.map(functools.partial(self._score, plan), traces)
        elif all(check.type.removeprefix("not-") in CHECKS.built_in for check in plan.case.spec.all_checks):
            samples = [self._score(plan, trace) for trace in traces]  # quicker than the way to a thread and back
        else:
            samples = await self._plain_checks.map(functools.partial(self._score, plan), traces)
        self._scored += len(traces)
        self._show_progress()
        return samples

    def effort(self) -> dict[str, Any]:
        """The calls so far, as the fields of a result."""
        caller = self.caller
        pool = self.pool
        return {
            "calls": pool.budget.calls,
            "cached": len(caller.cached),
            "cache_age": caller.cache_age,
            "usage": pool.usage(),
        }

    def judges_of(self, plan: CasePlan) -> set[str]:
        """The names under which the judge has answered for this case."""
        return self._judges.setdefault((id(plan.variant), plan.id), set()) if plan.case.needs else set()

    def _show_progress(self) -> None:
        if self._progress:
            self._progress("Sampling", self._scored, self._asked + self._foreseen)

    def _trace(self, plan: CasePlan, draw: Draw) -> Trace:
        """In a run that otherwise goes well, a sample that failed all its tries was unlucky: it gets another round."""
        trace = self.caller.trace(plan, draw)
        if self.caller.timed:
            return trace
        if isinstance(trace.error, TransientError) and self._config.retries:
            self._stragglers += 1
            if self._stragglers <= max(1, (self._asked + self._foreseen) * _STRAGGLERS):
                trace = self.caller.trace(plan, draw)
        if "embeddings" in plan.case.needs and not trace.error:
            with contextlib.suppress(EvaluationError):
                self.pool.embedder().expect(trace.answers[-1].output)
        return trace

    def _embed_if_due(self) -> None:
        """Texts wait for one another, until they fill a batch or the model has no more answers to give."""
        if self._unembedded and (len(self._unembedded) >= _EMBEDDING_BATCH or self._traced == self._asked):
            batch = sorted(self._unembedded)
            embedded = self._embedded
            self._unembedded = set()
            self._embedded = asyncio.Event()
            self._scorers.map(self._embed, [batch]).add_done_callback(lambda _: embedded.set())

    def _embed(self, texts: list[str]) -> None:
        with contextlib.suppress(Exception):  # each check that needs a vector asks again, and reports it
            self.pool.embedder().vectors(texts)

    def _score(self, plan: CasePlan, trace: Trace) -> Sample:
        if trace.error:
            return _unscored(trace)
        services = ProjectServices(self.pool, plan.project, self.judges_of(plan))
        try:
            return Scorer(plan.case, trace, services, plan.project.config.classifier).sample()
        except EvaluationError as error:
            self.caller.note(error)
            return Sample(output=trace.answers[-1].output, error=str(error), rejected=isinstance(error, RejectedError))


def _unscored(trace: Trace) -> Sample:
    if trace.error:
        return Sample(error=str(trace.error), rejected=isinstance(trace.error, RejectedError))
    seconds = sum(answer.latency or 0 for answer in trace.answers)
    return Sample(**totals(trace.answers), latency=seconds, model=trace.answers[-1].model)


def _texts_to_embed(case: Case, traces: Sequence[Trace]) -> list[str]:
    if "embeddings" not in case.needs or not (
        outputs := [step.answer.output for trace in traces for step in trace.steps]
    ):
        return []
    wanted = [text for check in case.spec.all_checks if kind_of(check).needs == "embeddings" for text in check.value]
    return [text for text in (*outputs, *wanted) if text.strip()]
