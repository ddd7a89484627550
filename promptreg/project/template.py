"""A prompt's text, ready to render: today's, or the one in a baseline."""

import contextlib
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from promptreg.core.message import Message
from promptreg.data import as_text, fingerprint
from promptreg.errors import ProjectError
from promptreg.formats.baseline import PromptText
from promptreg.project.pictures import with_pictures
from promptreg.project.sources import HISTORY, MessagePlace, Render, dialect_named
from promptreg.project.syntax import Renderer, TemplateError, analyse, single_brace_names
from promptreg.schema import Syntax


@dataclass(frozen=True)
class Places:
    """Where a prompt's parts stand in the files, for errors and for blame. `params` has its options' places too.

    `source` has the lines of a file in which one line of text may be written in several pieces.
    """

    path: str
    messages: list[MessagePlace] = field(default_factory=list)
    partials: dict[str, str] = field(default_factory=dict)
    params: dict[str, tuple[str, int]] = field(default_factory=dict)
    syntax: tuple[str, int] = ("", 1)
    source: Sequence[str] = ()

    def line(self, message: int, offset: int) -> int:
        place = self.messages[message] if message < len(self.messages) else MessagePlace()
        if place.lines:
            return place.lines[min(offset, len(place.lines) - 1)]
        return place.text_line + (offset if place.is_block else 0)

    def line_of_change(self, line: int, old: str, new: str) -> int:
        """The line that holds the longest run of `new` around its first difference, or else its word there."""
        at = next(
            (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new) - 1)
        )
        numbers = [*range(line, len(self.source) + 1), *range(1, min(line, len(self.source) + 1))]
        runs = (new[start : start + size] for size in (24, 16, 10, 6) for start in range(max(0, at - size + 1), at + 1))
        word = next((match[0] for match in re.finditer(r"\w+", new) if match.end() > at), None)
        by_run = (
            number for run in runs if len(run.strip()) > 4 for number in numbers if run in self.source[number - 1]
        )
        by_word = (
            number for number in numbers if number >= line and word in re.findall(r"\w+", self.source[number - 1])
        )
        return next(by_run, None) or next(by_word, line)

    def located(self, error: TemplateError, message: int) -> ProjectError:
        if error.partial:
            return ProjectError(f"{self.partials.get(error.partial, error.partial)}:{error.line}: {error}")
        return ProjectError(f"{self.path}:{self.line(message, error.line - 1)}: {error}")


class Template:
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
        if self.dialect:
            with self._locating():
                return self.dialect.variables(self.text)
        sources = [*self._sources, *self._partials.values()]
        return frozenset(name for source in sources for name in analyse(source, self.text.template).variables)

    @property
    def is_text(self) -> bool:
        return self.text.messages[0].role == "text" and not self.dialect

    @property
    def inputs(self) -> frozenset[str]:
        """The variables that reach the model: a text prompt is followed by `input` without naming it."""
        return self.variables | {"input"} if self.is_text else self.variables

    def ignores(self, variables: Mapping[str, Any]) -> bool:
        """A text prompt can be sent alone and a dialect forgives a missing variable, so a wrong name goes unseen."""
        return bool((self.is_text or (self.dialect and self.inputs)) and variables) and self.inputs.isdisjoint(
            variables
        )

    def render(self, variables: Mapping[str, Any], history: Sequence[Message] = ()) -> list[Message]:
        """The history goes where the prompt says, or else before a final user message."""
        with self._locating():
            messages = with_pictures(self._render(variables), variables)
        if HISTORY in messages:
            return [new for message in messages for new in (history if message == HISTORY else [message])]
        end = len(messages) - bool(messages and messages[-1].role == "user")
        return [*messages[:end], *history, *messages[end:]]

    @contextlib.contextmanager
    def _locating(self) -> Iterator[None]:
        try:
            yield
        except TemplateError as error:
            raise self.places.located(error, error.message) from None

    @functools.cached_property
    def _render(self) -> Render:
        return (
            self.dialect.compile(self.text)
            if self.dialect
            else functools.partial(self._fill, Renderer(self.text.template, self._partials))
        )

    def _fill(self, renderer: Renderer, variables: Mapping[str, Any]) -> list[Message]:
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
        if self.text.template != "jinja":
            return
        for partial, text in ((None, source), *self._partials.items()):
            for name, line in single_brace_names(text).items():
                if name in variables:
                    remedy = f"Write {{{{ {name} }}}}, or set `template: format`."
                    raise TemplateError(f"{{{name}}} is not filled in by Jinja. {remedy}", line, partial)
