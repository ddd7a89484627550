"""The outline of a file of code, in any language: what gives each name a value, and what calls are given.

An outline says where a value may come from, and never what it is. It may name too much, but not too little.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from promptreg.core.text import word_count

WHOLE_FILE = range(sys.maxsize)
TOP_LEVEL = 0  # the line from which only a file's top-level names are seen
EVERY_NAME = "*"  # the name that a star import defines
LOGGING_CALL = re.compile(r"(?i)((self|this)\.)?_?(log|logger|logging|console|warnings)\.\w+|print|input")
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w*$")


class Reference(NamedTuple):
    """A use of a name on a line. `keys` are the name and the attributes that follow it."""

    keys: tuple[str, ...]
    line: int


class Content(NamedTuple):
    """What a piece of code is made of: its texts and numbers, and the names that it uses."""

    literals: Sequence[str] = ()
    references: Sequence[Reference] = ()


class Import(NamedTuple):
    """A module as the code writes it, and the keys that are taken from it. Without keys, it is the whole module."""

    module: str
    keys: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Definition:
    """A statement that gives a name a value or adds to it.

    `scope` has the lines from which that name is seen. `changes` is the dotted name that an assignment changes.
    `position` is a parameter's, counted from 0.
    """

    name: str
    line: int
    scope: range
    content: Content = field(default_factory=Content)
    imported: Import | None = None
    changes: tuple[str, ...] = ()
    position: int | None = None


class Argument(NamedTuple):
    """A value given to a call. `callee` has every name in what is called, and `key` is a name or a position."""

    callee: frozenset[str]
    key: str | int | None  # None for `**mapping`
    line: int
    content: Content


@dataclass
class Outline:
    """The definitions of one file by their names, and the arguments of its calls."""

    definitions: dict[str, list[Definition]] = field(default_factory=dict)
    arguments: list[Argument] = field(default_factory=list)

    def add(self, definition: Definition) -> None:
        self.definitions.setdefault(definition.name, []).append(definition)

    def seen_by(self, reference: Reference) -> list[Definition]:
        """Return the definitions of a name in the innermost scope that has any, or else the file's star imports."""
        candidates = self.definitions.get(reference.keys[0], [])
        seen = [definition for definition in candidates if reference.line in definition.scope]
        if not seen:
            return self.definitions.get(EVERY_NAME, [])
        innermost = min(len(definition.scope) for definition in seen)
        return [definition for definition in seen if len(definition.scope) == innermost]

    def changes_to_imports(self) -> Iterator[Definition]:
        """Yield the statements that change what another file defines, such as `rules.TONE = …`."""
        for found in self.definitions.values():
            if any(definition.imported for definition in found):
                yield from (definition for definition in found if definition.changes)

    def top_level_names(self) -> list[str]:
        return [name for name, found in self.definitions.items() if any(one.scope == WHOLE_FILE for one in found)]


def assignment(target: Reference, line: int, scope: range, content: Content) -> Definition:
    """Return the definition that an assignment in a scope makes. An attribute of `self` is seen in the whole file."""
    seen_from = WHOLE_FILE if target.line == TOP_LEVEL else scope
    return Definition(target.keys[0], line, seen_from, content, changes=target.keys)


def content_of(literals: list[str], references: list[Reference], *, looks_up: bool) -> Content:
    """Return a piece of code's content. In code that calls or indexes, a lone word or number is taken for a key."""
    if looks_up:
        literals = [literal for literal in literals if word_count(literal) > 1 or _FILE_NAME.search(literal)]
    return Content(literals, references)
