"""Finding a repository's prompts: files in other tools' formats, and constants that look like prompts."""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from promptreg.core.code import NOT_APPLICATION
from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME
from promptreg.core.text import word_count
from promptreg.project.config import is_partial
from promptreg.project.project import Project
from promptreg.prompts import symbols
from promptreg.prompts.engines.syntax import TemplateError, analyse
from promptreg.prompts.sources import is_foreign, source_for
from promptreg.prompts.symbols.draft import as_chat
from promptreg.prompts.symbols.values import Symbols, Text

_LIKELY_NAMES = r"(?i)prompt|instruction|backstory|persona\b|preamble|system|template|messages"
_SURE_NAMES = r"(?i)prompt|instruction"  # what has such a name and cannot be read is reported
_PASSED_NAMES = r"(?i)prompt|instruction|^system(_?message)?$|^messages$"  # of arguments and keys
_SYSTEM_NAMES = r"(?i)system|instructions|backstory|persona\b|preamble"
_USER_NAMES = r"(?i)user|human"
_FILLER_WORDS = r"(?i)prompts?|system|user|human|template|messages?|default|exports|get|build"
_WORD_OF_A_NAME = r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+|[^\W_]+"  # in camelCase or snake_case
_HTML_OR_SQL = r"\s*<(!|html|div|svg|table)|\s*(SELECT|CREATE|INSERT) "
_FEWEST_WORDS = 5  # a shorter text is a label, not a prompt
_LARGEST_FILE = 2**20  # characters; a larger file is data, or generated


class Scanned(NamedTuple):
    """What a scan found.

    `entries` are as the config takes them, each with a name to propose. `unread` has a message for each prompt that
    cannot be read.
    """

    entries: list[tuple[str, dict[str, Any]]]
    unread: list[str]


def scan(project: Project) -> Scanned:
    """Look for prompts in every file of the project's folder but promptreg's own, tests and vendored code."""
    scanned = Scanned([], [])
    ours = (CONFIG_NAME, f"{project.config.paths.cases}/", f"{project.config.paths.baselines}/")
    for path in project.listed(""):
        if is_foreign(path):
            found = source_for(path)
            if found and not is_partial(posixpath.basename(path)):
                stem, _ = found
                scanned.entries.append((posixpath.basename(stem), {"file": path}))
        elif path.lower().endswith(symbols.SUFFIXES) and not path.startswith(ours) and not _is_skipped(path):
            _scan_file(project, path, scanned)
    return scanned


def _is_skipped(path: str) -> bool:
    return bool(re.search(NOT_APPLICATION, path))


def _scan_file(project: Project, path: str, scanned: Scanned) -> None:
    """Add to `scanned` the symbols of one file of code or data."""
    try:
        text = project.text(path)
    except ProjectError:
        return  # no text, or a link out of the repository
    if len(text) > _LARGEST_FILE or not re.search(_LIKELY_NAMES, text):
        return
    try:
        reader = symbols.symbols_of(path, text)
    except ProjectError as error:
        if re.search(_SURE_NAMES, text):
            scanned.unread.append(str(error))
        return
    lines = {name: line for name, line in reader.names().items() if not re.search(r"[{}\[\]]", name)}
    passed = {(line, key) for key, line, words in reader.written(_PASSED_NAMES) if _reads_as_prompt(key, words)}

    prompts: dict[str, list[Text]] = {}
    for name, line in lines.items():
        last = _last_part(name)
        is_within_prompt = any(name.startswith(f"{outer}.") for outer in prompts)
        if is_within_prompt or not re.search(_LIKELY_NAMES, last):
            continue
        try:
            value = reader.value(name, project.text)
        except ProjectError as error:
            if (line, last) in passed or (re.search(_SURE_NAMES, last) and _starts_long_text(reader.lines, line)):
                scanned.unread.append(str(error))
            continue
        texts = [value] if isinstance(value, Text) else [text for _, text in as_chat(value)]
        is_only_imported = not any(text.spans for text in texts)  # its own file is scanned too
        if not is_only_imported and _is_new_prompt(texts, list(prompts.values())):
            prompts[name] = texts
    for proposed_name, entry in _entries(path, prompts):
        if any(_needs_imports(reader, name, project) for name in symbols.names_of(entry["symbol"])):
            entry["follow_imports"] = True
        scanned.entries.append((proposed_name, entry))

    named = {(line, _last_part(name)) for name, line in lines.items()}
    remedy = "Move it to a constant, or test the code under `apps`."
    for line, key in sorted(passed - named):
        scanned.unread.append(f"{path}:{line}: no symbol names this {key}. {remedy}")


