"""Cutting a template's text into instructions: sentences, list items and examples, in any script."""

import itertools
from collections.abc import Iterator

import regex

from promptreg.core.text import word_count
from promptreg.prompts.engines.syntax import FIELD

TextSpan = tuple[int, int]  # where a piece of text starts and ends

# Two Unicode noncharacters mask, one for one, what must stay: a variable, or syntax that also ends an instruction.
_VARIABLE = "\ufde0"
_SYNTAX = "\ufde1"
_KEPT = f"[{_VARIABLE}{_SYNTAX}]+"
# A tag or comment of Jinja, Handlebars or Mustache.
_TAGS = r"(?s)\{\{!--.*?--~?\}\}|\{\{\{.*?\}\}\}|\{\{(?:'[^'\n]*'|\"[^\"\n]*\"|.)*?\}\}|\{%.*?%\}|\{#.*?#\}"
# The start of a tag that puts no value into the text: a statement, a comment, a block or a partial.
_NO_VALUE = r"\{[%#]|\{\{[~\s]*(?:[#/^>!=]|(?:else|role|history|section)\b)"
# A field of Python's `str.format`, in which `{{` is a plain brace.
_FORMAT_FIELD = r"\{\{(*SKIP)(*FAIL)|\{" + FIELD + r"(?:[!:][^\s{}]{1,8})?\}"
# In a Prompty file, a Markdown picture, and a line that starts a message.
_PICTURE = r"!\[[^\]\n]*\]\([^)\n]*\)"
_ROLE_LINE = r"(?im)^[ \t]*#?[ \t]*(?:system|user|assistant|developer|function)(?:\[[^\n]*\])?[ \t]*:[ \t]*$"
# The bullet or number of a list item.
_ITEM = r"[ \t]*(?:[-*+•·・]|\(?(?:\d{1,3}|[a-z])[.)]|\d{1,3}、)(?:[ \t]|(?<=[•・、]))"
# The labels of an example's two halves, as in `Q: ...` and `A: ...`.
_ASKED = r"(?:example[^\n:]{0,12}|input|q|question|user|human|customer|text|输入|问|用户)"
_ANSWERED = r"(?:output|a|answer|assistant|ai|agent|response|label|输出|答|助手)"
# A block of text. The group `whole` is deleted whole or not at all: fenced code, an <example>, JSON on several lines,
# a labelled example, or a list item. Anything else is prose, of which a line goes on while it is only wrapped.
_BLOCKS = regex.compile(
    rf"""
    (?P<whole>
        ^[ \t]*(?P<fence>```|~~~)(?s:.*?)^[ \t]*(?P=fence)[^\n]*
      | (?i:<example\b[^>\n]*>(?s:.*?)</example>)
      | ^(?P<indent>[ \t]*)[{{\[]+[ \t]*\n(?s:.*?)^(?P=indent)[}}\]]+[^\n]*
      | ^[ \t]*(?i:{_ASKED}[:：][^\n]*\n(?:[ \t]*{_ASKED}[:：][^\n]*\n)?[ \t]*{_ANSWERED}[:：])[ \t]*\S[^\n]*
      | ^{_ITEM}[^\n{_SYNTAX}]*(?:\n(?!{_ITEM})[ \t]+[^\s{_SYNTAX}][^\n{_SYNTAX}]*)*
    )
    | [^\s{_SYNTAX}][^\n{_SYNTAX}]*(?:(?<![\p{{STerm}}:：>][ \t]*)\n(?!{_ITEM})[ \t]*\p{{Ll}}[^\n{_SYNTAX}]*)*
    """,
    regex.VERBOSE | regex.MULTILINE,
)
# The words after which a full stop ends no sentence. Any single letter is one.
_ABBREVIATIONS = r"e\.g|i\.e|etc|vs|cf|approx|incl|mrs?|ms|dr|prof|st|z\.b|bzw|ca|ggf|p\.ej|\p{L}"
# A full stop that ends a sentence although it follows an abbreviation: "Call it x. Then", but not "z. B."
_STOP_AFTER_ALL = rf"(?<=etc|\w\s\p{{Ll}})\.(?=\s+(?:\p{{Lu}}[^.]|{_VARIABLE}))"
# A quotation or a bracket, inside which no sentence ends.
_QUOTED = r'"[^"\n]*"|“[^”\n]*”|«[^»\n]*»|「[^」\n]*」|`[^`\n]*`|\([^()\n]*\)|\{[^{}\n]*\}'
# The closing marks that still belong to a sentence after its full stop.
_CLOSERS = r"[\p{Pe}\p{Pf}\"'*_]*"
_SENTENCE_END = regex.compile(
    rf"""
      (?:{_QUOTED})(?:(?<=\p{{STerm}}["”»])(?=\s+\p{{Lu}})|(*SKIP)(*FAIL))
    | (?:(?<!(?<![\w'’])(?i:{_ABBREVIATIONS}))\.|{_STOP_AFTER_ALL}|[!?])+{_CLOSERS}(?=\s)
    | [^\P{{STerm}}.!?]+{_CLOSERS}
    | (?<=[\p{{Thai}}\p{{Lao}}]{{12}})(?=[ ]+[\p{{Thai}}\p{{Lao}}])  # where a space is the full stop
    """,
    regex.VERBOSE,
)
_LABEL_WORDS = 3  # a heading or label of more words than this is likely to say something


