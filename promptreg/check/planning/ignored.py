"""Prompts and cases that are made of files which git ignores, such as generated ones. No diff shows their edits."""

import contextlib
from collections.abc import Collection
from pathlib import PurePosixPath

from promptreg.baselines.files import baseline_path
from promptreg.check.planning.candidates import candidates
from promptreg.core.errors import ProjectError
from promptreg.core.formats.run import Note
from promptreg.core.text import listing
from promptreg.git.noting_tree import NotingTree
from promptreg.project.project import Project


def stale_behind_git(head: Project) -> set[str]:
    """Return the blessed prompts that read an ignored file, and no longer match their baselines."""
    names = [name for name in _possible_readers(head) if head.read(baseline_path(head, name))]
    if not names:
        return set()
    from promptreg.check.planning.up_to_date import UpToDate  # slow to import

    up_to_date = UpToDate(head)
    stale = {name for name in names if not up_to_date.match(name) and ignored_files(head, name)}
    up_to_date.save()
    return stale


def ignored_files(head: Project, name: str) -> list[str]:
    """Return the ignored files that a prompt and its cases are read from, by their paths in the tree."""
    ignored = head.tree.ignored()
    if not ignored or name in head.config.apps:  # an app is judged by what it sends
        return []
    tree = NotingTree(head.tree)
    project = Project(tree, head.prefix, like=head)
    with contextlib.suppress(ProjectError):  # planning says why it does not load
        project.prompt(name)
        project.cases(name)
    read = set(map(head.tree.resolve, tree.files_read()))
    return sorted(path for path in read if _lies_in(path, ignored) and head.tree.has(path))


def ignored_notes(head: Project, name: str) -> list[Note]:
    """Return the warning that `bless` gives about a prompt's ignored files, if it has any."""
    return notes_on_ignored(ignored_files(head, name))


def notes_on_ignored(paths: list[str]) -> list[Note]:
    """Return the warning about these ignored files, if there are any."""
    if not paths:
        return []
    remedy = "Commit that, or generate it in CI before the check."
    text = f"Git ignores {listing(paths, 5)}, so the hook and a fresh clone cannot test it. {remedy}"
    return [Note(level="review", kind="coverage", text=text)]


def _possible_readers(head: Project) -> set[str]:
    """Return the prompts that may read an ignored file, without parsing any."""
    ignored = {path for path in head.tree.ignored() if PurePosixPath(path).name != "__pycache__"}
    if not ignored:
        return set()
    known = [*head.files["prompts"].values(), *head.files["cases"].values()]
    known += map(head.in_tree, head.config.links)
    names = candidates(head, ignored | {path for path in known if _lies_in(path, ignored)})
    if names is None:
        return set(head.prompt_files)
    for name, location in head.prompt_files.items():
        if location.entry.follow_imports or _lies_in(head.in_tree(location.path), ignored):
            names.add(name)
    return names & head.prompt_files.keys()


def _lies_in(path: str, ignored: Collection[str]) -> bool:
    return path in ignored or any(str(folder) in ignored for folder in PurePosixPath(path).parents)
