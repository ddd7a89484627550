"""An edit of a prompt as separate hunks, any of which can be applied to the older text."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from promptreg.core.data import fingerprint, sorted_keys
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import PromptText, TextMessage
from promptreg.core.formats.run import Hunk
from promptreg.prompts.engines.syntax import TemplateError
from promptreg.prompts.template import Places, Template
from promptreg.targets.hunks.change import Change
from promptreg.targets.hunks.line_blocks import Block, changed_blocks, line_by_line

_SETTINGS = ("params", "options")  # the fields of a prompt's text that hold settings by key


class TextLine(NamedTuple):
    """A line of a prompt, or the start of a message whose role is `text`."""

    text: str
    starts_message: bool = False


@dataclass(frozen=True, eq=False)
class LinesChange(Change):
    """A hunk that puts `lines` in the place of the lines from `start` to `end`, in a partial or else the messages.

    `new_start` is where those lines start in the newer text.
    """

    partial: str | None
    start: int
    end: int
    lines: list[TextLine]
    new_start: int
    old_lines: list[TextLine]  # those that it replaces

    def parts(self) -> list[Change]:
        if any(line.starts_message for line in (*self.old_lines, *self.lines)):
            return [self]
        whole = Block(0, len(self.old_lines), 0, len(self.lines))
        return [self._part(block) for block in line_by_line(self.shown.removed, self.shown.added, whole)]

    def only_adding(self) -> Change:
        return replace(self, start=self.end, old_lines=[])

    def _part(self, block: Block) -> "LinesChange":
        """Return the hunk for a block, whose places count from the start of this hunk."""
        old_lines = self.old_lines[block.start : block.end]
        lines = self.lines[block.new_start : block.new_end]
        line = self.shown.line + block.new_start
        shown = Hunk(path=self.shown.path, line=line, removed=_shown(old_lines), added=_shown(lines))
        start = self.start + block.start
        end = self.start + block.end
        return LinesChange(shown, self.partial, start, end, lines, self.new_start + block.new_start, old_lines)


@dataclass(frozen=True, eq=False)
class SettingChange(Change):
    """A hunk that sets, adds or removes one key of `params` or `options`."""

    field: str
    key: str


@dataclass(frozen=True, eq=False)
class SyntaxChange(Change):
    """A hunk that changes the template's syntax."""


def text_changes(old: PromptText, new: Template) -> list[Change]:
    """Return the hunks between two texts, each with its place in the newer one's files."""
    changes = [*_changed_lines(old, new), *_changed_settings(old, new)]
    if old.template != new.text.template:
        path, line = new.places.syntax
        shown = Hunk(
            path=path, line=line, removed=[f"template: {old.template}"], added=[f"template: {new.text.template}"]
        )
        changes.append(SyntaxChange(shown))
    return changes


def with_text_changes(old: PromptText, new: PromptText, changes: Sequence[Change]) -> PromptText | None:
    """Return the older text with some of the hunks, or None if that is no prompt which could stand for the two."""
    documents = documents_of(new) | documents_of(old)  # a hunk may include a partial that only the newer text has
    of_lines = [change for change in changes if isinstance(change, LinesChange)]
    of_lines.sort(key=lambda change: (change.start, change.end, change.new_start))
    for change in reversed(of_lines):  # from the end, so that earlier positions still hold
        documents[change.partial][change.start : change.end] = change.lines
    messages = _messages(documents.pop(None))
    if not messages:
        return None
    has_new_syntax = any(isinstance(change, SyntaxChange) for change in changes)
    text = PromptText(
        template=new.template if has_new_syntax else old.template,
        messages=messages,
        partials={str(name): [line.text for line in lines] for name, lines in documents.items()},
        params=_with_settings(old, new, "params", changes),
        options=_with_settings(old, new, "options", changes),
    )
    return text if _keeps_variables(text, old, new) else None


def documents_of(text: PromptText) -> dict[str | None, list[TextLine]]:
    """Return the lines of each partial by its name, and those of all messages together under None."""
    messages = []
    for message in text.messages:
        messages.append(TextLine(message.role, starts_message=True))
        messages += map(TextLine, message.content)
    partials: dict[str | None, list[TextLine]] = {
        name: list(map(TextLine, lines)) for name, lines in text.partials.items()
    }
    return {None: messages} | partials


def _messages(lines: list[TextLine]) -> list[TextMessage]:
    messages = []
    for line in lines:
        if line.starts_message:
            messages.append(TextMessage(role=line.text, content=[]))
        elif messages:
            messages[-1].content.append(line.text)
    return messages


def _keeps_variables(text: PromptText, old: PromptText, new: PromptText) -> bool:
    """True if a text parses, and still has the variables that both sides have.

    A new syntax without its rewritten placeholders loses them, and that is no fault of either hunk.
    """

    def variables(of: PromptText) -> frozenset[str]:
        return Template(of, Places("")).variables

    try:
        return variables(old) & variables(new) <= variables(text)
    except (ProjectError, TemplateError):
        return False


