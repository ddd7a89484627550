"""What a report says of the model that a prompt's file names, when the config's is sent in its place."""

from collections.abc import Iterator

from promptreg.check.planning.before import Snapshot
from promptreg.core.formats.run import Note


def named_model_notes(before: Snapshot | None, now: Snapshot, *, is_run: bool) -> Iterator[Note]:
    """Yield a note if the file's model is replaced. It is for review if the change names another one there."""
    named = now.subject.named_model
    model = now.project.config.model(now.subject.model)
    if not named or named == model.model:
        return
    if before and before.subject.named_model != named:
        change = f"Its file now names the model {named}, where it named {before.subject.named_model or 'none'}"
        yield untested_model_note(change, model.model or f'"{now.subject.model}"')
    elif is_run:
        text = f'Its file names the model {named}. It runs on "{now.subject.model}" of the config instead.'
        yield Note(level="info", kind="model_replaced", text=text)


def untested_model_note(change: str, sent_model: str) -> Note:
    """Return the note for a change of the model that the config overrides."""
    remedy = "To test it, leave `model` out of that entry under `models`."
    text = f"{change}. That change was not tested, since the config sends {sent_model} in its place. {remedy}"
    return Note(level="review", kind="model_replaced", text=text)
