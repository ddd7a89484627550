"""From a prompt's text to its messages. It is a chat if it is a list of messages, before or after it is filled in."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, Self

from promptreg.core.message import Message
from promptreg.data import as_text, plain
from promptreg.errors import ProjectError
from promptreg.formats.baseline import PromptText
from promptreg.project.documents import parse_yaml
from promptreg.project.nunjucks import Nunjucks, resolved
from promptreg.project.syntax import TemplateError
from promptreg.schema import FILE_PREFIX

_MESSAGE_KEYS = {"role", "content", "tool_calls", "tool_call_id"}


class Prompt:
    """`files` has the text of each that it names, by `file://PATH`."""

    def __init__(self, text: str, is_yaml: bool = False, files: Mapping[str, str] | None = None) -> None:
        self._text = text
        self._renderer = Nunjucks()
        self.data = _with_files(_parsed(text, is_yaml), files or {})

    @classmethod
    def stored(cls, text: PromptText) -> Self:
        files = {name: "\n".join(lines) for name, lines in text.partials.items()}
        return cls(
            "\n".join(line for message in text.messages for line in message.content), "yaml" in text.options, files
        )

    @property
    def named_files(self) -> list[str]:
        return [text for text in _texts(self.data) if text.startswith(FILE_PREFIX)]

    @property
    def variables(self) -> frozenset[str]:
        sources = [self._text] if self.data is None else _texts(self.data)
        return frozenset(name for source in sources for name in self._renderer.analysis(source).variables)

    def messages(self, variables: Mapping[str, Any]) -> list[Message]:
        variables = resolved(variables)
        if self.data is not None:
            data = self._renderer.render_data(self.data, variables)
            return _chat(data) or [Message("user", [json.dumps(data, ensure_ascii=False, indent=2)])]
        text = self._renderer.render(self._text, {name: self._filled(to, variables) for name, to in variables.items()})
        is_yaml = text.lstrip().startswith("- role:")
        chat = _chat(_parsed(text, is_yaml))
        if chat:
            return chat
        if is_yaml or re.match(r'\s*\[\s*\{\s*"(role|content)"', text):
            raise TemplateError("once it is filled in, it is no list of messages. Pass each text through `| dump`.")
        return [Message("user", [text])]

    def _filled(self, value: Any, variables: Mapping[str, Any]) -> Any:
        """A variable is a template too, unless it names one that is not there."""
        if isinstance(value, str):
            with contextlib.suppress(TemplateError):
                if all(name in variables for name in re.findall(r"\{\{[-\s]*([^\W\d]\w*)", value)):
                    return self._renderer.render(value, variables)
        return value


def _parsed(text: str, is_yaml: bool) -> Any:
    with contextlib.suppress(ValueError, RecursionError, ProjectError):
        data = plain(parse_yaml(text, "")) if is_yaml else json.loads(text)
        return data if isinstance(data, dict | list) else None
    return None


def _with_files(value: Any, files: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_files(item, files) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_files(item, files) for item in value]
    return files.get(value, value) if isinstance(value, str) else value


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        yield from (text for item in (value.values() if isinstance(value, dict) else value) for text in _texts(item))
    elif isinstance(value, str):
        yield value


def _chat(data: Any) -> list[Message] | None:
    if not (isinstance(data, list) and data and all(isinstance(item, dict) and "role" in item for item in data)):
        return None
    odd = [key for item in data for key in item if key not in _MESSAGE_KEYS]
    if odd:
        raise TemplateError(f'a message has the key "{odd[0]}", which cannot be sent. Remove it.')
    try:
        return [Message.from_dict(item | {"content": _content(item.get("content"))}) for item in data]
    except (LookupError, TypeError, AttributeError):
        raise TemplateError('a message\'s content is a text, or a list of "text" and "image_url" blocks.') from None


def _content(content: Any) -> Any:
    """A picture among the variables is filled in as a text, which later becomes the picture."""
    if not isinstance(content, list):
        return as_text(content or "")
    urls = [block["image_url"]["url"] if "image_url" in block else "" for block in content]
    marks = [re.search(r"\[picture \w+\]", url) for url in urls]
    return [{"text": mark[0]} if mark else block for block, mark in zip(content, marks, strict=True)]
