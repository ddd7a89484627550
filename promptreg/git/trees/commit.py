"""The tree of a commit."""

import contextlib
import functools
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from promptreg.core.errors import ProjectError
from promptreg.git.checkout import link_untracked, write_commit
from promptreg.git.repo import Repo
from promptreg.git.submodules import SUBMODULE_MODE, submodule_with_commit
from promptreg.git.trees.base import MAX_FILE_BYTES, Kind, Tree, ids_below
from promptreg.git.trees.working import WorkTree

_FOLDER_MODE = "040000"
_LINK_MODE = "120000"
_KIND_OF_MODE: dict[str, Kind] = {_FOLDER_MODE: "folder", SUBMODULE_MODE: "folder", _LINK_MODE: "link"}
_LFS_POINTER = rb"version https://git-lfs\S+\r?\n(?:\S+ \S+\r?\n){1,9}size (\d{1,20})\s*"


class _Object(NamedTuple):
    """What a commit holds at a path: a file, a link, a folder or a submodule's commit."""

    mode: str
    id: str


class CommitTree(Tree):
    """The files of a commit."""

    repo: Repo
    commit: str

    def __init__(self, repo: Repo, commit: str) -> None:
        super().__init__(repo.top, repo)
        self.commit = commit
        self._lfs_files: dict[str, bytes] = {}
        self._submodule_trees: dict[str, CommitTree | None] = {}

    @functools.cached_property
    def _objects(self) -> dict[str, _Object]:
        objects = {}
        for entry in self.repo.paths("ls-tree", "-r", "-t", "-z", self.commit):
            facts, _, path = entry.partition("\t")
            mode, _, object_id = facts.split()
            objects[path] = _Object(mode, object_id)
        return objects

    @functools.cached_property
    def _folders(self) -> dict[str, dict[str, Kind]]:
        """The entries of every folder outside the submodules."""
        folders: dict[str, dict[str, Kind]] = {}
        for path, found in self._objects.items():
            folder, _, name = path.rpartition("/")
            folders.setdefault(folder, {})[name] = _KIND_OF_MODE.get(found.mode, "file")
        return folders

    @functools.cached_property
    def _submodules(self) -> list[str]:
        return [path for path, found in self._objects.items() if found.mode == SUBMODULE_MODE]

    def _submodule_tree(self, folder: str) -> "CommitTree | None":
        """Return a submodule as this commit has it, or None if the clone does without that submodule."""
        if folder not in self._submodule_trees:
            commit = self._objects[folder].id
            repo = submodule_with_commit(self.repo, folder, commit)
            self._submodule_trees[folder] = CommitTree(repo, commit) if repo else None
        return self._submodule_trees[folder]

    def _in_submodule(self, path: str) -> "tuple[CommitTree | None, str]":
        """Return the submodule that holds a path, or None if none does, and the path within it."""
        for folder in self._submodules:
            if f"{path}/".startswith(f"{folder}/"):
                return self._submodule_tree(folder), path.removeprefix(folder).lstrip("/")
        return None, path

    def _entries(self, folder: str) -> dict[str, Kind]:
        submodule, inner = self._in_submodule(folder)
        return submodule._entries(inner) if submodule else self._folders.get(folder, {})

    def _link(self, path: str) -> str:
        return os.fsdecode(self._read(path))

    def _read(self, path: str) -> bytes:
        submodule, inner = self._in_submodule(path)
        if submodule:
            return submodule._read(inner)
        content = self.repo.blob(self._objects[path].id)
        size_in_lfs = lfs_size(content)
        if not size_in_lfs or size_in_lfs > MAX_FILE_BYTES:
            return content
        if path not in self._lfs_files:
            self._lfs_files[path] = self._follow_lfs_pointer(path, content)
        return self._lfs_files[path]

    def _follow_lfs_pointer(self, path: str, pointer: bytes) -> bytes:
        """Return the file that a pointer stands for, or else the pointer itself.

        If the working tree holds a pointer too, Git LFS is not in use, and the two pointers are what is compared.
        """
        on_disk = WorkTree(self.top).read(path) or b""
        if lfs_size(on_disk) is not None:
            return pointer
        return self.repo.from_lfs(pointer) or pointer

    def tracked(self) -> list[str]:
        return sorted(path for path, found in self._objects.items() if found.mode != _FOLDER_MODE)

    def object_ids(self) -> Mapping[str, str]:
        return self._object_ids

    @functools.cached_property
    def _object_ids(self) -> dict[str, str]:
        ids = {path: self._objects[path].id for path in self.tracked()}
        for folder in self._submodules:
            with contextlib.suppress(ProjectError):
                submodule = self._submodule_tree(folder)
                if submodule:
                    del ids[folder]
                    ids |= ids_below(folder, submodule)
        return ids

    def _write_to(self, checkout: Path) -> None:
        links = [path for path, found in self._objects.items() if found.mode == _LINK_MODE]
        write_commit(self.repo, self.commit, links, checkout)
        for folder in self._submodules:
            submodule = self._submodule_tree(folder)
            if submodule:
                submodule._write_to(checkout / folder)
        link_untracked(self.repo, checkout)


def lfs_size(content: bytes) -> int | None:
    """Return the size of the file that a Git LFS pointer stands for, or None if the content is no pointer."""
    pointer = re.fullmatch(_LFS_POINTER, content)
    return int(pointer[1]) if pointer else None
