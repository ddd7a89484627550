"""Files that no run reads, and that would otherwise pass for tested prompts or for tests."""

import os
import posixpath
import re

from promptreg.check.planning.workspace import Workspace
from promptreg.core.code import CODE_SUFFIX
from promptreg.core.formats.run import Note
from promptreg.core.schema import CONFIG_NAME
from promptreg.core.text import listing
from promptreg.project.config import is_partial
from promptreg.project.project import Project
from promptreg.project.tables import SHEETS
from promptreg.prompts.sources import is_foreign
from promptreg.prompts.symbols import CODE_SUFFIXES

# The files of the cases folder that nobody takes for cases: a README, a licence, or code.
_NO_DATA = rf"(?i)(^|/)(readme|licen[sc]e)[^/]*$|{CODE_SUFFIX}$"


def uncovered(head: Project, changed: set[str]) -> list[Note]:
    """A note for each changed file of the project that is a prompt by its name, and that nothing tests."""
    paths = _changed_foreign_prompts(head, changed)
    if not paths:
        return []
    tested = {head.tree.resolve(head.in_tree(location.path)) for location in head.prompt_files.values()}
    return [
        _review(f"{path} changed, and no entry under `prompts` covers it. To test it, run `promptreg init --scan`.")
        for path in paths
        if head.in_tree(path) not in tested
    ]


def may_have_unfollowed_edits(workspace: Workspace) -> bool:
    """True if anything changed in a project that tests constants, whose variables any file may fill."""
    return bool(workspace.changed and constants_in_code(workspace.head))


def constants_in_code(project: Project) -> dict[str, str]:
    """The file of each prompt that is a constant in code, by the prompt's name."""
    if not any(entry.symbol for entry in project.config.prompts.values()):
        return {}
    entries = {name: location.entry for name, location in project.prompt_files.items() if location.entry.symbol}
    return {name: entry.file for name, entry in entries.items() if entry.file.lower().endswith(CODE_SUFFIXES)}


def _changed_foreign_prompts(head: Project, changed: set[str]) -> list[str]:
    """The changed prompt files of other tools that lie in the project's folder, by their paths from it."""
    paths = []
    for tree_path in sorted(changed):
        if not is_foreign(tree_path) or not head.tree.has(tree_path):
            continue
        path = head.in_project(tree_path)
        if not path.startswith("../") and not is_partial(posixpath.basename(path)):
            paths.append(path)
    return paths


def unread_files(head: Project) -> list[Note]:
    """The notes on files in the cases folder from which no case is run."""
    notes = []
    for path in head.case_files.get(None, []):
        remedy = "Name it after a prompt, or list it under `links`."
        notes.append(_review(f"{path} belongs to no prompt, so its cases never run. {remedy}"))
    others = []
    for path in _unused_files(head):
        if path.lower().endswith(SHEETS):
            notes.append(_review(f"{path} is not read, since its export is beside it."))
        else:
            others.append(path)
    if others:
        remedy = "Save cases as YAML, JSON, JSON Lines, CSV, TSV or .xlsx; start any other file's name with _."
        notes.append(_review(f"No cases are read from {listing(others, 5)}. {remedy}"))
    return notes


def _unused_files(head: Project) -> list[str]:
    """The files of the cases folder that are not read as cases, and that no case, prompt or config names.

    A file that is named is in use in another way, such as for a variable's text or as a picture.
    """
    read = {CONFIG_NAME}
    read.update(*head.case_files.values())
    read.update(location.path for location in head.prompt_files.values())
    files = [file for file in head.files["cases"] if not is_partial(file) and not re.search(_NO_DATA, file)]
    paths = [head.path("cases", file) for file in files]
    unread = [path for path in paths if path not in read]
    if not unread:
        return []
    all_text = b"\n".join(head.searchable(path) for path in read)
    return [path for path in unread if os.fsencode(posixpath.basename(path)) not in all_text]


def _review(text: str) -> Note:
    return Note(level="review", kind="coverage", text=text)
