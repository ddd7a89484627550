"""Rendering a `.prompty` file, as a baseline stores it, with a case's variables."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from promptreg.core.data import as_text, plain
from promptreg.core.formats.baseline import PromptText
from promptreg.core.message import Message, Picture, pictures_in
from promptreg.prompts.engines.syntax import TemplateError
from promptreg.prompts.sources import HISTORY
from promptreg.prompts.sources.prompty.engines import ENGINES
from promptreg.prompts.sources.prompty.marks import BANG, COLON, ROLES, SLOT, unmarked
from promptreg.prompts.sources.prompty.references import from_environment

_ROLE_LINE = re.compile(rf"(?i)#?\s*({ROLES})(\[\w+\s*=.*\])?\s*{COLON}")
_NO_ROLE = {1: "developer", 2: "function"}  # each version's library takes this one for ordinary text
_PICTURE = re.compile(rf"{BANG}\[(?:\[picture \w+\]|[^\]])*+\]\((.*?)\)")
_SLOT = re.compile(rf"{SLOT}([^{SLOT}]*){SLOT}")


class Prompty:
    """A compiled `.prompty` file. Its text is rendered first, and then cut into messages at its role lines."""

    def __init__(self, text: PromptText) -> None:
        self._options = text.options
        self._version: int = text.options.get("version", 1)
        self._kinds: dict[str, str] = text.options.get("kinds", {})
        self._lines = text.messages[0].content
        engine = text.options.get("engine", "jinja2")
        # Version 1 lets Jinja drop the last line break, and a role line needs one.
        ending = "" if (self._version, engine) == (1, "jinja2") else "\n"
        self._body = ENGINES[engine]("\n".join(self._lines) + ending)
        self.variables: frozenset[str] = self._body.variables | frozenset(self._kinds)

    def render(self, variables: Mapping[str, Any]) -> list[Message]:
        values = self._values(variables)
        slots = {name: f"{SLOT}{name}{SLOT}" for name in self._kinds}
        text = self._body.render(values | slots)
        messages: list[Message] = []
        for role, content in self._by_role(text):
            if self._version == 2:
                self._add(messages, role, unmarked(content).strip("\n"), values)
            elif content.strip():
                messages.append(Message(role, self._parts(content.strip(), values)))
        for name, kind in self._kinds.items():
            if kind == "thread" and SLOT not in text:  # with no place of its own, it goes last
                messages += self._thread(name, values, messages)
        if messages in ([], [HISTORY]):
            raise TemplateError("the template makes no message. Give its variables in the case.")
        return messages

    def _values(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        """Return the case's variables over the file's defaults, with those from the environment looked up."""
        given: dict[str, Any] = plain(dict(variables))
        if re.search(f"[{COLON}{BANG}{SLOT}]", as_text(given)):
            raise TemplateError("a variable holds one of the non-characters U+FDD0 to U+FDD2. Remove it.")
        defaults = self._options.get("defaults", {})
        values = defaults | given
        # Only what the prompt itself takes from the environment: another `${env:…}` in a case is mere text.
        for name, written in (*defaults.items(), *self._options.get("environment", {}).items()):
            if name in values and values[name] == written:
                values[name] = from_environment(values[name])
        for name in self._options.get("required", ()):
            if name not in values:
                raise self._error(f'the required input "{name}" is not given. Add it to the case.', name)
        return dict(values)

    def _error(self, problem: str, near: str) -> TemplateError:
        """Return an error at the first line that holds `near`, since rendered text has no lines of the file."""
        numbers = (number for number, line in enumerate(self._lines, 1) if near in line)
        return TemplateError(problem, next(numbers, 1))

    def _by_role(self, text: str) -> Iterator[tuple[str, str]]:
        """Yield each role and the text below its line. What stands above the first is the system's."""
        lines = text.splitlines() if self._version == 2 else text.split("\n")
        role = "system"
        content = list[str]()
        for number, line in enumerate(lines, 1):
            can_be_role = self._version == 2 or number < len(lines)  # version 1 needs a line break after it
            start = _ROLE_LINE.fullmatch(line.strip()) if can_be_role else None
            if not start or start[1].lower() == _NO_ROLE[self._version]:
                content.append(line)
                continue
            if content:
                yield role, "\n".join(content)
            role = start[1].lower()
            content = []
            if role == "function":
                remedy = 'Give the result of a tool in a case\'s "history".'
                raise self._error(f'the role "function" is not supported. {remedy}', f"{start[1]}:")
            if start[2] and self._options.get("sends_attributes"):
                remedy = "Remove them, or remove `strict: false`."
                raise self._error(f"sending the attributes of a role is not supported. {remedy}", f"{start[1]}[")
        if content:
            yield role, "\n".join(content)

    def _parts(self, content: str, values: dict[str, Any]) -> list[str | Picture]:
        """Split a message of version 1 into text and pictures, which it writes as Markdown does."""
        parts: list[str | Picture] = []
        for index, piece in enumerate(_PICTURE.split(content)):
            is_picture = index % 2 == 1
            if is_picture:
                parts.append(self._picture(unmarked(piece), values, "!["))
            elif piece.strip():
                parts.append(unmarked(piece).strip())
        return parts

    def _picture(self, written: str, values: dict[str, Any], near: str) -> Picture:
        """Return the picture that a text stands for: one of the case's own, or a URL."""
        own = next((text for text in pictures_in(values) if written.startswith(text)), None)
        if own:
            return Picture(str(own))
        url = written.strip().partition(" ")[0]
        if not url.startswith(("http://", "https://", "data:")):
            problem = f'a picture given as a path ("{url[:80]}") is not supported' if url else "a picture is not given"
            raise self._error(f"{problem}. Make it a variable, and give that in the case as file://PATH.", near)
        return Picture(url)

    def _add(self, messages: list[Message], role: str, content: str, values: dict[str, Any]) -> None:
        """Add a message of version 2, which is cut in two where a thread or a picture stands."""
        pieces = _SLOT.split(content)
        if len(pieces) == 1:
            messages.append(Message(role, [content]))
            return
        for index, piece in enumerate(pieces):
            is_text = index % 2 == 0
            if is_text:
                if piece.strip():
                    messages.append(Message(role, [piece.strip()]))
            elif piece not in self._kinds:
                raise TemplateError("a thread or a picture is changed by the template. Write it as a bare variable.")
            elif self._kinds[piece] == "thread":
                messages += self._thread(piece, values, messages)
            else:
                picture = self._picture(as_text(values.get(piece) or ""), values, piece)
                earlier = messages.pop().parts if messages and messages[-1].role == "user" else []
                messages.append(Message("user", [*earlier, picture]))

    def _thread(self, name: str, values: dict[str, Any], before: list[Message]) -> list[Message]:
        """Return the messages of a thread variable and, after the first thread, the place of the case's history."""
        try:
            thread = [Message.from_dict({"role": "user", **message}) for message in values.get(name) or []]
            is_sound = all(isinstance(part, str | Picture) for message in thread for part in message.parts)
        except (KeyError, TypeError, AttributeError):
            is_sound = False
        if not is_sound:
            raise self._error(f'"{name}" is a thread. Give it as a list of messages with "role" and "content".', name)
        return thread if HISTORY in before else [*thread, HISTORY]
