"""From symbols to a prompt: its messages, its template syntax, and the line on which each line of it stands."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from promptreg.errors import ProjectError
from promptreg.formats.baseline import TextMessage
from promptreg.project.config import CONFIG_NAME
from promptreg.project.documents import line_of
from promptreg.project.sources import Draft, MessagePlace
from promptreg.project.symbols.values import Symbols, Text, Value
from promptreg.schema import PromptEntry, PromptFile

_ROLES = {
    "system": "system",
    "developer": "developer",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
}


def draft_of(symbols: Symbols, entry: PromptEntry) -> Draft:
    texts = list(_messages(symbols, entry.symbol))
    has_variables = any(text.pieces[1:] for _, text in texts)
    # What an f-string leaves is sent as it is, unless the entry says that the code fills it in again.
    syntax = (entry.template if entry.template != "none" else None) or "jinja" if has_variables else None
    messages = []
    places = []
    for role, text in texts:
        source = _as_template(text, syntax, escaped=syntax != entry.template) if syntax else text.text
        lines = _source_lines(text, symbols.lines)
        messages.append(TextMessage(role=role, content=source.split("\n")))
        places.append(MessagePlace(lines[0], lines[0], lines=lines))
    return Draft(PromptFile(template=syntax), {}, messages, places)


def _messages(symbols: Symbols, symbol: Any) -> Iterator[tuple[str, Text]]:
    by_role = symbol if isinstance(symbol, dict) else {"text": symbol}
    for role, name in by_role.items():
        if not isinstance(name, str) or (role not in _ROLES and by_role is symbol):
            raise ProjectError(
                f'{CONFIG_NAME}:{line_of(symbol, role)}: "symbol" is a name, or one a role, such as user.'
            )
        value = symbols.value(name)
        where = f"{symbols.path}:{symbols.names().get(name, 1)}"
        if isinstance(value, Text) and value.text.strip():
            yield _ROLES.get(role, role), value
        elif role == "text" and (chat := as_chat(value)):
            yield from chat
        else:
            raise ProjectError(
                f"{where}: {name} is empty, or is neither a text nor a list of messages. Name one that is."
            )


def as_chat(value: Value) -> list[tuple[str, Text]]:
    """Messages as mappings with a role and a content, or as pairs of the two. Empty for anything else."""
    chat = []
    for item in value if isinstance(value, list) else []:
        is_message = isinstance(item, dict) and item.keys() == {"role", "content"}
        pair = [item["role"], item["content"]] if is_message else item
        if not (
            isinstance(pair, list)
            and len(pair) == 2
            and all(isinstance(part, Text) for part in pair)
            and pair[0].text in _ROLES
        ):
            return []
        chat.append((_ROLES[pair[0].text], pair[1]))
    return chat


def _as_template(text: Text, syntax: str, *, escaped: bool) -> str:
    literals = text.pieces[::2]
    names = text.pieces[1::2]
    holes = [f"{{{name}}}" if syntax == "format" else f"{{{{ {name} }}}}" for name in names]
    if escaped:
        literals = [re.sub(r"\{(?=[{%#]|\Z)", "{{ '{' }}", literal) for literal in literals]
    return "".join(itertools.chain(*zip(literals, [*holes, ""], strict=True)))


def _source_lines(text: Text, source: list[str]) -> list[int]:
    """By looking for each line's longest run of plain words, in order, among the lines of its literals."""
    numbers = [number for first, last in text.spans for number in range(first, last + 1)] or [1]
    lines = []
    at = 0
    for index, line in enumerate(text.text.split("\n")):
        words = re.findall(r"[^\0\\\"'`{}\t]+", "\0".join(Text(line).pieces[::2]).strip())[:1]
        wanted = words[0].strip() if words else ""
        ahead = range(at + bool(index), len(numbers))
        best = max([*ahead, at], key=lambda place: _common_start(wanted, source[numbers[place] - 1]))
        at = (
            best
            if wanted
            else at + (at + 1 < len(numbers) and index > 0 and len(source[numbers[at + 1] - 1].strip()) < 8)
        )
        lines.append(numbers[at])
    return lines


def _common_start(wanted: str, line: str) -> int:
    """How much of the text's start the line holds: a line of text may go on in the next literal."""
    return next((size for size in range(min(len(wanted), 40), 0, -1) if wanted[:size] in line), 0)
