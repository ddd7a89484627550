"""Files that no run reads, and that would otherwise pass for tested prompts or for tests."""

import os
import posixpath
import re

from promptreg.core.code import CODE_SUFFIX
from promptreg.formats.run import Note
from promptreg.project.config import CONFIG_NAME, is_partial
from promptreg.project.project import Project
from promptreg.project.sources import is_foreign
from promptreg.project.tables import SHEETS
from promptreg.text import listing

_NO_DATA = rf"(?i)(^|/)(readme|licen[sc]e)[^/]*$|{CODE_SUFFIX}$"


def uncovered(head: Project, changed: set[str]) -> list[Note]:
    """Changed files of the project that are prompts by their names, and that nothing tests."""
    inside = [
        posixpath.relpath(path, head.prefix or ".")
        for path in sorted(changed)
        if is_foreign(path) and head.tree.has(path)
    ]
    paths = [path for path in inside if not path.startswith("../") and not is_partial(posixpath.basename(path))]
    covered = (
        {head.tree.resolve(head.in_tree(location.path)) for location in head.prompt_files.values()} if paths else set()
    )
    text = "{} changed, and no entry under `prompts` covers it. To test it, run `promptreg init --scan`."
    return [
        Note(level="review", kind="coverage", text=text.format(path))
        for path in paths
        if head.in_tree(path) not in covered
    ]


def unread_files(head: Project) -> list[Note]:
    remedy = "Name it after a prompt, or list it under `links`."
    texts = [f"{path} belongs to no prompt, so its cases never run. {remedy}" for path in head.case_files.get(None, [])]
    unread = _in_no_format(head)
    texts += [f"{path} is not read, since its export is beside it." for path in unread if path.lower().endswith(SHEETS)]
    others = [path for path in unread if not path.lower().endswith(SHEETS)]
    if others:
        remedy = "Save cases as YAML, JSON, JSON Lines, CSV, TSV or .xlsx; start any other file's name with _."
        texts.append(f"No cases are read from {listing(others, 5)}. {remedy}")
    return [Note(level="review", kind="coverage", text=text) for text in texts]


def _in_no_format(head: Project) -> list[str]:
    """But for those that a case, a prompt or the config names, such as a variable's text or a picture."""
    read = {CONFIG_NAME, *(path for paths in head.case_files.values() for path in paths)}
    read |= {location.path for location in head.prompt_files.values()}
    files = [file for file in head.files["cases"] if not is_partial(file) and not re.search(_NO_DATA, file)]
    others = [path for file in files if (path := head.path("cases", file)) not in read]
    words = b"\n".join(map(head.searchable, read)) if others else b""
    return [path for path in others if os.fsencode(posixpath.basename(path)) not in words]
