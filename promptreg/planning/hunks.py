"""An edit as separate hunks, any subset of which can be applied to the blessed prompt."""

import contextlib
import json
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from promptreg.data import fingerprint
from promptreg.errors import ProjectError
from promptreg.formats.baseline import PromptText, TextMessage
from promptreg.formats.run import Hunk
from promptreg.project.template import Places, Template
from promptreg.project.variant import Variant
from promptreg.text import line_matcher


class _Line(NamedTuple):
    """A line of text, or the start of a message with the role `text`."""

    text: str
    starts_message: bool = False


class _Splice(NamedTuple):
    """`document` is a partial's name, or None for the messages."""

    document: str | None
    start: int
    end: int
    lines: list[_Line]


class _Setting(NamedTuple):
    field: str
    key: str


def _settings(text: PromptText) -> dict[_Setting, Any]:
    return {
        _Setting(field, key): value for field in ("params", "options") for key, value in getattr(text, field).items()
    }


def _flattened(text: PromptText) -> dict[str | None, list[_Line]]:
    messages = [
        line for message in text.messages for line in (_Line(message.role, True), *map(_Line, message.content))
    ]  # fmt: skip
    return {None: messages} | {name: list(map(_Line, lines)) for name, lines in text.partials.items()}


def _shown(lines: list[_Line]) -> list[str]:
    return [f"{line.text}:" if line.starts_message else line.text for line in lines]


def _blocks(old: list[_Line], new: list[_Line]) -> Iterator[tuple[int, int, int, int]]:
    """The changed blocks, line by line where each line can stand alone."""
    for action, a, a_end, b, b_end in line_matcher(old, new).get_opcodes():
        tied = any(line.starts_message or "{%" in line.text for line in (*old[a:a_end], *new[b:b_end]))
        if action != "equal" and tied:
            yield a, a_end, b, b_end
        elif action != "equal":
            for step in range(max(a_end - a, b_end - b)):
                yield min(a + step, a_end), min(a + step + 1, a_end), min(b + step, b_end), min(b + step + 1, b_end)


class Edit:
    def __init__(self, old: PromptText, today: Variant) -> None:
        self._old = old
        self._new = (new := today.template)
        self._today = today
        self.hunks: list[Hunk] = []
        self._changes: list[_Splice | _Setting | None] = []  # of lines, of a setting, or of the template's syntax
        before = _flattened(old)
        for name, lines in _flattened(new.text).items():
            for a, a_end, b, b_end in _blocks(before[name], lines) if name in before else ():
                path, line = (new.places.partials[name], b + 1) if name else (new.places.path, self._line(b))
                removed = _shown(before[name][a:a_end])
                added = _shown(lines[b:b_end])
                line = line if name or not added else new.places.line_of_change(line, "".join(removed), added[0])
                self.hunks.append(Hunk(path=path, line=line, removed=removed, added=added))
                self._changes.append(_Splice(name, a, a_end, lines[b:b_end]))
        was = _settings(old)
        now = _settings(new.text)
        for setting in sorted({*was, *now}):
            if fingerprint(was.get(setting)) != fingerprint(now.get(setting)):
                path, line = new.places.params.get(setting.key, (new.places.path, 1))
                removed, added = (
                    [f"{setting.key}: {json.dumps(side[setting], ensure_ascii=False)}"] if setting in side else []
                    for side in (was, now)
                )
                self.hunks.append(Hunk(path=path, line=line, removed=removed, added=added))
                self._changes.append(setting)
        if old.template != new.text.template:
            (path, line), removed, added = (
                new.places.syntax,
                *([f"template: {text.template}"] for text in (old, new.text)),
            )
            self.hunks.append(Hunk(path=path, line=line, removed=removed, added=added))
            self._changes.append(None)

    def variant(self, chosen: Collection[int]) -> Variant | None:
        """None too for a new syntax without its rewritten placeholders, which is no fault of either hunk."""
        variant = self._today.with_text(text) if (text := self.apply(chosen)) else None
        with contextlib.suppress(ProjectError):
            shared = Template(self._old, Places("")).variables & self._new.variables
            return variant if variant and shared <= variant.template.variables else None
        return None

    def _line(self, flat: int) -> int:
        places = self._new.places
        lines = [
            line
            for index, message in enumerate(self._new.text.messages)
            for line in (
                places.messages[index].role_line,
                *(places.line(index, at) for at in range(len(message.content))),
            )
        ]
        return lines[min(flat, len(lines) - 1)]

    def apply(self, chosen: Collection[int]) -> PromptText | None:
        """The blessed prompt with these hunks; None when they leave no message to start with."""
        documents = _flattened(self._new.text) | _flattened(self._old)
        settings = _settings(self._old)
        syntax = self._old.template
        for index in sorted(chosen, reverse=True):  # from the end, so that earlier positions still hold
            change = self._changes[index]
            if isinstance(change, _Splice):
                documents[change.document][change.start : change.end] = change.lines
            elif change is None:
                syntax = self._new.text.template
            elif change in (now := _settings(self._new.text)):
                settings[change] = now[change]
            else:
                del settings[change]
        messages: list[TextMessage] = []
        for line in documents.pop(None):
            if line.starts_message:
                messages.append(TextMessage(role=line.text, content=[]))
            elif messages:
                messages[-1].content.append(line.text)
        params, options = (
            {key: value for (field, key), value in sorted(settings.items()) if field == wanted}
            for wanted in ("params", "options")
        )
        partials = {str(name): [line.text for line in lines] for name, lines in documents.items()}
        return (
            PromptText(template=syntax, messages=messages, partials=partials, params=params, options=options)
            if messages
            else None
        )
