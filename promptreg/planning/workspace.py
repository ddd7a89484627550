"""The project at the head and at the base."""

import contextlib
import functools
import posixpath
from pathlib import Path

from msgspec import Struct

from promptreg.errors import ProjectError
from promptreg.formats.run import Note
from promptreg.project.config import CONFIG_NAME, find_root
from promptreg.project.project import Project
from promptreg.repo.base import Base, Push, find_base
from promptreg.repo.git import Repo
from promptreg.repo.trees import CommitTree, WorkTree


class Selection(Struct, frozen=True, kw_only=True):
    """What was asked for. `blessing` also selects whatever is stale, and tolerates a damaged baseline.

    `depth` is the number of samples that each history is to have after it.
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
        """Whether it can select a prompt that is unchanged and matches its baseline."""
        return bool(self.all or self.prompts or self.model or self.against)


def locate(folder: Path) -> tuple[Repo, str]:
    """The repository of the project at or above a folder, and the project's folder in it."""
    root = find_root(folder)
    repo = Repo(root)
    return repo, "/".join(root.relative_to(repo.top).parts)


def open_project(folder: Path) -> Project:
    repo, prefix = locate(folder)
    return Project(WorkTree(repo.top, repo), prefix)


def pushed_project(repo: Repo, prefix: str, push: Push) -> Project | None:
    tree = CommitTree(repo, push.commit)
    return Project(tree, prefix) if tree.read(f"./{prefix}/{CONFIG_NAME}") is not None else None


class Workspace:
    def __init__(self, head: Project, ref: str | None = None, push: Push | None = None) -> None:
        assert head.tree.repo
        self.repo: Repo = head.tree.repo
        self.head = head
        self._ref = ref
        self.fork: Base = find_base(self.repo, ref, push)
        self.notes: list[Note] = []
        if self.fork.problem:
            self.lost_base(self.fork.problem)

    def looks_beyond_the_change(self, selection: Selection) -> bool:
        """Whether prompts may be selected that git shows no change to."""
        return bool(
            selection.asks_for_more or selection.blessing or self.fork.on_default_branch or not self.fork.commit
        )

    def flags(self, selection: Selection) -> list[str]:
        """Those that make another command compare what this one does."""
        single = {"--base": self._ref, "--model": selection.model, "--against": selection.against}
        pairs = [
            *((flag, value) for flag, value in single.items() if value),
            *(("--tag", tag) for tag in selection.tags),
        ]
        return [word for pair in pairs for word in pair]

    @property
    def is_edited(self) -> bool:
        """Whether the project's folder differs from the commit that is checked out."""
        return bool(self.repo.ask("status", "--porcelain", "--", f":(top,literal){self.head.prefix}"))

    def lost_base(self, why: str, what: str = "Everything") -> None:
        text = f"No base to compare with: {why.rstrip('.')}. {what} is run, against this branch's own baselines."
        self.notes.append(Note(level="review", kind="base", text=text))

    @functools.cached_property
    def changed(self) -> set[str]:
        """The tree's paths that differ from the base."""
        return self.repo.changed(self.fork.commit, self.head.tree.commit) if self.fork.commit else set()

    @functools.cached_property
    def base(self) -> Project | None:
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

    def _folder_at(self, base: CommitTree) -> str | None:
        """The project's folder at the base, which the change may have moved. None when the project is new."""
        if base.read(self.head.in_tree(CONFIG_NAME)) is not None:
            return self.head.prefix
        configs = [path for path in base.tracked() if posixpath.basename(path) == CONFIG_NAME]
        gone = [posixpath.dirname(path) for path in configs if not self.head.tree.has(path)]
        if gone[1:]:
            self.lost_base("several projects were moved or deleted, and this may be any of them")
        return gone[0] if len(gone) == 1 else None


def at_commit(project: Project, commit: str | None, edited: dict[str, bytes | None] | None = None) -> Project | None:
    with contextlib.suppress(ProjectError):
        return (
            Project(CommitTree(project.tree.repo, commit, edited), project.prefix)
            if project.tree.repo and commit
            else None
        )
    return None
