"""The front matter's values, which may stand for a file's content or for a variable of the environment."""

import os
import re
from dataclasses import dataclass
from typing import Any

from promptreg.core.data import plain
from promptreg.core.documents import MAX_DEPTH, line_of, parse_json, parse_yaml
from promptreg.core.errors import ProjectError
from promptreg.core.redact import remember_secret
from promptreg.prompts.engines.syntax import TemplateError
from promptreg.prompts.sources import SourceFile

MAX_FILES = 200  # so that files which refer to each other come to an end
_FILE = re.compile(r"\$\{file:(.+)\}", re.IGNORECASE)
_ENVIRONMENT = re.compile(r"\$\{env:(?P<name>[^:]+)(?::(?P<default>.*))?\}", re.IGNORECASE | re.DOTALL)


def environment_reference(value: Any) -> re.Match[str] | None:
    """Return the first `${env:…}` anywhere in a value. Only a whole text is one."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return next(filter(None, map(environment_reference, items)), None)
    return _ENVIRONMENT.fullmatch(value) if isinstance(value, str) else None


def from_environment(value: Any) -> Any:
    """Return a value with each `${env:…}` looked up. It is only for rendering, and must not be stored."""
    if isinstance(value, dict):
        return {key: from_environment(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(from_environment, value))
    reference = environment_reference(value)
    if not reference:
        return value
    given = os.environ.get(reference["name"])
    if given is not None:
        return remember_secret(given)
    if not reference["default"]:
        raise TemplateError(f"an input comes from {value}, which is not set. Set it, or give the input in the case.")
    return reference["default"]


class ReferencedFiles:
    """Reads the files that one prompt refers to."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self._count = 0

    def load(self, name: str) -> Any:
        self._count += 1
        if self._count > MAX_FILES:
            raise ProjectError(f"more than {MAX_FILES} files are read. See whether one refers to itself.")
        text = self.file.beside(name)
        if name.lower().endswith(".json"):
            return parse_json(text, name)
        return parse_yaml(text, name) if name.lower().endswith((".yaml", ".yml")) else text


@dataclass(frozen=True)
class Node:
    """A value of the front matter, with its line.

    A file is read only when its value is asked for, so that of a connection need not exist. All that comes from
    another file `is_elsewhere`, and has the line of the reference.
    """

    files: ReferencedFiles
    name: str
    value: Any
    line: int
    is_elsewhere: bool = False

    def error(self, problem: str) -> ProjectError:
        return ProjectError(f"{self.files.file.path}:{self.line}: {problem}")

    def followed(self) -> "Node":
        """Return the content of the file if the value is `${file:…}`, or else this node."""
        reference = _FILE.fullmatch(self.value.strip()) if isinstance(self.value, str) else None
        return self.loaded(reference[1].strip()) if reference else self

    def loaded(self, name: str) -> "Node":
        try:
            return Node(self.files, self.name, self.files.load(name), self.line, is_elsewhere=True)
        except ProjectError as error:
            raise self.error(f'"{self.name}" cannot be read: {error}') from None

    def _child(self, name: str, value: Any, line: int) -> "Node":
        return Node(self.files, name, value, self.line if self.is_elsewhere else line, self.is_elsewhere)

    def fields(self) -> dict[str, "Node"]:
        """Return the values of a mapping that are not null."""
        node = self.followed()
        mapping = node.value or {}
        if not isinstance(mapping, dict):
            raise self.error(f'"{self.name}" must be a mapping. Write `key: value` lines under it.')
        return {key: node._child(key, item, line_of(mapping, key)) for key, item in mapping.items() if item is not None}

    def get(self, key: str) -> "Node":
        return self.fields().get(key) or self._child(key, None, self.line)

    def items(self) -> list["Node"]:
        node = self.followed()
        listed = node.value or []
        if not isinstance(listed, list):
            raise self.error(f'"{self.name}" must be a list. Start each item with `- `.')
        return [node._child(self.name, item, line_of(item, default=self.line)) for item in listed]

    def named(self) -> dict[str, "Node"]:
        """Return inputs, outputs or tools by name. Version 2 writes them as a mapping, or as a list of named items."""
        node = self.followed()
        if not isinstance(node.value, list):
            return node.fields()
        nameless = next((item for item in node.items() if not item.get("name").text()), None)
        if nameless:
            raise nameless.error(f'an item of "{self.name}" has no "name". Add one.')
        return {item.get("name").text(): item for item in node.items()}

    def text(self) -> str:
        value = self.followed().value
        if isinstance(value, dict | list):
            raise self.error(f'"{self.name}" must be a text. Write it on one line.')
        return "" if value is None else str(value).strip()

    def data(self, *, strips: bool = False, depth: int = 0) -> Any:
        """Return the value as plain JSON, with its files read. Version 1 `strips` every text."""
        if depth > MAX_DEPTH:
            raise self.error(
                f'"{self.name}" is nested more than {MAX_DEPTH} deep. See whether a file refers to itself.'
            )
        node = self.followed()

        def inner(item: Any) -> Any:
            return node._child(self.name, item, self.line).data(strips=strips, depth=depth + 1)

        if isinstance(node.value, dict):
            return {key: inner(item) for key, item in node.value.items()}
        if isinstance(node.value, list):
            return list(map(inner, node.value))
        return node.value.strip() if strips and isinstance(node.value, str) else plain(node.value)
