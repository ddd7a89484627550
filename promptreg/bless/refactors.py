"""A baseline does not record an app's refactor, so that branches which each refactor the app merge."""

from msgspec import structs

from promptreg.baselines.refactors import is_known_refactor
from promptreg.baselines.versions import derive_bump
from promptreg.check.identity import same_scorer
from promptreg.check.planning.plan import PromptPlan
from promptreg.core.formats.baseline import Baseline
from promptreg.core.formats.run import PromptResult
from promptreg.project.project import Project


def is_only_a_refactor(plan: PromptPlan, result: PromptResult, new: Baseline) -> bool:
    """True if the new baseline of an app that sends the blessed requests has nothing that is worth a write."""
    own = plan.baselines.own
    if own is None or result.sends != "same" or plan.stale:
        return False
    changed_part, _ = derive_bump(own, structs.replace(new, prompt=own.prompt))
    if changed_part or not (same_scorer(own.judge, new.judge) and same_scorer(own.embeddings, new.embeddings)):
        return False
    if plan.is_asked_for and new.cases != own.cases:
        return False  # as for a prompt that is unchanged, asking for it adopts new answers and warnings
    # An agent's records cannot show a refactor, and CI may lack the commit of this branch that was blessed.
    is_agent = any(sample.own_requests for row in result.cases for sample in row.samples)
    return not (is_agent and _has_blessed_other_code(plan) and own.prompt != new.prompt)


def without_the_refactor(head: Project, plan: PromptPlan, result: PromptResult, new: Baseline) -> Baseline:
    """Return the new baseline with the blessed code and records, if that code sends the same for today's cases."""
    own = plan.baselines.own
    if not (own and plan.subject and plan.stale) or _has_blessed_other_code(plan):
        return new
    was_shown_earlier = not plan.is_edited and is_known_refactor(own, head, plan.subject)
    if result.sends != "same" and not was_shown_earlier:
        return new
    cases = dict(new.cases)
    for case_id, old in own.cases.items():
        record = cases.get(case_id)
        if record and not plan.is_asked_for and (record.fingerprint, record.status) == (old.fingerprint, old.status):
            cases[case_id] = old
    return structs.replace(new, prompt=own.prompt, cases=cases)


def _has_blessed_other_code(plan: PromptPlan) -> bool:
    """True if the branch has blessed other code than the base has, so that it changes the baseline's head anyway."""
    baselines = plan.baselines
    return not (baselines.own and baselines.base and baselines.own.prompt == baselines.base.prompt)


def change_seen_in_the_run(result: PromptResult) -> tuple[str, str] | None:
    """Return the part of the version to raise, and why, for a change in an app that its baseline may not show."""
    if any(note.kind == "model_asked_for" for note in result.notes):
        return "minor", "the model changed"
    if result.sends == "other":
        return "patch", "what it sends changed"
    return None
