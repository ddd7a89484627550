"""The versions of a prompt or app: the commits that changed it, and what it was after each, on today's model."""

import contextlib
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from promptreg.check.planning.renames import find_renames
from promptreg.core.data import fingerprint
from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME
from promptreg.git.log import Commit, first_parent_log, old_paths
from promptreg.git.noting_tree import NotingTree
from promptreg.git.trees import CommitTree
from promptreg.project.project import Project
from promptreg.targets.variant import PromptVariant, Variant, variant_of

MOST_COMMITS = 20_000  # that are read from git's log
MOST_VERSIONS = 500
_MOST_UNLOADABLE = 20  # after this many changes in a row with nothing to load, the prompt did not exist yet
UNCOMMITTED = ""  # the id of the commit that stands for the edits of the working tree


class VersionPlace(NamedTuple):
    """Where a version is: its commit, which is None for today's, the project's folder and the prompt's name there.

    `config` is a later commit's, where the commit's own is missing or does not load the prompt.
    """

    commit: str | None
    prefix: str
    name: str
    config: bytes | None = None


class CommittedVersion(NamedTuple):
    """One state of a prompt or app.

    `place` is None if it does not load. `commit` made it, and is None if that commit lies beyond those looked at.
    """

    commit: Commit | None
    place: VersionPlace | None


@dataclass(frozen=True)
class _Loaded:
    """A version that was read. `reads` are the files that this took."""

    place: VersionPlace
    project: Project
    variant: Variant
    reads: frozenset[str]

    def may_be_changed_by(self, commit: Commit) -> bool:
        footprints = self.project.footprints(self.place.name, self.variant.model) if self.variant.runs_code else []
        for path in commit.paths:
            if any(f"{read}/".startswith(f"{path}/") for read in self.reads):  # the path may be a link or a submodule
                return True
            if any(footprint.has(path) for footprint in footprints):
                return True
        return False

    def is_same_as(self, older: "_Loaded") -> bool:
        if fingerprint(self.variant.stored) != fingerprint(older.variant.stored):
            return False
        return not self.variant.hunks_since(older.variant)


class CommitHistory:
    """The past of today's variant, read from git's objects alone."""

    def __init__(self, today: Variant) -> None:
        assert today.project.tree.repo
        self.repo = today.project.tree.repo
        self._today = today
        self._head = today.project
        self._entry = today.model.partition(":")[0]
        self._here = VersionPlace(None, self._head.prefix, today.name)

    def versions(self) -> list[CommittedVersion]:
        """Return the versions along the first parents, oldest first. The last is today's."""
        tip = self._head.tree.commit or self.repo.commit("HEAD")
        if tip is None:
            return [CommittedVersion(Commit(UNCOMMITTED, [], "", "", []), self._here)]
        uncommitted = Commit(UNCOMMITTED, [tip], "", "", sorted(self.repo.changed(tip, self._head.tree.commit)))
        commits = [uncommitted, *first_parent_log(self.repo, tip, most=MOST_COMMITS)]
        return self._oldest_first(commits, self._load(self._here))

    def versions_in(self, tip: str, stop: str | None, near: VersionPlace | None = None) -> list[CommittedVersion]:
        """Return the versions that the commits after `stop` made, up to `tip`, and before them the one they began with.

        `near` is a version close to the tip, from which the prompt's name is followed. It defaults to today's.
        """
        at_tip = self._follow(self._load(near or self._here), tip)
        if at_tip is None:
            return []
        revisions = f"{stop}..{tip}" if stop else tip
        return self._oldest_first(first_parent_log(self.repo, revisions, most=MOST_COMMITS), at_tip)

    def variant_at(self, place: VersionPlace) -> Variant:
        return self._load(place).variant

    def _oldest_first(self, commits: Sequence[Commit], newest: _Loaded) -> list[CommittedVersion]:
        versions = list(self._walk_back(commits, newest))
        while versions[-1].place is None:
            versions.pop()
        return versions[::-1]

    def _walk_back(self, commits: Sequence[Commit], newest: _Loaded) -> Iterator[CommittedVersion]:
        """Yield the versions, newest first. Each version that loads says which files to look for in older commits."""
        known = newest
        unloadable = 0  # the versions since `known`
        yielded = 0
        for commit in commits:
            if not known.may_be_changed_by(commit):
                continue
            before = self._follow(known, commit.parents[0]) if commit.parents else None
            if unloadable or before is None or not known.is_same_as(before):
                yield CommittedVersion(commit, None if unloadable else known.place)
                yielded += 1
            known = before or known
            unloadable = 0 if before else unloadable + 1
            if unloadable > _MOST_UNLOADABLE or yielded >= MOST_VERSIONS:
                break
        if not unloadable:
            yield CommittedVersion(None, known.place)

    def _follow(self, newer: _Loaded, commit: str) -> _Loaded | None:
        """Return the prompt at another commit, wherever it was then, or None if it does not load there."""
        for place in self._likely_places(newer, commit):
            with contextlib.suppress(ProjectError):
                return self._load(place)
        return None

    def _likely_places(self, newer: _Loaded, commit: str) -> Iterator[VersionPlace]:
        """Yield the same place, then that before a rename, and then the same file under the newer config."""
        same = newer.place._replace(commit=commit, config=None)
        yield same
        with contextlib.suppress(ProjectError):
            moved = old_paths(self.repo, commit, newer.place.commit)
            config = newer.project.in_tree(CONFIG_NAME)
            in_old_folder = same._replace(prefix=posixpath.dirname(moved.get(config, config)))
            yield in_old_folder._replace(name=_old_name(newer, self._project_at(in_old_folder), moved))
        yield same._replace(config=newer.project.read(CONFIG_NAME))

    def _project_at(self, place: VersionPlace) -> Project:
        if place.commit is None:
            return self._head
        lent = {posixpath.join(place.prefix, CONFIG_NAME): place.config} if place.config else {}
        return Project(CommitTree(self.repo, place.commit).with_files(lent), place.prefix, models_of=self._head)

    def _load(self, place: VersionPlace) -> _Loaded:
        """Read a version. Raises ProjectError if it does not load."""
        project = self._project_at(place)
        tree = NotingTree(project.tree)
        tree.read(project.in_tree(CONFIG_NAME))  # it counts too, though `like` lends the config
        noted = variant_of(Project(tree, place.prefix, like=project), place.name, self._entry)
        today = self._today
        if place.commit is None:
            variant = today
        elif today.runs_code:
            variant = replace(today, name=place.name).at(project).derived_from(today)
        elif isinstance(today, PromptVariant) and isinstance(noted, PromptVariant):
            variant = today.with_template(noted.template)
        else:
            raise ProjectError(f"{place.name} was of another kind then.")
        return _Loaded(place, project, variant, frozenset(tree.files_read()))


def _old_name(newer: _Loaded, older: Project, moved: dict[str, str]) -> str:
    """Return a prompt's name in an older project, going by its file, and failing that by its cases and text."""
    name = newer.place.name
    if name in older.prompt_files:
        return name
    location = newer.project.prompt_files[name]
    path = newer.project.in_tree(location.path)
    for old_name, old in older.prompt_files.items():
        is_same_file = older.in_tree(old.path) == moved.get(path, path) and old.entry.symbol == location.entry.symbol
        is_same_app = older.config.apps.get(old_name) == newer.project.config.apps.get(name)
        if is_same_file and is_same_app and old_name not in newer.project.prompt_files:
            return old_name
    return find_renames(newer.project, older).get(name, name)
