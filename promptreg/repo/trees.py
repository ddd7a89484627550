"""Files of a commit or of a folder, behind one interface that never leaves the repository.

Paths are POSIX and relative to the repository's top.
"""

import functools
import os
import posixpath
import re
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from promptreg.errors import ProjectError
from promptreg.repo.git import Repo
from promptreg.repo.untracked import link_untracked

MAX_FILE_BYTES = 64 * 2**20
MAX_LINKS = 16
Kind = Literal["file", "folder", "link"]


class Tree(ABC):
    commit: str | None = None

    def __init__(self, top: Path, repo: Repo | None) -> None:
        self.top = top
        self.repo = repo

    @abstractmethod
    def _entries(self, folder: str) -> dict[str, Kind]: ...

    @abstractmethod
    def _link(self, path: str) -> str: ...

    @abstractmethod
    def _read(self, path: str) -> bytes: ...

    @abstractmethod
    def tracked(self) -> list[str]:
        """Every file that git does not ignore."""

    @abstractmethod
    def checkout(self) -> Path:
        """A folder that holds this tree, to run its code in."""

    def _kind(self, path: str) -> Kind | None:
        folder, _, name = path.rpartition("/")
        return self._entries(folder).get(name) if path else "folder"

    def has(self, path: str) -> bool:
        return self._kind(path) in ("file", "link")

    def resolve(self, path: str) -> str:
        """The path with its links followed."""
        outside = ProjectError(f"{path} leads outside the repository's files. Move the file in.")
        if posixpath.isabs(path) or os.path.isabs(path):
            raise outside
        done: list[str] = []
        todo = path.split("/")
        links = 0
        while todo:
            part = todo.pop(0)
            if part.lower() == ".git" or (part == ".." and not done):
                raise outside
            if part == "..":
                done.pop()
            elif self._kind(here := "/".join([*done, part])) == "link":
                target = self._link(here)
                links = links + 1
                if os.path.isabs(target):
                    target = Path(os.path.relpath(target, self.top)).as_posix()
                    done = []
                if links > MAX_LINKS:
                    raise ProjectError(f"{path} is a link that leads in a circle. Remove it.")
                todo[:0] = target.split("/")
            elif part not in ("", "."):
                done.append(part)
        return "/".join(done)

    def read(self, path: str) -> bytes | None:
        real = self.resolve(path)
        if self._kind(real) != "file":
            return None
        content = self._read(real)
        if len(content) > MAX_FILE_BYTES:
            raise ProjectError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB. Split it.")
        return content

    def walk(self, folder: str, _above: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
        """Each file below a folder, as its name there and its real path. Hidden files are left out."""
        real = self.resolve(folder)
        if real in _above or self._kind(real) != "folder":
            return
        for name, kind in sorted(self._entries(real).items()):
            if name.startswith((".", "~$")):
                continue
            path = posixpath.join(real, name)
            target = self.resolve(path) if kind == "link" else path
            if self._kind(target) == "file":
                yield name, target
            else:
                yield from ((f"{name}/{below}", at) for below, at in self.walk(path, (*_above, real)))


class WorkTree(Tree):
    def __init__(self, top: Path, repo: Repo | None = None) -> None:
        super().__init__(top, repo)
        self._listed: dict[str, dict[str, Kind]] = {}

    def _entries(self, folder: str) -> dict[str, Kind]:
        if folder not in self._listed:
            try:
                entries = list(os.scandir(self.top / folder))
            except (FileNotFoundError, NotADirectoryError):
                entries = []
            self._listed[folder] = {
                entry.name: "link" if entry.is_symlink() else "folder" if entry.is_dir() else "file"
                for entry in entries
            }
        return self._listed[folder]

    def _link(self, path: str) -> str:
        return os.readlink(self.top / path)

    def _read(self, path: str) -> bytes:
        with open(self.top / path, "rb") as file:
            return file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES + 1))

    def tracked(self) -> list[str]:
        return self._tracked

    @functools.cached_property
    def _tracked(self) -> list[str]:
        listed = self.repo.paths("ls-files", "--cached", "--others", "--exclude-standard", "-z") if self.repo else []
        return sorted(set(listed))

    def checkout(self) -> Path:
        return self.top


