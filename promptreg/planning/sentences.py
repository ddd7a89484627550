"""Cutting a template's text into instructions: sentences, list items and examples, in any script."""

from collections.abc import Iterator

import regex

from promptreg.text import word_count

Span = tuple[int, int]
# Each stands for one character of what must stay: a variable, or syntax that also ends an instruction.
_VARIABLE = "\ufde0"
_SYNTAX = "\ufde1"
_KEPT = f"[{_VARIABLE}{_SYNTAX}]+"
_TAGS = r"(?s)\{\{!--.*?--~?\}\}|\{\{\{.*?\}\}\}|\{\{(?:'[^'\n]*'|\"[^\"\n]*\"|.)*?\}\}|\{%.*?%\}|\{#.*?#\}"
_NO_VALUE = r"\{[%#]|\{\{[~\s]*(?:[#/^>!=]|(?:else|role|history|section)\b)"
_ROLE_LINE = r"(?im)^[ \t]*#?[ \t]*(?:system|user|assistant|developer|function)(?:\[[^\n]*\])?[ \t]*:[ \t]*$"
_ITEM = r"[ \t]*(?:[-*+•·・]|\(?(?:\d{1,3}|[a-z])[.)]|\d{1,3}、)(?:[ \t]|(?<=[•・、]))"
_ASKED = r"(?:example[^\n:]{0,12}|input|q|question|user|human|customer|text|输入|问|用户)"
_ANSWERED = r"(?:output|a|answer|assistant|ai|agent|response|label|输出|答|助手)"
# What is deleted whole or not at all. Anything else is prose, of which a line goes on while it is only wrapped.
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
_ABBREVIATIONS = r"e\.g|i\.e|etc|vs|cf|approx|incl|mrs?|ms|dr|prof|st|z\.b|bzw|ca|ggf|p\.ej|\p{L}"
_STOP_AFTER_ALL = rf"(?<=etc|\w\s\p{{Ll}})\.(?=\s+(?:\p{{Lu}}[^.]|{_VARIABLE}))"  # "Call it x. Then", but not "z. B."
_QUOTED = r'"[^"\n]*"|“[^”\n]*”|«[^»\n]*»|「[^」\n]*」|`[^`\n]*`|\([^()\n]*\)|\{[^{}\n]*\}'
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
_LABEL_WORDS = 3


class Prose:
    """The text of one message or partial, in the template syntax or dialect that is named."""

    def __init__(self, text: str, syntax: str) -> None:
        self.text = text
        self._masked = _masked(text, syntax)

    @property
    def has_syntax(self) -> bool:
        return self._masked != self.text

    def instructions(self) -> Iterator[Span]:
        for block in _BLOCKS.finditer(self._masked):
            ends = [] if block["whole"] else [block.start() + end.end() for end in _SENTENCE_END.finditer(block[0])]
            for start, end in zip([block.start(), *ends], [*ends, block.end()], strict=True):
                piece = self._masked[start:end]
                if _instructs(piece.strip()):
                    yield end - len(piece.lstrip()), start + len(piece.rstrip())

    def without(self, spans: list[Span]) -> str:
        """The variables and syntax in them stay. A line that is left empty goes."""
        text = self.text
        for start, end in sorted(spans, reverse=True):
            kept = " ".join(
                self.text[slice(*tag.span())] for tag in regex.finditer(_KEPT, self._masked, pos=start, endpos=end)
            )
            before = text[:start]
            after = text[end:]
            if not kept:
                after = after.lstrip(" \t")
                if after[:1] in ("", "\n"):
                    before = before.rstrip(" \t")
                    before, after = (before, after[1:]) if before[-1:] in ("", "\n") else (before, after)
            text = before + kept + after
        return text


def _masked(text: str, syntax: str) -> str:
    def mask(tag: regex.Match[str]) -> str:
        return (_SYNTAX if regex.match(_NO_VALUE, tag[0]) else _VARIABLE) * len(tag[0])

    if syntax == "none":
        return text
    if syntax == "format":
        return regex.sub(r"\{\{(*SKIP)(*FAIL)|\{[^\W\d]\w*(?:[!:][^\s{}]{1,8})?\}", mask, text)
    text = regex.sub(_TAGS, mask, text)
    if syntax.startswith("prompty"):
        text = regex.sub(r"!\[[^\]\n]*\]\([^)\n]*\)", mask, text)
        text = regex.sub(_ROLE_LINE, lambda role: _SYNTAX * len(role[0]), text)
    return text


def _instructs(piece: str) -> bool:
    """A short heading, a label or a tag only gives the text its shape."""
    words = regex.sub(rf"{_KEPT}|</?\w[\w -]*>", " ", piece).strip()
    is_label = regex.match(r"#+\s", words) or regex.search(r"[:：][\s*\"'`]*$", words)
    return bool(regex.search(r"\p{L}", words)) and not (is_label and word_count(words) <= _LABEL_WORDS)
