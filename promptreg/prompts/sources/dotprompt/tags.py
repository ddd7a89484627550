"""Parsing Handlebars, with a line for every tag and every mistake: the library's parser keeps none."""

import re
from typing import NamedTuple

from dotpromptz_handlebars import Node
from dotpromptz_handlebars._render import compile_template

from promptreg.prompts.engines.syntax import TOO_DEEP, TemplateError

LINE = "$line"  # a named argument that every tag is given
CHAINED = "$chained"  # another, on an `if` that stands in for the helper which is its first argument
_LITERAL_BRACES = "For literal braces write \\{{."
_TAG = re.compile(
    r"""
      (?<!\\)\\\{\{
    | \{\{~?!--.*?--~?\}\}
    | \{\{~?!(?!--).*?\}\}
    | (?P<open>\{\{~?(?P<triple>\{)?) (?!!) (?P<inside>.*?) (?P<close>(?(triple)\})~?\}\})
    | (?P<unclosed>\{\{)
    """,
    re.DOTALL | re.VERBOSE,
)
_KIND = re.compile(r"(#\*|#>|[#^/>&*]|else\b(?!\S)|)\s*(.*)", re.DOTALL)


class _OpenBlock(NamedTuple):
    """A block whose closing tag has not come yet."""

    name: str
    line: int
    has_else: bool = False


def parse(source: str) -> list[Node]:
    """Parse a template, with each tag's line as its argument LINE."""
    blocks: list[_OpenBlock] = []
    line = 1
    counted = 0

    def numbered(tag: re.Match[str]) -> str:
        nonlocal line, counted
        line += source.count("\n", counted, tag.start())
        counted = tag.start()
        if tag["unclosed"]:
            raise TemplateError(f"bad template: this {{{{ is never closed. Close it. {_LITERAL_BRACES}", line)
        if not tag["open"]:
            return tag[0]
        return tag["open"] + _rewritten(tag["inside"].strip(), line, blocks) + tag["close"]

    marked = _TAG.sub(numbered, source)
    if blocks:
        name = blocks[-1].name
        raise TemplateError(f"bad template: {{{{#{name}}}}} is never closed. Add {{{{/{name}}}}}.", blocks[-1].line)
    return compile_tags(marked, 1)


def compile_tags(source: str, line: int) -> list[Node]:
    """Run the library's parser, and report a mistake at that line."""
    try:
        return compile_template(source)
    except RecursionError:
        raise TemplateError(TOO_DEEP, line) from None
    except (ValueError, IndexError) as error:
        raise TemplateError(f"bad template: {error}. Correct the tag. {_LITERAL_BRACES}", line) from None


def _rewritten(inside: str, line: int, blocks: list[_OpenBlock]) -> str:
    """Check what stands between a tag's braces, keep track of the open `blocks`, and add the tag's line."""
    kind, call = _KIND.findall("else" if inside == "^" else inside)[0]
    name = next(iter(call.split()), "")
    if inside.startswith("{"):
        raise TemplateError(f"a {{ too many, or a raw block, which is not supported. {_LITERAL_BRACES}", line)
    reserved = next((key for key in (LINE, CHAINED) if f"{key}=" in inside), None)
    if reserved:
        raise TemplateError(f'an argument called "{reserved}" is not supported. Rename it.', line)
    if kind == "*" or (kind == "#*" and (name != "inline" or call == name)):
        raise TemplateError('decorators are not supported, except {{#*inline "name"}}. Remove it.', line)
    if kind == "/":
        _close(name, line, blocks)
        return inside
    if kind == "else":
        if not blocks or blocks[-1].has_else:
            raise TemplateError("bad template: this {{else}} belongs to no block. Remove it.", line)
        blocks[-1] = blocks[-1]._replace(has_else=not call)
        if not call:
            return "else"
    compile_tags(f"{{{{{LINE}={line} {call} }}}}", line)  # alone, so that a mistake gets this line
    if kind in ("#", "^", "#>", "#*"):
        blocks.append(_OpenBlock(name.strip("\"'"), line))
    if kind == "#*":
        return f"{kind}{call}"
    # After `else` the library knows only `if` and `unless`, and would skip any other helper without a word.
    return f"else if {CHAINED}=1 {LINE}={line} {call}" if kind == "else" else f"{kind}{LINE}={line} {call}"


def _close(name: str, line: int, blocks: list[_OpenBlock]) -> None:
    if not blocks:
        raise TemplateError(f"bad template: {{{{/{name}}}}} closes no block. Remove it.", line)
    block = blocks.pop()
    if block.name != name:
        problem = f"{{{{/{name}}}}} does not close the {{{{#{block.name}}}}} of line {block.line}"
        raise TemplateError(f"bad template: {problem}. Write {{{{/{block.name}}}}}.", line)
