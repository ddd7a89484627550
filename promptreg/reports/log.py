"""A prompt's blessings in the terminal."""

from collections.abc import Mapping, Sequence

from promptreg.baselines.outline import Logged
from promptreg.formats.identity import Identity
from promptreg.reports.escape import for_log, one_line

_HEADER = ["version", "passing", "score", "model", "commit", "date", "subject"]


def model_name(model: Identity) -> str:
    return f"{model.file or model.served or model.model or ''} {(model.sha256 or '')[:12]}".strip()


def subject(entry: Logged) -> str:
    accepted = "".join(f" (accepted: {reason})" for reason in entry.baseline.accepted)
    return (entry.subject or "not committed") + accepted


def _row(entry: Logged, named: Logged) -> list[str]:
    baseline = entry.baseline
    return [
        baseline.version + (" (replaced)" if baseline.tested != named.baseline.tested else ""),
        f"{baseline.passing}/{baseline.cases}",
        "–" if baseline.score is None else f"{baseline.score:.2f}",
        one_line(model_name(baseline.model)),
        (entry.commit or "")[:8],
        entry.date,
        one_line(subject(entry)),
    ]


def terminal(prompt: str, entries: Sequence[Logged], named: Mapping[str, Logged]) -> str:
    """A line each, as git's own log has it. A table that wraps takes seconds to lay out thousands of rows."""
    if not entries:
        return for_log(one_line(f"{prompt} was never blessed. Run `promptreg bless {prompt}`.")) + "\n"
    rows = [_HEADER, *(_row(entry, named[entry.baseline.version]) for entry in entries)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header, *lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return for_log("\n".join([header, "─" * len(header), *lines])) + "\n"
