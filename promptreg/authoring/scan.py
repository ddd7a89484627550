"""Finding a repository's prompts: files in other tools' formats, and constants that look like prompts."""

import contextlib
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptreg.errors import ProjectError
from promptreg.project import symbols
from promptreg.project.config import CONFIG_NAME, is_partial
from promptreg.project.project import Project
from promptreg.project.sources import is_foreign, source_for
from promptreg.project.symbols.draft import as_chat
from promptreg.project.symbols.values import Text
from promptreg.project.syntax import TemplateError, analyse
from promptreg.text import word_count

_NAMES = r"prompt|instruction|backstory|persona\b|preamble|system|template|messages"
_SURE_NAMES = r"(?i)prompt|instruction"
_PASSED_NAMES = r"(?i)prompt|instruction|^system(_?message)?$|^messages$"
_SYSTEM_NAMES = r"(?i)system|instructions|backstory|persona\b|preamble"
_SKIPPED = (
    r"(^|/)(tests?|__tests__|node_modules|vendor|dist|build|site-packages|locales?|i18n|\.github/workflows|\.devcontainer)/"
    r"|(^|/)test_|[._](test|spec|min|d)\.\w+$|[-.]lock\b"
)
_FEWEST_WORDS = 5
_LARGEST_FILE = 2**20


class Scanned(NamedTuple):
    """`entries` are as the config takes them, each with a name to propose. `unread` has a message for each other."""

    entries: list[tuple[str, dict[str, Any]]]
    unread: list[str]


def scan(project: Project) -> Scanned:
    scanned = Scanned([], [])
    ours = (CONFIG_NAME, f"{project.config.paths.cases}/", f"{project.config.paths.baselines}/")
    for path in project.listed(""):
        if is_foreign(path) and not is_partial(posixpath.basename(path)) and (source := source_for(path)):
            scanned.entries.append((posixpath.basename(source[0]), {"file": path}))
        elif path.lower().endswith(symbols.SUFFIXES) and not (
            path.startswith(ours) or re.search(_SKIPPED, path) or is_foreign(path)
        ):
            _scan_symbols(project, path, scanned)
    return scanned


def _scan_symbols(project: Project, path: str, scanned: Scanned) -> None:
    try:
        text = project.text(path)
    except ProjectError:
        return  # no text, or a link out of the repository
    if len(text) > _LARGEST_FILE or not re.search(_NAMES, text, re.IGNORECASE):
        return
    try:
        reader = symbols.symbols_of(path, text)
    except ProjectError as error:
        scanned.unread.extend([str(error)] if re.search(_SURE_NAMES, text) else [])
        return
    texts: dict[str, list[Text]] = {}
    names = {name: line for name, line in reader.names().items() if not re.search(r"[{}\[\]]", name)}
    written = {
        (key, line)
        for key, line, words in reader.written(_PASSED_NAMES)
        if word_count(words) >= _FEWEST_WORDS
        and (key.lower() != "messages" or re.search(r"\b(system|user|human)\b", words))
    }
    for name, line in names.items():
        last = name.rpartition(".")[2]
        if not re.search(_NAMES, last, re.IGNORECASE) or any(name.startswith(f"{outer}.") for outer in texts):
            continue
        try:
            value = reader.value(name)
        except ProjectError as error:
            is_written_here = (
                re.search(r"""["'`]""", " ".join(reader.lines[line - 1 : line + 1]))
                and word_count(" ".join(reader.lines[line - 1 : line + 3])) > 3 * _FEWEST_WORDS
            )
            if (last, line) in written or (re.search(_SURE_NAMES, last) and is_written_here):
                scanned.unread.append(str(error))
            continue
        parts = [value] if isinstance(value, Text) else [text for _, text in as_chat(value)]
        is_markup = any(re.match(r"\s*<(!|html|div|svg|table)|\s*(SELECT|CREATE|INSERT) ", part.text) for part in parts)
        own = [part for part in parts if [part] not in texts.values() and "".join(part.pieces[::2]).strip()]
        if (
            sum(word_count(part.text) for part in own) >= _FEWEST_WORDS
            and not is_markup
            and parts not in texts.values()
        ):
            texts[name] = parts
    scanned.unread.extend(
        f"{path}:{line}: no symbol names this {key}. Move it to a constant, or test the code under `apps`."
        for line, key in sorted(
            (line, key) for key, line in written - {(name.rpartition(".")[2], line) for name, line in names.items()}
        )
    )
    scanned.entries.extend(_entries(path, texts))


def _entries(path: str, texts: dict[str, list[Text]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """A system text and a user text whose names differ only in that are one prompt."""
    users = {_stem(name): name for name in texts if re.search(r"(?i)user|human", name.rpartition(".")[2])}
    pairs = {
        name: users[_stem(name)]
        for name in texts
        if "system" in name.rpartition(".")[2].lower() and _stem(name) in users
    }
    for name in (name for name in texts if name not in pairs.values()):
        symbol = {"system": name, "user": pairs[name]} if name in pairs else name
        syntax = _syntax([*texts[name], *texts.get(pairs.get(name, ""), [])])
        if symbol == name and is_system(name) and _uses_input(texts[name], syntax):
            symbol = {"system": name}  # as one text, it would be the user message
        proposed = _stem(name) or posixpath.splitext(posixpath.basename(path))[0]
        yield proposed, {"file": path, "symbol": symbol} | ({"template": syntax} if syntax else {})


def is_system(symbol: str) -> bool:
    last = symbol.rpartition(".")[2]
    return bool(re.search(_SYSTEM_NAMES, last)) and not re.search(r"(?i)user|human", last)


def _uses_input(texts: list[Text], syntax: str | None) -> bool:
    text, *others = texts
    return not others and "input" in (analyse(text.text, syntax).variables if syntax else text.pieces[1::2])


def _stem(name: str) -> str:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+|[^\W_]+", " ".join(name.split(".")[-2:]))
    return "-".join(
        word.lower()
        for word in words
        if not re.fullmatch(r"(?i)prompts?|system|user|human|template|messages?|default|exports|get|build", word)
    )


def _syntax(texts: list[Text]) -> str | None:
    """None where the texts need none named: they have no braces, or their variables are the code's own."""
    whole = "\n".join(text.text for text in texts)
    if any(text.pieces[1:] for text in texts) or "{" not in whole:
        return None
    if analyse(whole, "format").variables and "{%" not in whole:
        return "format"
    with contextlib.suppress(TemplateError):
        return "jinja" if analyse(whole, "jinja").variables else "none"
    return "none"
