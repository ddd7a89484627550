"""One rendering of a template: dotprompt's helpers, the limits, and the messages that come of it."""

import re
import secrets
from typing import Any

from dotpromptz_handlebars import HelperFn, HelperOptions

from promptreg.core.errors import suggest
from promptreg.core.message import Message, Picture
from promptreg.prompts.engines.javascript_values import as_json, member_of
from promptreg.prompts.engines.syntax import TemplateError
from promptreg.prompts.engines.template_limits import MAX_OUTPUT
from promptreg.prompts.sources import HISTORY

MAX_OPERATIONS = 200_000  # fewer than in Jinja, since each is slower
_ROLES = {"system": "system", "user": "user", "model": "assistant", "assistant": "assistant"}

Boundary = Message | Picture | None  # the start of a message, a picture, or the start of a section


class Rendering:
    """The state of one rendering: the marks that its helpers left in the text, and how far it has come.

    Marks hold a random key, so that no variable's value can pass for one.
    """

    def __init__(self) -> None:
        self._key = secrets.token_hex(16)
        self._marks: list[Boundary] = []
        self._operations = 0
        self._size = 0
        self._line = 1
        self._partial = ""

    @property
    def helpers(self) -> dict[str, HelperFn]:
        """The helpers by name. Those that start with $ are put into the template by `Program`."""
        return {
            "role": self._role,
            "history": lambda values, options: self._mark(HISTORY),
            "section": lambda values, options: self._mark(None),
            "media": self._media,
            "json": self._json,
            "ifEquals": lambda values, options: options.fn() if _same(*values) else options.inverse(),
            "unlessEquals": lambda values, options: options.inverse() if _same(*values) else options.fn(),
            "lookup": lambda values, options: member_of(*values),
            "log": lambda values, options: "",
            "$value": lambda values, options: values[0],
            "$length": lambda values, options: member_of(values[0], "length"),
            "$at": self._at,
            "$text": lambda values, options: self._spend(values[0]),
            "$print": lambda values, options: self._counted(options.fn()),
            "$indent": self._indent,
        }

    def error(self, problem: str) -> TemplateError:
        """Return an error at the tag that the rendering has reached."""
        return TemplateError(problem, self._line, self._partial or None)

    def messages(self, rendered: str) -> list[Message]:
        """Cut the text into messages. As in dotprompt, blank text is dropped, and other text keeps its spaces."""
        started: list[tuple[str, list[str | Picture]]] = [("user", [])]
        for index, piece in enumerate(re.split(f"<{self._key}:([0-9]+)>", rendered)):
            is_mark = index % 2 == 1
            part = self._marks[int(piece)] if is_mark else piece
            if isinstance(part, Message):
                started.append((part.role, []))
                if part is HISTORY:
                    started.append(("assistant", []))
            elif isinstance(part, Picture) or (part and part.strip()):
                started[-1][1].append(part)
        return [Message(role, parts) for role, parts in started if parts or role == HISTORY.role]

    def _mark(self, mark: Boundary) -> str:
        self._marks.append(mark)
        return f"<{self._key}:{len(self._marks) - 1}>"

    def _role(self, values: list[Any], options: HelperOptions) -> str:
        name = "" if values[0] is None else str(values[0])
        if name not in _ROLES:
            raise self.error(f'the role "{name[:40]}" is not supported. {suggest(name, ("system", "user", "model"))}')
        return self._mark(Message(_ROLES[name], []))

    def _media(self, values: list[Any], options: HelperOptions) -> str:
        url = options.hash.get("url")
        kind = options.hash.get("contentType")
        if not url or not isinstance(url, str):
            raise self.error("{{media}} has no url. Give the case that variable, or put the tag inside {{#if}}.")
        picture = Picture(str(url))
        if not kind and picture.inline:
            kind = picture.inline[0]
        if kind and not str(kind).startswith("image/"):
            raise self.error(f'media of type "{kind}" is not supported. Use a picture, or test it under `apps`.')
        try:
            str(picture)
        except ValueError:
            raise self.error("the data: URL of this {{media}} is not base64. Use file:// for a picture.") from None
        self._spend(len(url))
        return self._mark(picture)

    def _json(self, values: list[Any], options: HelperOptions) -> str:
        return self._counted(as_json(values[0], options.hash.get("indent")))

    def _indent(self, values: list[Any], options: HelperOptions) -> str:
        """Indent a partial's text as its tag is indented."""
        text = options.fn()
        self._spend(len(values[0]) * text.count("\n"))
        return re.sub(r"(?m)^(?!\Z)", values[0], text)

    def _at(self, values: list[Any], options: HelperOptions) -> None:
        """Note the line and the partial of the tag that comes next."""
        self._line, self._partial = values
        self._spend(0)

    def _counted(self, text: str) -> str:
        self._spend(len(text))
        return text

    def _spend(self, characters: int) -> None:
        self._operations += 1
        self._size += characters
        if self._operations > MAX_OPERATIONS:
            raise self.error(f"the template takes more than {MAX_OPERATIONS:,} steps. Loop or include less.")
        if self._size > MAX_OUTPUT:
            raise self.error(f"the template makes more than {MAX_OUTPUT:,} characters. Shorten it.")


def _same(left: Any, right: Any) -> bool:
    """Compare as JavaScript's === does: true is not 1, and a list or mapping equals only itself."""
    if isinstance(left, bool | list | dict) or isinstance(right, bool):
        return left is right
    return bool(left == right)
