"""What an app really sent, and how that differs from what it sent when it was blessed."""

import difflib
import os
from collections import Counter
from collections.abc import Iterator, Sequence

from promptreg.experiments.check.screen import Screened
from promptreg.formats.run import Note
from promptreg.planning.changes import diff_lines
from promptreg.planning.plan import PromptPlan
from promptreg.text import listing

_MOST_SETS = 24


def sent_by(cases: Sequence[Screened]) -> list[list[str]]:
    """Those that the most cases share."""
    counts = Counter(tuple(lines) for case in cases if not case.plan.from_base for lines in case.sent)
    return sorted(list(lines) for lines, _ in counts.most_common(_MOST_SETS))


def sent_diff(before: list[list[str]], now: list[list[str]]) -> str:
    """Each set that is new is compared with the likest of those that are gone, and a hunk is shown once."""
    gone, new = [lines for lines in before if lines not in now], [lines for lines in now if lines not in before]
    pairs = []
    for lines in new:
        likest = max(gone or before, key=lambda old: _matcher(old, lines).ratio(), default=[])
        pairs.append((likest, lines))
    pairs += [(old, []) for old in gone if all(old is not taken for taken, _ in pairs)]
    hunks = ("\n".join(diff_lines(group, *pair)) for pair in pairs for group in _matcher(*pair).get_grouped_opcodes(2))
    return "\n".join(f"@@ what it sends @@\n{hunk}" for hunk in dict.fromkeys(hunks))


def _matcher(old: list[str], new: list[str]) -> difflib.SequenceMatcher[str]:
    return difflib.SequenceMatcher(None, old, new, autojunk=False)


def app_notes(prompt: PromptPlan, cases: Sequence[Screened], model: str | None) -> Iterator[Note]:
    answered = [case for case in cases if not case.samples[0].error]
    if answered and not any(sample.requests for case in answered for sample in case.samples):
        text = "Nothing was recorded: it called no model through the recorder, so its answers are all that is known."
        yield Note(level="review", kind="recorded", text=text)
    elif (
        prompt.code
        and answered
        and all(case.record and case.record.requests == case.samples[0].requests for case in answered)
    ):
        yield Note(level="info", kind="recorded", text="It sends the same requests as when it was blessed.")
    if model and (named := sorted({name for case in cases for name in case.models} - {model})):
        text = f"It asks for {listing(named)}, but its calls go to the config's model, {model}."
        yield Note(level="info", kind="model_replaced", text=text)
    head, app = prompt.cases[0].project, prompt.cases[0].variant.app
    ignored = [
        word
        for word in (app.command[1:] if app else [])
        if (head.root / word).is_file()
        and head.in_tree(word) not in head.tree.tracked()
        and not os.path.isabs(word)
        and "node_modules" not in word
    ]
    if ignored and (prompt.code or head.tree.commit):
        text = f"Git does not track {ignored[0]}, so it cannot be run as it was at another commit."
        text += " Build it in the command."
        yield Note(level="review", kind="recorded", text=text)