class Prose:
    """The text of one message or partial, in the template syntax or dialect that is named."""

    def __init__(self, text: str, syntax: str) -> None:
        self.text = text
        self._masked = _masked(text, syntax)

    @property
    def has_syntax(self) -> bool:
        return self._masked != self.text

    def tags(self) -> list[TextSpan]:
        """The span of each variable and each piece of syntax."""
        return [tag.span() for tag in regex.finditer(_KEPT, self._masked)]

    def instructions(self) -> Iterator[TextSpan]:
        """The span of each instruction, without the white space around it."""
        for block in _BLOCKS.finditer(self._masked):
            cuts = [block.start()]
            if not block["whole"]:
                cuts += [block.start() + stop.end() for stop in _SENTENCE_END.finditer(block[0])]
            cuts.append(block.end())
            for start, end in itertools.pairwise(cuts):
                piece = self._masked[start:end]
                if _instructs(piece.strip()):
                    yield end - len(piece.lstrip()), start + len(piece.rstrip())

    def without(self, spans: list[TextSpan]) -> str:
        """The text without these spans. The variables and syntax in them stay."""
        text = self.text
        for start, end in sorted(spans, reverse=True):
            tags = regex.finditer(_KEPT, self._masked, pos=start, endpos=end)
            kept = " ".join(self.text[tag.start() : tag.end()] for tag in tags)
            before = text[:start]
            after = text[end:]
            text = before + kept + after if kept else _close_gap(before, after)
        return text


def _close_gap(before: str, after: str) -> str:
    """The text on both sides of a deletion, joined without leaving stray spaces or an empty line."""
    after = after.lstrip(" \t")
    ended_its_line = after[:1] in ("", "\n")
    if not ended_its_line:
        return before + after
    before = before.rstrip(" \t")
    began_its_line = before[-1:] in ("", "\n")
    if began_its_line:
        after = after.removeprefix("\n")
    return before + after


def _masked(text: str, syntax: str) -> str:
    """The text with its variables and syntax masked. It keeps its length, so a span means the same in both."""

    def mask(tag: regex.Match[str]) -> str:
        character = _SYNTAX if regex.match(_NO_VALUE, tag[0]) else _VARIABLE
        return character * len(tag[0])

    if syntax == "none":
        return text
    if syntax == "format":
        return regex.sub(_FORMAT_FIELD, mask, text)
    text = regex.sub(_TAGS, mask, text)
    if syntax.startswith("prompty"):
        text = regex.sub(_PICTURE, mask, text)
        text = regex.sub(_ROLE_LINE, lambda role: _SYNTAX * len(role[0]), text)
    return text


def _instructs(piece: str) -> bool:
    """Whether a piece of masked text is an instruction. A short heading, a label or a tag only gives the text shape."""
    words = regex.sub(rf"{_KEPT}|</?\w[\w -]*>", " ", piece).strip()
    if not regex.search(r"\p{L}", words):
        return False
    is_heading = regex.match(r"#+\s", words)
    is_label = regex.search(r"[:：][\s*\"'`]*$", words)
    if is_heading or is_label:
        return word_count(words) > _LABEL_WORDS
    return True
