"""Notes on wording that reaches a prompt only through a variable, and so is not tested.

A prompt that is a constant in code may be filled with other text of that code. Its cases give their own values for
those variables, so an edit of that text changes what the application sends, and nothing that promptreg sends.
"""

import contextlib
from collections.abc import Iterator, Sequence

from promptreg.check.planning.plan import PromptPlan
from promptreg.check.planning.unread import constants_in_code
from promptreg.check.planning.workspace import Workspace
from promptreg.core.errors import ProjectError
from promptreg.core.formats.run import Note
from promptreg.core.text import listing
from promptreg.project.project import Project
from promptreg.project.wording import THE_CONSTANT, files_naming, on_wording, origins_of, untested_wording
from promptreg.prompts.symbols import names_of, symbols_of
from promptreg.prompts.symbols.passages import Passage, unnumbered
from promptreg.prompts.template import Places, Template


def wording_notes(workspace: Workspace, prompts: Sequence[PromptPlan]) -> list[Note]:
    """Return the notes on wording that the change edits or brings, and that no run of these prompts tests."""
    return _unfollowed_edits(workspace) + _new_wording(workspace.head, prompts)


def _unfollowed_edits(workspace: Workspace) -> list[Note]:
    """Return a note for each variable whose wording in the code differs from the base's."""
    head = workspace.head
    files = constants_in_code(head)
    base = workspace.base if files and workspace.changed else None
    if not base:
        return []
    changed = sorted(head.in_project(path) for path in workspace.changed)
    callers = sorted({*files_naming(head, list(files.values())), *files_naming(base, list(files.values()))})
    notes: list[Note] = []
    for name in sorted(files.keys() & constants_in_code(base).keys()):
        with contextlib.suppress(ProjectError):  # a prompt that does not load is reported when it is planned
            notes += map(_review, _edits_behind(base, head, name, callers, changed))
            notes += map(_review, _edits_beside(base, head, name))
    return notes


def _new_wording(head: Project, prompts: Sequence[PromptPlan]) -> list[Note]:
    """Return a note for each variable that stands for wording, unless the prompt was blessed with it."""
    constants = constants_in_code(head)
    notes: list[Note] = []
    for prompt in prompts:
        if prompt.name not in constants or not prompt.subject:
            continue
        blessed = prompt.baselines.blessed
        known = {THE_CONSTANT, *Template(blessed.prompt, Places("")).inputs} if blessed else set()
        if not blessed or prompt.subject.inputs - known:
            notes += map(_review, untested_wording(head, prompt.name, known))
    return notes


def _edits_behind(base: Project, head: Project, name: str, callers: list[str], changed: list[str]) -> Iterator[str]:
    """Yield the text of a note for each variable of one prompt whose wording differs between the two projects."""
    before = origins_of(base, name, callers, changed)
    now = origins_of(head, name, callers, changed)
    for variable in sorted(before.keys() & now.keys()):
        old = before[variable]
        new = now[variable]
        old_literals = [origin.literals for origin in old.values()]
        new_literals = [origin.literals for origin in new.values()]
        if old_literals == new_literals:  # wording that was only moved or renamed
            continue
        edited = [origin for origin in new.values() if origin.literals not in old_literals]
        removed = [origin for origin in old.values() if origin.literals not in new_literals]
        places = [f"{origin.path}:{origin.line}" for origin in edited or removed or new.values()]
        yield on_wording(head, name, variable, f"wording that was edited at {listing(places, 3)}")


def _edits_beside(base: Project, head: Project, name: str) -> Iterator[str]:
    """Yield the text of a note if code gives the variable or argument of a prompt another edited text, as by `+=`."""
    before = [passage.words for passage in _untested_beside(base, name)]
    now = _untested_beside(head, name)
    if before == [passage.words for passage in now]:
        return
    path = head.prompt_files[name].entry.file
    places = [f"{path}:{passage.line}" for passage in now if passage.words not in before]
    yield (
        f"Another text that goes where {name} does was edited, at {listing(places or [path], 3)}. "
        "That is not tested. To test it, run the code under `apps`."
    )


def _untested_beside(project: Project, name: str) -> list[Passage]:
    """Return the passages that have the owner and the key of one of a prompt's own, and that no entry names."""
    entry = project.prompt_files[name].entry
    own = {unnumbered(symbol) for symbol in names_of(entry.symbol) if ":" in symbol}
    if not own:
        return []
    entries = [location.entry for location in project.prompt_files.values()]
    tested = {symbol for other in entries if other.file == entry.file for symbol in names_of(other.symbol)}
    passages = symbols_of(entry.file, project.text(entry.file)).passages
    return [passage for symbol, passage in passages.items() if unnumbered(symbol) in own and symbol not in tested]


def _review(text: str) -> Note:
    return Note(level="review", kind="coverage", text=text)