class CommitTree(Tree):
    repo: Repo
    commit: str

    def __init__(self, repo: Repo, commit: str, edited: dict[str, bytes | None] | None = None) -> None:
        """`edited` has files that are to differ from the commit's in its checkout; None deletes one."""
        super().__init__(repo.top, repo)
        self.commit = commit
        self._edited = edited or {}
        self._exporting = threading.Lock()
        self._objects: dict[str, str] = {}
        self._from_lfs: dict[str, bytes] = {}

    @functools.cached_property
    def _folders(self) -> dict[str, dict[str, Kind]]:
        kinds: dict[str, Kind] = {"040000": "folder", "160000": "folder", "120000": "link"}
        folders: dict[str, dict[str, Kind]] = {}
        for entry in self.repo.paths("ls-tree", "-r", "-t", "-z", self.commit):
            facts, _, path = entry.partition("\t")
            mode, _, self._objects[path] = facts.split()
            folder, _, name = path.rpartition("/")
            folders.setdefault(folder, {})[name] = kinds.get(mode, "file")
        return folders

    def _entries(self, folder: str) -> dict[str, Kind]:
        return self._folders.get(folder, {})

    def _link(self, path: str) -> str:
        return os.fsdecode(self._read(path))

    def _read(self, path: str) -> bytes:
        """Where the working tree holds a pointer too, Git LFS is not in use, and the two must still compare."""
        content = self.repo.blob(self._objects[path])
        if not 0 < (lfs_size(content) or 0) <= MAX_FILE_BYTES:
            return content
        if path not in self._from_lfs:
            is_unused = lfs_size(WorkTree(self.top).read(path) or b"") is not None
            self._from_lfs[path] = (not is_unused and self.repo.from_lfs(content)) or content
        return self._from_lfs[path]

    def tracked(self) -> list[str]:
        return sorted(
            posixpath.join(folder, name)
            for folder, entries in self._folders.items()
            for name, kind in entries.items()
            if kind != "folder"
        )

    @functools.cached_property
    def _export(self) -> tempfile.TemporaryDirectory[str]:
        export = tempfile.TemporaryDirectory(prefix="promptreg-", ignore_cleanup_errors=True)
        index = {"GIT_INDEX_FILE": os.path.join(export.name, "index")}
        self.repo.run("read-tree", self.commit, env=index)
        self.repo.run("checkout-index", "--all", f"--prefix={export.name}/tree/", env=index)
        for path, content in self._edited.items():
            (file := Path(export.name, "tree", path)).parent.mkdir(parents=True, exist_ok=True)
            if content is None or file.is_symlink():
                file.unlink(missing_ok=True)
            if content is not None:
                file.write_bytes(content)
        link_untracked(self.repo, Path(export.name, "tree"))
        return export

    def checkout(self) -> Path:
        with self._exporting:
            return Path(self._export.name, "tree")


def lfs_size(content: bytes) -> int | None:
    """The size of the file that a Git LFS pointer stands for; None for any other content."""
    pointer = re.fullmatch(rb"version https://git-lfs\S+\r?\n(?:\S+ \S+\r?\n){1,9}size (\d{1,20})\s*", content)
    return int(pointer[1]) if pointer else None


def glob_pattern(glob: str) -> re.Pattern[str]:
    """`*` stays within a folder, `**` crosses folders, and a folder stands for all that is in it."""
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", "**" if glob == "." else glob)
    return re.compile("".join(wildcards.get(part, re.escape(part)) for part in parts) + "(?:/.*)?", re.DOTALL)
