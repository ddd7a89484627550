"""What an app really sent, and how that differs from what it sent when it was blessed."""

import difflib
import os
from collections.abc import Iterator, Sequence

from promptreg.experiments.check.screen import Screened
from promptreg.formats.run import Note
from promptreg.planning.changes import diff_lines
from promptreg.planning.plan import PromptPlan
from promptreg.text import listing

_MOST_SETS = 12


def sent_by(cases: Sequence[Screened]) -> list[list[str]]:
    distinct = dict.fromkeys(tuple(lines) for case in cases if not case.plan.from_base for lines in case.sent)
    return [list(lines) for lines in list(distinct)[:_MOST_SETS]]


def sent_diff(before: list[list[str]], now: list[list[str]]) -> str:
    old, new = ([line for lines in sets for line in lines] for sets in (before, now))
    groups = difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(2) if old != new else []
    return "\n".join(line for group in groups for line in ("@@ what it sends @@", *diff_lines(group, old, new)))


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
        text = f"It asks for the model {listing(named)}. Its calls go to {model} of the config instead."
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
