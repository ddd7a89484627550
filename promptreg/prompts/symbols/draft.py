"""Making a prompt from symbols: its messages, its template syntax, and where each of its lines stands in the file."""

import re
from collections.abc import Iterator

from promptreg.core.documents import line_of
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import TextMessage
from promptreg.core.schema import CONFIG_NAME, PromptEntry, PromptFile, Syntax
from promptreg.prompts.sources import Draft, MessagePlace
from promptreg.prompts.symbols.modules import Read
from promptreg.prompts.symbols.text import Text, Value, is_list_of_texts, joined
from promptreg.prompts.symbols.values import Symbols

_ROLES = {
    "system": "system",
    "developer": "developer",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
}
_PLAIN_WORDS = re.compile(r"[^\0\\\"'`{}\t]+")  # what a literal is sure to spell as its value does
_COMPARED_CHARACTERS = 40  # enough to tell the lines of a prompt apart
_SHORT_LINE = 8  # a line of code with fewer characters holds at most quotes and an escaped line break


def draft_of(symbols: Symbols, entry: PromptEntry, read: Read) -> Draft:
    imported = {}

    def read_imported(path: str) -> str:
        imported[path] = read(path)
        return imported[path]

    texts = list(texts_of(symbols, entry, read_imported))
    syntax = _syntax([text for _, text in texts], entry)
    messages = []
    places = []
    for role, text in texts:
        # What an f-string leaves is sent as it is, unless the entry says that the code fills it in again.
        source = _as_template(text, syntax, escaped=syntax != entry.template) if syntax else text.text
        lines = _source_lines(text, symbols.lines)
        messages.append(TextMessage(role=role, content=source.split("\n")))
        places.append(MessagePlace(lines[0], lines[0], lines=lines))
    return Draft(PromptFile(template=syntax), {}, messages, places, imported=imported)


def _syntax(texts: list[Text], entry: PromptEntry) -> Syntax | None:
    """Return the syntax in which to write the variables that the code puts into the texts, or None without any."""
    if not any(text.variables for text in texts):
        return None
    return "format" if entry.template == "format" else "jinja"


def texts_of(symbols: Symbols, entry: PromptEntry, read: Read) -> Iterator[tuple[str, Text]]:
    """Yield the role and text of each message. A list of names in an entry's `symbol` is one text, in paragraphs."""
    symbol = entry.symbol
    has_roles = isinstance(symbol, dict)
    by_role = symbol if has_roles else {"text": symbol}
    for role, written in by_role.items():
        names = written if isinstance(written, list) and written else [written]
        if not all(isinstance(name, str) for name in names) or (has_roles and role not in _ROLES):
            problem = '"symbol" is a name or a list of names, or one of those a role, such as user.'
            raise ProjectError(f"{CONFIG_NAME}:{line_of(symbol, role)}: {problem}")
        values = [symbols.value(name, read if entry.follow_imports else None) for name in names]
        chat = [] if has_roles or len(values) > 1 else as_chat(values[0])
        if chat:
            yield from chat
            continue
        texts = [_as_text(symbols, name, value) for name, value in zip(names, values, strict=True)]
        if len(texts) > 1:
            texts = [text.changed(str.strip) for text in texts]
        yield _ROLES.get(role, role), joined(texts, "\n\n")


def _as_text(symbols: Symbols, name: str, value: Value) -> Text:
    if isinstance(value, Text) and value.text.strip():
        return value
    problem = f"{name} is empty, or is neither a text nor a list of messages. Name one that is."
    raise ProjectError(f"{symbols.path}:{symbols.line_of(name)}: {problem}")


def as_chat(value: Value) -> list[tuple[str, Text]]:
    """Return the role and text of each message in a list of messages, or nothing for any other value.

    A message is a mapping with a role and a content, or a pair of the two.
    """
    if not isinstance(value, list):
        return []
    chat = []
    for item in value:
        is_mapping = isinstance(item, dict) and item.keys() == {"role", "content"}
        pair = [item["role"], item["content"]] if is_mapping else item
        if not is_list_of_texts(pair) or len(pair) != 2:
            return []
        role, content = pair
        if role.text not in _ROLES:
            return []
        chat.append((_ROLES[role.text], content))
    return chat


def _as_template(text: Text, syntax: str, *, escaped: bool) -> str:
    """Write a text's variables in that syntax. With `escaped`, Jinja will leave the rest of the text as it is."""
    literals = text.literals
    if escaped:
        literals = [re.sub(r"\{(?=[{%#]|\Z)", "{{ '{' }}", literal) for literal in literals]
    pieces = [literals[0]]
    for name, literal in zip(text.variables, literals[1:], strict=True):
        placeholder = f"{{{name}}}" if syntax == "format" else f"{{{{ {name} }}}}"
        pieces += [placeholder, literal]
    return "".join(pieces)


def _source_lines(text: Text, source: list[str]) -> list[int]:
    """Return the file's line for each line of a text, found by its first words in the lines of its literals."""
    numbers = [number for first, last in text.spans for number in range(first, last + 1)] or [1]
    code = [source[number - 1] for number in numbers]
    lines = []
    at = 0
    for index, line in enumerate(text.text.split("\n")):
        is_first = index == 0
        has_next = at + 1 < len(code)
        wanted = _first_words(line) if has_next else ""
        if wanted:
            at = _best_match(wanted, code, at if is_first else at + 1, fallback=at)
        elif has_next and not is_first and len(code[at + 1].strip()) < _SHORT_LINE:
            at += 1
        lines.append(numbers[at])
    return lines


def _first_words(line: str) -> str:
    without_variables = "\0".join(Text(line).literals)
    words = _PLAIN_WORDS.search(without_variables.strip())
    return words[0].strip() if words else ""


def _best_match(wanted: str, code: list[str], start: int, fallback: int) -> int:
    """Return the index of the first line of code, from `start` on or else at `fallback`, that holds most of `wanted`.

    Only its start is looked for, since a line of text may go on in the next literal.
    """
    for size in range(min(len(wanted), _COMPARED_CHARACTERS), 0, -1):
        for index in range(start, len(code)):
            if wanted[:size] in code[index]:
                return index
        if wanted[:size] in code[fallback]:
            return fallback
    return start
