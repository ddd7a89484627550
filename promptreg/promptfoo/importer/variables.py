"""The variables of a promptfoo test: where they are written, what they expand to, and the files that they name."""

import itertools
import math
import posixpath
import re
from typing import Any

from promptreg.core.errors import ProjectError
from promptreg.core.schema import FILE_PREFIX
from promptreg.promptfoo.importer.notes import LostError, Place
from promptreg.promptfoo.importer.original import Original
from promptreg.promptfoo.importer.values import FROM_ENV, is_code, listed, mapping, names_file

_MOST_COMBINATIONS = 10_000  # a few short lists multiply into more cases than anybody means to run
_PICTURE = r"(?i)\.(png|jpe?g|gif|webp)$"
_OTHER_MEDIA = r"(?i)\.(pdf|mp[34]|wav|webm|ogg|m4a|flac|mov|svg|bmp|tiff?)$"
_PICTURE_MARK = "[picture 0]"  # stands for any picture while a test is tried on its prompts


def read_variables(original: Original, written: Any, place: Place) -> dict[str, Any]:
    """Return a test's `vars`, which are a mapping or name files. A file is first looked for beside the test's own."""
    if not isinstance(written, str | list):
        return dict(mapping(written, place, '"vars"'))
    variables: dict[str, Any] = {}
    for reference in map(str, listed(written)):
        beside = posixpath.join(posixpath.dirname(place.path), reference.removeprefix(FILE_PREFIX))
        for path in original.paths(beside if original.has(beside) else reference):
            variables |= mapping(original.data(path), Place(path, 1), '"vars"')
    return variables


def combinations(original: Original, variables: dict[str, Any], place: Place) -> list[dict[str, Any]]:
    """Return the variables once for each combination of the lists of texts and the file patterns among them."""
    choices = [_choices(original, value) for value in variables.values()]
    if math.prod(map(len, choices)) > _MOST_COMBINATIONS:
        raise ProjectError(f"{place}: this test expands to more than {_MOST_COMBINATIONS:,} cases.")
    return [dict(zip(variables, values, strict=True)) for values in itertools.product(*choices)]


def _choices(original: Original, value: Any) -> list[Any]:
    if names_file(value) and "*" in value:
        try:
            return [FILE_PREFIX + path for path in original.paths(value)]
        except LostError:
            return [value]  # it is noted as lost when it is read
    if isinstance(value, list) and value and isinstance(value[0], str):
        return value
    return [value]


def convert_variable(original: Original, value: Any) -> tuple[Any, Any]:
    """Return a variable's value as the case file has it, and with the file that it names read. Raises LostError."""
    if isinstance(value, str):
        value = re.sub(FROM_ENV, lambda tag: _from_env(original, tag), value)
    if not names_file(value):
        return value, value
    if "\n" in value.strip():
        raise LostError("it starts with file://, so all of it is taken for a file's name.")
    if is_code(value):
        raise LostError(f"code makes it, in {value.removeprefix(FILE_PREFIX)}. Write out what it returns.")
    if re.search(_OTHER_MEDIA, value):
        raise LostError("only text files and PNG, JPEG, GIF and WebP pictures can be read.")
    reference = FILE_PREFIX + original.keep(value)
    loaded = _PICTURE_MARK if re.search(_PICTURE, value) else original.text(value)
    return reference, loaded


def _from_env(original: Original, tag: re.Match[str]) -> str:
    value = original.env_default(tag)
    if value is None:
        raise LostError(f"a case cannot read the environment. Write out the value of {tag[1]}.")
    return str(value)
