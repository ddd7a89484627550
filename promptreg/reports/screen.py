"""Laying out text for a terminal or a log. Nothing that is given here is read as markup."""

import io
import itertools
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from promptreg.reports.advice import from_folder
from promptreg.reports.escape import for_log, one_line, visible

_ANSI = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33"}


class Look(NamedTuple):
    """`folder` leads from where the reader is to the project, if that is elsewhere."""

    width: int = 120
    colour: bool = False
    folder: str = ""


def _wrapped(line: str, width: int) -> list[str]:
    return [line] if len(line) <= width else textwrap.wrap(line, width, break_on_hyphens=False) or [""]


class Screen:
    def __init__(self, look: Look) -> None:
        self._look = look
        self._lines: list[str] = []

    def line(self, text: str = "", style: str = "") -> None:
        text = for_log(visible(text))
        codes = ";".join(_ANSI[word] for word in style.split())
        self._lines.append(f"\x1b[{codes}m{text}\x1b[0m" if codes and self._look.colour else text)

    def message(self, text: str, style: str = "") -> None:
        """One of ours, whose commands are made to work from where the reader is."""
        self.line(one_line(from_folder(text, self._look.folder)), style)

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self.line()

    def field(self, label: str, text: str, style: str = "") -> None:
        """Text beside its label, wrapped to the screen. The bar keeps a model's line from passing for one of ours."""
        width = max(20, self._look.width - 14)
        lines = [part for line in visible(text).split("\n") for part in _wrapped(line.expandtabs(4), width)]
        for name, line in itertools.zip_longest([one_line(label)], lines, fillvalue=""):
            self.line(f"  {name:>9} │ {line}".rstrip(), style)

    def diff(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.line("  " + line, {"-": "red", "+": "green", "@": "dim"}.get(line[:1], ""))

    def table(self, header: Sequence[str], cells: Iterable[Sequence[str]]) -> None:
        """The last column wraps first."""
        from rich import box  # slow to import, and a run with nothing affected has no table
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        rows = [[one_line(cell) for cell in row] for row in cells]
        for index, name in enumerate(header):
            short = all(len(row[index]) <= 24 for row in rows)
            table.add_column(Text(name), overflow="fold", no_wrap=short and self._look.width >= 80)
        for row in rows:
            table.add_row(*(Text(for_log(cell)) for cell in row))
        out = io.StringIO()
        colours = "standard" if self._look.colour else None
        Console(file=out, width=self._look.width, color_system=colours, force_terminal=self._look.colour).print(table)  # type: ignore[arg-type]
        self._lines += [for_log(line.rstrip()) for line in out.getvalue().rstrip("\n").split("\n")]

    def text(self) -> str:
        return "\n".join(self._lines).rstrip("\n") + "\n"
