"""The verdict of a run."""

from collections.abc import Sequence

from promptreg.core.formats.run import Note, PromptResult, Run, Verdict

# Findings that are measured against the baseline, so that a new baseline ends them. Other thresholds hold regardless.
AGAINST_THE_BASELINE = ("small_drops", "max_dissimilar", "max_cost_growth", "max_latency_growth", "lenient_judge")


def verdict_of(prompts: Sequence[PromptResult], notes: Sequence[Note]) -> Verdict:
    """Return the verdict that the gravest case or note calls for. `notes` are those of the run as a whole."""
    levels = {note.level for note in notes}
    for prompt in prompts:
        levels.update(note.level for note in prompt.notes)
    cases = [case for prompt in prompts for case in prompt.cases]
    if "block" in levels or any(case.blocks for case in cases):
        return "fail"
    if "error" in levels or any(case.status == "error" for case in cases):
        return "error"
    if any(prompt.not_run for prompt in prompts):
        return "error"  # only a red stops a run, and if that is gone, nothing is known of the other cases
    return "conditional" if "review" in levels else "pass"


def is_outage(run: Run) -> bool:
    """True if a run could not be evaluated through no fault of the change. A bug in its code is such a fault."""
    if run.verdict != "error":
        return False
    cases = [case for prompt in run.prompts for case in prompt.cases]
    unevaluated = [case for case in cases if case.status == "error"]
    return not any(sample.rejected for case in unevaluated for sample in case.samples)
