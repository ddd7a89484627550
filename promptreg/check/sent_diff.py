"""What an app really sent, and how that differs from what it sent when it was blessed."""

from collections import Counter
from collections.abc import Sequence

from promptreg.check.first_samples import SampledCase
from promptreg.check.planning.changes import diff_lines
from promptreg.core.text import line_matcher

_MOST_CALLS_KEPT = 24
_CONTEXT_LINES = 2


def sent_by(cases: Sequence[SampledCase]) -> list[list[str]]:
    """Return the instructions that the most cases share, as the lines of each call."""
    counts: Counter[tuple[str, ...]] = Counter()
    for case in cases:
        if not case.plan.from_base:
            counts.update(map(tuple, case.sent))
    return sorted(list(lines) for lines, _ in counts.most_common(_MOST_CALLS_KEPT))


def sent_diff(before: list[list[str]], now: list[list[str]]) -> str:
    """Return a diff of the instructions, in which each hunk is shown once."""
    hunks = []
    for old, new in _matched_calls(before, now):
        for group in line_matcher(old, new).get_grouped_opcodes(_CONTEXT_LINES):
            hunks.append("\n".join(diff_lines(group, old, new)))
    return "\n".join(f"@@ what it sends @@\n{hunk}" for hunk in dict.fromkeys(hunks))


def _matched_calls(before: list[list[str]], now: list[list[str]]) -> list[tuple[list[str], list[str]]]:
    """Match each call that is new with the most similar one that is gone. The others that are gone match nothing."""
    gone = [lines for lines in before if lines not in now]
    matched = []
    for new in now:
        if new not in before:
            nearest = max(gone or before, key=lambda old: line_matcher(old, new).ratio(), default=[])
            matched.append((nearest, new))
    taken = [old for old, _ in matched]
    return matched + [(old, []) for old in gone if old not in taken]
