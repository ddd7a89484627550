"""A prompt's text, ready to render: today's, or the one in a baseline."""

import contextlib
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from promptreg.core.data import as_text, fingerprint
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import PromptText
from promptreg.core.message import Message
from promptreg.core.schema import Syntax
from promptreg.prompts.engines.syntax import Renderer, TemplateError, analyse, single_brace_names
from promptreg.prompts.pictures import with_pictures
from promptreg.prompts.sources import HISTORY, MessagePlace, Render, dialect_named

_EXCERPT_SIZES = (24, 16, 10, 6)  # a long excerpt is the surest, but may span two literals
_SHORTEST_EXCERPT = 5  # without its spaces; a shorter one is found anywhere


@dataclass(frozen=True)
class Places:
    """Where a prompt's parts stand in the files, for errors and for blame.

    `params` has the places of a dialect's options too. `source` has the lines of a file of code, in which one line of
    text may be written in several pieces. `imported` has the lines of the files from which that code takes constants.
    """

    path: str
    messages: list[MessagePlace] = field(default_factory=list)
    partials: dict[str, str] = field(default_factory=dict)
    params: dict[str, tuple[str, int]] = field(default_factory=dict)
    syntax: tuple[str, int] = ("", 1)
    source: Sequence[str] = ()
    imported: dict[str, list[str]] = field(default_factory=dict)

    def line(self, message: int, offset: int) -> int:
        """Return the file's line for a line of a message. Both `message` and `offset` count from 0."""
        place = self.messages[message] if message < len(self.messages) else MessagePlace()
        if place.lines:
            return place.lines[min(offset, len(place.lines) - 1)]
        return place.text_line + (offset if place.is_block else 0)

    def place_of_change(self, line: int, old: str, new: str) -> tuple[str, int]:
        """Return the file and line of code with the change from `old` to `new`, a line of text that starts on `line`.

        That is the line with the longest excerpt of `new` around its first difference, or else with its word there.
        """
        at = _first_difference(old, new)
        own = [(self.path, number, code) for number, code in enumerate(self.source, 1)]
        above = own[: line - 1]
        from_line_on = own[line - 1 :]
        for excerpt in _excerpts(new, at):
            for path, number, code in from_line_on + above + self.imported_lines():
                if excerpt in code:
                    return path, number
        word = next((match[0] for match in re.finditer(r"\w+", new) if match.end() > at), None)
        for path, number, code in from_line_on:
            if word in re.findall(r"\w+", code):
                return path, number
        return self.path, line

    def imported_lines(self) -> list[tuple[str, int, str]]:
        """Return the path, number and code of each line of the imported files."""
        return [(path, number, code) for path, lines in self.imported.items() for number, code in enumerate(lines, 1)]

    def located(self, error: TemplateError, message: int) -> ProjectError:
        """Return a template's error with the file and line at which it stands."""
        if error.partial:
            return ProjectError(f"{self.partials.get(error.partial, error.partial)}:{error.line}: {error}")
        return ProjectError(f"{self.path}:{self.line(message, error.line - 1)}: {error}")


def _first_difference(old: str, new: str) -> int:
    for index, (before, after) in enumerate(zip(old, new, strict=False)):
        if before != after:
            return index
    return min(len(old), len(new) - 1)


def _excerpts(text: str, at: int) -> Iterator[str]:
    """Yield the excerpts of a text that hold the character at `at`, the longest first."""
    for size in _EXCERPT_SIZES:
        for start in range(max(0, at - size + 1), at + 1):
            excerpt = text[start : start + size]
            if len(excerpt.strip()) >= _SHORTEST_EXCERPT:
                yield excerpt


class Template:
    """A prompt's text, which turns a case's variables into messages."""

    def __init__(self, text: PromptText, places: Places) -> None:
        self.text = text
        self.places = places
        self.dialect = None if text.template in get_args(Syntax) else dialect_named(text.template)
        self._sources = ["\n".join(message.content) for message in text.messages]
        self._partials = {name: "\n".join(lines) for name, lines in text.partials.items()}

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.text)

    @functools.cached_property
    def variables(self) -> frozenset[str]:
        """The variables that the text names."""
        if self.dialect:
            with self._locating():
                return self.dialect.variables(self.text)
        sources = [*self._sources, *self._partials.values()]
        return frozenset(name for source in sources for name in analyse(source, self.text.template).variables)

    @property
    def is_text(self) -> bool:
        """Whether the prompt is one text without roles."""
        return self.text.messages[0].role == "text" and not self.dialect

    @property
    def inputs(self) -> frozenset[str]:
        """The variables that reach the model: a text prompt is followed by `input` without naming it."""
        return self.variables | {"input"} if self.is_text else self.variables

    def ignores(self, variables: Mapping[str, Any]) -> bool:
        """Return whether none of the variables would reach the model, with no error to say so.

        A text prompt can be sent alone and a dialect forgives a missing variable, so a wrong name goes unseen.
        """
        is_forgiving = self.is_text or bool(self.dialect and self.inputs)
        return is_forgiving and bool(variables) and self.inputs.isdisjoint(variables)

    def render(self, variables: Mapping[str, Any], history: Sequence[Message] = ()) -> list[Message]:
        """Return the messages. The history goes where the prompt says, or else before a final user message."""
        with self._locating():
            messages = with_pictures(self._render(variables), variables)
        return _with_history(messages, history)

    @contextlib.contextmanager
    def _locating(self) -> Iterator[None]:
        try:
            yield
        except TemplateError as error:
            raise self.places.located(error, error.message) from None

    @functools.cached_property
    def _render(self) -> Render:
        if self.dialect:
            return self.dialect.compile(self.text)
        return functools.partial(self._fill, Renderer(self.text.template, self._partials))

    def _fill(self, renderer: Renderer, variables: Mapping[str, Any]) -> list[Message]:
        """Render a prompt in promptreg's own syntax. A text without roles is followed by `input`, unless it uses it."""
        messages = []
        for index, (message, source) in enumerate(zip(self.text.messages, self._sources, strict=True)):
            try:
                self._refuse_single_braces(source, variables)
                messages.append(Message(message.role, [renderer.render(source, variables)]))
            except TemplateError as error:
                error.message = index
                raise
        if not self.is_text:
            return messages
        if "input" not in variables or "input" in self.variables:
            return [Message("user", messages[0].parts)]
        return [Message("system", messages[0].parts), Message("user", [as_text(variables["input"])])]

    def _refuse_single_braces(self, source: str, variables: Mapping[str, Any]) -> None:
        """Refuse `{name}` for a variable of the case, which Jinja would send as it is."""
        if self.text.template != "jinja":
            return
        for partial, text in ((None, source), *self._partials.items()):
            for name, line in single_brace_names(text).items():
                if name in variables:
                    remedy = f"Write {{{{ {name} }}}}, or set `template: format`."
                    raise TemplateError(f"{{{name}}} is not filled in by Jinja. {remedy}", line, partial)


def _with_history(messages: list[Message], history: Sequence[Message]) -> list[Message]:
    if HISTORY in messages:
        filled: list[Message] = []
        for message in messages:
            filled += history if message == HISTORY else [message]
        return filled
    if messages and messages[-1].role == "user":
        return [*messages[:-1], *history, messages[-1]]
    return [*messages, *history]
