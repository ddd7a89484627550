"""The baselines that went into one that a merge has damaged."""

import contextlib
import re

from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import Baseline, parse
from promptreg.core.text import conflict_sides, decode
from promptreg.git.trees import CommitTree
from promptreg.project.project import Project

_SIDES_OF_A_MERGE = ("HEAD", "MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD")
_FINGERPRINT = re.compile(r'^ {2}"fingerprint": "([0-9a-f]+)"', re.MULTILINE)


def sides_of(project: Project, path: str) -> list[Baseline]:
    """Return each side of a damaged baseline that can still be had.

    Some come from the commits that are being merged, and some from between the file's conflict markers. The latter
    also hold what git merged cleanly from the other side, so their fingerprint may not match. For those the
    repository is searched, which also serves once the markers have been committed.
    """
    text = decode(project.read(path) or b"", path)
    sides = _at_revisions(project, path, list(_SIDES_OF_A_MERGE))
    for side in conflict_sides(text):
        with contextlib.suppress(ProjectError):
            sides.append(parse(side.encode(), path))
    found = {side.fingerprint for side in sides if side.sealed() == side}
    for fingerprint in _FINGERPRINT.findall(text):
        if fingerprint not in found:
            sides += _with_fingerprint(project, path, fingerprint)
    return sides


def _with_fingerprint(project: Project, path: str, fingerprint: str) -> list[Baseline]:
    """Return the baselines with this fingerprint that any branch, stash or reflog entry has had."""
    assert project.tree.repo
    everywhere = ("--all", "--reflog", "--full-history", "--diff-merges=first-parent")
    only_ids = ("--format=%H", "--no-patch", "--no-show-signature")
    pathspec = f":(literal){project.in_tree(path)}"
    commits = project.tree.repo.ask("log", *everywhere, *only_ids, f"-S{fingerprint}", "--", pathspec) or ""
    return [side for side in _at_revisions(project, path, commits.split()) if side.fingerprint == fingerprint]


def _at_revisions(project: Project, path: str, revisions: list[str]) -> list[Baseline]:
    """Return the baseline at each of these revisions that exists and has a readable one."""
    repo = project.tree.repo
    assert repo
    baselines = []
    for commit in filter(None, map(repo.commit, revisions)):
        with contextlib.suppress(ProjectError):
            content = CommitTree(repo, commit).read(project.in_tree(path))
            baselines.append(parse(content or b"", path))
    return baselines
