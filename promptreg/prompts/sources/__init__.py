"""Prompt formats: one file or folder each, which defines a `Source`.

All that lie here are imported to list a project's prompts, so each leaves what is slow to import until it reads a
file. A prompt format that no suffix tells is named in the registry, and is imported only by a project that uses it.
"""

import functools
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from promptreg.core.formats.baseline import PromptText, TextMessage
from promptreg.core.message import Message
from promptreg.core.registry import NAMED_SOURCES, discover
from promptreg.core.schema import PromptEntry, PromptFile

HISTORY = Message("history", [])  # a dialect puts this among its messages where the case's history goes
Render = Callable[[Mapping[str, Any]], list[Message]]


class SourceFile(NamedTuple):
    """A prompt's file, as a source is given it to read.

    `beside` reads another file by its path from this file's folder, and `neighbours` lists that folder. `read` reads
    a file by its path from the project's folder. `entry` is what the config says of the prompt.
    `strict` is true if YAML that a # may have cut short is to be refused.
    """

    path: str
    text: str
    beside: Callable[[str], str]
    neighbours: Callable[[], list[str]]
    entry: PromptEntry
    read: Callable[[str], str]
    strict: bool


class MessagePlace(NamedTuple):
    """Where a message stands in its file.

    `is_block` is true if each line of its text is the next line of the file. If not, `lines` may give the file's line
    for each line of the text.
    """

    role_line: int = 1
    text_line: int = 1
    is_block: bool = False
    lines: Sequence[int] = ()


@dataclass(frozen=True)
class Draft:
    """A prompt as its file has it, before the config is applied.

    `document` is what `settings` were read from, and knows their lines. `imported` has the text of each file whose
    constants a symbol is made of, by its path.

    The other fields are for another tool's prompt format. It gives its parameters in `settings`, as OpenAI's chat
    protocol spells them. `lines` has the line of each parameter and of each of the `options`. `partials` has each
    partial's path and text, by its name. `model` is the model that the file names. `cases` are the cases in the file,
    as a case file would have them.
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
    imported: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Dialect:
    """A prompt format's own way from text to messages.

    It is given only what a baseline stores, and the baseline stores its `name`. `compile` and the function that it
    returns raise TemplateError, whose line counts within the message or partial that the error names.
    """

    name: str
    variables: Callable[[PromptText], frozenset[str]]
    compile: Callable[[PromptText], Render]


@dataclass(frozen=True)
class Source:
    """The reader of one prompt format, for the files whose names end in one of the `suffixes`.

    A source has a `dialect` if the prompt format is another tool's.
    """

    suffixes: tuple[str, ...]
    read: Callable[[SourceFile], Draft]
    dialect: Dialect | None = None


@functools.cache
def _discovered() -> list[Source]:
    return list(discover(__name__, Source).values())


@functools.cache
def _by_suffix() -> dict[str, Source]:
    """Return the source for each suffix, the longest suffix first."""
    sources = {suffix: source for source in _discovered() for suffix in source.suffixes}
    return {suffix: sources[suffix] for suffix in sorted(sources, key=len, reverse=True)}


def source_for(file: str, *, foreign: bool = True) -> tuple[str, Source] | None:
    """Return the file's name without its suffix, and the source that reads it.

    The longest suffix decides. Other tools' prompt formats count only if `foreign` is true.
    """
    for suffix, source in _by_suffix().items():
        if file.lower().endswith(suffix) and (foreign or not source.dialect):
            return file[: -len(suffix)], source
    return None


def is_foreign(file: str) -> bool:
    """True if the file's suffix is that of another tool's prompt format."""
    found = source_for(file)
    if not found:
        return False
    _, source = found
    return source.dialect is not None


@functools.cache
def source_named(name: str) -> Source:
    """Return the source that an entry names as its `format`."""
    source: Source = pkgutil.resolve_name(NAMED_SOURCES[name])
    return source


def dialect_named(name: str) -> Dialect | None:
    if name in NAMED_SOURCES:
        return source_named(name).dialect
    for source in _discovered():
        if source.dialect and source.dialect.name == name:
            return source.dialect
    return None


def render_in(dialect_name: str, text: str, variables: Mapping[str, Any]) -> list[Message]:
    """Return the messages that a dialect makes of a text that has no file. Raises TemplateError."""
    dialect = dialect_named(dialect_name)
    assert dialect
    stored = PromptText(template=dialect_name, messages=[TextMessage(role="text", content=text.split("\n"))])
    return dialect.compile(stored)(variables)
