"""Reading a promptfoo prompt's file, and the files that its messages name."""

import posixpath
import re

from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import TextMessage
from promptreg.core.schema import FILE_PREFIX, PromptFile
from promptreg.core.text import conflict_line
from promptreg.promptfoo.source.rendering import PromptfooPrompt
from promptreg.prompts.sources import Draft, MessagePlace, SourceFile

SEPARATOR = r"(?m)^[ \t]*---[ \t]*$"  # the line between two prompts in a .txt file


def read(file: SourceFile) -> Draft:
    conflict = conflict_line(file.text)
    if conflict:
        raise ProjectError(f"{file.path}:{conflict}: a merge conflict. Resolve it.")
    suffix = posixpath.splitext(file.path)[1].lower()
    text, *others = prompts_in_txt(file.text) if suffix == ".txt" else [file.text]
    if others:
        raise ProjectError(f"{file.path}: to promptfoo, a line of --- starts another prompt. Give each a file.")
    if not text.strip():
        raise ProjectError(f"{file.path}:1: the prompt is empty. Write it, or delete the file.")
    is_yaml = suffix in (".yaml", ".yml")
    partials = {}
    for reference in PromptfooPrompt(text, is_yaml).named_files:
        path = reference.removeprefix(FILE_PREFIX)
        partials[reference] = (path, file.read(path))
    first_line = file.text.count("\n", 0, file.text.find(text)) + 1
    return Draft(
        settings=PromptFile(),
        document={},
        messages=[TextMessage(role="text", content=text.split("\n"))],
        places=[MessagePlace(first_line, first_line, is_block=True)],
        options={"yaml": True} if is_yaml else {},
        partials=partials,
    )


def prompts_in_txt(text: str) -> list[str]:
    """Return the prompts of a .txt file, trimmed. A file with none has one empty prompt."""
    prompts = [part.strip() for part in re.split(SEPARATOR, text) if part.strip()]
    return prompts or [""]
