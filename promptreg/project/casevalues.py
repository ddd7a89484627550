"""The values in a case: the files that they name, and the templates in them."""

import functools
import pkgutil
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, cast

from promptreg.core.errors import ProjectError
from promptreg.core.message import PictureText
from promptreg.core.registry import CASE_DIALECTS
from promptreg.core.schema import FILE_PREFIX, Config
from promptreg.project.watched import Watched
from promptreg.prompts import pictures
from promptreg.prompts.engines.syntax import Renderer, sole_variable

# Only these make a value a template. Any other {% may well be part of an expected answer.
_TEMPLATE_MARK = re.compile(r"\{\{|\{%-? *(raw|if|for)\b")


class RightAnswers(list[Any]):
    """A reference that is several answers, any of which is right. A plain list is one answer, in JSON."""


class CaseProject(Protocol):
    """What making a case needs of a project. `Project` has all of it."""

    config: Config
    config_document: Any

    def text(self, path: str) -> str: ...

    def picture(self, path: str) -> PictureText: ...

    @property
    def watched(self) -> Watched: ...

    def scorer_fingerprint(self, need: str) -> str: ...

    def model_fingerprint(self, model: str) -> str: ...


class CaseDialect(NamedTuple):
    """Another tool's way to read the values of a case that names it as its `dialect`.

    `variables` takes the case's variables as written, and again with their files read, and returns those that the
    prompt gets. `render` fills variables into a check's value, even into code.
    """

    variables: Callable[[Mapping[str, Any], Mapping[str, Any]], dict[str, Any]]
    render: Callable[[Any, dict[str, Any]], Any]


@functools.cache
def dialect_of_case(name: str) -> CaseDialect:
    """The dialect that is registered under a name."""
    return cast(CaseDialect, pkgutil.resolve_name(CASE_DIALECTS[name]))


def with_files_read(value: Any, project: CaseProject, where: str) -> Any:
    """A value with each `file://` read: a text file only if it is the whole value, and a picture wherever it stands."""
    try:
        if _names_file(value) and not _names_picture(value):
            return project.text(value.removeprefix(FILE_PREFIX)).rstrip("\n")
        return _with_pictures_read(value, project)
    except ProjectError as error:
        raise ProjectError(f"{where}: {error}") from None


def _with_pictures_read(value: Any, project: CaseProject) -> Any:
    if isinstance(value, dict):
        return {key: _with_pictures_read(item, project) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_pictures_read(item, project) for item in value]
    if _names_picture(value):
        return project.picture(value.removeprefix(FILE_PREFIX))
    return value


def _names_file(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(FILE_PREFIX)


def _names_picture(value: Any) -> bool:
    return _names_file(value) and value.lower().endswith(pictures.SUFFIXES)


def rendered(value: Any, variables: dict[str, Any]) -> Any:
    """A value with variables filled into its texts. A text that is just `{{ name }}` takes that variable's type."""
    if isinstance(value, dict):
        return {key: rendered(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [rendered(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    name = sole_variable(value)
    if name and variables.get(name) is not None:
        return variables[name]
    if _TEMPLATE_MARK.search(value):
        return _renderer().render(value, variables)
    return value


@functools.cache
def _renderer() -> Renderer:
    """The renderer of all cases' values. It is shared, so that a template in many cases is compiled once."""
    return Renderer()
