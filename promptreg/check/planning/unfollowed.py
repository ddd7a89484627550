"""Notes on wording that reaches a prompt only through a variable, and so is not tested.

A prompt that is a constant in code may be filled with other text of that code. Its cases give their own values for
those variables, so an edit of that text changes what the application sends, and nothing that promptreg sends.
"""

import contextlib
import posixpath
from collections.abc import Iterator, Sequence

from promptreg.check.planning.plan import PromptPlan
from promptreg.check.planning.unread import constants_in_code
from promptreg.check.planning.workspace import Workspace
from promptreg.core.errors import ProjectError
from promptreg.core.formats.run import Note
from promptreg.core.text import listing
from promptreg.project.project import Project
from promptreg.project.wording import THE_CONSTANT, files_naming, on_wording, origins_of, untested_wording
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
    changed = sorted(posixpath.relpath(path, head.prefix or ".") for path in workspace.changed)
    callers = sorted({*files_naming(head, list(files.values())), *files_naming(base, list(files.values()))})
    notes: list[Note] = []
    for name in sorted(files.keys() & constants_in_code(base).keys()):
        with contextlib.suppress(ProjectError):  # a prompt that does not load is reported when it is planned
            notes += map(_review, _edits_behind(base, head, name, callers, changed))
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


def _review(text: str) -> Note:
    return Note(level="review", kind="coverage", text=text)