def _needs_imports(reader: Symbols, name: str, project: Project) -> bool:
    """True if a symbol is made of constants of other files."""
    try:
        return reader.value(name) != reader.value(name, project.text)
    except ProjectError:
        return True


def _last_part(symbol: str) -> str:
    return symbol.rpartition(".")[2]


def _reads_as_prompt(key: str, words: str) -> bool:
    """True if the words that the code passes as this argument or key look like a prompt."""
    if word_count(words) < _FEWEST_WORDS:
        return False
    return key.lower() != "messages" or bool(re.search(r"\b(system|user|human)\b", words))


def _starts_long_text(lines: Sequence[str], line: int) -> bool:
    """True if a quote opens on this line or the next, and many words follow."""
    has_quote = re.search(r"""["'`]""", " ".join(lines[line - 1 : line + 1]))
    words = word_count(" ".join(lines[line - 1 : line + 3]))
    return bool(has_quote) and words > 3 * _FEWEST_WORDS


def _is_new_prompt(texts: list[Text], known: list[list[Text]]) -> bool:
    """True if the texts are no markup, and have enough words that no known prompt has."""
    if texts in known or any(re.match(_HTML_OR_SQL, text.text) for text in texts):
        return False
    words = 0
    for text in texts:
        is_only_variables = not "".join(text.pieces[::2]).strip()
        if [text] not in known and not is_only_variables:
            words += word_count(text.text)
    return words >= _FEWEST_WORDS


def _entries(path: str, prompts: dict[str, list[Text]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a proposed name and an entry for each prompt of the file."""
    user_of = _user_symbols(list(prompts))
    for name, texts in prompts.items():
        if name in user_of.values():
            continue
        user = user_of.get(name)
        syntax = _syntax([*texts, *prompts[user]] if user else texts)
        entry: dict[str, Any] = {"file": path, "symbol": name}
        if user:
            entry["symbol"] = {"system": name, "user": user}
        elif is_system(name) and _uses_input(texts, syntax):
            entry["symbol"] = {"system": name}  # as one text, it would be the user message
        if syntax:
            entry["template"] = syntax
        file_stem = posixpath.splitext(posixpath.basename(path))[0]
        yield _topic(name) or file_stem, entry


def _user_symbols(names: list[str]) -> dict[str, str]:
    """Return the user text's symbol for each system text's whose name differs only in that. The two are one prompt."""
    users = {_topic(name): name for name in names if re.search(_USER_NAMES, _last_part(name))}
    systems = [name for name in names if "system" in _last_part(name).lower()]
    return {name: users[_topic(name)] for name in systems if _topic(name) in users}


def is_system(symbol: str) -> bool:
    """True if the symbol's name says that it holds a system message."""
    last = _last_part(symbol)
    return bool(re.search(_SYSTEM_NAMES, last)) and not re.search(_USER_NAMES, last)


def _uses_input(texts: list[Text], syntax: str | None) -> bool:
    """True if there is just one text, and it has the variable `input`."""
    if len(texts) > 1:
        return False
    text = texts[0]
    variables = analyse(text.text, syntax).variables if syntax else text.pieces[1::2]
    return "input" in variables


def _topic(symbol: str) -> str:
    """Return what a symbol's name says besides that it is a prompt: "refund" for REFUND_SYSTEM_PROMPT."""
    last_parts = " ".join(symbol.split(".")[-2:])
    words = re.findall(_WORD_OF_A_NAME, last_parts)
    return "-".join(word.lower() for word in words if not re.fullmatch(_FILLER_WORDS, word))


def _syntax(texts: list[Text]) -> str | None:
    """Return the entry's `template`. It needs none if the texts have no braces, or the code fills their variables."""
    whole = "\n".join(text.text for text in texts)
    if any(text.pieces[1:] for text in texts) or "{" not in whole:
        return None
    if analyse(whole, "format").variables and "{%" not in whole:
        return "format"
    with contextlib.suppress(TemplateError):
        return "jinja" if analyse(whole, "jinja").variables else "none"
    return "none"
