"""A function of the project: one in a file, or a few lines written where it is used."""

import re
from typing import Any, NamedTuple

from promptreg.core.schema import FILE_PREFIX, split_target

JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts")  # the suffixes of the files that Node runs
CODE_SUFFIX = r"\.(?:py|[cm]?[jt]s)"  # a pattern for those and Python's
# A pattern for the paths that hold no prompt of the application: tests, vendored and built code, and translations.
NOT_APPLICATION = (
    r"(^|/)(tests?|__tests__|node_modules|vendor|dist|build|site-packages|locales?|i18n|\.github/workflows|\.devcontainer)/"
    r"|(^|/)test_|[._](test|spec|min|d)\.\w+$|[-.]lock\b"
)
_FILE_AND_NAME = rf"[^\n:]+{CODE_SUFFIX}(:[\w.$]+)?"


class Code(NamedTuple):
    """A function for a worker to call: either `name` in the file `path`, or `source` with its `parameters`.

    With `may_raise`, an exception that the arguments may have caused is returned as a `Raised`.
    With `method`, JavaScript may export a class or an object that has a method of that name, which is then called.
    A class is made once, with the argument `made_with`.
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
        """Return the function that `target` names, as FILE or FILE:NAME.

        Without a name, it is the file's default export in JavaScript, and `python_name` in Python.
        """
        path, name = split_target(target)
        if path.endswith(JAVASCRIPT):
            return cls(is_javascript=True, path=path, name=name)
        return cls(is_javascript=False, path=path, name=name or python_name)

    def __str__(self) -> str:
        if not self.path:
            return "the code"
        return f"{self.path}:{self.name}" if self.name else self.path


class Raised(NamedTuple):
    """An exception of a function, returned in place of its result."""

    message: str


def names_code(value: Any) -> bool:
    """True if the value is `file://PATH` or `file://PATH:NAME`, for a Python or JavaScript file."""
    return isinstance(value, str) and bool(re.fullmatch(FILE_PREFIX + _FILE_AND_NAME, value.strip()))