def _changed_lines(old: PromptText, new: Template) -> Iterator[LinesChange]:
    old_documents = documents_of(old)
    message_lines = _lines_in_file(new)
    for partial, new_lines in documents_of(new.text).items():
        if partial not in old_documents:
            continue  # the hunk that includes it stands for it
        old_lines = old_documents[partial]
        for start, end, new_start, new_end in _blocks(old_lines, new_lines):
            lines = new_lines[new_start:new_end]
            removed = _shown(old_lines[start:end])
            added = _shown(lines)
            if partial:
                path = new.places.partials.get(partial, partial)
                line = new_start + 1
            else:
                path = new.places.path
                line = message_lines[min(new_start, len(message_lines) - 1)]
                if added:
                    path, line = new.places.place_of_change(line, "".join(removed), added[0])
            shown = Hunk(path=path, line=line, removed=removed, added=added)
            yield LinesChange(shown, partial, start, end, lines, new_start, old_lines[start:end])


def _lines_in_file(template: Template) -> list[int]:
    """Return the number that each line of the messages has in the prompt's file."""
    places = template.places
    numbers = []
    for index, message in enumerate(template.text.messages):
        numbers.append(places.messages[index].role_line if index < len(places.messages) else 1)
        numbers += (places.line(index, offset) for offset in range(len(message.content)))
    return numbers


def _blocks(old: list[TextLine], new: list[TextLine]) -> Iterator[Block]:
    """Yield each changed block.

    Each line is a block of its own, unless the start of a message or a template's tag ties it to its neighbours.
    """
    old_texts = _shown(old)
    new_texts = _shown(new)
    last_end = 0
    for changed in changed_blocks(old, new):
        aligned = _aligned(old, new, changed) if changed.start > last_end else changed
        last_end = aligned.end
        for block in _by_message(old, new, aligned):
            touched = [*old[block.start : block.end], *new[block.new_start : block.new_end]]
            if any(line.starts_message or "{%" in line.text for line in touched):
                yield block
            else:
                yield from line_by_line(old_texts, new_texts, block)


def _aligned(old: list[TextLine], new: list[TextLine], block: Block) -> Block:
    """Return a block of added or removed messages so that it starts with its first one's role.

    A diff may take that role for the unchanged one, and end the block with the role of the next message instead.
    """
    start, end, new_start, new_end = block
    role = old[start - 1]
    adds = start == end and new[new_end - 1] == role
    removes = new_start == new_end and old[end - 1] == role
    if role.starts_message and (adds or removes):
        return Block(start - 1, end - 1, new_start - 1, new_end - 1)
    return block


def _by_message(old: list[TextLine], new: list[TextLine], block: Block) -> list[Block]:
    """Cut a block that ends with whole added or removed messages into the lines before them, and each exchange."""
    start, end, new_start, new_end = block
    if not all(line.starts_message for line in (*old[end : end + 1], *new[new_end : new_end + 1])):
        return [block]
    removed = _starts_of_exchanges(old, start, end)
    added = _starts_of_exchanges(new, new_start, new_end)
    if added and not removed:
        exchanges = [Block(end, end, *span) for span in itertools.pairwise([*added, new_end])]
        return [Block(start, end, new_start, added[0]), *exchanges]
    if removed and not added:
        exchanges = [Block(*span, new_end, new_end) for span in itertools.pairwise([*removed, end])]
        return [Block(start, removed[0], new_start, new_end), *exchanges]
    return [block]


def _starts_of_exchanges(lines: list[TextLine], start: int, end: int) -> list[int]:
    """Return the places of the first message among some lines, and of each later one that is the user's."""
    messages = [place for place in range(start, end) if lines[place].starts_message]
    return messages[:1] + [place for place in messages[1:] if lines[place].text == "user"]


def _shown(lines: list[TextLine]) -> list[str]:
    return [f"{line.text}:" if line.starts_message else line.text for line in lines]


def _changed_settings(old: PromptText, new: Template) -> Iterator[SettingChange]:
    for field in sorted(_SETTINGS):
        before = getattr(old, field)
        after = getattr(new.text, field)
        for key in sorted({*before, *after}):
            if fingerprint(before.get(key)) != fingerprint(after.get(key)):
                path, line = new.places.params.get(key, (new.places.path, 1))
                shown = Hunk(path=path, line=line, removed=_as_lines(before, key), added=_as_lines(after, key))
                yield SettingChange(shown, field, key)


def _as_lines(settings: dict[str, Any], key: str) -> list[str]:
    return [f"{key}: {json.dumps(settings[key], ensure_ascii=False)}"] if key in settings else []


def _with_settings(old: PromptText, new: PromptText, field: str, changes: Sequence[Change]) -> dict[str, Any]:
    settings = dict(getattr(old, field))
    newer = getattr(new, field)
    for change in changes:
        if isinstance(change, SettingChange) and change.field == field:
            settings.pop(change.key, None)
            if change.key in newer:
                settings[change.key] = newer[change.key]
    return sorted_keys(settings)
