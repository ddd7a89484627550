"""Finding a prompt's cases as they were blessed.

They differ from the base's cases when an edit was committed without a bless.
"""

import contextlib

from promptreg.baselines.files import baseline_path
from promptreg.check.planning.before import Snapshot
from promptreg.core.case import Case
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import Baseline
from promptreg.git.trees import CommitTree
from promptreg.project.cases import recorded_case
from promptreg.project.project import Project


def blessed_cases(before: Snapshot, baseline: Baseline, name: str, model: str | None) -> list[Snapshot]:
    """The blessed cases: those that the baseline itself stores, then the others from the commit that wrote it."""
    project = before.project
    path = baseline_path(project, name, model)
    stored = _stored_cases(project, baseline, path)
    snapshots = [Snapshot(project, before.subject, stored)]
    repo = project.tree.repo
    if not repo or len(stored) == len(baseline.cases):
        return snapshots
    pathspec = f":(literal){project.in_tree(path)}"
    with contextlib.suppress(ProjectError, KeyError):
        commit = repo.run("log", "-1", "--format=%H", project.tree.commit or "HEAD", "--", pathspec)
        then = Project(CommitTree(repo, commit), project.prefix)
        others = {case_id: case for case_id, case in then.cases(name).items() if case_id not in stored}
        snapshots.append(Snapshot(then, then.prompt(name, model), others))
    return snapshots


def _stored_cases(project: Project, baseline: Baseline, path: str) -> dict[str, Case]:
    """The cases whose definition the baseline stores, and which still read as they did when they were blessed."""
    stored = {}
    for case_id, record in baseline.cases.items():
        if not record.case:
            continue
        with contextlib.suppress(ProjectError):
            case = recorded_case(case_id, record.case, project, path)
            if case and case.fingerprint == record.fingerprint:
                stored[case_id] = case
    return stored
