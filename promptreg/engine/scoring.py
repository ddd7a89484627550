"""Scheduling the checks of a run: which thread scores a trace, and when texts are embedded."""

import asyncio
import contextlib
import functools
from collections.abc import Iterator, Sequence

from promptreg.checks import CHECKS, kind_of
from promptreg.checks.scoring import Scorer
from promptreg.core.case import Case
from promptreg.core.copies import with_one_copy
from promptreg.core.errors import EvaluationError, RejectedError
from promptreg.core.formats.run import Sample
from promptreg.core.redact import scrub, scrubbed
from promptreg.core.trace import Trace, totals
from promptreg.engine.caller import Caller, Draw
from promptreg.engine.models import ModelPool
from promptreg.engine.services import ProjectServices
from promptreg.engine.threads import Workers
from promptreg.project.project import Project

_EMBEDDING_BATCH = 64


class ScoringQueue:
    """Turns traces into samples. `tracers` are the threads that ask the models under test."""

    def __init__(self, pool: ModelPool, caller: Caller, tracers: Workers) -> None:
        self._pool = pool
        self._caller = caller
        self._tracers = tracers
        self._scorers = Workers(pool.head.config.concurrency)
        self._plugin_thread = Workers(1)  # a plugin's check need not be safe for threads
        self._models: set[str] = set()
        self._judges: dict[str, set[str]] = {}
        self._answers_awaited = 0
        self._unembedded: set[str] = set()
        self._embedded = asyncio.Event()

    async def score(self, case: Case, traces: Sequence[Trace], home: Project) -> list[Sample]:
        await self._embed(_texts_to_embed(case, traces))
        score = functools.partial(self._score, case, home)
        if case.needs:
            # A server that holds one model at a time would swap them on every call, so there the judge waits its turn.
            shares_server = any(map(self._pool.judge_shares_server, self._models))
            return await (self._tracers if shares_server else self._scorers).map(score, traces)
        if all(CHECKS.is_built_in(check.type.removeprefix("not-")) for check in case.spec.all_checks):
            return list(map(score, traces))  # quicker than the way to a thread and back
        return await self._plugin_thread.map(score, traces)

    @contextlib.contextmanager
    def awaiting_answers(self, draws: Sequence[Draw]) -> Iterator[None]:
        """Mark answers as under way, so that texts to embed wait for them."""
        self._models.update(draw.variant.model for draw in draws)
        self._answers_awaited += len(draws)
        yield
        self._answers_awaited -= len(draws)
        asyncio.get_running_loop().call_soon(self._embed_if_due)

    def expect(self, case: Case, trace: Trace) -> None:
        """Start loading the embedding model if this trace is going to need it."""
        if "embeddings" in case.needs and not trace.error:
            with contextlib.suppress(EvaluationError):
                self._pool.embedder().expect(trace.answers[-1].output)

    def judges_of(self, case: Case) -> set[str]:
        return self._judges.setdefault(case.fingerprint, set()) if case.needs else set()

    def close(self) -> None:
        self._scorers.close()
        self._plugin_thread.close()

    async def _embed(self, texts: list[str]) -> None:
        """Wait until the texts have been embedded, in one batch with those of other cases."""
        if texts:
            self._unembedded.update(texts)
            embedded = self._embedded
            asyncio.get_running_loop().call_soon(self._embed_if_due)  # after cases that have yet to ask for answers
            await embedded.wait()

    def _embed_if_due(self) -> None:
        """Embed the waiting texts once they fill a batch, or the model has no more answers to give."""
        is_due = len(self._unembedded) >= _EMBEDDING_BATCH or not self._answers_awaited
        if not (self._unembedded and is_due):
            return
        batch = sorted(self._unembedded)
        embedded = self._embedded
        self._unembedded = set()
        self._embedded = asyncio.Event()
        self._scorers.map(self._embed_batch, [batch]).add_done_callback(lambda _: embedded.set())

    def _embed_batch(self, texts: list[str]) -> None:
        with contextlib.suppress(Exception):  # each check that needs a vector asks again, and reports the failure
            self._pool.embedder().vectors(texts)

    def _score(self, case: Case, home: Project, trace: Trace) -> Sample:
        """Return a trace's sample. The checks see its secrets, and all that comes after them does not."""
        if trace.error:
            return unscored(trace)
        services = ProjectServices(self._pool, home, self.judges_of(case), case.judging)
        try:
            sample = Scorer(case, trace, services, home.config.classifier).sample()
        except EvaluationError as error:
            if not case.judging.at_home:  # an earlier judge may be retired, which must not end the run
                self._caller.note(error)
            is_rejected = isinstance(error, RejectedError)
            sample = Sample(output=trace.answers[-1].output, error=str(error), rejected=is_rejected)
        return with_one_copy(scrubbed(sample), "checks", "params", "model", "finish_reason", "time")


def unscored(trace: Trace) -> Sample:
    """Return a sample with only the trace's error, or else its tokens and time."""
    if trace.error:
        return Sample(error=scrub(str(trace.error)), rejected=isinstance(trace.error, RejectedError))
    seconds = sum(answer.latency or 0 for answer in trace.answers)
    return Sample(**totals(trace.answers), latency=seconds, model=trace.answers[-1].model)


def _texts_to_embed(case: Case, traces: Sequence[Trace]) -> list[str]:
    if "embeddings" not in case.needs:
        return []
    texts = [answer.output for trace in traces for answer in trace.answers]
    if not texts:
        return []
    for check in case.spec.all_checks:
        if kind_of(check).needs == "embeddings":
            texts += check.value
    return [text for text in texts if text.strip()]
