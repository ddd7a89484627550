"""Rendering the syntaxes of promptreg's own templates: sandboxed Jinja, Python's {name} placeholders, or none."""

import contextlib
import functools
import re
import string
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import jinja2
from jinja2 import meta, nodes

from promptreg.core.errors import suggest
from promptreg.prompts.engines.sandbox import Sandbox, printable
from promptreg.prompts.engines.template_limits import limited_text

MakeSandbox = Callable[[Mapping[str, str]], Sandbox]  # a class of sandbox, which takes the partials

RAW_BLOCK = r"\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}"
USE_RAW = "For literal braces use {% raw %}…{% endraw %}"
OWN_SYNTAX_REMEDY = f"{USE_RAW}, or set `template: none`."
TOO_DEEP = "the template is nested too deeply. Flatten it."
_PLACEHOLDER = re.compile(r"(?<![{$])\{([^\W\d]\w*)\}")
FIELD = r"[^\W\d]\w*(?:\.\w+|\[[^\[\]{}]+\])*"  # such as `name`, `book.title` or `fence[0]`
_PLACEHOLDER_WITH_KEYS = re.compile(rf"(?<![{{$])\{{({FIELD})\}}")
_FUNCTIONS = ("range", "dict", "namespace")
_FORMAT_SPEC = re.compile(r"[^\s{]{0,6}")  # such as `>8.2f`; anything longer is more likely a value in literal JSON


class TemplateError(Exception):
    """A template cannot be read or rendered.

    `line` counts from the start of the `partial` of that name or, without one, of the message with the index `message`.
    """

    def __init__(self, problem: str, line: int = 1, partial: str | None = None, message: int = 0) -> None:
        super().__init__(problem)
        self.line = line
        self.partial = partial
        self.message = message


class Analysis(NamedTuple):
    """The variables that a template reads and the partials that it includes. None is a partial with a computed name."""

    variables: frozenset[str] = frozenset()
    includes: tuple[str | None, ...] = ()


class Renderer:
    """Renders the templates of one prompt, compiling each once."""

    sandbox_class = Sandbox

    def __init__(self, syntax: str = "jinja", partials: Mapping[str, str] | None = None) -> None:
        self._syntax = syntax
        self._partials = partials or {}
        self._sandbox = self.sandbox_class(self._partials)
        self._compile = functools.cache(self._sandbox.from_string)

    def analysis(self, source: str) -> Analysis:
        return analyse(source, self._syntax)

    def render(self, source: str, variables: Mapping[str, Any]) -> str:
        if self._syntax == "format":
            return _render_format(source, variables)
        if self._syntax == "none" or not has_tags(source):
            return source
        self.analysis(source)  # reports a template that does not parse
        try:
            return self._sandbox.run(self._compile(source), variables)
        except Exception as error:
            line, partial = place_of_failure(error, self._partials)
            raise TemplateError(_explain(error, variables), line, partial) from None


def has_tags(source: str) -> bool:
    return "{{" in source or "{%" in source or "{#" in source


@functools.lru_cache(maxsize=1024)
def analyse(source: str, syntax: str) -> Analysis:
    if syntax == "format":
        fields = _format_fields(source)
        names = _PLACEHOLDER.findall(source) if fields is None else [keys_of_field(field)[0] for field in fields]
        return Analysis(frozenset(names))
    if syntax == "none" or not has_tags(source):
        return Analysis()
    return analyse_tags(source, Sandbox, OWN_SYNTAX_REMEDY)


def analyse_tags(source: str, sandbox_class: MakeSandbox, remedy: str) -> Analysis:
    """Analyse a template in the language of that sandbox. `remedy` ends the message of a syntax error."""
    with reporting_bad_syntax(remedy):
        tree = _parser(sandbox_class).parse(source)
        variables = meta.find_undeclared_variables(tree) | _named_like_functions(tree)
        includes = meta.find_referenced_templates(tree)
        return Analysis(frozenset(variables), tuple(includes))


def _named_like_functions(tree: nodes.Template) -> set[str]:
    """Return the variables such as `{{ range }}`, which Jinja's own analysis takes for its functions."""
    parts = (part for output in tree.find_all(nodes.Output) for part in output.nodes)
    printed = {part.name for part in parts if isinstance(part, nodes.Name)}
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
    return printed.intersection(_FUNCTIONS) - assigned


@functools.cache
def _parser(sandbox_class: MakeSandbox) -> Sandbox:
    return sandbox_class({})


@contextlib.contextmanager
def reporting_bad_syntax(remedy: str) -> Iterator[None]:
    """Turn what Jinja raises while it parses or compiles into a TemplateError."""
    try:
        yield
    except jinja2.TemplateSyntaxError as error:
        problem = str(error.message).rstrip(".")
        raise TemplateError(f"bad template: {problem}. {remedy}", error.lineno) from None
    except (RecursionError, SyntaxError):  # Python refuses the code that Jinja makes of 20 nested loops
        raise TemplateError(TOO_DEEP) from None


