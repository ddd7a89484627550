"""What a report says of model calls that an app made too late for their sample."""

import asyncio

from promptreg.check.first_samples import SampledCase
from promptreg.core.formats.run import Note
from promptreg.engine.models import ModelPool
from promptreg.targets.variant import AppVariant


async def missed_call_notes(pool: ModelPool, cases: list[SampledCase]) -> list[Note]:
    """Return a note if a sample of an app was scored without a call that it made in the background."""
    variant = cases[0].plan.variant if cases else None
    if not isinstance(variant, AppVariant) or variant.app.returns == "prompt":
        return []
    from promptreg.targets.app.runtime import AppRuntime  # slow to import, and only an app needs it

    background = pool.shared(AppRuntime).background_calls(variant)
    await asyncio.to_thread(background.wait_for_the_last)
    if not background.were_missed:
        return []
    remedy = "Raise the app's `background_wait` to the seconds that such a call may take to begin."
    text = f"It called the model after a sample had ended, and that sample was checked without the call. {remedy}"
    return [Note(level="review", kind="missed_call", text=text)]
