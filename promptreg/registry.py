"""Finding checks, providers, targets and prompt formats. Each is imported when it is first needed."""

import functools
import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from promptreg.errors import ProjectError, suggest

T = TypeVar("T")


def discover(package: str, kind: type[T]) -> dict[str, T]:
    """Each value of a kind in a package's files, as `module:name`. A new file needs no entry anywhere."""
    files = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    values = {f"{file.name}:{name}": value for file in files for name, value in vars(import_module(file.name)).items()}
    return {name: value for name, value in values.items() if isinstance(value, kind)}


class Registry:
    """Built-ins and plugins by name, each as `module:attribute`."""

    def __init__(self, noun: str, built_in: Callable[[], dict[str, str]]) -> None:
        self.noun = noun
        self._built_in = built_in
        self._loaded: dict[str, Any] = {}

    @functools.cached_property
    def built_in(self) -> dict[str, str]:
        return self._built_in()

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


PROVIDERS = Registry(
    "provider",
    lambda: {
        "openai": "promptreg.providers.openai:OpenAI",
        "anthropic": "promptreg.providers.anthropic:Anthropic",
        "ollama": "promptreg.providers.ollama:Ollama",
        "local": "promptreg.providers.local:Local",
        "http": "promptreg.providers.endpoint:Endpoint",
        "python": "promptreg.providers.function:Function",
        "promptfoo": "promptreg.providers.promptfoo:provider",
    },
)

CHAT_PROVIDERS = ("openai", "anthropic", "ollama", "local")  # they are sent messages only, never a case's variables
