"""promptfoo's prompts as chat messages in Jinja."""

import contextlib
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptreg.authoring.promptfoo.source import DATA_SUFFIXES, FILE, Place, Source, is_code, listed
from promptreg.errors import ProjectError
from promptreg.project.documents import parse_json, parse_yaml
from promptreg.project.syntax import TemplateError, analyse

_TEXT_SUFFIXES = (".txt", ".md", ".j2", ".njk")
_ROLES = ("system", "developer", "user", "assistant")


class Imported(NamedTuple):
    name: str
    messages: list[dict[str, str]]
    variables: frozenset[str]


def to_jinja(text: str) -> str:
    """Where Nunjucks spells a thing differently."""

    def tag(match: re.Match[str]) -> str:
        inside = re.sub(r"\|\s*dump\b(?!\s*\()", '| tojson(separators=(",", ":"))', match[0])
        inside = re.sub(r"\|\s*dump\b", "| tojson", inside)
        inside = re.sub(r"([\w.]+)\.length\b", r"(\1 | length)", inside)
        return re.sub(r"^(\{%-?\s*)elseif\b", r"\1elif", inside).replace("===", "==").replace("!==", "!=")

    return re.sub(r"(?s)\{\{.*?\}\}|\{%.*?%\}", tag, text)


def convert_prompts(source: Source, value: Any, place: Place) -> Iterator[Imported]:
    entries: list[Any] = (
        [{"id": key, "label": to} for key, to in value.items()] if isinstance(value, dict) else listed(value)
    )
    for entry in entries:
        at, label = place.at(entry), None
        if isinstance(entry, dict):
            source.omit_keys(entry, ("id", "raw", "label"), at, "the prompt's")
            label = entry.get("label")
            entry = entry.get("raw") or entry.get("id")
        for name, text, origin in _texts(source, str(entry), at):
            if messages := _messages(source, text, origin):
                try:
                    analyses = [analyse(message["content"], "jinja") for message in messages]
                    if any(includes for _, includes in analyses):
                        raise TemplateError("it includes another template.")
                except TemplateError as error:
                    source.omit(origin, f"this prompt is not carried over: {error}")
                else:
                    slug = re.sub(r"[^\w-]+", "-", str(label or name)).strip("-_").lower()[:60] or "prompt"
                    yield Imported(slug, messages, frozenset(name for names, _ in analyses for name in names))


def _texts(source: Source, entry: str, place: Place) -> Iterator[tuple[str, str, Place]]:
    is_path = entry.startswith(FILE) or ("\n" not in entry and " " not in entry and "." in entry[-6:-1])
    if is_code(entry) or re.match(r"(exec|langfuse|portkey|helicone):", entry):
        source.omit(place, "a prompt made by code or fetched from a service is not carried over.")
    elif not is_path:
        yield "prompt", entry, place
    else:
        for path in source.paths(entry, place):
            stem, suffix = posixpath.splitext(posixpath.basename(path))
            if suffix.lower() not in (*_TEXT_SUFFIXES, *DATA_SUFFIXES):
                source.omit(place, f"{path} is of a kind that is not carried over.")
            elif suffix.lower() == ".txt":
                parts = re.split(r"(?m)^---[ \t]*$", source.text(path, place))
                yield from ((stem, part.strip(), Place(path, 1)) for part in parts if part.strip())
            else:
                yield stem, source.text(path, place), Place(path, 1)


def _messages(source: Source, text: str, place: Place) -> list[dict[str, str]] | None:
    """promptfoo takes a prompt for a chat when it is a JSON or YAML list of messages."""
    is_chat = re.match(r"\s*(\[\s*(\{|$)|(#.*\n|---\n|\s)*- +(role|content):)", text) or (
        place.path.endswith(".json") and place.line == 1 and text.lstrip().startswith("[")
    )
    if not is_chat:
        return [{"role": "user", "content": to_jinja(text)}]
    chat = None
    with contextlib.suppress(ProjectError):
        chat = (parse_json if text.lstrip().startswith("[") else parse_yaml)(text, place.path)
    if not isinstance(chat, list) or not all(map(_is_message, chat)):
        source.omit(place, "this chat is not carried over: only a fixed list of text messages is.")
        return None
    contents = [
        source.text(message["content"], place) if message["content"].startswith(FILE) else message["content"]
        for message in chat
    ]
    return [
        {"role": message["role"], "content": to_jinja(content)} for message, content in zip(chat, contents, strict=True)
    ]


def _is_message(item: Any) -> bool:
    return (
        isinstance(item, dict)
        and item.keys() == {"role", "content"}
        and item["role"] in _ROLES
        and isinstance(item["content"], str)
    )
