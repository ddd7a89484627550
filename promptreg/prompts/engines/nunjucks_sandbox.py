"""The Nunjucks template language, on the sandboxed Jinja. Its values are JavaScript's, and may be missing."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import jinja2
from jinja2 import nodes

from promptreg.prompts.engines.javascript_values import (
    JsUndefined,
    as_javascript,
    as_string,
    is_missing,
    member_of,
    printed,
)
from promptreg.prompts.engines.nunjucks_filters import FILTERS, LIST_METHODS, SAME_AS_JINJA, TEXT_METHODS
from promptreg.prompts.engines.sandbox import Sandbox
from promptreg.prompts.engines.syntax import RAW_BLOCK
from promptreg.prompts.engines.template_limits import limited_text

_RAW_OR_TAG = re.compile(rf"(?P<raw>{RAW_BLOCK})|\{{\{{.*?\}}\}}|\{{%.*?%\}}", re.DOTALL)
_JINJA_SPELLINGS = {"===": "==", "!==": "!=", "elseif": "elif"}
_QUOTED_OR_SPELLING = re.compile(r""""[^"]*"|'[^']*'|[=!]==|\belseif\b""")


class NunjucksSandbox(Sandbox):
    """The Jinja environment that behaves as Nunjucks does, for the formats whose tools use that."""

    def __init__(self, partials: Mapping[str, str]) -> None:
        super().__init__(partials)
        self.undefined = JsUndefined
        self.finalize = printed
        self.globals["null"] = None
        self.filters = {name: function for name, function in self.filters.items() if self.keeps_filter(name)}
        self.add_filters(FILTERS | {"_concatenated": _concatenated})

    def keeps_filter(self, name: str) -> bool:
        """Return whether a filter of the plain sandbox is offered here too."""
        return name in SAME_AS_JINJA or name.startswith("_")

    def run(self, template: jinja2.Template, variables: Mapping[str, Any]) -> str:
        return super().run(template, as_javascript(dict(variables)))

    def checked_result(self, value: Any) -> Any:
        if isinstance(value, Iterator):  # where Jinja's filters are lazy, those of Nunjucks give a list
            value = list(value)
        return as_javascript(super().checked_result(value))

    def getattr(self, owner: Any, name: str) -> Any:
        if not isinstance(owner, dict | list | str):
            return super().getattr(owner, name)
        if isinstance(owner, str) and name in TEXT_METHODS:
            return functools.partial(TEXT_METHODS[name], owner)
        if isinstance(owner, list) and name in LIST_METHODS:
            return functools.partial(LIST_METHODS[name], owner)
        return member_of(owner, name, missing=self.undefined(name=name))

    def getitem(self, owner: Any, key: Any) -> Any:
        if isinstance(key, str):
            return self.getattr(owner, key)
        return super().getitem(owner, key)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "+" and (isinstance(left, str) or isinstance(right, str)):
            return _concatenated([left, right])
        return super().call_binop(context, operator, left, right)

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        return super()._parse(_RAW_OR_TAG.sub(_in_jinja_spelling, source), name, filename)

    def _loop_items(self, items: Any, targets: int) -> Iterator[Any]:
        if is_missing(items):
            items = []
        elif isinstance(items, dict) and targets > 1:
            items = items.items()
        return super()._loop_items(items, targets)


def _concatenated(operands: list[Any]) -> str:
    return limited_text(as_string(operand) for operand in operands)


def _in_jinja_spelling(tag: re.Match[str]) -> str:
    """Respell the operators and keywords of a tag. Raw blocks and quoted texts stay as they are."""
    if tag["raw"]:
        return tag[0]
    return _QUOTED_OR_SPELLING.sub(lambda word: _JINJA_SPELLINGS.get(word[0], word[0]), tag[0])
