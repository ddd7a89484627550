"""Opening the project at the head and at the base, and what a command selects of it."""

import copy
import functools
import posixpath
from pathlib import Path

from msgspec import Struct

from promptreg.core.errors import ProjectError
from promptreg.core.formats.run import Note
from promptreg.core.schema import CONFIG_NAME
from promptreg.git.base import Base, Push, find_base
from promptreg.git.repo import Repo
from promptreg.git.trees import CommitTree, WorkTree
from promptreg.project.config import find_root
from promptreg.project.project import Project


class Selection(Struct, frozen=True, kw_only=True):
    """The prompts and cases that a command asks for. Most fields are the flags of the same names.

    `blessing` also selects whatever is stale, and tolerates a damaged baseline. `depth` is the number of samples that
    each case's history is to have after the bless.
    """

    prompts: tuple[str, ...] = ()
    all: bool = False
    tags: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    failed: bool = False
    model: str | None = None
    against: str | None = None
    shard: tuple[int, int] | None = None
    blessing: bool = False
    depth: int | None = None

    @property
    def asks_for_more(self) -> bool:
        """Whether the selection can take in a prompt that is unchanged and matches its baseline."""
        return bool(self.all or self.prompts or self.model or self.against)


def locate(folder: Path) -> tuple[Repo, str]:
    """The repository of the project at or above a folder, and the project's folder in it."""
    root = find_root(folder)
    repo = Repo(root)
    return repo, "/".join(root.relative_to(repo.top).parts)


def open_project(folder: Path) -> Project:
    """The project at or above a folder, as it is in the working tree."""
    repo, prefix = locate(folder)
    return Project(WorkTree(repo.top, repo), prefix)


def pushed_project(repo: Repo, prefix: str, push: Push) -> Project | None:
    """The project in the commit that is being pushed. None if that commit has no config."""
    tree = CommitTree(repo, push.commit)
    if tree.read(f"./{prefix}/{CONFIG_NAME}") is None:
        return None
    return Project(tree, prefix)


def has_uncommitted_edits(project: Project) -> bool:
    """Whether the project's folder differs from the commit that is checked out."""
    assert project.tree.repo
    return bool(project.tree.repo.ask("status", "--porcelain", "--", f":(top,literal){project.prefix}"))


class Workspace:
    """The two sides of a change: the project at the head, and at the base that it is compared with.

    `ref` is the value of --base. `fork` names the base's commit, and `base` is the project there. `notes` gathers what
    the report must say about a base that could not be used.
    """

    def __init__(self, head: Project, ref: str | None = None, push: Push | None = None) -> None:
        assert head.tree.repo
        self.repo: Repo = head.tree.repo
        self.head = head
        self._ref = ref
        self.fork: Base = find_base(self.repo, ref, push)
        self.notes: list[Note] = []
        self._earlier: dict[str, Project | None] = {}
        if self.fork.problem:
            self.lost_base(self.fork.problem)

    def with_files(self, files: dict[str, bytes | None]) -> "Workspace":
        """The workspace as it would be if these files of the tree were written. None stands for a deleted file."""
        edited = copy.copy(self)
        edited.head = Project(self.head.tree.with_files(files), self.head.prefix)
        edited.changed = self.changed | files.keys()
        return edited

    def looks_beyond_the_change(self, selection: Selection) -> bool:
        """Whether prompts may be selected that git shows no change to."""
        if selection.asks_for_more or selection.blessing:
            return True
        return self.fork.on_default_branch or not self.fork.commit

    def flags(self, selection: Selection) -> list[str]:
        """The flags that make another command compare what this one does."""
        words = []
        for flag, value in (("--base", self._ref), ("--model", selection.model), ("--against", selection.against)):
            if value:
                words += [flag, value]
        for tag in selection.tags:
            words += ["--tag", tag]
        return words

    def lost_base(self, why: str, what: str = "Everything") -> None:
        """Add the note that `what` has no base to be compared with, and why."""
        text = f"No base to compare with: {why.rstrip('.')}. {what} is run, against this branch's own baselines."
        self.notes.append(Note(level="review", kind="base", text=text))

    @functools.cached_property
    def changed(self) -> set[str]:
        """The tree's paths that differ from the base."""
        return self.repo.changed(self.fork.commit, self.head.tree.commit) if self.fork.commit else set()

    @functools.cached_property
    def base(self) -> Project | None:
        """The project at the base. None if there is no base, the project is new, or it does not load there."""
        if not self.fork.commit:
            return None
        tree = CommitTree(self.repo, self.fork.commit)
        try:
            prefix = self._folder_at(tree)
            if prefix is None:
                return None
            base = Project(tree, prefix)
            base.prompt_files  # noqa: B018 (a base whose folders cannot be listed does not load)
            return base
        except ProjectError as error:
            self.lost_base(f"the base does not load ({error})")
            return None

    def at(self, commit: str) -> Project | None:
        """The project at a commit, which is read once. None if it does not load there."""
        if commit not in self._earlier:
            self._earlier[commit] = at_commit(self.head, commit)
        return self._earlier[commit]

    def _folder_at(self, base: CommitTree) -> str | None:
        """The project's folder at the base, which the change may have moved. None when the project is new."""
        if base.read(self.head.in_tree(CONFIG_NAME)) is not None:
            return self.head.prefix
        configs = [path for path in base.tracked() if posixpath.basename(path) == CONFIG_NAME]
        gone = [posixpath.dirname(path) for path in configs if not self.head.tree.has(path)]
        if len(gone) > 1:
            self.lost_base("several projects were moved or deleted, and this may be any of them")
        return gone[0] if len(gone) == 1 else None


def at_commit(project: Project, commit: str | None, edited: dict[str, bytes | None] | None = None) -> Project | None:
    """The project at a commit, with the `edited` files laid over it. None if it does not load there."""
    repo = project.tree.repo
    if not repo or not commit:
        return None
    try:
        return Project(CommitTree(repo, commit).with_files(edited or {}), project.prefix)
    except ProjectError:
        return None
