"""A prompt's blessings in the terminal."""

from collections.abc import Iterator, Mapping, Sequence

from promptreg.baselines.outline import Logged
from promptreg.core.formats.identity import Identity
from promptreg.core.text import count, listing
from promptreg.reports.escape import for_log, one_line

_HEADER = ["version", "passing", "score", "model", "commit", "date", "subject"]
_EDITS_NAMED = 3


def model_name(model: Identity) -> str:
    """The most exact name that is known of a model, and the start of its file's hash."""
    name = model.file or model.served or model.model or ""
    sha256 = model.sha256 or ""
    return f"{name} {sha256[:12]}".strip()


def commit_cells(entry: Logged) -> list[str]:
    """The id, date and subject of the latest edit behind a blessing or, without one, of the blessing's own commit."""
    remarks = "".join(f" ({remark})" for remark in _remarks(entry))
    if entry.edits:
        edit = entry.edits[0]
        return [edit.id[:8], edit.date, edit.subject + remarks]
    return [(entry.commit or "")[:8], entry.date, (entry.subject or "not committed") + remarks]


def _remarks(entry: Logged) -> Iterator[str]:
    """A blessing's other commits, the reasons that were given with --accept, and any drift that it kept."""
    earlier = [edit.id[:8] for edit in entry.edits[1:]]
    if earlier:
        yield f"after {count(len(earlier), 'other edit')}: {listing(earlier, _EDITS_NAMED)}"
    if entry.commit and entry.edits and entry.edits[0].id != entry.commit:
        yield f"blessed in {entry.commit[:8]}"
    for reason in entry.baseline.accepted:
        yield f"accepted: {reason}"
    if entry.baseline.drifted:
        yield f"{entry.baseline.drifted} drifted"


def terminal(prompt: str, entries: Sequence[Logged], named: Mapping[str, Logged]) -> str:
    """A line for each blessing, as in git's own log. `named` has the blessing that each version stands for today.

    No line wraps, since a table that does takes seconds to lay out thousands of rows.
    """
    if not entries:
        return for_log(one_line(f"{prompt} was never blessed. Run `promptreg bless {prompt}`.")) + "\n"
    rows = [_row(entry, named[entry.baseline.version]) for entry in entries]
    columns = zip(_HEADER, *rows, strict=True)
    widths = [max(map(len, column)) for column in columns]
    header = _padded(_HEADER, widths)
    lines = [header, "─" * len(header)]
    lines += [_padded(row, widths) for row in rows]
    return for_log("\n".join(lines)) + "\n"


def _row(entry: Logged, named: Logged) -> list[str]:
    baseline = entry.baseline
    is_replaced = baseline.tested != named.baseline.tested
    return [
        f"{baseline.version} (replaced)" if is_replaced else baseline.version,
        f"{baseline.passing}/{baseline.cases}",
        "–" if baseline.score is None else f"{baseline.score:.2f}",
        one_line(model_name(baseline.model)),
        *map(one_line, commit_cells(entry)),
    ]


def _padded(cells: list[str], widths: list[int]) -> str:
    return "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()
