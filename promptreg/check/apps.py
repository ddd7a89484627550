"""What a report says of an app as a whole."""

import os
from collections.abc import Iterator, Sequence

from msgspec import structs

from promptreg.check.asked_models import replaced_model_notes
from promptreg.check.first_samples import SampledCase
from promptreg.check.planning.plan import PromptPlan
from promptreg.check.sent_diff import sent_by, sent_diff
from promptreg.check.volatile import hint_since_the_bless
from promptreg.core.formats.run import Note, PromptResult
from promptreg.core.schema import App
from promptreg.core.text import count
from promptreg.project.project import Project


def with_what_it_sent(result: PromptResult, prompt: PromptPlan, app: App, cases: list[SampledCase]) -> PromptResult:
    """Add the notes on an app to its result and, if its whole suite was evaluated, the instructions that it sent."""
    notes = [*result.notes, *replaced_model_notes(cases), *_untracked_notes(prompt, app)]
    if not app.is_remote:
        notes += _recording_notes(result, prompt, cases)
    hints = [case.hint for case in cases]
    blessed = prompt.baselines.blessed
    not_run = prompt.suite.keys() - {case.plan.id for case in cases}
    if not (not_run or any(case.samples[0].error for case in cases)):
        sent = sent_by(cases)
        result = structs.replace(result, sent=sent, diff=sent_diff(blessed.sent, sent) if blessed else "")
        hints.append(hint_since_the_bless(blessed.sent, sent) if blessed else None)
    hint = next(filter(None, hints), None)
    if hint and not any(note.kind == "volatile" for note in notes):
        notes.append(hint)
    return structs.replace(result, notes=notes)


def _recording_notes(result: PromptResult, prompt: PromptPlan, cases: Sequence[SampledCase]) -> Iterator[Note]:
    answered = [case for case in cases if not case.samples[0].error]
    if not answered:
        return
    if not any(sample.requests for case in answered for sample in case.samples):
        text = "Nothing was recorded: it called no model through the recorder, so its answers are all that is known."
        yield Note(level="review", kind="recorded", text=text)
        return
    is_refactor = result.sends == "same" and prompt.baselines.own == prompt.baselines.blessed
    if is_refactor or (prompt.is_edited and all(map(_sends_blessed_requests, answered))):
        yield Note(level="info", kind="recorded", text=_sameness(prompt, answered))


def _sends_blessed_requests(case: SampledCase) -> bool:
    record = case.plan.record
    return record is not None and record.requests == (case.samples[0].requests or None)


def _sameness(prompt: PromptPlan, answered: Sequence[SampledCase]) -> str:
    """Return the claim that the requests are the same, which holds only for the calls and cases that were recorded."""
    recorded = sum(bool(case.samples[0].requests) for case in answered if not case.plan.from_base)
    where = f" in {recorded:,} of its {count(len(prompt.suite), 'case')}" if recorded < len(prompt.suite) else ""
    limit = "A call that misses the recorder is not seen."
    return f"Compared with its baseline, the recorded requests are the same{where}. {limit}"


def _untracked_notes(prompt: PromptPlan, app: App) -> Iterator[Note]:
    head = prompt.cases[0].project
    untracked = [word for word in (app.command or app.start)[1:] if _is_untracked_file(head, word)]
    if untracked and (prompt.edited_code or head.tree.commit):
        problem = f"Git does not track {untracked[0]}, so it cannot be run as it was at another commit."
        remedy = "Build it as the service starts." if app.start else "Build it in the command."
        yield Note(level="review", kind="recorded", text=f"{problem} {remedy}")


def _is_untracked_file(project: Project, word: str) -> bool:
    """True if a word of a command names a file that the project made and git does not have, such as a build."""
    if os.path.isabs(word) or "node_modules" in word:
        return False
    return (project.root / word).is_file() and project.in_tree(word) not in project.tree.tracked()
