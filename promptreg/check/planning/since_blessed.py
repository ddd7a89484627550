"""Edits that were committed without a bless, in files that no fingerprint covers. Only git's history shows those.

Most change nothing, so no bless ever records them. A run that shows this leaves a mark, and is not repeated in
this clone.
"""

from typing import NamedTuple

from promptreg.baselines.files import baseline_path
from promptreg.check.planning.workspace import Workspace
from promptreg.core.data import fingerprint
from promptreg.core.errors import ProjectError
from promptreg.git.marks import Mark
from promptreg.project.footprint import edited_files
from promptreg.project.project import Project


class SinceBlessed(NamedTuple):
    """The project at the commit that last wrote a baseline, and the code's files that were edited since."""

    project: Project
    edited: list[str]


def edits_since_blessed(workspace: Workspace, name: str, model: str, baseline_model: str | None) -> SinceBlessed | None:
    """Return what was edited in the code of a prompt or app since its baseline was committed, unless that is harmless.

    `baseline_model` is the model in the name of the baseline's file.
    """
    head = workspace.head
    footprints = head.footprints(name, model)
    if not footprints:
        return None
    path = baseline_path(head, name, baseline_model)
    commit = workspace.repo.ask("rev-list", "-1", head.tree.commit or "HEAD", "--", f":(literal){head.in_tree(path)}")
    then = workspace.at(commit) if commit else None
    try:
        if then is None or _lines(then, path) != _lines(head, path):
            return None  # it has been blessed again, in the working tree
        edited = edited_files(then.tree, head.tree, [*footprints, *then.footprints(name, model)])
    except ProjectError:
        return None
    if not edited or _harmless_mark(head, name, model, baseline_model).exists():
        return None
    return SinceBlessed(then, edited)


def remember_as_harmless(head: Project, name: str, model: str, baseline_model: str | None) -> None:
    """Note that today's files of a prompt or app were run, and leave its baseline true."""
    _harmless_mark(head, name, model, baseline_model).leave()


def _harmless_mark(head: Project, name: str, model: str, baseline_model: str | None) -> Mark:
    baseline = _lines(head, baseline_path(head, name, baseline_model))
    files = ascii([footprint.object_ids() for footprint in head.footprints(name, model)])
    return Mark(head.tree, "harmless", fingerprint(baseline, files))


def _lines(project: Project, path: str) -> list[bytes]:
    return (project.read(path) or b"").splitlines()
