"""`bless --samples N`: drawing samples until each case's history has that many."""

import asyncio

from msgspec import structs

from promptreg.check.draws import CaseDraws
from promptreg.check.planning.plan import CasePlan, PromptPlan
from promptreg.core.errors import EvaluationError
from promptreg.core.formats.baseline import Record
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.history import counted, history_of


async def deepen(engine: Engine, prompt: PromptPlan, records: dict[str, Record], depth: int) -> dict[str, Record]:
    """Return a prompt's records, each with `depth` samples or more in its history."""

    async def deepened(plan: CasePlan) -> tuple[str, Record]:
        record = records[plan.id]
        tolerance = plan.gate.bounds.tolerance
        history = history_of(record, tolerance)
        # Numbered on from the history's end, so that no sample is counted twice.
        samples = await CaseDraws(engine, plan).samples(range(history.samples, depth), "history")
        error = stats.first_error(samples)
        if not error and record.text and 2 * sum(sample.is_empty for sample in samples) > len(samples):
            error = "most answers are empty."
        if error:
            raise EvaluationError(f"{prompt.name}: {plan.id}: {error} No baseline was written.")
        if samples:
            record = structs.replace(record, history=counted(samples, tolerance, history))
        return plan.id, record

    plans = [plan for plan in prompt.cases if plan.id in records and plan.is_graded]
    return records | dict(await asyncio.gather(*map(deepened, plans)))
