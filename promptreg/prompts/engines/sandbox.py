"""Jinja with limits on what a template can reach, and on its time and memory."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import jinja2
from jinja2 import filters, nodes, runtime
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from promptreg.core.data import as_text, plain
from promptreg.prompts.engines import template_limits as limits

Filter = Callable[..., Any]

_FILTERS_WITH_WIDTH = ("batch", "center", "indent", "round", "slice", "tojson")
_METHODS_WITH_WIDTH = ("center", "ljust", "rjust", "zfill")


class Sandbox(SandboxedEnvironment):
    """The Jinja environment of promptreg's own templates, in which a missing or null variable is an error.

    The filters whose names start with _ are not written by users: parsing puts them into the template.
    """

    intercepted_binops = frozenset({"*", "**", "+", "%"})
    concat = staticmethod(limits.limited_text)  # Jinja joins the output of a macro or a `set` block with this

    def __init__(self, partials: Mapping[str, str]) -> None:
        super().__init__(
            loader=jinja2.FunctionLoader(functools.partial(_load_partial, partials)),
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            finalize=printable,
            optimized=False,
        )
        self._operations = 0
        # A request must be the same each time, so nothing is random.
        del self.globals["lipsum"]
        del self.filters["random"]
        self.add_filters(self.filters | _FILTERS | {"_loop_items": self._loop_items})

    def add_filters(self, added: Mapping[str, Filter]) -> None:
        """Add or replace filters, each held to the limits."""
        for name, function in added.items():
            self.filters[name] = self._limited(function, takes_width=name in _FILTERS_WITH_WIDTH)

    def run(self, template: jinja2.Template, variables: Mapping[str, Any]) -> str:
        """Render a template of this sandbox. A template is a small program, so this can raise anything."""
        self._operations = 0
        return limits.limited_text(template.generate(variables))

    def checked_result(self, value: Any) -> Any:
        """Return what a filter, a call or an operator gave, unless it is too long."""
        if isinstance(value, str | list):
            limits.check_size(len(value))
        return value

    def call(self, context: Any, function: Any, /, *args: Any, **named: Any) -> Any:
        self._count_operation()
        method = getattr(function, "__wrapped__", function)  # Jinja wraps a text's `format`
        owner = getattr(method, "__self__", None)
        if isinstance(owner, str):
            # A generator can be read only once, and both the check and the method read it.
            args = tuple(list(argument) if isinstance(argument, Iterator) else argument for argument in args)
            _check_text_method(owner, method.__name__, args, named)
        return self.checked_result(super().call(context, function, *args, **named))

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        _check_operator(operator, left, right)
        return self.checked_result(super().call_binop(context, operator, left, right))

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        tree = super()._parse(source, name, filename)
        _AddChecks().visit(tree)
        tree.set_environment(self)
        return tree

    def _limited(self, function: Filter, *, takes_width: bool) -> Filter:
        @functools.wraps(function)
        def limited(*args: Any, **named: Any) -> Any:
            if takes_width:
                limits.check_widths([*args[1:], *named.values()])
            return self.checked_result(function(*args, **named))

        return limited

    def _loop_items(self, items: Any, targets: int) -> Iterator[Any]:
        """Yield what a loop with that many `targets` goes through, and count each turn."""
        for item in items:
            self._count_operation()
            yield item

    def _count_operation(self) -> None:
        self._operations += 1
        if self._operations > limits.MAX_OPERATIONS:
            raise OverflowError(f"the template takes more than {limits.MAX_OPERATIONS:,} steps")


class _AddChecks(NodeTransformer):
    """Sends loops, `~` and literal lists through filters, since Jinja's sandbox has no hook for them."""

    def visit_For(self, loop: nodes.For) -> nodes.Node:
        self.generic_visit(loop)
        targets = len(loop.target.items) if isinstance(loop.target, nodes.Tuple) else 1
        loop.iter = _filtered(loop.iter, "_loop_items", loop.lineno, nodes.Const(targets))
        return loop

    def visit_Concat(self, concat: nodes.Concat) -> nodes.Node:
        self.generic_visit(concat)
        return _filtered(nodes.List(concat.nodes), "_concatenated", concat.lineno)

    def visit_List(self, literal: nodes.Literal) -> nodes.Node:
        self.generic_visit(literal)
        return _filtered(literal, "_literal", literal.lineno)

    visit_Dict = visit_List

    def visit_Tuple(self, literal: nodes.Tuple) -> nodes.Node:
        return self.visit_List(literal) if literal.ctx == "load" else literal

    def visit_Include(self, include: nodes.Include) -> nodes.Node:
        """Leave a list of names as it is, since the partials of a prompt are found from it."""
        return include


