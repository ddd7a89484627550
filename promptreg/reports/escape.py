"""Users' and models' text stays text, wherever it is shown."""

import html
import re

# Controls, direction overrides and what XML cannot hold.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_JOINER = "\u2060"


def visible(text: str) -> str:
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return visible(text).replace("\n", " ⏎ ").replace("\t", " ")


def for_log(text: str) -> str:
    """CI runners take a line that starts with `::`, or holds `##[`, as a command."""
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1\\:", text).replace("##[", "##\\[").replace("##vso[", "##vso\\[")


def markdown_text(text: str) -> str:
    """Forges find mentions, references and links after rendering, so an invisible joiner breaks those."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", html.escape(one_line(text), quote=False))
    return re.sub(r"@|[#!%](?=\w)|:(?=[/\w+:-])|(?i:www)(?=\.)|^(?=[/:#>+=-]|\d+[.)])", rf"\g<0>{_JOINER}", escaped)


def markdown_code(text: str, *, in_table: bool = False) -> str:
    """Nothing in a code span is markup. What would end a table's cell, or look like a tag, is written as an entity."""
    text = one_line(text) or " "
    if re.search(r"[`<]|##\[", text) or (in_table and "|" in text):
        return "<code>" + re.sub(r"[!-/:-@\[-`{-~]", lambda match: f"&#{ord(match[0])};", text) + "</code>"
    return f"`{text}`"


def markdown_prose(text: str) -> str:
    """A message of ours, with commands in backticks and perhaps a user's words among them."""
    parts = re.split(r"`([^`\n]+)`", text)
    return "".join(markdown_code(part) if index % 2 else markdown_text(part) for index, part in enumerate(parts))


def markdown_fence(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{for_log(visible(text))}\n{fence}"


def inline_html(text: str) -> str:
    """For <pre> in Markdown: all on one line, so that no line of it can start a command."""
    return html.escape(visible(text), quote=False).replace("#", "&#35;").replace("@", "&#64;").replace("\n", "&#10;")


def spreadsheet_cell(text: str) -> str:
    text = visible(text)
    return f"'{text}" if text.lstrip()[:1] in ("=", "+", "-", "@") or text[:1] == "\t" else text
