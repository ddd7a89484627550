"""The engine, which knows variants and cases. It is asked for samples, and keeps the model busy with all requests."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

from promptreg.core.case import Case
from promptreg.core.data import seed_for
from promptreg.core.errors import BudgetError, EvaluationError, TransientError
from promptreg.core.formats.run import Sample
from promptreg.core.trace import Trace
from promptreg.engine.caller import FIRST, Caller, Draw, pair_of_draws
from promptreg.engine.models import ModelPool
from promptreg.engine.scoring import ScoringQueue, unscored
from promptreg.engine.threads import Workers, parallel
from promptreg.gate.evidence import Pair, pair_odds
from promptreg.gate.experiment import Experiment
from promptreg.project.project import Project
from promptreg.targets.variant import Variant

T = TypeVar("T")
Progress = Callable[[str, int, int], None]  # the stage, how many are done, and of how many

_UNLUCKY_SHARE = 0.02  # of a run's samples, this many may get a second round of tries
_CASES_AT_ONCE = 128  # beyond the concurrency, so that the model has work while other cases wait for their checks
_WORSE_BATCHES = (3, 3, 6, 12)  # the pairs that `is_worse` draws between its looks at the odds
_WORSE_ODDS = 100.0  # at these odds, equal variants are told apart at most once in a hundred times
_GIVE_UP_ODDS = 0.2


class Engine:
    """Takes samples of variants on cases, and scores them.

    With `load`, that many samples are in flight at once, with no cache and no retries.
    """

    def __init__(self, pool: ModelPool, progress: Progress | None = None, *, load: int | None = None) -> None:
        self.pool = pool
        self.caller = Caller(pool, timed=bool(load))
        self._config = pool.head.config
        self._progress = progress
        self._tracers = Workers(load or self._config.concurrency)
        self._scoring = ScoringQueue(pool, self.caller, self._tracers)
        self._takers: list[asyncio.Task[None]] = []
        # These count samples: those of cases yet to start, those asked for, those scored, and those tried again.
        self._foreseen = 0
        self._asked = 0
        self._scored = 0
        self._unlucky = 0

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine to its end, on a thread of its own, since the caller may have an event loop already."""
        loop = asyncio.new_event_loop()
        task = loop.create_task(work)

        def to_its_end(_: object) -> T:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                return runner.run(asyncio.wait_for(task, None))

        try:
            return parallel(to_its_end, [None], 1)[0]
        finally:
            self._progress = None
            with contextlib.suppress(RuntimeError):  # the loop is closed, unless this is Ctrl-C
                loop.call_soon_threadsafe(task.cancel)
            self._tracers.close()
            self._scoring.close()

    async def sample(
        self,
        variant: Variant,
        case: Case,
        numbers: int | range,
        purpose: str = FIRST,
        *,
        home: Project | None = None,
        afresh: bool = False,
    ) -> list[Sample]:
        """Run a variant on a case, and score each answer.

        `numbers` is how many samples to take, or which. The same purpose and number always give the same seed, so
        evidence that must be independent needs a purpose of its own. `home` is as for `score`, and `afresh` as
        for `trace`.
        """
        traces = await self.trace(variant, case, numbers, purpose, afresh=afresh)
        return await self.score(case, traces, home=home)

    async def trace(
        self, variant: Variant, case: Case, numbers: int | range, purpose: str = FIRST, *, afresh: bool = False
    ) -> list[Trace]:
        """Run a variant on a case, without scoring. With `afresh`, cached answers that may be outdated are not used."""
        numbers = range(numbers) if isinstance(numbers, int) else numbers
        return await self._traces(case, [Draw(variant, purpose, number, afresh) for number in numbers])

    async def score(self, case: Case, traces: Sequence[Trace], *, home: Project | None = None) -> list[Sample]:
        """Score traces with a case's checks. `home` is the project that holds the checks' code, if not the head."""
        samples = await self._scoring.score(case, traces, home or self.pool.head)
        self.count_scored(len(traces))
        return samples

    async def score_given(self, case: Case, trace: Trace, *, home: Project | None = None) -> Sample:
        """Score a trace that was not drawn, such as that of a labelled answer."""
        self._asked += 1
        [sample] = await self.score(case, [trace], home=home)
        return sample

    async def pairs(
        self,
        older: Variant | None,
        newer: Variant,
        case: Case,
        numbers: range,
        purpose: str,
        *,
        home: Project | None = None,
        afresh: bool = False,
    ) -> list[Pair]:
        """Run two variants side by side on a case. An older side that cannot be run any more is left out."""
        if older is None:
            samples = await self.sample(newer, case, numbers, purpose, home=home, afresh=afresh)
            return [Pair(None, sample) for sample in samples]
        draws = [draw for number in numbers for draw in pair_of_draws(older, newer, purpose, number, afresh)]
        traces = await self._traces(case, draws)
        for draw, old, new in zip(draws[::2], traces[::2], traces[1::2], strict=True):
            self.caller.keep_pair(draw, old, new)
        samples = await self.score(case, traces, home=home)
        # An outage is an error of the whole pair. Any other error says that the older side no longer runs.
        outages = (BudgetError, TransientError) if self.caller.same_model(older, newer) else BudgetError
        pairs = []
        for old_trace, old_sample, new_sample in zip(traces[::2], samples[::2], samples[1::2], strict=True):
            still_runs = not old_trace.error or isinstance(old_trace.error, outages)
            pairs.append(Pair(old_sample if still_runs else None, new_sample))
        return pairs

    async def is_worse(
        self, older: Variant, newer: Variant, cases: Sequence[Case], purpose: str = "worse", home: Project | None = None
    ) -> bool:
        """True if fresh pairs, drawn from the cases in turn, show that the newer variant passes less often.

        Raises EvaluationError if a pair cannot be had.
        """

        async def draw_one(number: int) -> Pair:
            case = cases[number % len(cases)]
            [pair] = await self.pairs(older, newer, case, range(number, number + 1), purpose, home=home)
            return pair if pair.blessed else Pair(Sample(error="the older side cannot be run."), pair.edited)

        async def draw(numbers: range) -> list[Pair]:
            return await asyncio.gather(*map(draw_one, numbers))

        def odds(pairs: Sequence[Pair]) -> float:
            return pair_odds([(pair.blessed, pair.edited) for pair in pairs if pair.blessed], None)

        finding = await Experiment(draw, odds, _WORSE_BATCHES, _GIVE_UP_ODDS).until(_WORSE_ODDS)
        if finding.error:
            raise EvaluationError(finding.error)
        return finding.odds >= _WORSE_ODDS

    async def unscored_pair(
        self, older: Variant, newer: Variant, case: Case, number: int, purpose: str, *, keep: bool, afresh: bool = False
    ) -> Pair:
        """Run one side after the other, in random order, for their tokens and time. Only `keep` caches the pair."""
        old_draw, new_draw = pair_of_draws(older, newer, purpose, number, afresh)
        if seed_for(case.id, purpose, number) % 2:
            [old] = await self._traces(case, [old_draw])
            [new] = await self._traces(case, [new_draw])
        else:
            [new] = await self._traces(case, [new_draw])
            [old] = await self._traces(case, [old_draw])
        if keep:
            self.caller.keep_pair(old_draw, old, new)
        self.count_scored(2)
        return Pair(unscored(old), unscored(new))

    def each(
        self, samples: Sequence[int], work: Callable[[int], Awaitable[T]], *, at_once: int | None = None
    ) -> list[asyncio.Future[T]]:
        """Do `work` for each of many cases, given by its place. `samples` says how many each is expected to take.

        Only so many cases are under way at once, which bounds the memory. `at_once` sets their number.
        """
        results = [asyncio.Future[T]() for _ in samples]
        waiting = enumerate(list(results))
        self._foreseen += sum(samples)

        async def take() -> None:
            for place, result in waiting:
                self._foreseen -= samples[place]
                try:
                    result.set_result(await work(place))
                except Exception as error:
                    if not result.done():  # else the run was interrupted
                        result.set_exception(error)

        at_once = at_once or _CASES_AT_ONCE + 2 * self._config.concurrency
        self._takers += [asyncio.create_task(take()) for _ in range(min(at_once, len(samples)))]
        return results

    def effort(self) -> dict[str, Any]:
        """Return the calls made so far, as the fields that every result has."""
        return {
            "calls": self.pool.budget.calls,
            "cached": len(self.caller.cached),
            "cache_age": self.caller.cache_age,
            "usage": self.pool.usage(),
        }

    def judges_of(self, case: Case) -> set[str]:
        """Return the names under which the judge has answered for a case."""
        return self._scoring.judges_of(case)

    async def _traces(self, case: Case, draws: Sequence[Draw]) -> list[Trace]:
        """Make the draws, and return their traces in order. Later draws overtake the first samples of other cases."""
        self._asked += len(draws)
        self._show_progress()
        is_later_draw = not any(draw.purpose == FIRST and draw.number == 0 for draw in draws)
        with self._scoring.awaiting_answers(draws):
            return await self._tracers.map(functools.partial(self._trace, case), draws, urgent=is_later_draw)

    def _trace(self, case: Case, draw: Draw) -> Trace:
        trace = self.caller.trace(case, draw)
        if self.caller.timed:
            return trace
        if isinstance(trace.error, TransientError) and self._config.retries and self._was_unlucky():
            trace = self.caller.trace(case, draw)
        self._scoring.expect(case, trace)
        return trace

    def _was_unlucky(self) -> bool:
        """True for a sample that failed all its tries in a run that otherwise goes well."""
        self._unlucky += 1
        return self._unlucky <= max(1, (self._asked + self._foreseen) * _UNLUCKY_SHARE)

    def count_scored(self, samples: int) -> None:
        """Move the progress on. Only one who takes traces and does not `score` them needs to call this."""
        self._scored += samples
        self._show_progress()

    def _show_progress(self) -> None:
        if self._progress:
            self._progress("Sampling", self._scored, self._asked + self._foreseen)
