"""Reading the file, and those that its messages name."""

import posixpath
import re

from promptreg.errors import ProjectError
from promptreg.formats.baseline import TextMessage
from promptreg.project.sources import Draft, MessagePlace, SourceFile
from promptreg.project.sources.promptfoo.rendering import Prompt
from promptreg.schema import FILE_PREFIX, PromptFile
from promptreg.text import conflict_line

SEPARATOR = r"(?m)^[ \t]*---[ \t]*$"


def read(file: SourceFile) -> Draft:
    text = file.text
    suffix = posixpath.splitext(file.path)[1].lower()
    line = conflict_line(text)
    if line:
        raise ProjectError(f"{file.path}:{line}: a merge conflict. Resolve it.")
    if suffix == ".txt":
        text, *others = [part.strip() for part in re.split(SEPARATOR, text) if part.strip()] or [""]
        if others:
            raise ProjectError(f"{file.path}: to promptfoo, a line of --- starts another prompt. Give each a file.")
    if not text.strip():
        raise ProjectError(f"{file.path}:1: the prompt is empty. Write it, or delete the file.")
    is_yaml = suffix in (".yaml", ".yml")
    start = file.text.count("\n", 0, file.text.find(text)) + 1
    paths = {name: name.removeprefix(FILE_PREFIX) for name in Prompt(text, is_yaml).named_files}
    return Draft(
        PromptFile(),
        {},
        [TextMessage(role="text", content=text.split("\n"))],
        [MessagePlace(start, start, True)],
        options={"yaml": True} if is_yaml else {},
        partials={name: (path, file.read(path)) for name, path in paths.items()},
    )
