"""What a report says of an app as a whole."""

import os
from collections.abc import Iterator, Sequence

from msgspec import structs

from promptreg.check.first_samples import SampledCase
from promptreg.check.planning.plan import PromptPlan
from promptreg.check.sent_diff import sent_by, sent_diff
from promptreg.core.formats.run import Note, PromptResult
from promptreg.core.schema import App
from promptreg.core.text import listing
from promptreg.project.project import Project


def with_what_it_sent(result: PromptResult, prompt: PromptPlan, app: App, cases: list[SampledCase]) -> PromptResult:
    """Add the notes on an app to its result and, if its whole suite was evaluated, the instructions that it sent."""
    model = result.models.model.model if result.models.model else None
    notes = [*_recording_notes(prompt, cases), *_model_notes(cases, model), *_untracked_notes(prompt, app)]
    result = structs.replace(result, notes=result.notes + notes)
    not_run = prompt.suite.keys() - {case.plan.id for case in cases}
    if not_run or any(case.samples[0].error for case in cases):
        return result
    sent = sent_by(cases)
    blessed = prompt.baselines.blessed
    return structs.replace(result, sent=sent, diff=sent_diff(blessed.sent, sent) if blessed else "")


def _recording_notes(prompt: PromptPlan, cases: Sequence[SampledCase]) -> Iterator[Note]:
    answered = [case for case in cases if not case.samples[0].error]
    if not answered:
        return
    if not any(sample.requests for case in answered for sample in case.samples):
        text = "Nothing was recorded: it called no model through the recorder, so its answers are all that is known."
        yield Note(level="review", kind="recorded", text=text)
    elif prompt.edited_code and all(map(_sends_blessed_requests, answered)):
        yield Note(level="info", kind="recorded", text="It sends the same requests as when it was blessed.")


def _sends_blessed_requests(case: SampledCase) -> bool:
    return case.record is not None and case.record.requests == case.samples[0].requests


def _model_notes(cases: Sequence[SampledCase], model: str | None) -> Iterator[Note]:
    asked_for = sorted({name for case in cases for name in case.models} - {model})
    if model and asked_for:
        text = f"It asks for {listing(asked_for)}, but its calls go to the config's model, {model}."
        yield Note(level="info", kind="model_replaced", text=text)


def _untracked_notes(prompt: PromptPlan, app: App) -> Iterator[Note]:
    head = prompt.cases[0].project
    untracked = [word for word in app.command[1:] if _is_untracked_file(head, word)]
    if untracked and (prompt.edited_code or head.tree.commit):
        problem = f"Git does not track {untracked[0]}, so it cannot be run as it was at another commit."
        yield Note(level="review", kind="recorded", text=f"{problem} Build it in the command.")


def _is_untracked_file(project: Project, word: str) -> bool:
    """True if a word of a command names a file that the project made and git does not have, such as a build."""
    if os.path.isabs(word) or "node_modules" in word:
        return False
    return (project.root / word).is_file() and project.in_tree(word) not in project.tree.tracked()
