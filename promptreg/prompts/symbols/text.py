"""The texts that symbols hold, with the variables that the code puts into them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from promptreg.prompts.engines.template_limits import MAX_OUTPUT
from promptreg.prompts.symbols.outline import Content

if TYPE_CHECKING:
    from promptreg.prompts.symbols.values import Symbols

HOLE = "\ufdd0"  # Unicode keeps it for a program's own use, so no prompt holds it
_MOST_NAMES = 3  # in the name of a variable that stands for an expression
LineSpan = tuple[int, int]  # the first and last line of a literal


class Filling(NamedTuple):
    """The code that gives a variable its value, and the line where it does so."""

    file: "Symbols"
    variable: str
    line: int
    content: Content


@dataclass(frozen=True)
class Text:
    """A string, with the names of its variables between marks.

    `spans` are the lines of the literals that it is made of, and `fillings` are the code behind its variables.
    """

    text: str
    spans: tuple[LineSpan, ...] = ()
    fillings: tuple[Filling, ...] = field(default=(), compare=False)

    @property
    def pieces(self) -> list[str]:
        """Literal text and the names of variables, in turn."""
        return self.text.split(HOLE)

    @property
    def literals(self) -> list[str]:
        return self.pieces[::2]

    @property
    def variables(self) -> list[str]:
        return self.pieces[1::2]

    def changed(self, change: Callable[[str], str]) -> "Text":
        return replace(self, text=change(self.text))

    def repeated(self, times: int) -> "Text":
        check_length(len(self.text) * times)
        return replace(self, text=self.text * times)

    def inside(self, span: LineSpan) -> "Text":
        """Return the text as that of a literal at `span`, which goes on after the constants that were put into it."""
        spans = (span, *self.spans, span) if self.spans else (span,)
        return replace(self, spans=spans)


Value = Text | list[Any] | dict[str, Any]


def check_length(characters: int) -> None:
    """Refuse a text that is too long, before it is made."""
    if characters > MAX_OUTPUT:
        raise OverflowError(f"makes more than {MAX_OUTPUT:,} characters")


def joined(texts: Iterable[Text], between: str = "") -> Text:
    texts = list(texts)
    strings = [text.text for text in texts]
    check_length(sum(map(len, strings)) + len(between) * (len(strings) - 1))
    spans = tuple(span for text in texts for span in text.spans)
    fillings = tuple(filling for text in texts for filling in text.fillings)
    return Text(between.join(strings), spans, fillings)


def is_list_of_texts(value: Value) -> bool:
    return isinstance(value, list) and all(isinstance(item, Text) for item in value)


def texts_in(value: Value) -> Iterator[Text]:
    """Yield the texts at any depth of a value."""
    if isinstance(value, Text):
        yield value
        return
    for item in value.values() if isinstance(value, dict) else value:
        yield from texts_in(item)


def variables_in(value: Value) -> set[str]:
    return {name for text in texts_in(value) for name in text.variables}


def without_spans(value: Value) -> Value:
    """Return another file's value without its lines, which mean nothing in this file."""
    if isinstance(value, Text):
        return replace(value, spans=())
    if isinstance(value, dict):
        return {key: without_spans(item) for key, item in value.items()}
    return list(map(without_spans, value))


def name_for(content: Content) -> str:
    """Return a variable's name for an expression, from the first names in it."""
    keys = [re.sub(r"\W", "", key).strip("_") for reference in content.references for key in reference.keys]
    own = [key for key in keys if key and key not in ("self", "cls", "this")]
    names = list(dict.fromkeys(own + [literal for literal in content.literals if literal.isidentifier()]))
    name = "_".join(names[:_MOST_NAMES])
    return name if name.isidentifier() else "value"


def value_at(value: Any, keys: Sequence[str]) -> Any:
    """Follow keys and indexes into a value. Raise KeyError at one that is not there."""
    for key in keys:
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, dict):
            value = value[key]
        else:
            raise KeyError(key)
    return value


def keys_of(name: str) -> list[str]:
    """Split a symbol such as `TABLE.rules[0]` into its names, keys and indexes."""
    return re.findall(r"[^.\[\]]+", name)
