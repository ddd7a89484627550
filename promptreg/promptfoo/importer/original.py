"""Reading the files of the promptfoo project that is being imported."""

import glob
import os
import posixpath
import re
from pathlib import Path
from typing import Any

from promptreg.core.documents import line_of, parse_json, parse_yaml
from promptreg.core.errors import ProjectError
from promptreg.core.redact import SECRET_NAME
from promptreg.core.schema import FILE_PREFIX, split_target
from promptreg.core.text import decode
from promptreg.git.trees import WorkTree
from promptreg.project.config import find_top
from promptreg.project.imports import imported_files
from promptreg.promptfoo.importer.notes import ImportNotes, LostError, Place
from promptreg.promptfoo.importer.references import RefResolver
from promptreg.promptfoo.importer.values import DATA_SUFFIXES, FROM_ENV, is_code, listed, names_file

_FOLDER_OF_COPIES = "imported"


class Original:
    """The promptfoo project that is being imported into the folder `destination`.

    Paths are relative to the folder of its config, and cannot leave its repository. `env` is the config's own `env`.
    `copies` has the files that the new project must be given, by their new paths.
    """

    def __init__(self, config: Path, destination: Path) -> None:
        self._folder = config.resolve().parent
        self._destination = destination.resolve()
        top = find_top(self._destination) or self._destination
        self._is_same_repository = self._folder.is_relative_to(top)
        if not self._is_same_repository:
            top = find_top(self._folder) or self._folder
        self._tree = WorkTree(top)
        self._prefix = self._folder.relative_to(top).as_posix()
        self._documents: dict[str, Any] = {}
        self._refs = RefResolver(self._document)
        self.env: dict[str, Any] = {}
        self.copies: dict[str, bytes] = {}
        self.notes = ImportNotes()

    def paths(self, reference: str) -> list[str]:
        """Return the paths that a reference stands for, which are several if it has a *."""
        pattern = reference.removeprefix(FILE_PREFIX)
        matches = sorted(glob.glob(pattern, root_dir=self._folder, recursive=True)) if "*" in pattern else [pattern]
        if not matches:
            raise LostError(f"{pattern} matches no file.")
        return [self._relative(path, self._folder) for path in matches]

    def _relative(self, path: str, folder: Path) -> str:
        return Path(os.path.relpath(self._folder / path, folder)).as_posix()

    def _in_tree(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._prefix, path.removeprefix(FILE_PREFIX)))

    def has(self, path: str) -> bool:
        try:
            return self._tree.has(self._in_tree(path))
        except (ProjectError, OSError, ValueError):  # any text is asked about, even one that cannot be a path
            return False

    def content(self, path: str) -> bytes:
        try:
            content = self._tree.read(self._in_tree(path))
        except ProjectError as error:
            raise LostError(str(error)) from None
        if content is None:
            raise LostError(f"{path.removeprefix(FILE_PREFIX)} does not exist.")
        return content

    def text(self, path: str) -> str:
        return decode(self.content(path), path)

    def data(self, path: str) -> Any:
        """Return what a YAML or JSON file holds, with each `$ref` replaced by what it points to."""
        path = path.removeprefix(FILE_PREFIX)
        return self._refs.resolved(self._document(path), path)

    def _document(self, path: str) -> Any:
        if path not in self._documents:
            parse = parse_json if path.lower().endswith(".json") else parse_yaml
            self._documents[path] = parse(self.text(path), path)
        return self._documents[path]

    def with_files(self, value: Any) -> Any:
        """Return the value with the content of each file that it names, at any depth."""
        if isinstance(value, dict):
            return {key: self.with_files(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.with_files(item) for item in value]
        if not names_file(value):
            return value
        path = value.removeprefix(FILE_PREFIX)
        if is_code(value):
            raise LostError(f"code makes it, in {path}.")
        if path.lower().endswith(DATA_SUFFIXES):
            return self._document(path)
        return self.text(value).strip()

    def entries(self, value: Any, place: Place) -> list[tuple[Any, Place]]:
        """Return a list's entries, each with its place. A YAML or JSON file among them gives its own entries."""
        entries = []
        for entry in listed(value):
            entry_place = self.place_of(entry, place)
            if names_file(entry) and entry.lower().endswith(DATA_SUFFIXES):
                entries += self._entries_in_files(entry, entry_place)
            elif isinstance(entry, list):
                entries += self.entries(entry, place)
            else:
                entries.append((entry, entry_place))
        return entries

    def _entries_in_files(self, reference: str, place: Place) -> list[tuple[Any, Place]]:
        entries = []
        try:
            for path in self.paths(reference):
                entries += [(entry, Place(path, line_of(entry))) for entry in listed(self.data(path))]
        except LostError as error:
            raise ProjectError(f"{place}: {error}") from None
        return entries

    def place_of(self, entry: Any, list_place: Place) -> Place:
        """Return the place of a list's entry. A text does not remember its line, so it is searched for."""
        if not isinstance(entry, str) or not entry.strip():
            return list_place.at(entry)
        first_line = entry.strip().partition("\n")[0]
        lines = self.text(list_place.path).split("\n")
        for number, line in enumerate(lines[list_place.line - 1 :], list_place.line):
            if first_line in line:
                return Place(list_place.path, number)
        return list_place

    def keep(self, reference: str) -> str:
        """Return how the new project names a file, or a function in one.

        A file of another repository is added to `copies`, with the modules that it imports.
        """
        path, function = split_target(reference)
        content = self.content(path)
        new_path = self._relative(path, self._destination) if self._is_same_repository else self._copy(path, content)
        return f"{new_path}:{function}" if function else new_path

    def _copy(self, path: str, content: bytes) -> str:
        in_tree = self._in_tree(path)
        files = {in_tree: content}
        if is_code(path):
            files |= imported_files(self._tree, in_tree, [self._prefix])
        for file, file_content in files.items():
            self.copies[f"{_FOLDER_OF_COPIES}/{file}"] = file_content
        return f"{_FOLDER_OF_COPIES}/{in_tree}"

    def env_default(self, tag: re.Match[str]) -> Any:
        """Return the value that the config gives a FROM_ENV tag, or None. That of a secret is never given out."""
        name, default = tag.groups()
        return None if re.search(SECRET_NAME, name) else self.env.get(name, default)

    def with_env(self, text: str) -> str:
        """Return the text with each `{{ env.NAME }}` written as `${NAME}`, or as `${NAME:-DEFAULT}`."""

        def variable(tag: re.Match[str]) -> str:
            default = self.env_default(tag)
            if default is None or "}" in str(default):
                return "${" + tag[1] + "}"
            return "${" + f"{tag[1]}:-{default}" + "}"

        return re.sub(FROM_ENV, variable, text)
