"""Finding lines in a prompt's file, for the sources that read one."""

from promptreg.core.errors import ProjectError
from promptreg.core.text import conflict_line


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def first_line_of(ending: str, text: str) -> int:
    """Return the line on which the last part of a text starts, such as the body below its front matter."""
    return line_at(text, len(text) - len(ending))


def refuse_conflict(text: str, path: str) -> None:
    """Raise an error at the marks of a merge conflict, which would otherwise be sent as part of the prompt."""
    line = conflict_line(text)
    if line:
        raise ProjectError(f"{path}:{line}: a merge conflict. Resolve it.")
