"""A prompt's cases as they were blessed, where the base has them no more: an edit was committed without a bless."""

import contextlib

from promptreg.baselines.files import baseline_path
from promptreg.core.case import Case
from promptreg.errors import ProjectError
from promptreg.formats.baseline import Baseline
from promptreg.planning.before import Snapshot
from promptreg.project.project import Project
from promptreg.repo.trees import CommitTree


def blessed_cases(before: Snapshot, baseline: Baseline, name: str, model: str | None) -> list[Snapshot]:
    """Those that the baseline itself keeps, and the others from the commit that wrote it."""
    project = before.project
    path = baseline_path(before.project, name, model)
    kept: dict[str, Case] = {}
    for key, record in baseline.cases.items():
        with contextlib.suppress(ProjectError):
            case = project.case_reader.recorded(key, record.case, path) if record.case else None
            kept |= {key: case} if case and case.fingerprint == record.fingerprint else {}
    snapshots = [Snapshot(project, before.prompt, kept)]
    if len(kept) < len(baseline.cases) and (repo := project.tree.repo):
        last = ("log", "-1", "--format=%H", project.tree.commit or "HEAD", "--", f":(literal){project.in_tree(path)}")
        with contextlib.suppress(ProjectError, KeyError):
            then = Project(CommitTree(repo, repo.run(*last)), project.prefix)
            others = {key: case for key, case in then.cases(name).items() if key not in kept}
            snapshots.append(Snapshot(then, then.prompt(name, model), others))
    return snapshots
