"""The list of what an import leaves out or changes, each with its place in the promptfoo project."""

from collections.abc import Collection
from typing import Any, NamedTuple

from promptreg.core.documents import line_of


class LostError(Exception):
    """Something cannot be carried over. The message says why."""


class Place(NamedTuple):
    """A line of a file of the promptfoo project."""

    path: str
    line: int

    def at(self, value: Any, key: str | None = None) -> "Place":
        """Return the place of a mapping in this file, or of its key. Any other value is given this place."""
        return Place(self.path, line_of(value, key, self.line))

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class ImportNotes:
    """What was not carried over, and what was carried over with a change."""

    def __init__(self) -> None:
        self._lost: set[tuple[Place, str]] = set()
        self._changed: dict[str, Place] = {}

    def lose(self, place: Place, what: str) -> str:
        """Note that something is left out, and return the line that says so."""
        self._lost.add((place, what))
        return f"{place}: {what}"

    def lose_keys(self, written: dict[str, Any], carried: Collection[str], place: Place, owner: str) -> None:
        """Note each key of a mapping that is not `carried`. `owner` starts the note, as in "the test's"."""
        for key in written:
            if key not in carried:
                self.lose(place.at(written, key), f'{owner} "{key}" is left out.')

    def change(self, place: Place, what: str) -> None:
        """Note a change. Each is said once, with the first place where it was met."""
        self._changed.setdefault(what, place)

    def lost_lines(self) -> list[str]:
        return [f"{place}: {what}" for place, what in sorted(self._lost)]

    def changed_lines(self) -> list[str]:
        by_place = sorted(self._changed, key=lambda what: self._changed[what])
        return [f"{self._changed[what]}: {what}" for what in by_place]
