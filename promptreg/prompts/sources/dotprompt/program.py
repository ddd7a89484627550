"""One Handlebars template, checked and ready to run, with the inputs and partials that it uses.

The library sets no limit on time or memory, and does not say where it failed. So calls to helpers of ours, whose names
start with $, go between its nodes.
"""

import functools
import re
from dataclasses import replace
from typing import Any, NamedTuple, cast

from dotpromptz_handlebars import Block, InlinePartial, Mustache, Node, Partial, PartialBlock, Text

from promptreg.prompts.engines.syntax import TOO_DEEP, TemplateError
from promptreg.prompts.sources.dotprompt.tags import CHAINED, LINE, compile_tags, parse

Call = dict[str, Any]  # the library's form of a tag: its name, `args`, `hash` of named arguments, and block `params`

# Each helper, with how many arguments it takes and how it is written.
_HELPERS: dict[str, tuple[int | None, str]] = {
    "if": (1, "{{#if name}}…{{/if}}"),
    "unless": (1, "{{#unless name}}…{{/unless}}"),
    "each": (1, "{{#each list}}…{{/each}}"),
    "with": (1, "{{#with name}}…{{/with}}"),
    "ifEquals": (2, '{{#ifEquals name "value"}}…{{/ifEquals}}'),
    "unlessEquals": (2, '{{#unlessEquals name "value"}}…{{/unlessEquals}}'),
    "role": (1, '{{role "system"}}'),
    "history": (0, "{{history}}"),
    "section": (1, '{{section "name"}}'),
    "media": (0, "{{media url=name}}"),
    "json": (1, "{{json name}}"),
    "lookup": (2, "{{lookup list index}}"),
    "log": (None, "{{log name}}"),
}
_OWN_DATA = ("@root", "@index", "@key", "@first", "@last")
_LITERAL = re.compile(r"""["'].*|-?\d+(\.\d+)?|true|false|null|undefined""", re.DOTALL)
_LENGTH = re.compile(r"(?:(.+)[./])?length")
_SEGMENT = re.compile(r"\[[^\]]*\]|\.\.|[^./\[]+")


class Include(NamedTuple):
    """A tag that includes a partial.

    `sees_input` says that the partial's names are the prompt's inputs, but for those that it is `given`.
    """

    name: str
    line: int
    sees_input: bool
    given: frozenset[str]
    has_fallback: bool


class _Surroundings(NamedTuple):
    """The surroundings of a tag.

    `depth` counts the blocks around it that go into a value. `aliases` are their `as |names|`.
    """

    depth: int = 0
    aliases: frozenset[str] = frozenset()
    line: int = 1


