"""What every tree can do, and the tree that lays edits over another."""

import functools
import hashlib
import os
import posixpath
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from promptreg.core.errors import ProjectError
from promptreg.git.checkout import replace_file
from promptreg.git.repo import Repo

MAX_FILE_MB = 64
MAX_FILE_BYTES = MAX_FILE_MB * 2**20
MAX_LINKS = 16  # a path with more links than this is taken to lead in a circle
Kind = Literal["file", "folder", "link"]

_HIDDEN_PREFIXES = (".", "~$")  # Excel names the lock file of an open workbook "~$NAME"


class Tree(ABC):
    """The files of a repository at one moment. `commit` is None for the working tree."""

    commit: str | None = None

    def __init__(self, top: Path, repo: Repo | None) -> None:
        self.top = top
        self.repo = repo
        self._checkout_lock = threading.Lock()

    @abstractmethod
    def _entries(self, folder: str) -> dict[str, Kind]:
        """Return the names in a folder, each with its kind. A missing folder has none."""

    @abstractmethod
    def _link(self, path: str) -> str:
        """Return the target of a symbolic link."""

    @abstractmethod
    def _read(self, path: str) -> bytes:
        """Return the content of a file that is known to exist."""

    @abstractmethod
    def tracked(self) -> list[str]:
        """Return every file that git does not ignore. A submodule is one path."""

    def ignored(self) -> frozenset[str]:
        """Return the files that git ignores, of which only a working tree has any. A whole folder is one path."""
        return frozenset()

    @abstractmethod
    def object_ids(self) -> Mapping[str, str]:
        """Return git's id of each tracked file, those in submodules too. Files with the same id are the same.

        A submodule whose files cannot be had is one path, with the id of its commit.
        """

    @abstractmethod
    def _write_to(self, checkout: Path) -> None:
        """Write the files into a new folder."""

    def checkout(self) -> Path:
        """Return a folder that holds this tree, to run its code in. A temporary one lasts as long as the tree."""
        with self._checkout_lock:
            return Path(self._temporary_folder.name, "tree")

    @functools.cached_property
    def _temporary_folder(self) -> tempfile.TemporaryDirectory[str]:
        folder = tempfile.TemporaryDirectory(prefix="promptreg-", ignore_cleanup_errors=True)
        self._write_to(Path(folder.name, "tree"))
        return folder

    def with_files(self, edited: Mapping[str, bytes | None]) -> "Tree":
        """Return this tree with some files replaced or added, in memory. A content of None removes the file."""
        return _EditedTree(self, edited) if edited else self

    def differing(self, other: "Tree") -> set[str]:
        """Return the paths whose ids differ between two trees, or that only one of them has."""
        return {path for path, _ in self.object_ids().items() ^ other.object_ids().items()}

    def _kind(self, path: str) -> Kind | None:
        if not path:
            return "folder"
        folder, _, name = path.rpartition("/")
        return self._entries(folder).get(name)

    def has(self, path: str) -> bool:
        """True if the path is a file or a link."""
        return self._kind(path) in ("file", "link")

    def leads_on(self, path: str) -> bool:
        """True if the path is a link or a folder, through which other files are reached."""
        return self._kind(path) in ("link", "folder")

    def resolve(self, path: str) -> str:
        """Return the path with its links followed, or raise ProjectError if it leaves the repository's files."""
        outside = ProjectError(f"{path} leads outside the repository's files. Move the file in.")
        if posixpath.isabs(path) or os.path.isabs(path):
            raise outside
        resolved: list[str] = []
        remaining = path.split("/")
        links = 0
        while remaining:
            part = remaining.pop(0)
            if part.lower() == ".git" or (part == ".." and not resolved):
                raise outside
            here = "/".join([*resolved, part])
            if part == "..":
                resolved.pop()
            elif self._kind(here) == "link":
                links += 1
                if links > MAX_LINKS:
                    raise ProjectError(f"{path} is a link that leads in a circle. Remove it.")
                target = self._link(here)
                if os.path.isabs(target):
                    target = Path(os.path.relpath(target, self.top)).as_posix()
                    resolved = []
                remaining = target.split("/") + remaining
            elif part not in ("", "."):
                resolved.append(part)
        return "/".join(resolved)

    def read(self, path: str) -> bytes | None:
        """Return the content of a file, or None if there is no such file."""
        real = self.resolve(path)
        if self._kind(real) != "file":
            return None
        content = self._read(real)
        if len(content) > MAX_FILE_BYTES:
            raise ProjectError(f"{path} is larger than {MAX_FILE_MB} MB. Split it.")
        return content

    def walk(self, folder: str) -> Iterator[tuple[str, str]]:
        """Yield each file below a folder, as its name there and its real path. Hidden files are left out."""
        return self._walk(folder, parents=())

    def _walk(self, folder: str, parents: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        real = self.resolve(folder)
        leads_back = real in parents  # through a link, which would make the walk endless
        if leads_back or self._kind(real) != "folder":
            return
        for name, kind in sorted(self._entries(real).items()):
            if name.startswith(_HIDDEN_PREFIXES):
                continue
            path = posixpath.join(real, name)
            target = self.resolve(path) if kind == "link" else path
            if self._kind(target) == "file":
                yield name, target
            else:
                for inner_name, inner_path in self._walk(path, (*parents, real)):
                    yield f"{name}/{inner_name}", inner_path


class _EditedTree(Tree):
    """Another tree with some files replaced, added or removed. `commit` is still the other tree's.

    An edited link becomes a plain file, and its target stays as it is. Links to the folders above it are followed.
    """

    def __init__(self, original: Tree, edited: Mapping[str, bytes | None]) -> None:
        super().__init__(original.top, original.repo)
        self.commit = original.commit
        self._original = original
        self._contents: dict[str, bytes | None] = {}
        self._edited_folders: dict[str, dict[str, Kind]] = {}
        for path in sorted(edited):  # a file is removed before a folder of its name is filled
            self._edit(path, edited[path])

    def _edit(self, path: str, content: bytes | None) -> None:
        folder, name = posixpath.split(path)
        if name.lower() in ("", ".", "..", ".git"):
            raise ProjectError(f"{path} is not a file of the repository.")
        folder = self.resolve(folder)
        self._contents[posixpath.join(folder, name)] = content
        if content is None:
            self._own_entries(folder).pop(name, None)
        else:
            self._add_folder(folder)
            self._own_entries(folder)[name] = "file"

    def _add_folder(self, folder: str) -> None:
        if self._kind(folder) != "folder":
            parent, name = posixpath.split(folder)
            self._add_folder(parent)
            self._own_entries(parent)[name] = "folder"
            self._edited_folders[folder] = {}

    def _own_entries(self, folder: str) -> dict[str, Kind]:
        """Return a folder's entries as a copy, which can be changed without changing the other tree."""
        return self._edited_folders.setdefault(folder, dict(self._entries(folder)))

    def _entries(self, folder: str) -> dict[str, Kind]:
        if folder in self._edited_folders:
            return self._edited_folders[folder]
        return self._original._entries(folder)

    def _link(self, path: str) -> str:
        return self._original._link(path)

    def _read(self, path: str) -> bytes:
        content = self._contents.get(path)
        return self._original._read(path) if content is None else content

    def tracked(self) -> list[str]:
        removed = {path for path, content in self._contents.items() if content is None}
        added = {path for path in self._contents if not self._original.has(path)}
        return sorted({*self._original.tracked(), *added} - removed)

    def object_ids(self) -> Mapping[str, str]:
        ids = dict(self._original.object_ids())
        for path, content in self._contents.items():
            if content is None:
                ids.pop(path, None)
            else:
                ids[path] = blob_id(content)
        return ids

    def _write_to(self, checkout: Path) -> None:
        self._original._write_to(checkout)
        for path, content in self._contents.items():
            replace_file(checkout, path, content)


def blob_id(content: bytes) -> str:
    """Return the id that a SHA-1 repository gives a file. Elsewhere it only makes an unchanged file look changed."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def ids_below(folder: str, submodule: Tree) -> dict[str, str]:
    """Return the ids of a submodule's files, by their paths in the tree that has it in this folder."""
    return {f"{folder}/{path}": object_id for path, object_id in submodule.object_ids().items()}
