"""The values of promptfoo's assertions, as checks take them: code, patterns, schemas, lists and rubrics."""

import contextlib
import re
from typing import Any

from promptreg.core.code import names_code
from promptreg.core.data import as_text, plain
from promptreg.core.documents import parse_yaml
from promptreg.core.errors import ProjectError
from promptreg.core.schema import FILE_PREFIX
from promptreg.promptfoo.importer.notes import LostError
from promptreg.promptfoo.importer.original import Original
from promptreg.promptfoo.importer.values import is_code, listed, names_file

# A template's tag, an escape, a class of characters, or $. A $ within one of the first three ends nothing.
_PART_OF_PATTERN = r"\{\{.*?\}\}|\\.|\[(?:\\.|[^\]\\])*\]|\$"
_PYTHON_SPELLING = {"$": r"\Z", "[^]": r"[\s\S]"}


def code_of(original: Original, value: Any) -> Any:
    """Return the code of an assertion or a transform, or the new project's reference to its function."""
    if isinstance(value, str) and value.startswith("package:"):
        raise LostError("its function is in a package. Export it from a file of the project.")
    if names_file(value) and is_code(value.strip()):
        return FILE_PREFIX + original.keep(value.strip())
    return original.with_files(value)


def transform_of(original: Original, value: Any) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str) or (names_file(value) and not names_code(value)):
        raise LostError("a transform is JavaScript, or names a JavaScript or Python file.")
    return code_of(original, value) or None


def limit_of(threshold: Any) -> float:
    try:
        return float(as_text(threshold))
    except ValueError:
        raise LostError('it needs a number as its "threshold".') from None


def schema_of(text: str) -> Any:
    try:
        return plain(parse_yaml(text, "its schema"))
    except ProjectError as error:
        raise LostError(str(error)) from None


def items_of(text: str) -> list[str]:
    """Return the items between a text's commas. An item in quotes may hold commas."""
    return [quoted or bare.strip() for quoted, bare in re.findall(r'\s*"([^"]*)"\s*|([^,]+)', text)]


def python_pattern(pattern: str) -> str:
    r"""Return the Python pattern that matches what this JavaScript pattern does.

    In JavaScript, `\w`, `\d` and `\b` know only ASCII, `$` does not match before a last line break, `[^]` matches
    any character, and `\k<name>` repeats a group.
    """
    pattern = re.sub(_PART_OF_PATTERN, lambda part: _PYTHON_SPELLING.get(part[0], part[0]), pattern)
    pattern = re.sub(r"\\k<(?P<group>\w+)>|\\.", _python_escape, pattern)
    return f"(?a){pattern}" if re.search(r"\\[wWdDbB]", pattern) else pattern


def _python_escape(escape: re.Match[str]) -> str:
    return f"(?P={escape['group']})" if escape["group"] else escape[0]


def rubric_of(rubric_prompt: Any, rubric: Any) -> str:
    """Return one rubric that says all that a `rubricPrompt` and the assertion's own rubric say.

    The answer is not filled in, since the judge is given it apart from the rubric, as data.
    """
    if isinstance(rubric_prompt, str) and _spells_messages(rubric_prompt):
        with contextlib.suppress(ProjectError):
            rubric_prompt = parse_yaml(rubric_prompt, "")
    text = "\n\n".join(_content_of(message) for message in listed(rubric_prompt))
    filled = {"output": "(the answer, which follows)", "rubric": as_text(rubric or "")}
    return re.sub(r"\{\{\s*(output|rubric)\b[^}]*\}\}", lambda tag: filled[tag[1]], text)


def _spells_messages(text: str) -> bool:
    opening = "[" if "\n" in text else "[{"
    return text.lstrip().startswith(opening)


def _content_of(message: Any) -> str:
    return as_text(message.get("content", message) if isinstance(message, dict) else message)
