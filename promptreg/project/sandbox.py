"""Jinja with limits on what a template can reach, and on its time and memory."""

import functools
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.sandbox import SandboxedEnvironment

from promptreg.data import as_text, plain

MAX_OUTPUT = 16_000_000
MAX_STEPS = 1_000_000


def _bounded(function: Callable[..., Any]) -> Callable[..., Any]:
    """Refuse a width or count that would fill the memory."""

    @functools.wraps(function)
    def guarded(*args: Any, **named: Any) -> Any:
        if any(isinstance(arg, int) and arg > MAX_STEPS for arg in (*args, *named.values())):
            raise OverflowError(f"a width or count is above {MAX_STEPS:,}")
        return function(*args, **named)

    return guarded


def printable(value: Any) -> Any:
    if value is None:
        raise jinja2.UndefinedError('a variable is empty or null (write "" for empty text)')
    return as_text(value) if isinstance(value, bool) else value


def _to_json(value: Any, indent: int | None = None, separators: tuple[str, str] | None = None) -> str:
    """Jinja's own filter escapes for HTML and sorts keys, which would change the data."""
    if isinstance(value, jinja2.Undefined):
        str(value)  # raises, naming the variable
    return json.dumps(plain(value), ensure_ascii=False, indent=indent, separators=separators)


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "+"})

    def __init__(self, partials: Mapping[str, str]) -> None:
        super().__init__(
            loader=jinja2.FunctionLoader(lambda name: (partials[name], name, None) if name in partials else None),
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            finalize=printable,
            optimized=False,
        )
        self.steps = 0
        del self.globals["lipsum"], self.filters["random"]  # a request must be the same each time
        self.filters["tojson"] = _bounded(_to_json)
        self.filters["_counted"] = self._counted
        for name in ("center", "indent", "batch", "slice"):
            self.filters[name] = _bounded(self.filters[name])

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        tree = super()._parse(source, name, filename)
        for loop in tree.find_all(nodes.For):
            loop.iter = nodes.Filter(loop.iter, "_counted", [], [], None, None, lineno=loop.lineno, environment=self)
        return tree

    def _step(self) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise OverflowError(f"the template takes more than {MAX_STEPS:,} steps")

    def _counted(self, items: Any) -> Iterator[Any]:
        for item in items:
            self._step()
            yield item

    def call(self, context: Any, function: Any, /, *args: Any, **named: Any) -> Any:
        self._step()
        pads = getattr(function, "__name__", "") in ("center", "ljust", "rjust", "zfill", "expandtabs")
        return super().call(context, _bounded(function) if pads else function, *args, **named)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        lengths = [len(side) for side in (left, right) if isinstance(side, str | list | tuple)]
        numbers = [side for side in (left, right) if isinstance(side, int)]
        size = sum(lengths) * (max(numbers, default=1) if operator == "*" else 1)
        if operator == "**" and len(numbers) == 2:
            size = left.bit_length() * right * 1000
        if size > MAX_OUTPUT:
            raise OverflowError(f"the template makes more than {MAX_OUTPUT:,} characters")
        return super().call_binop(context, operator, left, right)
