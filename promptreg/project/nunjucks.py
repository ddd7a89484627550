"""Nunjucks, promptfoo's template language, on the sandboxed Jinja. Values are JavaScript's, and may be missing."""

import functools
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import jinja2
from jinja2 import nodes

from promptreg.core.message import PictureText
from promptreg.data import plain
from promptreg.project.documents import parse_yaml
from promptreg.project.sandbox import Sandbox
from promptreg.project.syntax import Analysis, Renderer, TemplateError, analysis_by
from promptreg.schema import FILE_PREFIX

_SAME_FILTERS = (
    "abs", "batch", "capitalize", "center", "d", "default", "first", "float", "indent", "int", "last", "length", "list",
    "lower", "rejectattr", "replace", "reverse", "selectattr", "title", "trim", "upper", "wordcount", "_counted",
)  # fmt: skip
_NAME = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_UNCLOSED = r"(?m)\{%[^%]*$|\{\{[^}]*$|\{#[^#]*$"
_RAW_OR_TAG = r"(?s)(\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\})|\{\{.*?\}\}|\{%.*?%\}"


class _Array(list[Any]):
    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return _joined(self, ",")


class _Object(dict[str, Any]):
    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return "[object Object]"


def _as_javascript(value: Any) -> Any:
    if isinstance(value, dict):
        return _Object({key: _as_javascript(item) for key, item in value.items()})
    if isinstance(value, list):
        return _Array(map(_as_javascript, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _printed(value: Any) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(_as_javascript(value))


def _joined(items: Any, separator: str = "", attribute: str | None = None) -> str:
    return separator.join(_printed(item.get(attribute) if attribute else item) for item in items)


def _dumped(value: Any, indent: int | None = None) -> str:
    if isinstance(value, jinja2.Undefined):
        return ""
    indent = min(indent or 0, 10) or None
    return json.dumps(value, ensure_ascii=False, indent=indent, separators=(",", ": " if indent else ":"))


_METHODS: dict[str, Callable[..., Any]] = {
    "toUpperCase": str.upper,
    "toLowerCase": str.lower,
    "trim": str.strip,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "split": lambda text, separator: _Array(text.split(separator)),
    "includes": lambda whole, part: part in whole,
    "join": lambda items, separator=",": _joined(items, separator),
    "slice": lambda whole, start=0, end=None: whole[start:end],
}


class _Environment(Sandbox):
    def __init__(self, partials: Mapping[str, str]) -> None:
        super().__init__(partials)
        self.undefined = jinja2.ChainableUndefined
        self.finalize = _printed
        self.filters = {name: self.filters[name] for name in _SAME_FILTERS} | {
            "dump": _dumped,
            "join": _joined,
            "load": lambda text: _as_javascript(json.loads(text)),
            "safe": _printed,
            "string": _printed,
            "_pairs": lambda items: items.items() if isinstance(items, dict) else items,
        }
        self.globals["null"] = None

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        tree = super()._parse(re.sub(_RAW_OR_TAG, _respelled, source), name, filename)
        for loop in tree.find_all(nodes.For):
            if isinstance(loop.target, nodes.Tuple) and isinstance(counted := loop.iter, nodes.Filter):
                counted.node = nodes.Filter(
                    counted.node, "_pairs", [], [], None, None, lineno=loop.lineno, environment=self
                )
        return tree

    def getattr(self, value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return value.get(name, self.undefined())
        if not isinstance(value, str | list):
            return super().getattr(value, name)
        if name in _METHODS:
            return functools.partial(_METHODS[name], value)
        return len(value) if name == "length" else self.undefined(name=name)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "+" and (isinstance(left, str) or isinstance(right, str)):
            left = _printed(left)
            right = _printed(right)
        return super().call_binop(context, operator, left, right)


def _respelled(tag: re.Match[str]) -> str:
    return tag[1] or re.sub(r"""("[^"]*"|'[^']*')|([=!]=)=|\b(el)se(if)\b""", r"\1\2\3\4", tag[0])


@functools.lru_cache(maxsize=1024)
def _analysis(source: str) -> Analysis:
    found = analysis_by(_parser(), source)
    if found.includes:
        raise TemplateError("it includes another template, which only promptreg's own prompts can.")
    return found


@functools.cache
def _parser() -> _Environment:
    return _Environment({})


class Nunjucks(Renderer):
    environment = _Environment

    def analysis(self, source: str) -> Analysis:
        return Analysis() if is_literal(source) else _analysis(source)

    def render(self, source: str, variables: Mapping[str, Any]) -> str:
        if is_literal(source):
            return source
        if "env" in self.analysis(source).variables and "env" not in variables:
            raise TemplateError("a template cannot read the environment here. Make that value a variable.")
        return super().render(source, _as_javascript(plain(dict(variables))))

    def render_data(self, value: Any, variables: Mapping[str, Any]) -> Any:
        """Each text in it, so that no variable can break out of its place."""
        if isinstance(value, dict):
            return {key: self.render_data(item, variables) for key, item in value.items()}
        if isinstance(value, list):
            return [self.render_data(item, variables) for item in value]
        return self.render(value, variables) if isinstance(value, str) else plain(value)

    def render_value(self, value: Any, variables: Mapping[str, Any]) -> Any:
        """That of a check: a text, or the texts of a list. A mapping is left as it is."""
        if isinstance(value, list):
            return [self.render(item, variables) if isinstance(item, str) else item for item in value]
        return self.render(value, variables) if isinstance(value, str) else value


def is_literal(source: str) -> bool:
    """promptfoo sends a text as it is when a tag in it is not closed on its line."""
    return not re.search(r"\{[{%#]", source) or bool(re.search(_UNCLOSED, source) and "endraw" not in source)


def resolved(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Without a text's last line break, and with its first five `{{ name }}` replaced, as far as they are known."""
    done = {name: to[:-1] if isinstance(to, str) and to.endswith("\n") else to for name, to in variables.items()}
    for name in [name for name, to in done.items() if isinstance(to, str) and "{{" in to] * 5:
        match = _NAME.search(done[name])
        if match and match[1] in done and match[1] != name:
            done[name] = done[name].replace(match[0], Nunjucks().render(match[0], done), 1)
    return done


def as_given(written: Mapping[str, Any], loaded: Mapping[str, Any]) -> dict[str, Any]:
    """A case's variables as promptfoo hands them to code: in their order, with files trimmed, and YAML as JSON."""
    given = dict(loaded)
    for name, path in written.items():
        if isinstance(path, str) and path.startswith(FILE_PREFIX) and not isinstance(given[name], PictureText):
            is_yaml = path.lower().endswith((".yaml", ".yml"))
            given[name] = _dumped(plain(parse_yaml(given[name], path))) if is_yaml else given[name].strip()
    # A prompt takes a last line break off too, and a text must lose only one.
    done = resolved(given)
    return {name: given[name] if isinstance(to, str) and to.endswith("\n") else to for name, to in done.items()}
