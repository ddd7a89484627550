"""Whether a baseline still describes its prompt."""

from promptreg.baselines.refactors import is_known_refactor
from promptreg.core.case import Case
from promptreg.core.data import fingerprint
from promptreg.core.formats.baseline import Baseline
from promptreg.core.text import count
from promptreg.project.project import Project
from promptreg.project.subject import Subject


def stale_prompt(baseline: Baseline | None, project: Project, prompt: Subject) -> str | None:
    """Return why the whole baseline is stale, or None if its prompt and model are today's.

    An app whose files changed counts as stale here, until a run has shown that it sends the blessed requests.
    """
    if baseline is None:
        return "it was never blessed"
    if fingerprint(baseline.prompt) != prompt.fingerprint and not is_known_refactor(baseline, project, prompt):
        return "it changed since it was blessed"
    return stale_besides_its_text(baseline, project, prompt)


def is_judged_by_requests(baseline: Baseline, prompt: Subject) -> bool:
    """True for an app whose baseline has requests, which it sent to today's models."""
    if not (baseline.prompt.is_app and prompt.stored.is_app):
        return False
    has_requests = any(record.requests for record in baseline.cases.values())
    return has_requests and baseline.prompt.options.get("models") == prompt.stored.options.get("models")


def stale_besides_its_text(baseline: Baseline, project: Project, prompt: Subject) -> str | None:
    """Return why the whole baseline is stale, whatever became of the prompt's text or the app's code."""
    if baseline.model_fingerprint != project.model_fingerprint(prompt.model):
        return "its model changed since it was blessed"
    if baseline.sealed() != baseline:
        return "its baseline was edited or merged by hand"
    return None


def stale_cases(baseline: Baseline, cases: dict[str, Case]) -> set[str]:
    """Return the ids of the cases that were added, edited or removed since the baseline was blessed.

    Quarantined cases are left out, since it may be impossible to record them.
    """
    blessed = {(case_id, record.fingerprint) for case_id, record in baseline.cases.items()}
    today = {(case.id, case.fingerprint) for case in cases.values()}
    differing = {case_id for case_id, _ in blessed.symmetric_difference(today)}
    quarantined = {case.id for case in cases.values() if case.spec.quarantine}
    return differing - quarantined


def staleness(baseline: Baseline | None, project: Project, prompt: Subject, cases: dict[str, Case]) -> str | None:
    """Return why a prompt needs a bless, or None if it needs none or only a run of the app can tell."""
    if baseline is None and not cases:
        return None
    if baseline and is_judged_by_requests(baseline, prompt):
        reason = stale_besides_its_text(baseline, project, prompt)
    else:
        reason = stale_prompt(baseline, project, prompt)
    if reason or baseline is None:
        return reason
    changed = stale_cases(baseline, cases)
    return f"{count(len(changed), 'case')} changed since it was blessed" if changed else None
