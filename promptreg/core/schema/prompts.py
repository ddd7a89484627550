"""What users may write in a prompt's file, and in its entry in the config."""

from typing import Any, Literal

from promptreg.core.schema.cases import Samples, Settings
from promptreg.core.schema.gate import Gate

Syntax = Literal["jinja", "format", "none"]


class PromptMessage(Settings, frozen=True):
    """One message of a prompt; its content is a template."""

    role: Literal["system", "developer", "user", "assistant"]
    content: str


class PromptSettings(Settings, frozen=True):
    """The settings that a prompt's file and its entry in the config both take."""

    description: str | None = None
    metadata: dict[str, Any] = {}
    model: str | None = None
    params: dict[str, Any] = {}
    template: Syntax | None = None
    samples: Samples | None = None
    gate: Gate = Gate()


class PromptFile(PromptSettings, frozen=True):
    """A YAML prompt, or, without `messages`, the front matter of a text prompt."""

    version: str | None = None
    messages: list[PromptMessage] = []


class PromptEntry(PromptSettings, frozen=True, kw_only=True):
    """A prompt outside the prompts folder. `symbol` is a name in that file or a list of them, or one for each role.

    With `follow_imports`, the constants that a symbol imports from the repository's other files are filled in.
    """

    file: str
    symbol: Any = None
    follow_imports: bool = False
    format: Literal["promptfoo", "github", "text", "go"] | None = None
