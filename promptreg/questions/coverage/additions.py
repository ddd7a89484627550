"""`check --coverage`: searching only the instructions that a change adds."""

from collections.abc import Callable

from msgspec import structs

from promptreg.check.planning.plan import PromptPlan
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import PromptText
from promptreg.core.formats.coverage import InstructionResult
from promptreg.core.formats.run import Note, PromptResult
from promptreg.core.text import count, quote
from promptreg.engine.scheduler import Engine
from promptreg.questions.coverage.deletions import deletions_of


async def with_unguarded_additions(
    say: Callable[[str], None], engine: Engine, prompt: PromptPlan, result: PromptResult
) -> PromptResult:
    """Add to a prompt's result a note on each instruction that the change adds and no case guards."""
    return structs.replace(result, notes=result.notes + await _notes(say, engine, prompt, result))


async def _notes(say: Callable[[str], None], engine: Engine, prompt: PromptPlan, result: PromptResult) -> list[Note]:
    if not prompt.cases or any(row.status == "error" for row in result.cases):
        return []
    deletions = deletions_of(prompt)
    if deletions is None:
        return [Note(level="info", kind="unguarded", text="--coverage leaves out an app's instructions.")]
    if result.small_drops or any(row.status == "regressed" for row in result.cases):  # a new line may be the cause
        return [Note(level="info", kind="unguarded", text="--coverage waits until nothing regresses.")]
    added = deletions.instructions.added_since(_text_at_base(prompt))
    if not added:
        return []
    passing = {row.id for row in result.cases if row.passed}
    deletions.witnesses = [witness for witness in deletions.witnesses if witness.plan.id in passing]
    if not deletions.witnesses:
        text = f"It has no passing case that could guard its {count(len(added), 'new instruction')}."
        return [Note(level="review", kind="unguarded", text=text)]
    say(deletions.announcement(len(added)))
    searched = await deletions.search(engine, added)
    if searched.error:
        return [Note(level="error", kind="unguarded", text=f"--coverage could not finish: {searched.error}")]
    tried = "no case" if len(prompt.cases) >= len(prompt.suite) else "none of the cases that were run"
    return [_unguarded_note(one, tried) for one in searched.instructions if one.status == "unguarded"]


def _unguarded_note(added: InstructionResult, tried: str) -> Note:
    said = f"{tried} got worse without the new {quote(' '.join(added.text.split()), 200)}"
    text = f"{added.path}:{added.line}: {said}. It may be untested, or needless."
    return Note(level="review", kind="unguarded", text=text)


def _text_at_base(prompt: PromptPlan) -> PromptText | None:
    """Return the text that was last blessed at the base, since an edit on the default branch is in the base already."""
    base = prompt.base_project
    blessed = prompt.baselines.base if base else prompt.baselines.blessed
    if blessed:
        return blessed.prompt
    if base is None or prompt.name_at_base not in base.prompt_files:
        return None
    try:
        return base.prompt(prompt.name_at_base).stored
    except ProjectError:
        return None
