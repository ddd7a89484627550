"""Files under the cases folder that no run reads, and that would otherwise pass for tests."""

import os
import posixpath
import re

from promptreg.formats.run import Note
from promptreg.project.config import CONFIG_NAME, is_partial
from promptreg.project.project import Project
from promptreg.text import listing

_NO_DATA = r"(?i)(^|/)(readme|licen[sc]e)[^/]*$|\.(py|[cm]?[jt]s)$"


def unread_files(head: Project) -> list[Note]:
    remedy = "Name it after a prompt, or list it under `links`."
    texts = [f"{path} belongs to no prompt, so its cases never run. {remedy}" for path in head.case_files.get(None, [])]
    if others := _in_no_format(head):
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
