"""Laying out text for a terminal or a log. Nothing that is given here is read as markup."""

import io
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from promptreg.reports.advice import from_folder
from promptreg.reports.escape import for_log, one_line, visible

_ANSI_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33"}
_ANSI_CODE = re.compile(r"\x1b\[[\d;]*m")
_DIFF_STYLES = {"-": "red", "+": "green", "@": "dim"}  # by a line's first character
_LABEL_WIDTH = 14  # a field's indent, label and bar
_NARROWEST_FIELD = 20  # narrower text cannot be read, so it overflows instead
_SHORT_CELL = 24  # a column whose cells are no longer than this does not wrap...
_WIDE_SCREEN = 80  # ...on a screen of at least this width


class Look(NamedTuple):
    """What is known of the reader's terminal."""

    width: int = 120
    colour: bool = False
    folder: str = ""  # the path from where the reader is to the project, if that is elsewhere


class Screen:
    """Text for a terminal, built up line by line."""

    def __init__(self, look: Look) -> None:
        self._look = look
        self._lines: list[str] = []

    @property
    def field_width(self) -> int:
        """How much text fits on one line of a field."""
        return max(_NARROWEST_FIELD, self._look.width - _LABEL_WIDTH)

    @property
    def height(self) -> int:
        """The lines that the text takes in the terminal, which wraps those that are too long."""
        widths = [len(_ANSI_CODE.sub("", line)) for line in self._lines]
        return sum(max(1, math.ceil(width / self._look.width)) for width in widths)

    def line(self, text: str = "", style: str = "") -> None:
        """Add a line. `style` is words such as "bold red"."""
        text = for_log(visible(text))
        codes = ";".join(_ANSI_CODES[word] for word in style.split())
        if codes and self._look.colour:
            text = f"\x1b[{codes}m{text}\x1b[0m"
        self._lines.append(text)

    def message(self, text: str, style: str = "") -> None:
        """Add one of promptreg's messages, with its commands made to work from where the reader is."""
        self.line(one_line(from_folder(text, self._look.folder)), style)

    def gap(self) -> None:
        """Add an empty line, but none at the top or after another."""
        if self._lines and self._lines[-1]:
            self.line()

    def field(self, label: str, text: str, style: str = "") -> None:
        """Add wrapped text beside its label. A bar between them keeps a model's line from passing for promptreg's."""
        label = one_line(label)
        for line in _wrapped(visible(text), self.field_width):
            self.line(f"  {label:>9} │ {line}".rstrip(), style)
            label = ""

    def advice(self, label: str, text: str) -> None:
        """Add one of promptreg's messages as a field. It is not wrapped, so that its commands can be copied."""
        self.message(f"  {label:>9} │ {text}")

    def diff(self, lines: Iterable[str], *, as_field: bool = False) -> None:
        for line in lines:
            style = _DIFF_STYLES.get(line[:1], "")
            if as_field:
                self.field("", line, style)
            else:
                self.line("  " + line, style)

    def table(self, header: Sequence[str], cells: Iterable[Sequence[str]]) -> None:
        """Add a table, in which the columns with long cells wrap."""
        from rich import box  # slow to import, and a run with nothing affected has no table
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        rows = [[one_line(cell) for cell in row] for row in cells]
        for index, name in enumerate(header):
            is_short = all(len(row[index]) <= _SHORT_CELL for row in rows)
            table.add_column(Text(name), overflow="fold", no_wrap=is_short and self._look.width >= _WIDE_SCREEN)
        for row in rows:
            table.add_row(*(Text(for_log(cell)) for cell in row))
        drawn = io.StringIO()
        console = Console(
            file=drawn,
            width=self._look.width,
            color_system="standard" if self._look.colour else None,
            force_terminal=self._look.colour,
        )
        console.print(table)
        for line in drawn.getvalue().rstrip("\n").split("\n"):
            self._lines.append(for_log(line.rstrip()))

    def text(self) -> str:
        return "\n".join(self._lines).rstrip("\n") + "\n"


def _wrapped(text: str, width: int) -> list[str]:
    """The lines of a text, with those that are too long broken between words."""
    lines = []
    for line in text.split("\n"):
        line = line.expandtabs(4)
        if len(line) <= width:
            lines.append(line)
        else:
            lines += textwrap.wrap(line, width, break_on_hyphens=False) or [""]
    return lines
