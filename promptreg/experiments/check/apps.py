"""What a report says of an app as a whole."""

import os
from collections.abc import Iterator, Sequence

from promptreg.experiments.check.screen import Screened
from promptreg.formats.run import Note
from promptreg.planning.plan import PromptPlan
from promptreg.text import listing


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
    head = prompt.cases[0].project
    app = prompt.cases[0].variant.app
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
