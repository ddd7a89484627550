"""The verdict of a run."""

from collections.abc import Sequence

from promptreg.formats.run import Note, PromptResult, Run, Verdict


def verdict_of(prompts: Sequence[PromptResult], notes: Sequence[Note]) -> Verdict:
    levels = {note.level for note in (*notes, *(note for prompt in prompts for note in prompt.notes))}
    cases = [case for prompt in prompts for case in prompt.cases]
    if "block" in levels or any(case.blocks for case in cases):
        return "fail"
    if "error" in levels or any(case.status == "error" for case in cases):
        return "error"
    return "conditional" if "review" in levels else "pass"


def is_outage(run: Run) -> bool:
    """Whether a run could not be evaluated through no fault of the change. A bug in its code is such a fault."""
    failed = [case for prompt in run.prompts for case in prompt.cases if case.status == "error"]
    return run.verdict == "error" and not any(sample.rejected for case in failed for sample in case.samples)