class Program:
    """A parsed template, with the helpers added that count its work and keep its lines.

    `names` are read from the value that it starts with, and `inputs` from the case whatever that value is. Both have
    the line of each one's first use. `partial` is its own name, if it is one.
    """

    def __init__(self, source: str, partial: str | None) -> None:
        self.partial = partial
        self.names: dict[str, int] = {}
        self.inputs: dict[str, int] = {}
        self.includes: list[Include] = []
        self.inline: set[str] = set()
        marker = source.find("<<<dotprompt:")
        if marker >= 0:
            problem = 'markers such as <<<dotprompt:…>>> are not supported. Use a helper, such as {{role "user"}}.'
            raise TemplateError(problem, source.count("\n", 0, marker) + 1)
        self.nodes = self._body(parse(source), _Surroundings())

    def _body(self, nodes: list[Node], scope: _Surroundings) -> list[Node]:
        size = sum(len(node.value) for node in nodes if isinstance(node, Text))
        body: list[Node] = [Mustache(_ours("$text", size))]
        for node in nodes:
            body += self._placed(node, scope)
        return body

    def _placed(self, node: Node, scope: _Surroundings) -> list[Node]:
        """Return a node as it is run, after a call that notes its line."""
        if isinstance(node, InlinePartial):
            self.inline.add(node.name)
            return [InlinePartial(node.name, self._body(node.body, scope))]
        if isinstance(node, Mustache | Block):
            scope = scope._replace(line=int(node.call["hash"].pop(LINE)))
            new = self._block(node, scope) if isinstance(node, Block) else self._printed(node.call, scope)
        elif isinstance(node, Partial | PartialBlock):
            scope = scope._replace(line=int(node.hash.pop(LINE)))
            new = self._include(node, scope)
        else:
            return [node]
        return [Mustache(_ours("$at", scope.line, f'"{self.partial or ""}"')), new]

    def _printed(self, call: Call, scope: _Surroundings) -> Node:
        if _is_value(call):
            value = self._value(f"[{call['name']}]" if call["literal"] else call["name"], scope)
            call = _ours("$value", value)
        else:
            call = self._call(call, scope)
        return Block(_ours("$print"), [Mustache(call)], [])

    def _block(self, block: Block, scope: _Surroundings) -> Node:
        call = block.call
        if call["hash"].pop(CHAINED, None):
            call = call | {"name": call["args"][0], "args": call["args"][1:]}
        if _is_value(call):
            if self._value(call["name"], scope) != call["name"]:
                raise TemplateError(f"{{{{#{call['name']}}}}} is not supported. Use {{{{#if …}}}}.", scope.line)
        else:
            call = self._call(call, scope, is_block=True)
        inner = scope._replace(aliases=scope.aliases | set(call["params"]))
        # A bare {{#name}} goes into its value unless that is `true`, so the names inside it may be inputs.
        if call["name"] in ("each", "with"):
            inner = inner._replace(depth=scope.depth + 1)
        return Block(call, self._body(block.body, inner), self._body(block.inverse, scope))

    def _include(self, node: Partial | PartialBlock, scope: _Surroundings) -> Node:
        if node.name.startswith("("):
            raise TemplateError("a partial with a computed name is not supported. Choose with {{#if}}.", scope.line)
        if node.name != "@partial-block":
            sees_input = node.context_path == "@root" or (not scope.depth and node.context_path in (None, "this", "."))
            is_block = isinstance(node, PartialBlock)
            self.includes.append(Include(node.name, scope.line, sees_input, frozenset(node.hash), is_block))
        context = node.context_path and self._value(node.context_path, scope)
        given = {key: self._value(value, scope) for key, value in node.hash.items()}
        if isinstance(node, PartialBlock):
            return PartialBlock(node.name, self._body(node.body, scope), context, given)
        bare = replace(node, context_path=context, hash=given, indent="")
        return Block(_ours("$indent", f'"{node.indent}"'), [bare], []) if node.indent else bare

    def _call(self, call: Call, scope: _Surroundings, *, is_block: bool = False) -> Call:
        """Check that a helper is known and used rightly, and return its call as it is run."""
        name = call["name"]
        if name not in _HELPERS:
            remedy = "Give its result as an input, or test the application itself under `apps`."
            raise TemplateError(f'the helper "{name}" is not built in, so only your code has it. {remedy}', scope.line)
        count, usage = _HELPERS[name]
        if count not in (None, len(call["args"])) or is_block != usage.startswith("{{#"):
            remedy = f"Write {usage}, or {{{{this.{name}}}}} for a value of that name."
            raise TemplateError(f'bad template: the helper "{name}" is not used like this. {remedy}', scope.line)
        return call | {
            "args": [self._value(value, scope) for value in call["args"]],
            "hash": {key: self._value(value, scope) for key, value in call["hash"].items()},
        }

    def _value(self, written: str, scope: _Surroundings) -> str:
        """Return an argument as it is run, and note the inputs that it reads."""
        if written.startswith("("):
            inner = cast(Mustache, compile_tags(f"{{{{{LINE}=1 {written[1:-1]} }}}}", scope.line)[0]).call
            del inner["hash"][LINE]
            call = self._call(inner, scope)
            named = [f"{key}={value}" for key, value in call["hash"].items()]
            return "(" + " ".join([call["name"], *call["args"], *named]) + ")"
        if _LITERAL.fullmatch(written):
            return written
        self._note(written, scope)
        # JavaScript's lists and texts have a length, for which the library would give nothing.
        length = _LENGTH.fullmatch(written)
        return f"($length {length[1] or 'this'})" if length and written not in scope.aliases else written

    def _note(self, path: str, scope: _Surroundings) -> None:
        """Note the name that a path such as `../user.name` starts with, if it may be an input."""
        segments = _SEGMENT.findall(path)
        keys = [segment.strip("[]") for segment in segments if segment not in ("..", "this")]
        first, second, *_ = [*keys, "", ""]
        levels_up = segments.count("..")
        is_alias = first in scope.aliases and not levels_up
        if first == "@root" and second:
            self.inputs.setdefault(second, scope.line)
        elif first.startswith("@"):
            if first not in (*_OWN_DATA, "@"):
                self.inputs.setdefault(first, scope.line)
        elif first and scope.depth <= levels_up and not is_alias:
            self.names.setdefault(first, scope.line)


def _is_value(call: Call) -> bool:
    """Return whether a tag only names a value, and calls no helper."""
    return call["name"] not in _HELPERS and not call["args"] and not call["hash"]


def _ours(helper: str, *arguments: object) -> Call:
    return {"name": helper, "args": list(map(str, arguments)), "hash": {}, "params": []}


@functools.lru_cache(maxsize=1024)
def program_of(source: str, partial: str | None = None) -> Program:
    try:
        return Program(source, partial)
    except TemplateError as error:
        raise TemplateError(str(error), error.line, partial) from None
    except RecursionError:
        raise TemplateError(TOO_DEEP, 1, partial) from None
