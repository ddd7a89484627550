"""A text file, with its settings in optional front matter."""

import re

from promptreg.errors import ProjectError
from promptreg.formats.baseline import TextMessage
from promptreg.project.convert import convert
from promptreg.project.documents import line_of, parse_yaml
from promptreg.project.sources import Draft, MessagePlace, Source, SourceFile
from promptreg.schema import PromptFile
from promptreg.text import conflict_line

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)


def _read(file: SourceFile) -> Draft:
    source = file.text
    path = file.path
    line = conflict_line(source)
    if line:
        raise ProjectError(f"{path}:{line}: a merge conflict. Resolve it.")
    front = _FRONT_MATTER.match(source)
    document = (parse_yaml(front[1], path, source.count("\n", 0, front.start(1)) + 1) or {}) if front else {}
    if not isinstance(document, dict):  # the text merely starts with a rule
        front = None
        document = {}
    settings = convert(document, PromptFile, path)
    if settings.messages:
        raise ProjectError(
            f'{path}:{line_of(document, "messages")}: only a YAML prompt has "messages". Rename the file.'
        )
    body = source[front.end() if front else 0 :].lstrip("\n")
    if not body.strip():
        raise ProjectError(f"{path}:1: the prompt is empty. Write it, or delete the file.")
    start = source.count("\n", 0, len(source) - len(body)) + 1
    message = TextMessage(role="text", content=body.rstrip("\n").split("\n"))
    return Draft(settings, document, [message], [MessagePlace(start, start, True)])


TEXT = Source((".md", ".txt"), _read)
