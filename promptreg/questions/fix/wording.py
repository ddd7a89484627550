"""Putting a model's line into a prompt, so that it is only ever words."""

import re
from collections.abc import Iterator, Sequence

from msgspec import structs

from promptreg.core.case import Case
from promptreg.core.errors import ProjectError
from promptreg.core.redact import scrub
from promptreg.questions.coverage.sentences import Prose
from promptreg.targets.variant import PromptVariant

_LONGEST_LINE = 400  # characters, beyond those of the line that it replaces
# What some template language, prompt format or chat template acts on, even if this prompt's own does not.
_ACTIVE = re.compile(r"\{\{.*?\}\}|\{[{%#]|\$\{|\{\w*\}|file://|<\||<<<|^\W*(?i:system|user|assistant|developer)\s*:")
_QUOTE = re.compile(r"""["'`]""")
_OPERATOR = re.compile(r"[+*%(\[{\\]")
_DATA = (".json", ".yaml", ".yml", ".toml")  # files of constants that are no code


def is_plain_text(line: str, replaced: str, variant: PromptVariant) -> bool:
    """True if a line is printable words, with no secret, and no syntax but that of the line which it replaces."""
    if not (any(map(str.isalpha, line)) and line.isprintable() and scrub(line) == line):
        return False
    if len(line) > len(replaced) + _LONGEST_LINE:
        return False
    # Whatever is written must read back as the line. Only with an operator could code outside a literal do that.
    is_code = bool(variant.template.places.source) and not variant.template.places.path.endswith(_DATA)
    if is_code and _QUOTE.search(line) and _OPERATOR.search(_ACTIVE.sub("", line)):
        return False
    syntax = variant.stored.template
    return _syntax_in(line, syntax) == _syntax_in(replaced, syntax)


def _syntax_in(line: str, syntax: str) -> list[str]:
    tags = [line[start:end] for start, end in Prose(line, syntax).tags()]
    return sorted(tags + _ACTIVE.findall(line))


def has_the_same_shape(before: PromptVariant, after: PromptVariant, cases: Sequence[Case]) -> bool:
    """True if two variants have the same variables, and send the same roles and pictures for each case."""

    def shape(variant: PromptVariant) -> object:
        openings = [opening for case in cases for opening in variant.script(case).openings]
        return variant.template.variables, [[(one.role, len(one.parts)) for one in opening] for opening in openings]

    try:
        return shape(before) == shape(after)
    except ProjectError:
        return False


def with_line_added(variant: PromptVariant, line: str) -> Iterator[PromptVariant]:
    """Yield the variant with a line after its first instructions: on a line of its own, and at the end of the last.

    The second is for a file in which the text cannot have another line, such as a plain YAML value.
    """
    text = variant.stored
    first = text.messages[0]
    lines = first.content
    place = _end_of_opening(lines, text.template)
    contents = [[*lines[:place], line, *lines[place:]]]
    if place:
        contents.append([*lines[: place - 1], f"{lines[place - 1]} {line}", *lines[place:]])
    else:
        contents.append([f"{line} {lines[0]}", *lines[1:]])
    for content in contents:
        messages = [structs.replace(first, content=content), *text.messages[1:]]
        yield variant.with_text(structs.replace(text, messages=messages))


def _end_of_opening(lines: list[str], syntax: str) -> int:
    """Return how many lines a message's opening has: its first instructions, up to the next variable or role."""
    prose = Prose("\n".join(lines), syntax)
    instructions = list(prose.instructions())
    if not instructions:
        return 0
    _, first_end = instructions[0]
    next_tag = min((start for start, _ in prose.tags() if start >= first_end), default=len(prose.text))
    last_end = max(end for _, end in instructions if end <= next_tag)
    return prose.text.count("\n", 0, last_end) + 1
