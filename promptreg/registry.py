"""Names for checks and providers. Built-ins and plugins are both `module:attribute`, imported on first use."""

import functools
import pkgutil
from typing import Any

from promptreg.errors import ProjectError, suggest


class Registry:
    def __init__(self, noun: str, built_in: dict[str, str]) -> None:
        self.noun = noun
        self.built_in = built_in
        self._loaded: dict[str, Any] = {}

    @functools.cached_property
    def _installed(self) -> dict[str, str]:
        from importlib.metadata import entry_points  # slow, so only asked for a name that is not built in

        return {point.name: point.value for point in entry_points(group=f"promptreg.{self.noun}s")}

    def target(self, name: str) -> str:
        target = self.built_in.get(name) or self._installed.get(name)
        if target is None:
            raise ProjectError(f'unknown {self.noun} "{name}". {suggest(name, [*self.built_in, *self._installed])}')
        return target

    def get(self, name: str) -> Any:
        if name not in self._loaded:
            target = self.target(name)
            try:
                self._loaded[name] = pkgutil.resolve_name(target)
            except Exception as error:
                raise ProjectError(f'the {self.noun} "{name}" ({target}) does not load: {error}') from error
        return self._loaded[name]


def _family(module: str, *names: str) -> dict[str, str]:
    return {name: f"promptreg.checks.{module}:{name.replace('-', '_')}" for name in names}


CHECKS = Registry(
    "check",
    _family("strings", "equals", "contains", "icontains", "contains-all", "contains-any", "icontains-all")
    | _family("strings", "icontains-any", "starts-with", "ends-with", "regex", "keywords", "levenshtein")
    | _family("structure", "is-json", "contains-json", "json-field", "tool-call", "finish-reason")
    | _family("amounts", "number", "word-count")
    | _family("meaning", "similar", "llm-rubric", "factuality", "consistent")
    | _family("safety", "is-refusal")
    | _family("function", "python"),
)
PROVIDERS = Registry(
    "provider",
    {
        "openai": "promptreg.providers.openai:OpenAI",
        "anthropic": "promptreg.providers.anthropic:Anthropic",
        "ollama": "promptreg.providers.ollama:Ollama",
        "local": "promptreg.providers.local:Local",
        "http": "promptreg.providers.endpoint:Endpoint",
        "python": "promptreg.providers.function:Function",
    },
)

CHAT_PROVIDERS = ("openai", "anthropic", "ollama", "local")  # they are sent messages only, never a case's variables
