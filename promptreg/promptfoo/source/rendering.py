"""Rendering the text of a promptfoo prompt as messages."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, Self

from promptreg.core.data import as_text, plain
from promptreg.core.documents import parse_yaml
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import PromptText
from promptreg.core.message import Message
from promptreg.core.schema import FILE_PREFIX
from promptreg.promptfoo.nunjucks import Nunjucks, resolved
from promptreg.prompts.engines.syntax import TemplateError

_MESSAGE_KEYS = {"role", "content", "tool_calls", "tool_call_id"}
_START_OF_JSON_CHAT = r'\s*\[\s*\{\s*"(role|content)"'
_PRINTED_VARIABLE = r"\{\{[-\s]*([^\W\d]\w*)"


class PromptfooPrompt:
    """A prompt as promptfoo fills it in. It is a chat if it is a list of messages, before or after that.

    `files` has the text of each file that the prompt names, by `file://PATH`.
    """

    def __init__(self, text: str, is_yaml: bool = False, files: Mapping[str, str] | None = None) -> None:
        self._text = text
        self._renderer = Nunjucks()
        self._data = _with_files(_parsed(text, is_yaml), files or {})  # None for a prompt that is plain text

    @classmethod
    def stored(cls, stored: PromptText) -> Self:
        """Return the prompt that a baseline stores."""
        text = "\n".join(line for message in stored.messages for line in message.content)
        files = {name: "\n".join(lines) for name, lines in stored.partials.items()}
        return cls(text, "yaml" in stored.options, files)

    @property
    def named_files(self) -> list[str]:
        """Each `file://PATH` in the prompt whose text was not given."""
        return [text for text in _texts(self._data) if text.startswith(FILE_PREFIX)]

    @property
    def variables(self) -> frozenset[str]:
        templates = [self._text] if self._data is None else _texts(self._data)
        return frozenset(name for template in templates for name in self._renderer.analysis(template).variables)

    def messages(self, variables: Mapping[str, Any]) -> list[Message]:
        variables = resolved(variables)
        if self._data is None:
            return self._messages_of_text(variables)
        data = self._renderer.render_data(self._data, variables)
        return _chat(data) or [Message("user", [json.dumps(data, ensure_ascii=False, indent=2)])]

    def _messages_of_text(self, variables: Mapping[str, Any]) -> list[Message]:
        filled = {name: self._filled(value, variables) for name, value in variables.items()}
        text = self._renderer.render(self._text, filled)
        is_yaml = text.lstrip().startswith("- role:")
        chat = _chat(_parsed(text, is_yaml))
        if chat:
            return chat
        if is_yaml or re.match(_START_OF_JSON_CHAT, text):
            raise TemplateError("once it is filled in, it is no list of messages. Pass each text through `| dump`.")
        return [Message("user", [text])]

    def _filled(self, value: Any, variables: Mapping[str, Any]) -> Any:
        """Return a variable's value, filled in as a template. It stays as it is if it names an unknown variable."""
        if not isinstance(value, str):
            return value
        if any(name not in variables for name in re.findall(_PRINTED_VARIABLE, value)):
            return value
        try:
            return self._renderer.render(value, variables)
        except TemplateError:
            return value


def _parsed(text: str, is_yaml: bool) -> Any:
    """Return the list or mapping that the text spells, or None."""
    try:
        data = plain(parse_yaml(text, "")) if is_yaml else json.loads(text)
    except (ValueError, RecursionError, ProjectError):
        return None
    return data if isinstance(data, dict | list) else None


def _with_files(value: Any, files: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_files(item, files) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_files(item, files) for item in value]
    return files.get(value, value) if isinstance(value, str) else value


def _texts(value: Any) -> Iterator[str]:
    """Yield each text in the value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)


def _chat(data: Any) -> list[Message] | None:
    """Return the messages, or None if the data is no list of messages."""
    if not data or not isinstance(data, list):
        return None
    if not all(isinstance(item, dict) and "role" in item for item in data):
        return None
    unknown = [key for item in data for key in item if key not in _MESSAGE_KEYS]
    if unknown:
        raise TemplateError(f'a message has the key "{unknown[0]}", which cannot be sent. Remove it.')
    try:
        return [Message.from_dict(item | {"content": _content(item.get("content"))}) for item in data]
    except (LookupError, TypeError, AttributeError):
        raise TemplateError('a message\'s content is a text, or a list of "text" and "image_url" blocks.') from None


def _content(content: Any) -> Any:
    if not isinstance(content, list):
        return as_text(content or "")
    return [_block(block) for block in content]


def _block(block: Any) -> Any:
    """Return a block of a message's content.

    A picture among the variables is filled in as a mark. That must be a text block, to become the picture later.
    """
    url = block["image_url"]["url"] if "image_url" in block else ""
    mark = re.search(r"\[picture \w+\]", url)
    return {"text": mark[0]} if mark else block
