"""An audit in the terminal, and as a review list in Markdown or CSV."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence

from promptreg.authoring.audit import ENOUGH, REMEDIES, AuditFinding
from promptreg.core.text import clip, count
from promptreg.reports.escape import markdown_code, markdown_prose, markdown_text, one_line, spreadsheet_cell
from promptreg.reports.markdown import table
from promptreg.reports.terminal_layout import Look, Screen

_SHOWN = 15  # findings of each kind in the terminal
_LONGEST_CELL = 500  # characters, in Markdown


def _by_kind(findings: Sequence[AuditFinding]) -> Iterator[tuple[str, list[AuditFinding]]]:
    for kind, group in itertools.groupby(findings, key=lambda finding: finding.kind):
        yield kind, list(group)


def terminal(findings: Sequence[AuditFinding], look: Look) -> str:
    """Return the first findings of each kind, under what to do about them."""
    screen = Screen(look)
    for kind, group in _by_kind(findings):
        screen.line(f"{kind.capitalize()} ({len(group):,}). {REMEDIES[kind]}", "bold")
        for finding in group[:_SHOWN]:
            parts = [part for part in (finding.where, finding.case, finding.detail) if part]
            screen.line(one_line("  " + "  ".join(parts)))
        if len(group) > _SHOWN:
            screen.line(f"  … and {len(group) - _SHOWN:,} more; --markdown and --csv list them all.", "dim")
        screen.gap()
    total = count(len(findings), "finding")
    screen.line(f"{total}. A case's record counts once it has {ENOUGH} versions or saved runs.")
    return screen.text()


def markdown(findings: Sequence[AuditFinding]) -> str:
    """Return all findings, with a table for each kind."""
    header = ["where", "case", "detail", "input", "latest answer"]
    parts = [f"# promptreg audit: {count(len(findings), 'finding')}"]
    for kind, group in _by_kind(findings):
        rows = [_markdown_row(finding) for finding in group]
        parts += [f"## {kind.capitalize()}", markdown_prose(REMEDIES[kind]), table(header, rows)]
    return "\n\n".join(parts) + "\n"


def _markdown_row(finding: AuditFinding) -> list[str]:
    names = [markdown_code(name, in_table=True) if name else "" for name in (finding.where, finding.case)]
    texts = [markdown_text(clip(text, _LONGEST_CELL)) for text in (finding.detail, finding.input, finding.answer)]
    return names + texts


def spreadsheet(findings: Sequence[AuditFinding]) -> bytes:
    """Return all findings as CSV, with a byte-order mark, without which Excel misreads UTF-8."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["finding", *AuditFinding._fields[1:], "what to do"])
    writer.writerows([*map(spreadsheet_cell, finding), REMEDIES[finding.kind]] for finding in findings)
    return out.getvalue().encode("utf-8-sig")
