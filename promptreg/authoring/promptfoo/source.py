"""The files of the project being imported, and the list of what does not carry over."""

import glob
import os
import posixpath
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from promptreg.errors import ProjectError
from promptreg.project.config import find_top
from promptreg.project.documents import line_of, parse_json, parse_yaml
from promptreg.repo.trees import WorkTree
from promptreg.text import decode

FILE = "file://"
DATA_SUFFIXES = (".yaml", ".yml", ".json")
CODE_SUFFIXES = (".js", ".cjs", ".mjs", ".ts", ".py", ".rb", ".go", ".sh")


class Place(NamedTuple):
    path: str
    line: int

    def at(self, value: Any, key: str | None = None) -> "Place":
        return Place(self.path, line_of(value, key, self.line))


class Source:
    """Paths are relative to the config's folder, and cannot leave its repository."""

    def __init__(self, config: Path) -> None:
        self.folder = config.resolve().parent
        top = find_top(self.folder) or self.folder
        self._tree = WorkTree(top)
        self._prefix = self.folder.relative_to(top).as_posix()
        self.omissions: dict[tuple[Place, str], None] = {}

    def omit(self, place: Place, what: str) -> None:
        self.omissions[place, what] = None

    def omit_keys(self, mapping: dict[str, Any], carried: Collection[str], place: Place, owner: str) -> None:
        for key in (key for key in mapping if key not in carried):
            self.omit(place.at(mapping, key), f'{owner} "{key}" is not carried over.')

    def paths(self, reference: str, place: Place) -> list[str]:
        pattern = reference.removeprefix(FILE)
        matches = sorted(glob.glob(pattern, root_dir=self.folder, recursive=True)) if "*" in pattern else [pattern]
        if not matches:
            raise ProjectError(f"{place.path}:{place.line}: {pattern} matches no file.")
        return [posixpath.normpath(os.path.relpath(self.folder / path, self.folder)) for path in matches]

    def text(self, path: str, place: Place) -> str:
        if (content := self._tree.read(posixpath.join(self._prefix, path.removeprefix(FILE)))) is None:
            raise ProjectError(f"{place.path}:{place.line}: {path.removeprefix(FILE)} does not exist.")
        return decode(content, path)

    def data(self, path: str, place: Place) -> Any:
        return (parse_json if path.lower().endswith(".json") else parse_yaml)(self.text(path, place), path)

    def entries(self, value: Any, place: Place) -> list[tuple[Any, Place]]:
        """A list's entries, with those that are YAML or JSON files read in."""
        records = []
        for entry in listed(value):
            if isinstance(entry, str) and entry.startswith(FILE) and entry.lower().endswith(DATA_SUFFIXES):
                for path in self.paths(entry, place):
                    records += [(record, Place(path, line_of(record))) for record in listed(self.data(path, place))]
            else:
                records.append((entry, place.at(entry)))
        return records


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def mapping(value: Any, place: Place, what: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise ProjectError(f"{place.path}:{place.line}: {what} must be a mapping of `key: value` lines.")
    return value or {}


def is_code(value: Any) -> bool:
    return isinstance(value, str) and value.removeprefix(FILE).partition(":")[0].lower().endswith(CODE_SUFFIXES)
