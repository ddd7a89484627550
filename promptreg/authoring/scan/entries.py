"""Making entries of the likely prompts of one file of code or data."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import Any

from promptreg.authoring.scan import signs
from promptreg.authoring.scan.findings import FoundPrompt, syntax_of
from promptreg.authoring.scan.texts import AGENT_KEYS, LikelyPrompt
from promptreg.core.errors import ProjectError
from promptreg.prompts.engines.syntax import analyse
from promptreg.prompts.symbols.modules import Read
from promptreg.prompts.symbols.text import Text
from promptreg.prompts.symbols.values import Symbols

_USUAL_METHODS = ("__init__", "__call__", "run", "exec", "execute", "invoke", "forward", "main", "POST", "GET")


def entries_for(
    file: Symbols, candidates: list[LikelyPrompt], read: Read, sent_as_system: Collection[str]
) -> Iterator[FoundPrompt]:
    """Yield a prompt for each candidate. A system text and the user text that goes with it are one."""
    user_of = _user_texts(candidates)
    for candidate in candidates:
        if candidate in user_of.values():
            continue
        user = user_of.get(candidate.symbols[0])
        parts = [candidate, user] if user else [candidate]
        texts = [text for part in parts for text in part.texts]
        syntax = _syntax(texts)
        is_system = _is_system(candidate, sent_as_system)
        entry: dict[str, Any] = {"file": file.path, "symbol": _symbol(candidate)}
        if user:
            entry["symbol"] = {"system": _symbol(candidate), "user": _symbol(user)}
        elif is_system and _uses_input(texts, syntax):
            entry["symbol"] = {"system": _symbol(candidate)}  # as one text, it would be the user message
        if syntax:
            entry["template"] = syntax
        if any(_needs_imports(file, symbol, read) for part in parts for symbol in part.symbols):
            entry["follow_imports"] = True
        file_stem = posixpath.splitext(posixpath.basename(file.path))[0]
        yield FoundPrompt(_topic(candidate) or file_stem, entry, is_system)


def _symbol(candidate: LikelyPrompt) -> str | list[str]:
    return candidate.symbols if len(candidate.symbols) > 1 else candidate.symbols[0]


def _topic(candidate: LikelyPrompt) -> str:
    names = [name for name in re.split(r"[.:]", candidate.symbols[0]) if name not in _USUAL_METHODS]
    if len(candidate.symbols) > 1:  # an agent or a task goes by its own name, and not by that of its first text
        return signs.topic_of(names[-2:-1])
    return signs.topic_of(names[-2:])


def _is_one_text(candidate: LikelyPrompt) -> bool:
    return len(candidate.texts) == len(candidate.symbols)


def _is_system(candidate: LikelyPrompt, sent_as_system: Collection[str]) -> bool:
    last = candidate.names[-1]
    if not _is_one_text(candidate) or signs.is_user_name(last):
        return False
    return last in AGENT_KEYS or last in sent_as_system or signs.is_system_name(last)


def _user_texts(candidates: list[LikelyPrompt]) -> dict[str, LikelyPrompt]:
    """Return the user text for each system text's symbol, where their names differ only in that."""
    single = [one for one in candidates if len(one.texts) == 1]
    users = {_topic(one): one for one in single if signs.is_user_name(one.names[-1]) or one.names[-1] == "prompt"}
    pairs = {}
    for one in single:
        if "system" in signs.words_of(one.names[-1]) and users.get(_topic(one), one) is not one:
            pairs[one.symbols[0]] = users.pop(_topic(one))
    return pairs


def _uses_input(texts: list[Text], syntax: str | None) -> bool:
    if syntax == "format":
        return any("input" in analyse(text.text, syntax).variables for text in texts)
    return any("input" in text.variables or re.search(r"\{\{\s*input\b", text.text) for text in texts)


def _syntax(texts: list[Text]) -> str | None:
    """Return the entry's `template`. It needs none if the code puts the variables in."""
    if any(text.variables for text in texts):
        return None
    return syntax_of([text.text for text in texts])


def _needs_imports(file: Symbols, symbol: str, read: Read) -> bool:
    """True if a symbol is made of constants of other files."""
    try:
        return file.value(symbol) != file.value(symbol, read)
    except ProjectError:
        return True
