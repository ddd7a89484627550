"""The working tree."""

import contextlib
import functools
import os
import stat
from collections.abc import Mapping
from pathlib import Path

from promptreg.git.checkout import write_working_tree
from promptreg.git.repo import Repo
from promptreg.git.submodules import SUBMODULE_MODE, checked_out_submodule
from promptreg.git.trees.base import MAX_FILE_BYTES, Kind, Tree, blob_id, ids_below


class WorkTree(Tree):
    """The files on disk. Each folder is listed once, so a file that appears later needs a new tree."""

    def __init__(self, top: Path, repo: Repo | None = None) -> None:
        super().__init__(top, repo)
        self._listed: dict[str, dict[str, Kind]] = {}

    def _entries(self, folder: str) -> dict[str, Kind]:
        if folder not in self._listed:
            try:
                entries = list(os.scandir(self.top / folder))
            except (FileNotFoundError, NotADirectoryError):
                entries = []
            self._listed[folder] = {entry.name: _kind_on_disk(entry) for entry in entries}
        return self._listed[folder]

    def _link(self, path: str) -> str:
        return os.readlink(self.top / path)

    def _read(self, path: str) -> bytes:
        with open(self.top / path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            return file.read(min(size, MAX_FILE_BYTES + 1))  # one byte too many shows that the file is too large

    def tracked(self) -> list[str]:
        return self._tracked

    @functools.cached_property
    def _tracked(self) -> list[str]:
        if not self.repo:
            return []
        listed = self.repo.paths("ls-files", "--cached", *self.repo.untracked_flags(), "-z")
        return sorted(set(listed))

    def ignored(self) -> frozenset[str]:
        return self._ignored

    @functools.cached_property
    def _ignored(self) -> frozenset[str]:
        if not self.repo:
            return frozenset()
        listed = self.repo.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")
        return frozenset(path.removesuffix("/") for path in listed)

    def object_ids(self) -> Mapping[str, str]:
        return self._object_ids

    @functools.cached_property
    def _object_ids(self) -> dict[str, str]:
        """The ids that git's index has. Only the files that differ from the index are read."""
        if not self.repo:
            return {}
        ids = {}
        submodules = set()
        for entry in self.repo.paths("ls-files", "--stage", "-z"):
            facts, _, path = entry.partition("\t")
            mode, ids[path], _ = facts.split()
            if mode == SUBMODULE_MODE:
                submodules.add(path)
        edited = self.repo.paths("ls-files", "--modified", *self.repo.untracked_flags(), "-z")
        for path in set(edited) - submodules:
            ids.pop(path, None)
            with contextlib.suppress(OSError):  # it was deleted
                ids[path] = self._id_on_disk(path)
        for path in submodules:
            submodule = checked_out_submodule(self.repo, path)
            if submodule:
                del ids[path]
                ids |= ids_below(path, WorkTree(submodule.top, submodule))
        return ids

    def _id_on_disk(self, path: str) -> str:
        facts = (self.top / path).lstat()
        if stat.S_ISLNK(facts.st_mode):
            return blob_id(os.fsencode(self._link(path)))
        if stat.S_ISREG(facts.st_mode) and facts.st_size <= MAX_FILE_BYTES:
            return blob_id(self._read(path))
        return f"{facts.st_size} bytes at {facts.st_mtime_ns}"  # such as a model's weights, which take long to read

    def checkout(self) -> Path:
        return self.top

    def _write_to(self, checkout: Path) -> None:
        write_working_tree(self.repo or Repo(self.top), self.tracked(), checkout)


def _kind_on_disk(entry: os.DirEntry[str]) -> Kind:
    if entry.is_symlink():
        return "link"
    return "folder" if entry.is_dir() else "file"
