"""Remembering an edit of code that a run has shown to be harmless, so that this clone does not run it again."""

from promptreg.baselines.refactors import remember_refactor
from promptreg.check.planning.plan import PromptPlan
from promptreg.check.planning.since_blessed import remember_as_harmless
from promptreg.check.refactors import Judgement
from promptreg.core.formats.run import PromptResult
from promptreg.gate.verdict import verdict_of
from promptreg.project.project import Project


def remember_if_harmless(head: Project, prompt: PromptPlan, result: PromptResult, judgement: Judgement) -> None:
    """Remember an edit that needs no bless. A run that is not green leaves nothing, or the next would pass unrun."""
    subject = prompt.subject
    own = prompt.baselines.own
    assert subject
    if result.small_drops or verdict_of([result], []) in ("fail", "error"):
        return
    if own and judgement.is_new_refactor:
        remember_refactor(own, head, subject)
    if not (judgement.stale or judgement.notes) and _has_cleared_an_edit(prompt, result):
        remember_as_harmless(head, prompt.name, subject.model, prompt.baselines.model)


def _has_cleared_an_edit(prompt: PromptPlan, result: PromptResult) -> bool:
    """True if all the cases ran on edited code, on the model of their baseline, and none fell."""
    is_edit = bool(prompt.edited_code) or result.sends == "same"
    has_run_all = prompt.suite.keys() <= {row.id for row in result.cases}
    has_fallen = any(row.status in ("drifted", "suspect") for row in result.cases)
    return is_edit and has_run_all and not (has_fallen or prompt.baselines.trying_model)
