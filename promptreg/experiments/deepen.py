"""`bless --samples N`: drawing samples until each case's history has that many."""

import asyncio

from msgspec import structs

from promptreg.engine.scheduler import Engine
from promptreg.errors import EvaluationError
from promptreg.formats.baseline import Record
from promptreg.gate import stats
from promptreg.gate.history import counted, history_of
from promptreg.planning.plan import CasePlan, PromptPlan


async def deepen(engine: Engine, prompt: PromptPlan, records: dict[str, Record], depth: int) -> dict[str, Record]:
    async def deepened(plan: CasePlan) -> Record:
        record = records[plan.id]
        tolerance = plan.gate.bounds.tolerance
        history = history_of(record, tolerance)
        # Numbered on from the history's end, so that no sample is counted twice.
        samples = await engine.samples(plan.variant, plan, "history", range(history.samples, depth))
        empty = 2 * sum(sample.is_empty for sample in samples) > len(samples) and record.text
        error = stats.first_error(samples) or (empty and "most answers are empty.")
        if error:
            raise EvaluationError(f"{prompt.name}: {plan.id}: {error} No baseline was written.")
        return structs.replace(record, history=counted(samples, tolerance, history)) if samples else record

    plans = [
        plan
        for plan in prompt.cases
        if plan.id in records and not (plan.from_base or plan.case.cannot_fail or plan.case.spec.quarantine)
    ]
    return records | dict(zip((plan.id for plan in plans), await asyncio.gather(*map(deepened, plans)), strict=True))
