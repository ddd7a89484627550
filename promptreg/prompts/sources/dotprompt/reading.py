"""Reading a `.prompt` file and the partials that it uses."""

import posixpath
import re
from typing import Any

from promptreg.core.documents import parse_yaml
from promptreg.core.errors import MissingError, ProjectError
from promptreg.core.formats.baseline import TextMessage
from promptreg.core.schema import PromptFile
from promptreg.prompts.engines.syntax import TemplateError
from promptreg.prompts.sources import Draft, MessagePlace, SourceFile
from promptreg.prompts.sources.dotprompt.program import Program, program_of
from promptreg.prompts.sources.dotprompt.settings import FrontMatter
from promptreg.prompts.sources.lines import first_line_of, line_at, refuse_conflict

_OPENING = re.compile(r"(?:(?:#.*|[ \t]*)\n)*+---[ \t]*\n")  # a licence may stand above the front matter
_CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)


def read(file: SourceFile) -> Draft:
    front, body, start = _split(file)
    if not body.strip():
        raise ProjectError(f"{file.path}:{start}: the prompt is empty. Write it, or delete the file.")
    settings = FrontMatter(front, file)
    return Draft(
        PromptFile(params=settings.params),
        {},
        [TextMessage(role="text", content=body.split("\n"))],
        [MessagePlace(start, start, is_block=True)],
        options=settings.options,
        lines=settings.lines,
        partials=_partials(file, body, start),
        model=settings.model,
    )


def _split(file: SourceFile) -> tuple[dict[str, Any], str, int]:
    """Return the front matter, the template and its first line. Dotprompt trims a template only below front matter."""
    text = file.text
    refuse_conflict(text, file.path)
    opening = _OPENING.match(text)
    if not opening:
        return {}, text, 1
    line = opening[0].count("\n")
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise ProjectError(f"{file.path}:{line}: the front matter never ends. Add a line of --- below it.")
    front = parse_yaml(text[opening.end() : closing.start()], file.path, line + 1)
    if not isinstance(front, dict | None):
        raise ProjectError(f"{file.path}:{line + 1}: the front matter must be a mapping, such as `model: name`.")
    body = text[closing.end() :].lstrip()
    start = first_line_of(body, text) if body else line_at(text, closing.end())
    return front or {}, body.rstrip(), start


def _program(text: str, partial: str | None, path: str, start: int) -> Program:
    try:
        return program_of(text, partial)
    except TemplateError as error:
        raise ProjectError(f"{path}:{start + error.line - 1}: {error}") from None


def _partials(file: SourceFile, body: str, first_line: int) -> dict[str, tuple[str, str]]:
    """Return the path and text of each partial that the template includes, directly or through another."""
    partials: dict[str, tuple[str, str]] = {}
    inline: set[str] = set()
    waiting = [(_program(body, None, file.path, first_line), file.path, first_line)]
    while waiting:
        program, path, start = waiting.pop(0)
        inline |= program.inline
        for include in program.includes:
            name = include.name
            where = f"{path}:{start + include.line - 1}"
            if name in partials:
                continue
            found = _find(file, name, where)
            if found:
                partials[name] = found
                own_path, text = found
                refuse_conflict(text, own_path)
                waiting.append((_program(text, name, own_path, 1), own_path, 1))
            elif name not in inline and not include.has_fallback:
                remedy = f"Put it in _{name}.prompt beside the prompt: one that your code defines cannot be read."
                if name.startswith("_") and _find(file, name[1:], where):
                    remedy = f"For {name}.prompt, write {{{{> {name[1:]}}}}}."
                raise ProjectError(f'{where}: there is no partial "{name}". {remedy}')
    return partials


def _find(file: SourceFile, name: str, where: str) -> tuple[str, str] | None:
    """Return the path and text of a partial, if it has a file.

    Genkit shares partials across its whole prompt folder, so one may also be below the prompt, or above it.
    """
    wanted = f"_{name}.prompt"
    folder = posixpath.dirname(file.path)

    def at(relative: str) -> tuple[str, str] | None:
        try:
            text = file.beside(relative)
        except MissingError:
            return None
        return posixpath.normpath(posixpath.join(folder, relative)), text

    if "/" in name:
        return None
    found = at(wanted)
    if found:
        return found
    below = sorted(path for path in file.neighbours() if posixpath.basename(path) == wanted)
    if len(below) > 1:
        raise ProjectError(f'{where}: {below[0]} and {below[1]} are both the partial "{name}". Rename one.')
    parents = [part for part in folder.split("/") if part not in ("", "..")]
    above = ["../" * level + wanted for level in range(1, len(parents) + 1)]
    for relative in below + above:
        found = at(relative)
        if found:
            return found
    return None
