"""Trees: the files of a commit or of a folder, behind one interface that never leaves the repository.

Paths are POSIX and relative to the repository's top.
"""

import functools
import os
import posixpath
import re
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from promptreg.core.errors import ProjectError
from promptreg.git.checkout import replace_file, write_commit, write_working_tree
from promptreg.git.repo import Repo

MAX_FILE_MB = 64
MAX_FILE_BYTES = MAX_FILE_MB * 2**20
MAX_LINKS = 16  # a path with more links than this is taken to lead in a circle
Kind = Literal["file", "folder", "link"]

_HIDDEN_PREFIXES = (".", "~$")  # Excel names the lock file of an open workbook "~$NAME"
# Git's modes for a folder, a submodule and a symbolic link. Any other mode is a file's.
_KIND_OF_MODE: dict[str, Kind] = {"040000": "folder", "160000": "folder", "120000": "link"}
_LFS_POINTER = rb"version https://git-lfs\S+\r?\n(?:\S+ \S+\r?\n){1,9}size (\d{1,20})\s*"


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
        """Return every file that git does not ignore."""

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

    def _kind(self, path: str) -> Kind | None:
        if not path:
            return "folder"
        folder, _, name = path.rpartition("/")
        return self._entries(folder).get(name)

    def has(self, path: str) -> bool:
        """True if the path is a file or a link."""
        return self._kind(path) in ("file", "link")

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
        listed = self.repo.paths("ls-files", "--cached", "--others", "--exclude-standard", "-z")
        return sorted(set(listed))

    def checkout(self) -> Path:
        return self.top

    def _write_to(self, checkout: Path) -> None:
        write_working_tree(self.repo or Repo(self.top), self.tracked(), checkout)


def _kind_on_disk(entry: os.DirEntry[str]) -> Kind:
    if entry.is_symlink():
        return "link"
    return "folder" if entry.is_dir() else "file"


class CommitTree(Tree):
    """The files of a commit."""

    repo: Repo
    commit: str

    def __init__(self, repo: Repo, commit: str) -> None:
        super().__init__(repo.top, repo)
        self.commit = commit
        self._object_ids: dict[str, str] = {}
        self._lfs_files: dict[str, bytes] = {}

    @functools.cached_property
    def _folders(self) -> dict[str, dict[str, Kind]]:
        """The entries of every folder. Listing them also fills `_object_ids`."""
        folders: dict[str, dict[str, Kind]] = {}
        for entry in self.repo.paths("ls-tree", "-r", "-t", "-z", self.commit):
            facts, _, path = entry.partition("\t")
            mode, _, object_id = facts.split()
            self._object_ids[path] = object_id
            folder, _, name = path.rpartition("/")
            folders.setdefault(folder, {})[name] = _KIND_OF_MODE.get(mode, "file")
        return folders

    def _entries(self, folder: str) -> dict[str, Kind]:
        return self._folders.get(folder, {})

    def _link(self, path: str) -> str:
        return os.fsdecode(self._read(path))

    def _read(self, path: str) -> bytes:
        content = self.repo.blob(self._object_ids[path])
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
        paths = []
        for folder, entries in self._folders.items():
            paths += [posixpath.join(folder, name) for name, kind in entries.items() if kind != "folder"]
        return sorted(paths)

    def _write_to(self, checkout: Path) -> None:
        write_commit(self.repo, self.commit, checkout)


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

    def _write_to(self, checkout: Path) -> None:
        self._original._write_to(checkout)
        for path, content in self._contents.items():
            replace_file(checkout, path, content)


def lfs_size(content: bytes) -> int | None:
    """Return the size of the file that a Git LFS pointer stands for, or None if the content is no pointer."""
    pointer = re.fullmatch(_LFS_POINTER, content)
    return int(pointer[1]) if pointer else None


def glob_pattern(glob: str) -> re.Pattern[str]:
    """Return a regular expression for the paths that a glob matches.

    `*` stays within a folder, `**` crosses folders, and a folder stands for all that is in it.
    """
    if glob == ".":
        glob = "**"
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", glob)
    pattern = "".join(wildcards.get(part, re.escape(part)) for part in parts)
    anything_below = "(?:/.*)?"
    return re.compile(pattern + anything_below, re.DOTALL)
