"""Whether an app sends the requests that it sent when it was blessed.

A record has a fingerprint of its first sample's requests. An equal one settles it. Another one may be no doing of the
code: an agent quotes the model's answers, and a prompt may hold today's date. So the blessed code is then run as well.
It gets the same answers from the cache, and sends the same requests only if the edit changed none.
"""

import asyncio
import functools
from typing import Literal, NamedTuple

from promptreg.check.planning.earlier import blessed_version, version_as_committed
from promptreg.check.planning.plan import CasePlan, PromptPlan
from promptreg.check.volatile import hint_between_runs, hint_without_a_pattern
from promptreg.checks.sample_fields import requests_fingerprint
from promptreg.core.formats.baseline import Baseline
from promptreg.core.formats.run import Note
from promptreg.core.trace import Trace
from promptreg.engine.scheduler import Engine
from promptreg.targets.variant import AppVariant, Variant, blessed_variants


class Requests(NamedTuple):
    """How an app's requests compare with the blessed ones.

    They are "unsteady" if the same code does not send them twice, which `hint` explains. They are "unknown" if they
    differ from the records, and the blessed code cannot be run to tell why.
    """

    are: Literal["same", "other", "unsteady", "unknown"]
    hint: Note | None = None


class RequestComparison:
    """Compares what an app sends today with what it sent for one of its baselines."""

    def __init__(self, engine: Engine, prompt: PromptPlan, baseline: Baseline) -> None:
        self._engine = engine
        self._prompt = prompt
        self._baseline = baseline

    async def of(self, sent: list[tuple[CasePlan, str | None]]) -> Requests:
        """Compare cases, each given with the fingerprint of its first sample's requests."""
        differing = [(case, requests) for case, requests in sent if self.differs(case, requests)]
        for batch in (differing[:1], differing[1:]):  # after an edit of the prompt, one case is enough to tell
            blessed = await asyncio.gather(*(self.blessed_trace(case) for case, _ in batch))
            for (case, requests), trace in zip(batch, blessed, strict=True):
                if trace is None:
                    return Requests("unknown")
                if requests_fingerprint(trace.calls) != requests:
                    return await self._other_or_unsteady(case)
        return Requests("same")

    def differs(self, case: CasePlan, requests: str | None) -> bool:
        """True unless a case has a record of these requests."""
        record = self._baseline.record_of(case.case)
        return record is None or record.requests != requests

    async def blessed_trace(self, case: CasePlan) -> Trace | None:
        """Return the first sample of the blessed code, run today, or None if that cannot be run."""
        if self._blessed_code is None:
            return None
        trace = await first_trace(self._engine, self._blessed_code.derived_from(case.variant), case)
        return None if trace.error else trace

    @functools.cached_property
    def _blessed_code(self) -> Variant | None:
        prompt = self._prompt
        head = self._engine.pool.head
        if self._baseline == prompt.baselines.base:
            version = blessed_version(head, prompt, self._baseline)
        else:
            version = version_as_committed(head, prompt.name, self._baseline, prompt.baselines.model)
        return next(blessed_variants(version), None)

    async def _other_or_unsteady(self, case: CasePlan) -> Requests:
        """Run today's code twice on the same answers, to tell an edit from text that changes by itself."""
        today = case.variant
        assert isinstance(today, AppVariant)
        first = await first_trace(self._engine, today, case)
        second = await first_trace(self._engine, today, case)
        if first.error or second.error or requests_fingerprint(first.calls) == requests_fingerprint(second.calls):
            return Requests("other")
        hint = hint_between_runs(first.calls, second.calls, today.app.volatile)
        return Requests("unsteady", hint or hint_without_a_pattern(case.id))


async def first_trace(engine: Engine, variant: Variant, case: CasePlan) -> Trace:
    """Take a case's first sample again. Each request that was sent before gets the answer that it got then."""
    [trace] = await engine.trace(variant, case.case, 1)
    return trace
