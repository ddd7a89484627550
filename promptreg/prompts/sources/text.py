"""A text file, with its settings in optional front matter."""

import re
from typing import Any

from promptreg.core.documents import line_of, parse_yaml
from promptreg.core.documents.convert import convert
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import TextMessage
from promptreg.core.schema import PromptFile
from promptreg.prompts.sources import Draft, MessagePlace, Source, SourceFile
from promptreg.prompts.sources.lines import first_line_of, line_at, refuse_conflict

FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)


def _read(file: SourceFile) -> Draft:
    source = file.text
    path = file.path
    refuse_conflict(source, path)
    front = FRONT_MATTER.match(source)
    document: Any = {}
    if front:
        document = parse_yaml(front[1], path, line_at(source, front.start(1))) or {}
    if not isinstance(document, dict):  # the text merely starts with a rule
        front = None
        document = {}
    settings = convert(document, PromptFile, path)
    if settings.messages:
        raise ProjectError(
            f'{path}:{line_of(document, "messages")}: only a YAML prompt has "messages". Rename the file.'
        )
    return draft_of_body(file, front.end() if front else 0, settings, document)


def draft_of_body(file: SourceFile, offset: int, settings: PromptFile, document: Any) -> Draft:
    """Return the prompt whose text is all of the file from `offset` on."""
    body = file.text[offset:].lstrip("\n")
    if not body.strip():
        raise ProjectError(f"{file.path}:1: the prompt is empty. Write it, or delete the file.")
    start = first_line_of(body, file.text)
    message = TextMessage(role="text", content=body.rstrip("\n").split("\n"))
    return Draft(settings, document, [message], [MessagePlace(start, start, is_block=True)])


TEXT = Source((".md", ".txt"), _read)
