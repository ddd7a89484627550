"""A hunk of an edit that can be applied without the others."""

from dataclasses import dataclass

from promptreg.core.formats.run import Hunk


@dataclass(frozen=True, eq=False)
class Change:
    """One hunk between two variants. `shown` is what a report prints of it; each kind adds what applying it takes."""

    shown: Hunk

    def parts(self) -> "list[Change]":
        """Return the hunk cut into single lines, which together do the same. Some may not load without the others."""
        return [self]

    def only_adding(self) -> "Change":
        """Return the hunk with its new lines put after the old ones, which stay. A setting has no such form."""
        return self
