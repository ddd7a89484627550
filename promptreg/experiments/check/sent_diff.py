"""What an app really sent, and how that differs from what it sent when it was blessed."""

from collections import Counter
from collections.abc import Sequence

from promptreg.experiments.check.screen import Screened
from promptreg.planning.changes import diff_lines
from promptreg.text import line_matcher

_MOST_SETS = 24


def sent_by(cases: Sequence[Screened]) -> list[list[str]]:
    """Those that the most cases share."""
    counts = Counter(tuple(lines) for case in cases if not case.plan.from_base for lines in case.sent)
    return sorted(list(lines) for lines, _ in counts.most_common(_MOST_SETS))


def sent_diff(before: list[list[str]], now: list[list[str]]) -> str:
    """Each set that is new is compared with the likest of those that are gone, and a hunk is shown once."""
    gone = [lines for lines in before if lines not in now]
    new = [lines for lines in now if lines not in before]
    pairs = []
    for lines in new:
        likest = max(gone or before, key=lambda old: line_matcher(old, lines).ratio(), default=[])
        pairs.append((likest, lines))
    pairs += [(old, []) for old in gone if all(old is not taken for taken, _ in pairs)]
    hunks = (
        "\n".join(diff_lines(group, *pair)) for pair in pairs for group in line_matcher(*pair).get_grouped_opcodes(2)
    )
    return "\n".join(f"@@ what it sends @@\n{hunk}" for hunk in dict.fromkeys(hunks))
