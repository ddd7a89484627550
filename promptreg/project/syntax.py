"""Rendering templates: sandboxed Jinja, Python's {name} placeholders, or no syntax at all."""

import functools
import re
import string
from collections.abc import Mapping
from typing import Any, NamedTuple

import jinja2
from jinja2 import meta

from promptreg.errors import suggest
from promptreg.project.sandbox import MAX_OUTPUT, Sandbox, printable

_PLACEHOLDER = re.compile(r"(?<![{$])\{([^\W\d]\w*)\}")


class TemplateError(Exception):
    """`line` counts from the start of the template, which is the partial `source` or else the `message`."""

    def __init__(self, problem: str, line: int = 1, source: str | None = None, message: int = 0) -> None:
        super().__init__(problem)
        self.line = line
        self.source = source
        self.message = message


class Analysis(NamedTuple):
    """Among `includes`, None stands for a computed name."""

    variables: frozenset[str] = frozenset()
    includes: tuple[str | None, ...] = ()


@functools.cache
def _parser() -> Sandbox:
    return Sandbox({})


def _has_jinja(source: str) -> bool:
    return "{{" in source or "{%" in source or "{#" in source


@functools.lru_cache(maxsize=1024)
def analyse(source: str, syntax: str) -> Analysis:
    if syntax == "format":
        fields = _format_fields(source)
        return Analysis(frozenset(_PLACEHOLDER.findall(source) if fields is None else fields))
    if syntax == "none" or not _has_jinja(source):
        return Analysis()
    return analysis_by(_parser(), source)


def analysis_by(sandbox: Sandbox, source: str) -> Analysis:
    try:
        tree = sandbox.parse(source)
        return Analysis(frozenset(meta.find_undeclared_variables(tree)), tuple(meta.find_referenced_templates(tree)))
    except jinja2.TemplateSyntaxError as error:
        remedy = "For literal braces use {% raw %}…{% endraw %}, or set `template: none`."
        raise TemplateError(f"bad template: {str(error.message).rstrip('.')}. {remedy}", error.lineno) from None
    except (RecursionError, SyntaxError):
        raise TemplateError("the template is nested too deeply. Flatten it.") from None


@functools.lru_cache(maxsize=1024)
def _format_fields(source: str) -> list[str] | None:
    """The fields of a text that `str.format` takes; None for one with bare braces, such as literal JSON."""
    try:
        parts = [part for part in string.Formatter().parse(source) if part[1] is not None]
    except ValueError:
        return None
    sound = all(str(name).isidentifier() and re.fullmatch(r"[^\s{]{0,6}", spec or "") for _, name, spec, _ in parts)
    return [str(part[1]) for part in parts] if sound else None


@functools.lru_cache(maxsize=1024)
def single_brace_names(source: str) -> dict[str, int]:
    """Each `{name}` outside a raw block, with its line."""
    raw = r"(?s)\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}"
    outside = re.sub(raw, lambda block: "\n" * block[0].count("\n"), source)
    return {match[1]: outside.count("\n", 0, match.start()) + 1 for match in _PLACEHOLDER.finditer(outside)}


def sole_variable(source: str) -> str | None:
    """The name in a template that is only `{{ name }}`. Where data is filled in, that value keeps its type."""
    whole = re.fullmatch(r"\{\{\s*(\w+)\s*\}\}", source)
    return whole[1] if whole else None


class Renderer:
    """Renders the templates of one prompt, compiling each once."""

    environment = Sandbox

    def __init__(self, syntax: str = "jinja", partials: Mapping[str, str] | None = None) -> None:
        self._syntax = syntax
        self._partials = partials or {}
        self._sandbox = self.environment(self._partials)
        self._compile = functools.cache(self._sandbox.from_string)

    def render(self, source: str, variables: Mapping[str, Any]) -> str:
        if self._syntax == "format":
            return self._format(source, variables)
        if self._syntax == "none" or not _has_jinja(source):
            return source
        self.analysis(source)
        self._sandbox.steps = size = 0
        pieces = []
        try:
            for piece in self._compile(source).generate(variables):
                size = size + len(piece)
                if size > MAX_OUTPUT:
                    raise OverflowError(f"the template makes more than {MAX_OUTPUT:,} characters")
                pieces.append(piece)
        except Exception as error:  # a template is a small program, and can raise anything
            raise TemplateError(_explain(error, variables), *self._place(error)) from None
        return "".join(pieces)

    def analysis(self, source: str) -> Analysis:
        return analyse(source, self._syntax)

    def _place(self, error: Exception) -> tuple[int, str | None]:
        place: tuple[int, str | None] = (1, None)
        frame = error.__traceback__
        while frame:
            name = frame.tb_frame.f_code.co_filename
            if name == "<template>" or name in self._partials:
                place = frame.tb_lineno, name if name in self._partials else None
            frame = frame.tb_next
        return place

    def _format(self, source: str, variables: Mapping[str, Any]) -> str:
        for name in sorted(analyse(source, "format").variables):
            if variables.get(name) is None:
                line = source.count("\n", 0, source.find("{" + name)) + 1
                raise TemplateError(_undefined(name, variables), line)
        values = {name: printable(value) for name, value in variables.items() if value is not None}
        if _format_fields(source) is None:
            return _PLACEHOLDER.sub(lambda match: str(values[match[1]]), source)
        try:
            return source.format_map(values)
        except (ValueError, TypeError) as error:
            raise TemplateError(f"bad placeholder: {error}.") from None


def _undefined(name: str, variables: Mapping[str, Any]) -> str:
    return f'the variable "{name}" is not given. {suggest(name, variables) if variables else "Add it."}'


def _explain(error: Exception, variables: Mapping[str, Any]) -> str:
    if isinstance(error, jinja2.UndefinedError) and (name := re.fullmatch(r"'(\w+)' is undefined", str(error))):
        return _undefined(name[1], variables)
    if isinstance(error, jinja2.TemplateNotFound):
        return f'there is no partial "{error.name}".'
    if isinstance(error, RecursionError):
        return "the template includes or calls itself without end."
    if isinstance(error, MemoryError):
        return "the template needs too much memory."
    return f"the template failed: {error}."
