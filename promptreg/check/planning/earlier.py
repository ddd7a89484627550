"""Blessed versions, each with the trees of this clone in which its code may still be found."""

from collections.abc import Iterator

from promptreg.baselines.history import committed
from promptreg.check.planning.plan import PromptPlan
from promptreg.check.planning.workspace import at_commit
from promptreg.core.formats.baseline import Baseline
from promptreg.project.project import Project
from promptreg.targets.variant import BlessedVersion


def version_as_committed(head: Project, name: str, baseline: Baseline, model: str | None = None) -> BlessedVersion:
    """Return a baseline as a version whose code is that of the commits which blessed it."""
    return BlessedVersion(name, baseline, lambda: _blessing_commits(head, name, model, baseline))


def blessed_version(head: Project, plan: PromptPlan, baseline: Baseline) -> BlessedVersion:
    """Return the baseline that a check compares with, as a version whose code is looked for in the nearest trees first.

    The head comes after the base if the change edits code, since a baseline does not know of unwatched imports.
    """
    base = plan.base_project
    if plan.last_blessed and baseline == plan.baselines.own:
        base = plan.last_blessed
    is_app = baseline.prompt.is_app
    runs_code = is_app or any(case.variant.runs_code for case in plan.cases[:1])
    if is_app:
        nearest = [base]
    elif plan.edited_code:
        nearest = [base, head]
    else:
        nearest = [head, base]

    def projects() -> Iterator[Project]:
        yield from filter(None, nearest)
        if runs_code:
            yield from _blessing_commits(head, plan.name_at_base, plan.baselines.model, baseline)

    stand_in = base if plan.base_stands_in and baseline == plan.baselines.base else None
    return BlessedVersion(plan.name_at_base, baseline, projects, stand_in)


def _blessing_commits(head: Project, name: str, model: str | None, baseline: Baseline) -> Iterator[Project]:
    """Yield the project at each commit that blessed the same prompt and model. `model` is that in the file's name."""
    for blessing in committed(head, name, model):
        if blessing.baseline.tested != baseline.tested or blessing.baseline.sent != baseline.sent:
            continue
        project = at_commit(head, blessing.commit)
        if project:
            yield project
