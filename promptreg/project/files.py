"""A project's config and files, in the working tree or at a commit."""

import contextlib
import copy
import functools
import posixpath
from pathlib import Path
from typing import Any

from msgspec import structs

from promptreg.core.errors import MissingError, ProjectError
from promptreg.core.message import PictureText
from promptreg.core.schema import CONFIG_NAME, Config
from promptreg.core.text import decode
from promptreg.git.trees import Tree, glob_pattern, lfs_size
from promptreg.project.config import parse_config
from promptreg.project.tables import SHEETS, sheets_in
from promptreg.prompts.pictures import read_picture


class ProjectFiles:
    """The files of a project, read by their paths from the project's folder.

    `prefix` is that folder's path in the tree. `config_document` is the config as it was written, with its lines.
    """

    config: Config
    config_document: Any

    def __init__(
        self,
        tree: Tree,
        prefix: str,
        like: "ProjectFiles | None" = None,
        *,
        strict: bool = True,
        models_of: "ProjectFiles | None" = None,
    ) -> None:
        """The config and the lists of files are taken from the project given as `like`, if there is one.

        A `strict` project refuses YAML in which a # may have cut a text. A commit can no longer be mended, so a
        project at a commit is never strict. With `models_of`, it runs on that project's models in place of its own.
        """
        self.tree = tree
        self.prefix = prefix
        self.strict = strict and not tree.commit
        self.models_of = models_of
        self._pictures: dict[str, PictureText] = {}
        if like:
            self.config = like.config
            self.config_document = like.config_document
            self.files = like.files
        else:
            self.config, self.config_document = parse_config(self.text(CONFIG_NAME), CONFIG_NAME)
        if models_of:
            self._borrow_models(models_of)

    def _borrow_models(self, lender: "ProjectFiles") -> None:
        """Take over another project's models. An entry stays if it runs our code, or only its parameters differ."""
        models = dict(self.config.models)
        written = dict(self.config_document.get("models") or {})
        for name, lent in lender.config.models.items():
            own = models.get(name)
            if own is None or not (own.runs_code or structs.replace(own, params=lent.params) == lent):
                models[name] = lent
                written[name] = lender.config_document["models"][name]
        self.config = structs.replace(self.config, models=models)
        self.config_document = copy.copy(self.config_document)
        self.config_document["models"] = written

    @property
    def root(self) -> Path:
        """The project's folder in the working tree."""
        return self.tree.top / self.prefix

    def checkout(self) -> Path:
        """The project's folder with this tree's code in it."""
        return self.tree.checkout() / self.prefix

    def in_tree(self, path: str) -> str:
        """The path from the top of the tree, for a path from the project's folder."""
        return posixpath.normpath(posixpath.join(self.prefix, path))

    def in_project(self, tree_path: str) -> str:
        """The path from the project's folder, as reports show it, for a path from the top of the tree."""
        return posixpath.relpath(tree_path, self.prefix or ".")

    def path(self, kind: str, name: str) -> str:
        """The path of a file in the folder of "prompts", "cases" or "baselines"."""
        return posixpath.normpath(posixpath.join(getattr(self.config.paths, kind), name))

    def read(self, path: str) -> bytes | None:
        """A file's bytes, or None if there is no such file."""
        return self.tree.read(self.in_tree(path))

    def content(self, path: str) -> bytes:
        """The bytes of a file that has to exist."""
        content = self.read(path)
        if content is None:
            raise MissingError(f"{path} does not exist. Paths start at the folder of {CONFIG_NAME}.")
        if lfs_size(content) is not None:
            raise ProjectError(f"{path} is a Git LFS pointer, not the file. Install Git LFS, and run `git lfs pull`.")
        return content

    def text(self, path: str) -> str:
        return decode(self.content(path), path)

    def picture(self, path: str) -> PictureText:
        if path not in self._pictures:
            self._pictures[path] = read_picture(self.content(path), path)
        return self._pictures[path]

    def searchable(self, path: str) -> bytes:
        """A file's words, in which to look for the names of other files. A spreadsheet is unpacked first."""
        if not path.lower().endswith(SHEETS):
            return self.read(path) or b""
        cells = []
        with contextlib.suppress(ProjectError):  # a bad spreadsheet is reported when its cases are read
            for rows in sheets_in(self.content(path), path).values():
                cells += [cell for row in rows for cell in row]
        return "\n".join(cells).encode()

    @functools.cached_property
    def files(self) -> dict[str, dict[str, str]]:
        """The files of "prompts", "cases" and "baselines": each one's name in its folder, and its path in the tree."""
        folders = structs.asdict(self.config.paths)
        return {kind: dict(self.tree.walk(self.in_tree(folder))) for kind, folder in folders.items()}

    @functools.cached_property
    def includable(self) -> dict[str, str]:
        """The files that a template can include, which are those of the prompts folder, each with its path."""
        return {file: self.path("prompts", file) for file in self.files["prompts"]}

    def listed(self, folder: str) -> list[str]:
        """The files that git sees in a folder and below it, by their paths from that folder."""
        start = posixpath.join(self.tree.resolve(self.in_tree(folder)), "")
        paths = self.tree.tracked()
        is_in_submodule = any(start.startswith(f"{path}/") for path in paths)
        if is_in_submodule or not self.tree.repo:
            paths = [start + file for file, _ in self.tree.walk(start or ".")]
        return [path.removeprefix(start) for path in paths if path.startswith(start) and self.tree.has(path)]

    def matching(self, pattern: str) -> list[str]:
        """The paths of the files that git sees and that match a glob."""
        folder = posixpath.dirname(pattern.partition("*")[0])
        paths = [posixpath.join(folder, file) for file in self.listed(folder)]
        return list(filter(glob_pattern(pattern).fullmatch, paths))