def _filtered(value: nodes.Node, name: str, line: int, *arguments: nodes.Expr) -> nodes.Node:
    return nodes.Filter(value, name, list(arguments), [], None, None).set_lineno(line)


def _load_partial(partials: Mapping[str, str], name: str) -> tuple[str, str, None] | None:
    """Give Jinja a partial's text, with its name in the place of a file's name, for the lines of errors."""
    return (partials[name], name, None) if name in partials else None


def printable(value: Any) -> Any:
    """Return a variable's value as it is filled in. Null is an error, and a truth value is written as in JSON."""
    if value is None:
        raise jinja2.UndefinedError('a variable is empty or null (write "" for empty text)')
    return as_text(value) if isinstance(value, bool) else value


def _check_operator(operator: str, left: Any, right: Any) -> None:
    if isinstance(left, int) and isinstance(right, int):
        if operator == "**":
            limits.check_number(left.bit_length() * right)
        elif operator == "*":
            limits.check_number(left.bit_length() + right.bit_length())
    elif operator == "*" and isinstance(right, int):
        limits.check_size(limits.size_of(left) * right if isinstance(left, str | list | tuple) else 0)
    elif operator == "*" and isinstance(left, int):
        _check_operator(operator, right, left)
    elif operator == "+" and isinstance(left, str | list | tuple):
        limits.check_size(limits.size_of([left, right]))
    elif operator == "%" and isinstance(left, str):
        limits.check_percent_format(left, right if isinstance(right, tuple) else [right])


def _check_text_method(text: str, name: str, args: tuple[Any, ...], named: dict[str, Any]) -> None:
    values = [*args, *named.values()]
    if name in _METHODS_WITH_WIDTH:
        limits.check_widths(values)
    elif name == "expandtabs" and args:
        limits.check_size(text.count("\t") * args[0])
    elif name in ("format", "format_map"):
        limits.check_brace_format(text, values)
    elif name == "join" and args:
        limits.check_join(args[0], text)
    elif name == "replace":
        limits.check_replace(text, *args)


def _to_json(value: Any, indent: int | None = None, separators: tuple[str, str] | None = None) -> str:
    """Write JSON. Jinja's own filter escapes for HTML and sorts keys, which would change the data."""
    if isinstance(value, jinja2.Undefined):
        str(value)  # raises, naming the variable
    encoder = json.JSONEncoder(ensure_ascii=False, indent=indent, separators=separators)
    return limits.limited_text(encoder.iterencode(plain(value)))


@jinja2.pass_eval_context
def _join(context: nodes.EvalContext, value: Iterable[Any], d: str = "", attribute: str | int | None = None) -> str:
    items = list(value)
    limits.check_size(len(items) * limits.size_of(d))
    return filters.sync_do_join(context, items, d, attribute)


@jinja2.pass_eval_context
def _replace(context: nodes.EvalContext, s: str, old: str, new: str, count: int | None = None) -> str:
    limits.check_replace(str(s), str(old), str(new), count)
    return filters.do_replace(context, s, old, new, count)


def _indent(s: str, width: int | str = 4, first: bool = False, blank: bool = False) -> str:
    columns = len(width) if isinstance(width, str) else width
    limits.check_size(str(s).count("\n") * columns)
    return filters.do_indent(s, width, first, blank)


def _format(value: str, *args: Any, **named: Any) -> str:
    limits.check_percent_format(str(value), args)
    return filters.do_format(value, *args, **named)


@jinja2.pass_eval_context
def _concatenated(context: nodes.EvalContext, operands: list[Any]) -> str:
    limits.check_size(limits.size_of(operands))
    return runtime.markup_join(operands) if context.autoescape else runtime.str_join(operands)


def _literal(value: Any) -> Any:
    limits.check_size(limits.size_of(value))
    return value


# Those that stand in for Jinja's own keep its names of arguments, since a template may write them.
_FILTERS: dict[str, Filter] = {
    "format": _format,
    "indent": _indent,
    "join": _join,
    "replace": _replace,
    "tojson": _to_json,
    "_concatenated": _concatenated,
    "_literal": _literal,
}
