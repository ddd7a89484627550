"""The files of the project being imported, and the list of what does not carry over as it was."""

import contextlib
import glob
import os
import posixpath
import re
from collections.abc import Collection, Container
from pathlib import Path
from typing import Any, NamedTuple

from promptreg.errors import ProjectError
from promptreg.project.config import find_top
from promptreg.project.documents import Map, line_of, parse_json, parse_yaml
from promptreg.project.imports import imported_files
from promptreg.redact import SECRET_NAME
from promptreg.repo.trees import WorkTree
from promptreg.schema import split_target
from promptreg.text import decode

FILE = "file://"
DATA_SUFFIXES = (".yaml", ".yml", ".json")
FROM_ENV = r"\{\{\s*env\.(\w+)\s*(?:(?:\|\s*default\(|or )\s*['\"]([^'\"}]*)['\"][^}]*)?\}\}"
_CODE = r"(?i)\.([cm]?[jt]s|py|rb|go|sh)(:[\w.$]+)?$"
_COPIES = "imported"
_MOST_VALUES = 2_000_000


class LostError(Exception):
    """Something cannot be carried over. Its message says why."""


class Place(NamedTuple):
    path: str
    line: int

    def at(self, value: Any, key: str | None = None) -> "Place":
        return Place(self.path, line_of(value, key, self.line))

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Source:
    """Paths are relative to the config's folder, and cannot leave its repository."""

    def __init__(self, config: Path, target: Path) -> None:
        self.folder = config.resolve().parent
        self._target = target.resolve()
        ours = find_top(self._target) or self._target
        self._is_ours = self.folder.is_relative_to(ours)
        top = ours if self._is_ours else find_top(self.folder) or self.folder
        self._tree, self._prefix = WorkTree(top), self.folder.relative_to(top).as_posix()
        self._documents: dict[str, Any] = {}
        self._values = 0
        self.env: dict[str, Any] = {}
        self.copies: dict[str, bytes] = {}
        self.lost: dict[tuple[Place, str], None] = {}
        self.changed: dict[str, Place] = {}

    def lose(self, place: Place, what: str) -> str:
        self.lost[place, what] = None
        return f"{place}: {what}"

    def lose_keys(self, keys: dict[str, Any], carried: Collection[str], place: Place, owner: str) -> None:
        for key in (key for key in keys if key not in carried):
            self.lose(place.at(keys, key), f'{owner} "{key}" is left out.')

    def change(self, place: Place, what: str) -> None:
        """It is said once, with the first place."""
        self.changed.setdefault(what, place)

    def paths(self, reference: str) -> list[str]:
        pattern = reference.removeprefix(FILE)
        matches = sorted(glob.glob(pattern, root_dir=self.folder, recursive=True)) if "*" in pattern else [pattern]
        if not matches:
            raise LostError(f"{pattern} matches no file.")
        return [Path(os.path.relpath(self.folder / path, self.folder)).as_posix() for path in matches]

    def _in_tree(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._prefix, path.removeprefix(FILE)))

    def has(self, path: str) -> bool:
        with contextlib.suppress(ProjectError, OSError, ValueError):
            return self._tree.has(self._in_tree(path))
        return False

    def content(self, path: str) -> bytes:
        try:
            content = self._tree.read(self._in_tree(path))
        except ProjectError as error:
            raise LostError(str(error)) from None
        if content is None:
            raise LostError(f"{path.removeprefix(FILE)} does not exist.")
        return content

    def text(self, path: str) -> str:
        return decode(self.content(path), path)

    def data(self, path: str) -> Any:
        """With each `$ref` replaced by what it points to."""
        path = path.removeprefix(FILE)
        return self._resolved(self._document(path), path, ())

    def _document(self, path: str) -> Any:
        if path not in self._documents:
            self._documents[path] = (parse_json if path.lower().endswith(".json") else parse_yaml)(
                self.text(path), path
            )
        return self._documents[path]

    def _resolved(self, value: Any, path: str, within: tuple[str, ...]) -> Any:
        """A tool's `$ref` stays, as does one that points nowhere or to itself: they belong to a schema."""
        self._values += bool(within)
        if self._values > _MOST_VALUES:
            raise ProjectError(f"{path}: its `$ref`s expand to more than {_MOST_VALUES:,} values. Use fewer.")
        if isinstance(value, list):
            return [self._resolved(item, path, within) for item in value]
        if not isinstance(value, Map):
            return value
        result = Map(value.line)
        result.lines = dict(value.lines)
        ref = value.get("$ref")
        if isinstance(ref, str) and ref not in within:
            file, _, pointer = ref.removeprefix(FILE).partition("#")
            with contextlib.suppress(LostError, LookupError, TypeError, ValueError):
                target = self._document(other := file or path)
                for step in pointer.split("/")[1:]:
                    target = target[
                        int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")
                    ]
                target = self._resolved(target, other, (*within, ref))
                if not isinstance(target, dict):
                    return target
                result.update(target)
                value = {key: item for key, item in value.items() if key != "$ref"}
        for key, item in value.items():
            result[key] = item if key in ("parameters", "input_schema") else self._resolved(item, path, within)
        return result

    def loaded(self, value: Any) -> Any:
        """With the content of each file that it names, at any depth."""
        if isinstance(value, dict):
            return {key: self.loaded(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.loaded, value))
        if not names_file(value):
            return value
        if is_code(value):
            raise LostError(f"code makes it, in {value.removeprefix(FILE)}.")
        if value.lower().endswith(DATA_SUFFIXES):
            return self._document(value.removeprefix(FILE))
        return self.text(value).strip()

    def entries(self, value: Any, place: Place) -> list[tuple[Any, Place]]:
        """A list's entries, with those that are YAML or JSON files read in."""
        records = []
        for entry in listed(value):
            at = self.place_of(entry, place)
            if names_file(entry) and entry.lower().endswith(DATA_SUFFIXES):
                try:
                    files = {path: listed(self.data(path)) for path in self.paths(entry)}
                except LostError as error:
                    raise ProjectError(f"{at}: {error}") from None
                records += [(item, Place(path, line_of(item))) for path, items in files.items() for item in items]
            else:
                records += self.entries(entry, place) if isinstance(entry, list) else [(entry, at)]
        return records

    def place_of(self, entry: Any, place: Place) -> Place:
        """A text does not remember its line, so it is looked for from that of its list on."""
        if isinstance(entry, str) and entry.strip():
            lines = enumerate(self.text(place.path).split("\n")[place.line - 1 :], place.line)
            first = entry.strip().partition("\n")[0]
            return Place(place.path, next((number for number, line in lines if first in line), place.line))
        return place.at(entry)

    def kept(self, target: str) -> str:
        """How the new project names a file, or a function in it. One from another repository is copied."""
        path, name = split_target(target)
        content = self.content(path)
        if self._is_ours:
            path = Path(os.path.relpath(self.folder / path, self._target)).as_posix()
        else:
            files = {self._in_tree(path): content, **(self._imports(path) if is_code(path) else {})}
            self.copies |= {f"{_COPIES}/{file}": code for file, code in files.items()}
            path = f"{_COPIES}/{self._in_tree(path)}"
        return f"{path}:{name}" if name else path

    def _imports(self, path: str) -> dict[str, bytes]:
        return imported_files(self._tree, self._in_tree(path), [self._prefix])

    def with_env(self, text: str) -> str:
        """`{{ env.NAME }}` as `${NAME}`. The config's own `env` gives the default, unless that is a key."""

        def variable(match: re.Match[str]) -> str:
            default = None if re.search(SECRET_NAME, match[1]) else self.env.get(match[1], match[2])
            return f"${{{match[1]}}}" if default is None or "}" in str(default) else f"${{{match[1]}:-{default}}}"

        return re.sub(FROM_ENV, variable, text)


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def mapping(value: Any, place: Place, what: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise ProjectError(f"{place}: {what} must be a mapping of `key: value` lines.")
    return value or {}


def names_file(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(FILE)


def is_code(value: Any) -> bool:
    return isinstance(value, str) and "\n" not in value and bool(re.search(_CODE, value))


def unique(name: str, taken: Container[str]) -> str:
    candidate = name
    number = 1
    while candidate in taken:
        candidate = f"{name}-{(number := number + 1)}"
    return candidate


def is_named(references: Any, *names: Any) -> bool:
    """Whether a list of labels and ids lets a prompt or a provider through. Without a list, each is."""
    return references is None or any(
        name == ref or name.startswith(ref[:-1] if ref.endswith("*") else f"{ref}:")
        for ref in map(str, listed(references))
        for name in map(str, filter(None, names))
    )
