"""An audit in the terminal, and as a review list in Markdown or CSV."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence

from promptreg.authoring.audit import ENOUGH, REMEDIES, Finding
from promptreg.reports.escape import markdown_code, markdown_prose, markdown_text, one_line, spreadsheet_cell
from promptreg.reports.markdown import table
from promptreg.reports.screen import Look, Screen
from promptreg.text import clip, count

_SHOWN = 15


def _groups(findings: Sequence[Finding]) -> Iterator[tuple[str, list[Finding]]]:
    return ((kind, list(group)) for kind, group in itertools.groupby(findings, key=lambda finding: finding.kind))


def terminal(findings: Sequence[Finding], look: Look) -> str:
    screen = Screen(look)
    for kind, group in _groups(findings):
        screen.line(f"{kind.capitalize()} ({len(group):,}). {REMEDIES[kind]}", "bold")
        for finding in group[:_SHOWN]:
            screen.line(one_line("  " + "  ".join(filter(None, [finding.where, finding.case, finding.detail]))))
        if group[_SHOWN:]:
            screen.line(f"  … and {len(group) - _SHOWN:,} more; --markdown and --csv list them all.", "dim")
        screen.gap()
    screen.line(
        f"{count(len(findings), 'finding')}. A case's record counts once it has {ENOUGH} versions or saved runs."
    )
    return screen.text()


def markdown(findings: Sequence[Finding]) -> str:
    parts = [f"# promptreg audit: {count(len(findings), 'finding')}"]
    for kind, group in _groups(findings):
        rows = [
            [
                *(markdown_code(text, in_table=True) if text else "" for text in (finding.where, finding.case)),
                *(markdown_text(clip(text, 500)) for text in (finding.detail, finding.input, finding.answer)),
            ]
            for finding in group
        ]
        header = ["where", "case", "detail", "input", "latest answer"]
        parts += [f"## {kind.capitalize()}", markdown_prose(REMEDIES[kind]), table(header, rows)]
    return "\n\n".join(parts) + "\n"


def spreadsheet(findings: Sequence[Finding]) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["finding", *Finding._fields[1:], "what to do"])
    writer.writerows([*map(spreadsheet_cell, finding), REMEDIES[finding.kind]] for finding in findings)
    return out.getvalue().encode("utf-8-sig")
