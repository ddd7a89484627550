"""Escaping, so that users' and models' text stays text wherever it is shown."""

import html
import re

# A command in backticks. Splitting a message by this puts the commands at the odd indexes.
CODE_SPAN = re.compile(r"`([^`\n]+)`")

# Controls, direction overrides and what XML cannot hold.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LEADING_COLONS = re.compile(r"(?m)^([^\S\n]*):(?=:)")
_ASCII_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_MARKDOWN_SIGN = re.compile(
    r"""
    [\\`*\[\]|~$]
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore, unless it is inside a word
    """,
    re.VERBOSE,
)
_FORGE_TRIGGER = re.compile(
    r"""
    @                         # a mention
    | [#!%](?=\w)             # an issue, a merge request or a milestone
    | :(?=[/\w+:-])           # an address or an emoji
    | (?i:www)(?=\.)          # an address without its scheme
    | ^(?=[/:#>+=-]|\d+[.)])  # the start of a command, a heading, a quote or a list
    """,
    re.VERBOSE,
)
_WORD_JOINER = "\u2060"  # has no width


def visible(text: str) -> str:
    """The text with each invisible character spelt out, as Python would write it."""
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return visible(text).replace("\n", " ⏎ ").replace("\t", " ")


def for_log(text: str) -> str:
    """Text that no CI runner obeys. They take a line that starts with `::`, or holds `##[`, as a command."""
    text = _LEADING_COLONS.sub(r"\1\\:", text)
    return text.replace("##[", "##\\[").replace("##vso[", "##vso\\[")


def markdown_text(text: str) -> str:
    """Text for one line of Markdown.

    Forges find mentions, references and links after rendering, so an invisible joiner breaks those.
    """
    text = html.escape(one_line(text), quote=False)
    text = _MARKDOWN_SIGN.sub(r"\\\g<0>", text)
    return _FORGE_TRIGGER.sub(rf"\g<0>{_WORD_JOINER}", text)


def markdown_code(text: str, *, in_table: bool = False) -> str:
    """Text as a code span. If it would end the span or a table's cell, or look like a tag, it is put in entities."""
    text = one_line(text) or " "
    ends_the_cell = in_table and "|" in text
    if ends_the_cell or re.search(r"[`<]|##\[", text):
        entities = _ASCII_PUNCTUATION.sub(lambda match: f"&#{ord(match[0])};", text)
        return f"<code>{entities}</code>"
    return f"`{text}`"


def markdown_prose(text: str) -> str:
    """One of promptreg's messages as Markdown. It has commands in backticks, and perhaps a user's words."""
    parts = []
    for index, part in enumerate(CODE_SPAN.split(text)):
        is_code = index % 2 == 1
        parts.append(markdown_code(part) if is_code else markdown_text(part))
    return "".join(parts)


def markdown_fence(text: str, language: str = "") -> str:
    """Text as a code block, in a fence that is longer than any row of backticks in it."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{for_log(visible(text))}\n{fence}"


def inline_html(text: str) -> str:
    """Text for a <pre> in Markdown. It is all on one line, so that no line of it can start a command."""
    text = html.escape(visible(text), quote=False)
    return text.replace("#", "&#35;").replace("@", "&#64;").replace("\n", "&#10;")


def spreadsheet_cell(text: str) -> str:
    """Text that a spreadsheet does not take for a formula."""
    text = visible(text)
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith("\t")
    return f"'{text}" if is_formula else text
