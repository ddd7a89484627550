"""Prompt formats: one file or folder each, which defines a `Source`.

All of them are imported to list a project's prompts, so each leaves what is slow to import until it reads a file.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from promptreg.core.message import Message
from promptreg.formats.baseline import PromptText, TextMessage
from promptreg.registry import discover
from promptreg.schema import PromptEntry, PromptFile

HISTORY = Message("history", [])  # where a dialect puts this, the case's history goes
Render = Callable[[Mapping[str, Any]], list[Message]]


class SourceFile(NamedTuple):
    """`beside` reads another file, by its path from this one's folder, and `neighbours` lists that folder.

    `entry` is what the config says of the prompt. `read` reads a file by its path from the project's folder.
    """

    path: str
    text: str
    beside: Callable[[str], str]
    neighbours: Callable[[], list[str]]
    entry: PromptEntry
    read: Callable[[str], str]
    strict: bool


class MessagePlace(NamedTuple):
    """`is_block` says that the text goes on line by line in the file. Otherwise `lines` may have each one's line."""

    role_line: int = 1
    text_line: int = 1
    is_block: bool = False
    lines: Sequence[int] = ()


@dataclass(frozen=True)
class Draft:
    """A prompt as its file has it. `document` is what `settings` were read from, and knows their lines.

    Another tool's format gives its parameters in `settings`, as OpenAI's chat protocol spells them, and the `lines`
    of those and of its `options`. Its `partials` are by name, each with its path and text. `model` is the model that
    it names, and `cases` are those inside it, as a case file would have them.
    """

    settings: PromptFile
    document: Any
    messages: list[TextMessage]
    places: list[MessagePlace]
    options: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    partials: dict[str, tuple[str, str]] = field(default_factory=dict)
    model: str | None = None
    cases: list[Any] = field(default_factory=list)


@dataclass(frozen=True)
class Dialect:
    """A format's own way from text to messages. It is given only what a baseline stores, under the dialect's `name`.

    `compile` and what it returns raise TemplateError, whose line counts within the message or partial that it names.
    """

    name: str
    variables: Callable[[PromptText], frozenset[str]]
    compile: Callable[[PromptText], Render]


@dataclass(frozen=True)
class Source:
    """Reads the files whose names end in one of the `suffixes`. With a `dialect`, it is another tool's format."""

    suffixes: tuple[str, ...]
    read: Callable[[SourceFile], Draft]
    dialect: Dialect | None = None


@functools.cache
def _sources() -> list[Source]:
    return list(discover(__name__, Source).values())


@functools.cache
def _by_suffix() -> dict[str, Source]:
    sources = {suffix: source for source in _sources() for suffix in source.suffixes}
    return dict(sorted(sources.items(), key=lambda item: -len(item[0])))


def source_for(file: str, *, foreign: bool = True) -> tuple[str, Source] | None:
    """The file's name without its suffix, and the source that reads it. The longest suffix decides."""
    suffixes = [suffix for suffix, source in _by_suffix().items() if foreign or not source.dialect]
    suffix = next(filter(file.lower().endswith, suffixes), None)
    return (file[: -len(suffix)], _by_suffix()[suffix]) if suffix else None


def is_foreign(file: str) -> bool:
    return bool((source := source_for(file)) and source[1].dialect)


def dialect_named(name: str) -> Dialect | None:
    return next((source.dialect for source in _sources() if source.dialect and source.dialect.name == name), None)
