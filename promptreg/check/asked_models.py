"""The models that an app's code asks for. No baseline has their names, so a change is found by running the old code."""

from collections.abc import Iterator, Sequence

from promptreg.check.first_samples import SampledCase
from promptreg.check.planning.named_model import untested_model_note
from promptreg.check.planning.plan import PromptPlan
from promptreg.check.requests import RequestComparison
from promptreg.check.sent import AskedModels, models_asked_for
from promptreg.core.formats.run import Note
from promptreg.core.text import listing
from promptreg.engine.scheduler import Engine


def replaced_model_notes(cases: Sequence[SampledCase]) -> Iterator[Note]:
    """Yield a note if the config sends other models than the app asks for."""
    replaced = {asked: sent for case in cases for asked, sent in case.models.items() if sent != asked}
    if replaced:
        asked_for = listing(sorted(replaced))
        sent_to = listing(sorted(set(replaced.values())))
        text = f"It asks for {asked_for}, but its recorded calls go to the config's model, {sent_to}."
        yield Note(level="info", kind="model_replaced", text=text)


async def model_change_notes(engine: Engine, prompt: PromptPlan, cases: Sequence[SampledCase]) -> list[Note]:
    """Return a note if an edited app asks for other models than its blessed code does."""
    blessed = prompt.baselines.blessed
    if not (blessed and blessed.prompt.is_app and prompt.is_edited):
        return []
    comparison = RequestComparison(engine, prompt, blessed)
    differing = [case for case in cases if comparison.differs(case.plan, case.samples[0].requests or None)]
    one_case_for_each = {tuple(case.models): case for case in reversed(differing) if case.models}
    for case in one_case_for_each.values():
        trace = await comparison.blessed_trace(case.plan)
        before = models_asked_for(trace) if trace else {}
        if before and case.models.keys() - before.keys():
            return list(_change_notes(before, case.models))
    return []


def _change_notes(before: AskedModels, now: AskedModels) -> Iterator[Note]:
    new = [name for name in now if name not in before]
    gone = [name for name in before if name not in now]
    change = f"Its code now asks for {listing(new)}, where it asked for {listing(gone or list(before))}"
    replacement = next((now[name] for name in new if now[name] != name), None)
    if replacement:
        yield untested_model_note(change, replacement)
    elif set(now.values()) != set(before.values()):
        yield Note(level="info", kind="model_asked_for", text=f"{change}. That is a change of the model.")
