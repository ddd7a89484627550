"""Rendering Nunjucks templates, and preparing their variables, as promptfoo does."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from promptreg.core.data import plain
from promptreg.core.documents import parse_yaml
from promptreg.core.message import PictureText
from promptreg.core.schema import FILE_PREFIX
from promptreg.prompts.engines.javascript_values import as_json
from promptreg.prompts.engines.nunjucks_sandbox import NunjucksSandbox
from promptreg.prompts.engines.syntax import (
    OWN_SYNTAX_REMEDY,
    Analysis,
    Renderer,
    TemplateError,
    analyse_tags,
    has_tags,
)

_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_UNCLOSED_TAG = re.compile(r"\{%[^%]*$|\{\{[^}]*$|\{#[^#]*$", re.MULTILINE)
_RESOLVING_ROUNDS = 5  # promptfoo gives up after as many


class Nunjucks(Renderer):
    """Renders the templates of a promptfoo project."""

    sandbox_class = NunjucksSandbox

    def analysis(self, source: str) -> Analysis:
        return Analysis() if is_literal(source) else _analysis(source)

    def render(self, source: str, variables: Mapping[str, Any]) -> str:
        if is_literal(source):
            return source
        if "env" in self.analysis(source).variables and "env" not in variables:
            raise TemplateError("a template cannot read the environment here. Make that value a variable.")
        return super().render(source, plain(dict(variables)))

    def render_data(self, value: Any, variables: Mapping[str, Any]) -> Any:
        """Render each text in a value by itself, so that no variable can break out of its place."""
        if isinstance(value, dict):
            return {key: self.render_data(item, variables) for key, item in value.items()}
        if isinstance(value, list):
            return [self.render_data(item, variables) for item in value]
        return self.render(value, variables) if isinstance(value, str) else plain(value)

    def render_value(self, value: Any, variables: Mapping[str, Any]) -> Any:
        """Render the value of a check: a text, or the texts of a list. A mapping is left as it is."""
        if isinstance(value, list):
            return [self.render(item, variables) if isinstance(item, str) else item for item in value]
        return self.render(value, variables) if isinstance(value, str) else value


@functools.lru_cache(maxsize=1024)
def _analysis(source: str) -> Analysis:
    found = analyse_tags(source, NunjucksSandbox, OWN_SYNTAX_REMEDY)
    if found.includes:
        raise TemplateError("it includes another template, which only promptreg's own prompts can.")
    return found


def is_literal(source: str) -> bool:
    """Return whether promptfoo sends a text as it is: it has no tag, or one that is not closed on its line."""
    if not has_tags(source):
        return True
    return "endraw" not in source and _UNCLOSED_TAG.search(source) is not None


def resolved(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Return the variables as a prompt gets them.

    A text loses its last line break, and its first five `{{ name }}` are replaced, as far as they are known.
    """
    values = {name: value[:-1] if _ends_line(value) else value for name, value in variables.items()}
    templated = [name for name, value in values.items() if isinstance(value, str) and "{{" in value]
    for _ in range(_RESOLVING_ROUNDS):
        for name in templated:
            tag = _VARIABLE.search(values[name])
            if tag and tag[1] in values and tag[1] != name:
                filled = Nunjucks().render(tag[0], values)
                values[name] = values[name].replace(tag[0], filled, 1)
    return values


def as_given(written: Mapping[str, Any], loaded: Mapping[str, Any]) -> dict[str, Any]:
    """Return a case's variables as promptfoo hands them to code: in order, with files trimmed, and YAML as JSON."""
    given = dict(loaded)
    for name, path in written.items():
        is_file = isinstance(path, str) and path.startswith(FILE_PREFIX)
        if is_file and not isinstance(given[name], PictureText):
            given[name] = _file_variable(given[name], path)
    # A prompt takes a last line break off too, and a text must lose only one.
    return {name: given[name] if _ends_line(value) else value for name, value in resolved(given).items()}


def _file_variable(text: str, path: str) -> str:
    if path.lower().endswith((".yaml", ".yml")):
        return as_json(plain(parse_yaml(text, path)))
    return text.strip()


def _ends_line(value: Any) -> bool:
    return isinstance(value, str) and value.endswith("\n")
