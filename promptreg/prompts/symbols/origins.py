"""The wording behind a variable: all the texts in the code from which its value may be made."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from promptreg.core.errors import ProjectError
from promptreg.prompts.symbols import CODE_SUFFIXES, symbols_of
from promptreg.prompts.symbols.modules import Imported, Read, find_imported, keys_imported
from promptreg.prompts.symbols.outline import TOP_LEVEL, Content, Definition, Reference
from promptreg.prompts.symbols.text import Filling
from promptreg.prompts.symbols.values import Symbols


class Use(NamedTuple):
    """A place where a file uses a name."""

    file: Symbols
    reference: Reference


@dataclass
class Origin:
    """The literals that one name of one file holds, and the line of its first definition."""

    path: str
    line: int
    literals: list[str] = field(default_factory=list)


class Origins:
    """Gathers where the value of one variable comes from. `found` has each origin by its file and name.

    `suspects` are files to look in when the code does not say which file it means: for a module that is installed from
    elsewhere in the repository, and for a file whose name stands in a literal.
    """

    def __init__(self, read: Read, suspects: Sequence[str]) -> None:
        self.found: dict[tuple[str, str], Origin] = {}
        self._read = read
        self._suspects = suspects
        self._parameters: set[str | int | None] = set()  # the names and positions of those that the variable is made of
        self._waiting: list[Use] = []
        self._followed: set[tuple[str, Reference]] = set()
        self._added: set[Definition] = set()

    def add_filling(self, filling: Filling) -> None:
        """Add the code that fills in the variable, and what the names in it hold."""
        for reference in filling.content.references:
            for definition in filling.file.outline.seen_by(reference):
                self._parameters.add(definition.position)
                if definition.position is not None:
                    self._parameters.add(definition.name)
        self._add(filling.file, f"{{{filling.variable}}}", filling.line, filling.content)
        self._follow_waiting()

    def add_arguments(self, caller: Symbols, owners: set[str], variable: str) -> None:
        """Add what a file's calls of the `owners`, or of their methods such as `format`, give for a variable."""
        for argument in caller.outline.arguments:
            if argument.callee & owners and argument.key in (variable, *self._parameters):
                self._add(caller, variable, argument.line, argument.content)
        self._follow_waiting()

    def add_changes(self, other: Symbols, owners: set[str]) -> None:
        """Add what a file assigns or adds to the `owners`, which it imports."""
        for definition in other.outline.changes_to_imports():
            if owners.intersection(definition.changes):
                self._add(other, definition.name, definition.line, definition.content)
        self._follow_waiting()

    def _follow_waiting(self) -> None:
        while self._waiting:
            file, reference = self._waiting.pop()
            if (file.path, reference) in self._followed:
                continue
            self._followed.add((file.path, reference))
            for definition in file.outline.seen_by(reference):
                if definition.imported:
                    self._follow_import(file, definition, reference)
                elif definition not in self._added:
                    self._added.add(definition)
                    self._add(file, definition.name, definition.line, definition.content)

    def _add(self, file: Symbols, name: str, line: int, content: Content) -> None:
        self._waiting += [Use(file, reference) for reference in content.references]
        if not content.literals:
            return
        origin = self.found.setdefault((file.path, name), Origin(file.path, line))
        origin.literals += content.literals
        file_names = set(map(posixpath.basename, content.literals))
        for path in self._suspects:
            if posixpath.basename(path) in file_names:
                self._add_whole_file(path, self._text_of(path))

    def _add_whole_file(self, path: str, text: str) -> None:
        self.found[path, ""] = Origin(path, 1, [text])

    def _follow_import(self, file: Symbols, definition: Definition, reference: Reference) -> None:
        imported = find_imported(file.path, definition, reference, self._read)
        if imported:
            self._enter(imported)
            return
        keys = keys_imported(definition, reference)
        for path in self._suspects:
            if keys and path.lower().endswith(CODE_SUFFIXES) and _may_be_module(path, definition):
                self._enter(Imported(path, self._text_of(path), keys))

    def _enter(self, imported: Imported) -> None:
        """Go on in an imported file. All of it counts if it is no code that can be read."""
        file = code_file(imported.path, imported.text)
        if not file:
            self._add_whole_file(imported.path, imported.text)
            return
        is_whole_module = not imported.keys
        wanted = [(name,) for name in file.outline.top_level_names()] if is_whole_module else [imported.keys]
        if imported.keys and imported.keys[0] not in file.outline.definitions:
            wanted.append(("exports",))  # as in `module.exports = { … }`
        self._waiting += [Use(file, Reference(keys, TOP_LEVEL)) for keys in wanted]

    def _text_of(self, path: str) -> str:
        try:
            return self._read(path)
        except ProjectError:
            return ""


def _may_be_module(path: str, definition: Definition) -> bool:
    """True if a file lies in a folder, or has a name, like the last part of an imported module's."""
    assert definition.imported
    last_part = definition.imported.module.replace(".", "/").rpartition("/")[2]
    return last_part in posixpath.splitext(path)[0].split("/")


def code_file(path: str, text: str) -> Symbols | None:
    """Return the symbols of a file, or None if it is no code or does not parse."""
    if not path.lower().endswith(CODE_SUFFIXES):
        return None
    try:
        return symbols_of(path, text)
    except ProjectError:
        return None
