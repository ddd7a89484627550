"""The load test: a prompt's cases at several levels of concurrency, uncached and without retries."""

import asyncio
import itertools
import time
from collections.abc import Sequence

from promptreg.check.planning.plan import CasePlan, PromptPlan
from promptreg.core.errors import FatalError, ProjectError
from promptreg.core.formats.load import Limits, LoadRun
from promptreg.core.formats.run import Note
from promptreg.core.schema import App
from promptreg.core.text import count
from promptreg.engine.models import ModelPool
from promptreg.engine.scheduler import Engine, Progress
from promptreg.gate import stats
from promptreg.gate.verdict import verdict_of
from promptreg.questions.load.figures import Attempt, measure
from promptreg.questions.load.limits import missed_limits
from promptreg.questions.load.quality import baseline_notes, quality_notes


def load_test(
    plan: PromptPlan,
    concurrencies: Sequence[int],
    requests: int,
    duration: float | None,
    limits: Limits,
    progress: Progress | None = None,
) -> LoadRun:
    """Run one level at each concurrency, and judge the figures against the limits."""
    assert plan.subject
    cases = [case for case in plan.cases if not case.from_base]
    head = cases[0].project
    _require_enough_processes(head.config.apps.get(plan.name), max(concurrencies))
    levels = []
    attempts = {}
    notes = []
    with ModelPool(head) as pool:
        connection = pool.connection(head, plan.subject.model)
        if connection.settings.provider in ("local", "python"):  # they start on their first call, which is no latency
            engine = Engine(pool, load=1)
            engine.run(engine.trace(cases[0].variant, cases[0].case, 1, "warm-up"))
        for concurrency in concurrencies:
            engine = Engine(pool, load=concurrency)
            attempts[concurrency], seconds = engine.run(
                _level(engine, cases, concurrency, requests, duration, progress)
            )
            levels.append(measure(concurrency, attempts[concurrency], seconds))
            error = stats.first_error(attempt.sample for attempt in attempts[concurrency] if attempt.sample)
            if error:
                notes.append(Note(level="error", kind="quality", text=f"Some answers could not be scored: {error}"))
    for level in levels:
        notes += missed_limits(level, limits)
    notes += quality_notes(attempts, head.gate(plan.subject).bounds)
    notes += baseline_notes(attempts)
    return LoadRun(
        verdict=verdict_of([], notes), prompt=plan.name, model=connection.observed(), levels=levels, notes=notes
    )


def _require_enough_processes(app: App | None, concurrency: int) -> None:
    """Refuse a level at which samples would wait for one of the app's processes, and not for what is measured."""
    most = app.most_processes if app else None
    if most and concurrency > most:
        raise ProjectError(
            f"this app takes {count(most, 'sample')} at a time, not {concurrency}. "
            "Raise its `processes`, or give the full `url` of a server that runs already."
        )


async def _level(
    engine: Engine,
    cases: list[CasePlan],
    concurrency: int,
    requests: int,
    duration: float | None,
    progress: Progress | None,
) -> tuple[list[Attempt], float]:
    """The attempts of one level, in the order they began, and the seconds that they took.

    It keeps `concurrency` samples in flight, going round the cases, for `duration` seconds or else `requests`.
    """
    attempts: dict[int, Attempt] = {}
    numbered_cases = enumerate(itertools.cycle(cases))
    started = time.perf_counter()
    sent = 0
    total = max(1, round(duration)) if duration else requests  # what the progress bar counts up to

    async def lane() -> None:
        """Send one sample after another until the level is over."""
        nonlocal sent
        while True:
            began = time.perf_counter() - started
            is_over = began >= duration if duration else sent >= requests
            if is_over:
                return
            done = int(began) if duration else sent
            if progress:
                progress(f"Concurrency {concurrency}", min(done, total - 1), total)
            number, plan = next(numbered_cases)
            sent += plan.case.calls
            [trace] = await engine.trace(plan.variant, plan.case, range(number, number + 1), f"load {concurrency}")
            if isinstance(trace.error, FatalError):  # a bad key or a spent quota is no finding about load
                raise trace.error
            attempts[number] = Attempt(plan, began, trace)

    async def scored(attempt: Attempt) -> Attempt:
        case = attempt.plan.case
        if attempt.trace.error or case.cannot_fail or case.spec.quarantine:
            return attempt
        [sample] = await engine.score(case, [attempt.trace])
        return attempt._replace(sample=sample)

    await asyncio.gather(*(lane() for _ in range(concurrency)))
    seconds = time.perf_counter() - started  # before scoring, so that it takes nothing from the rate
    if progress:
        progress("", 1, 1)
    in_order = [attempts[number] for number in sorted(attempts)]
    return await asyncio.gather(*map(scored, in_order)), seconds
