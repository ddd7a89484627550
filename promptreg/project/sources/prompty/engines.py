"""The template formats as Prompty's libraries set them up. All run in the sandbox."""

import contextlib
import functools
import html
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jinja2
from jinja2 import meta, nodes
from jinja2.utils import htmlsafe_json_dumps

from promptreg.project.sandbox import MAX_OUTPUT, MAX_STEPS, Sandbox
from promptreg.project.sources.prompty.marks import marked
from promptreg.project.syntax import TemplateError

Scopes = tuple[Any, ...]


class Body(NamedTuple):
    variables: frozenset[str]
    render: Callable[[Mapping[str, Any]], str]


def _to_json(value: Any, indent: int | None = None) -> str:
    if isinstance(indent, int) and indent > MAX_STEPS:
        raise OverflowError(f"a width or count is above {MAX_STEPS:,}")
    return htmlsafe_json_dumps(value, sort_keys=True, indent=indent)


def _sandbox() -> Sandbox:
    """With Jinja's own habits back: a missing variable is empty, and values print as Python prints them."""
    sandbox = Sandbox({})
    sandbox.undefined = jinja2.Undefined
    sandbox.finalize = None
    sandbox.filters["tojson"] = _to_json
    return sandbox


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    try:
        yield
    except jinja2.TemplateSyntaxError as error:
        remedy = "For literal braces use {% raw %}…{% endraw %}."
        raise TemplateError(f"bad template: {str(error.message).rstrip('.')}. {remedy}", error.lineno) from None
    except (RecursionError, SyntaxError):
        raise TemplateError("the template is nested too deeply. Flatten it.") from None


def _run(sandbox: Sandbox, template: jinja2.Template, variables: Mapping[str, Any]) -> str:
    sandbox.steps = size = 0
    pieces = []
    try:
        for piece in template.generate(variables):
            size = size + len(piece)
            if size > MAX_OUTPUT:
                raise OverflowError(f"the template makes more than {MAX_OUTPUT:,} characters")
            pieces.append(piece)
    except Exception as error:  # a template is a small program, and can raise anything
        remedy = " Give it in the case." if isinstance(error, jinja2.UndefinedError) else ""
        raise TemplateError(
            f"the template failed: {str(error) or type(error).__name__}.{remedy}", _line(error)
        ) from None
    return "".join(pieces)


def _line(error: Exception) -> int:
    line = 1
    frame = error.__traceback__
    while frame:
        if frame.tb_frame.f_code.co_filename == "<template>":
            line = frame.tb_lineno
        frame = frame.tb_next
    return line


def _jinja(source: str, printed: Callable[[Any], Any] | None = None) -> Body:
    sandbox = _sandbox()
    sandbox.finalize = printed
    with _compiling():
        tree = sandbox.parse(source)
        for node in tree.find_all((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)):
            raise TemplateError(
                "extends, include and import are not supported. Put that text in this file.", node.lineno
            )
        for literal in tree.find_all(nodes.TemplateData):
            literal.data = marked(literal.data)
        variables = frozenset(meta.find_undeclared_variables(tree))
        return Body(variables, functools.partial(_run, sandbox, sandbox.from_string(tree)))


class _Array(list[Any]):
    def __bool__(self) -> bool:
        return True


class _Object(dict[str, Any]):
    def __bool__(self) -> bool:
        return True


def _in_javascript(value: Any) -> Any:
    """There an empty list or mapping is true."""
    if isinstance(value, dict):
        return _Object({key: _in_javascript(item) for key, item in value.items()})
    return _Array(map(_in_javascript, value)) if isinstance(value, list) else value


def _javascript_text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_javascript_text, value))
    if isinstance(value, bool | float):
        return str(value).lower().removesuffix(".0")
    return "[object Object]" if isinstance(value, dict) else "" if value is None else str(value)


def _nunjucks(source: str) -> Body:
    """The port of Jinja that the TypeScript library uses: the same syntax, with JavaScript's values."""
    body = _jinja(source, _javascript_text)
    return Body(body.variables, lambda values: body.render(_in_javascript(dict(values))))


def _look_up(scopes: Scopes, name: str) -> Any:
    if name == ".":
        return scopes[0]
    for value in scopes:
        with contextlib.suppress(LookupError, TypeError, ValueError):
            for key in name.split("."):
                value = value[key] if isinstance(value, Mapping) else value[int(key)]
            return value if value or value == 0 else ""
    return ""


def _escaped(scopes: Scopes, name: str) -> str:
    return html.escape(str(_look_up(scopes, name)), quote=False).replace('"', "&quot;")


def _sections(scopes: Scopes, name: str) -> list[Scopes]:
    value = _look_up(scopes, name)
    return [(item, *scopes) for item in (value if isinstance(value, list) else [value]) if item]


_AS_JINJA = {
    "literal": "{{ words[#] }}",
    "variable": "{{ escaped(scopes, words[#]) }}",
    "no escape": "{{ look_up(scopes, words[#]) }}",
    "section": "{% for scopes in sections(scopes, words[#]) %}",
    "inverted section": "{% for scopes in ([] if look_up(scopes, words[#]) else [scopes]) %}",
    "end": "{% endfor %}",
}


def _mustache(source: str) -> Body:
    """Chevron only parses it: its own renderer reads files, calls methods of values and has no bounds."""
    from chevron.tokenizer import tokenize

    try:
        tokens = list(tokenize(source))
    except (SyntaxError, IndexError) as error:
        problem = " ".join(str(error).split()) if isinstance(error, SyntaxError) else "a tag is empty"
        line = re.search(r"line (\d+)", problem)
        problem = re.sub(r",? (?:at|on) line \d+|Line \d+ ", "", problem)
        raise TemplateError(f"bad template: {problem}. Mend the tag.", int(line[1]) if line else 1) from None
    partial = next((word for kind, word in tokens if kind == "partial"), None)
    if partial:
        tag = re.search(rf">\s*{re.escape(partial)}", source)
        at = source.count("\n", 0, tag.start() if tag else 0) + 1
        raise TemplateError(f'the partial "{partial}" is not supported. Put its text in this file.', at)
    sandbox = _sandbox()
    with _compiling():
        tags = [_AS_JINJA.get(kind, "").replace("#", str(index)) for index, (kind, _) in enumerate(tokens)]
        template = sandbox.from_string("".join(tags))
    words = [marked(word) if kind == "literal" else word for kind, word in tokens]
    helpers = {"words": words, "look_up": _look_up, "escaped": _escaped, "sections": _sections}
    names = {word.partition(".")[0] for kind, word in tokens if kind in _AS_JINJA and kind != "literal"}
    return Body(frozenset(names - {""}), lambda values: _run(sandbox, template, {**helpers, "scopes": (values,)}))


ENGINES: dict[str, Callable[[str], Body]] = {"jinja2": _jinja, "nunjucks": _nunjucks, "mustache": _mustache}