def place_of_failure(error: Exception, partials: Collection[str] = ()) -> tuple[int, str | None]:
    """Return the line at which a running template failed, and the name of the partial that holds it, if one does."""
    line = 1
    partial = None
    frame = error.__traceback__
    while frame:
        name = frame.tb_frame.f_code.co_filename
        if name == "<template>" or name in partials:
            line = frame.tb_lineno
            partial = name if name in partials else None
        frame = frame.tb_next
    return line, partial


def _explain(error: Exception, variables: Mapping[str, Any]) -> str:
    undefined = re.fullmatch(r"'(\w+)' is undefined", str(error))
    if undefined and isinstance(error, jinja2.UndefinedError):
        return _not_given(undefined[1], variables)
    if isinstance(error, jinja2.TemplateNotFound):
        return f'there is no partial "{error.name}".'
    if isinstance(error, RecursionError):
        return "the template includes or calls itself without end."
    if isinstance(error, MemoryError):
        return "the template needs too much memory."
    return f"the template failed: {error}."


def _not_given(name: str, variables: Mapping[str, Any]) -> str:
    remedy = suggest(name, variables) if variables else "Add it."
    return f'the variable "{name}" is not given. {remedy}'


@functools.lru_cache(maxsize=1024)
def _format_fields(source: str) -> list[str] | None:
    """Return the fields of a text that `str.format` takes, or None for one with bare braces, such as literal JSON."""
    try:
        parts = list(string.Formatter().parse(source))
    except ValueError:
        return None
    fields = []
    for _, name, spec, _ in parts:
        if name is None:
            continue
        if not (name.isidentifier() or re.fullmatch(FIELD, name)) or not _FORMAT_SPEC.fullmatch(spec or ""):
            return None
        fields.append(name)
    return fields


def keys_of_field(field: str) -> list[str]:
    """Return the variable of a field such as `books[0].title`, and then its keys and indexes."""
    return re.findall(r"(?<=\[)[^\]]+|[^.\[\]]+", field)


def format_fields(source: str) -> list[str]:
    return _format_fields(source) or []


def _value_of_field(field: str, values: Mapping[str, Any], source: str) -> Any:
    """Look a field up in a case's data. Unlike `str.format`, this reaches no attribute of a Python object."""
    name, *keys = keys_of_field(field)
    value = values[name]
    for key in keys:
        if isinstance(value, Mapping):
            value = value.get(key)
        elif isinstance(value, list | tuple | str) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            value = None
        if value is None:
            line = source.count("\n", 0, source.find("{" + field)) + 1
            raise TemplateError(f'{{{field}}} finds nothing in "{name}". Give it a list or mapping with {key}.', line)
    return printable(value)


def _render_format(source: str, variables: Mapping[str, Any]) -> str:
    for name in sorted(analyse(source, "format").variables):
        if variables.get(name) is None:
            line = source.count("\n", 0, source.find("{" + name)) + 1
            raise TemplateError(_not_given(name, variables), line)
    has_bare_braces = _format_fields(source) is None
    pieces = _filled_placeholders(source, variables) if has_bare_braces else _formatted_fields(source, variables)
    try:
        return limited_text(pieces)
    except (ValueError, TypeError) as error:
        raise TemplateError(f"bad placeholder: {error}.") from None
    except OverflowError as error:
        raise TemplateError(f"the template failed: {error}.") from None


def _filled_placeholders(source: str, values: Mapping[str, Any]) -> Iterator[str]:
    """Yield the text in pieces, with each `{name}` filled in and all other braces left as they are.

    Among such braces, `{book.title}` is a placeholder only if the case gives `book` as a mapping or a list.
    """
    end = 0
    for placeholder in _PLACEHOLDER_WITH_KEYS.finditer(source):
        name, *keys = keys_of_field(placeholder[1])
        if not keys or isinstance(values.get(name), Mapping | list):
            yield source[end : placeholder.start()]
            yield str(_value_of_field(placeholder[1], values, source))
            end = placeholder.end()
    yield source[end:]


def _formatted_fields(source: str, values: Mapping[str, Any]) -> Iterator[str]:
    """Yield what `str.format` makes, in pieces, so that the caller can stop when it is too long."""
    formatter = string.Formatter()
    for literal, name, spec, conversion in formatter.parse(source):
        yield literal
        if name is not None:
            yield format(formatter.convert_field(_value_of_field(name, values, source), conversion), spec or "")


@functools.lru_cache(maxsize=1024)
def single_brace_names(source: str) -> dict[str, int]:
    """Return each `{name}` outside a raw block, with its line."""
    outside = re.sub(RAW_BLOCK, lambda block: "\n" * block[0].count("\n"), source, flags=re.DOTALL)
    return {match[1]: outside.count("\n", 0, match.start()) + 1 for match in _PLACEHOLDER.finditer(outside)}


def sole_variable(source: str) -> str | None:
    """Return the name in a template that is only `{{ name }}`. Where data is filled in, that value keeps its type."""
    whole = re.fullmatch(r"\{\{\s*(\w+)\s*\}\}", source)
    return whole[1] if whole else None
