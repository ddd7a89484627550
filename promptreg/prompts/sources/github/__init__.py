"""GitHub Models' `.prompt.yml` files."""

from collections.abc import Mapping
from typing import Any

from promptreg.core.formats.baseline import PromptText
from promptreg.core.message import Message
from promptreg.prompts.sources import Dialect, Draft, Render, Source, SourceFile
from promptreg.prompts.sources.github.placeholders import fill, names


def _read(file: SourceFile) -> Draft:
    from promptreg.prompts.sources.github.reading import read

    return read(file)


def _variables(text: PromptText) -> frozenset[str]:
    return names(line for message in text.messages for line in message.content)


def _compile(text: PromptText) -> Render:
    def render(variables: Mapping[str, Any]) -> list[Message]:
        return [Message(message.role, [fill("\n".join(message.content), variables)]) for message in text.messages]

    return render


GITHUB = Source((".prompt.yml", ".prompt.yaml"), _read, Dialect("github", _variables, _compile))
