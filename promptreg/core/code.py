"""A function of the project: one in a file, or a few lines written where it is used."""

import re
from typing import Any, NamedTuple

from promptreg.schema import FILE_PREFIX, split_target

JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts")
CODE_SUFFIX = r"\.(?:py|[cm]?[jt]s)"
_TARGET = rf"[^\n:]+{CODE_SUFFIX}(:[\w.$]+)?"


class Code(NamedTuple):
    """Either `path` and `name`, or `source` and its `parameters`.

    With `made_with`, a class of that name is made once with those arguments, and its `method` is called.
    With `may_raise`, an exception that the arguments may have caused is a result, a `Raised`.
    """

    is_javascript: bool
    path: str = ""
    name: str = ""
    source: str = ""
    parameters: tuple[str, ...] = ("output", "context")
    may_raise: bool = False
    method: str = ""
    made_with: Any = None

    @classmethod
    def in_file(cls, target: str, python_name: str) -> "Code":
        """Without a name, it is the file's default export in JavaScript, and `python_name` in Python."""
        path, name = split_target(target)
        is_javascript = path.endswith(JAVASCRIPT)
        return cls(is_javascript, path, name or ("" if is_javascript else python_name))

    def __str__(self) -> str:
        return ":".join(filter(None, [self.path, self.name])) or "the code"


class Raised(NamedTuple):
    message: str


def names_code(value: Any) -> bool:
    """Whether it is `file://PATH` or `file://PATH:NAME`, for a Python or JavaScript file."""
    return isinstance(value, str) and bool(re.fullmatch(FILE_PREFIX + _TARGET, value.strip()))
