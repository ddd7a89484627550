"""Prompt formats: one file each, which defines a `Source`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from promptreg.formats.baseline import TextMessage
from promptreg.registry import discover
from promptreg.schema import PromptFile


class MessagePlace(NamedTuple):
    """`is_block` says that the text goes on line by line in the file."""

    role_line: int = 1
    text_line: int = 1
    is_block: bool = False


class Draft(NamedTuple):
    """A prompt as its file has it. `document` is what `settings` were read from, and knows their lines."""

    settings: PromptFile
    document: Any
    messages: list[TextMessage]
    places: list[MessagePlace]


@dataclass(frozen=True)
class Source:
    """`read` is given the text and the path of a file whose name ends in one of the `suffixes`."""

    suffixes: tuple[str, ...]
    read: Callable[[str, str], Draft]


@functools.cache
def _by_suffix() -> dict[str, Source]:
    sources = {suffix: source for source in discover(__name__, Source).values() for suffix in source.suffixes}
    return dict(sorted(sources.items(), key=lambda item: -len(item[0])))


def source_for(file: str) -> tuple[str, Source] | None:
    """The file's name without its suffix, and the source that reads it. The longest suffix decides."""
    suffix = next(filter(file.lower().endswith, _by_suffix()), None)
    return (file[: -len(suffix)], _by_suffix()[suffix]) if suffix else None
