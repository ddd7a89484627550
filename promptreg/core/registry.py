"""Finding checks, providers, targets and prompt formats. Each is imported when it is first needed.

Each has an address, `module:attribute`, as an entry point does.
"""

import functools
import pkgutil
from collections.abc import Callable, Collection
from importlib import import_module
from typing import Any, TypeVar

from promptreg.core.errors import ProjectError, suggest

T = TypeVar("T")

# The prompt formats that no suffix tells, by the name that an entry gives as its `format`.
NAMED_SOURCES = {
    "promptfoo": "promptreg.promptfoo.source:PROMPTFOO",
    "github": "promptreg.prompts.sources.github:GITHUB",
    "text": "promptreg.prompts.sources.bodies:BODY",
    "go": "promptreg.prompts.sources.bodies:GO_TEMPLATE",
}
# The way to call a transform, JavaScript, and code that is written in a case.
CODE_DIALECT = "promptreg.promptfoo.checks:PROMPTFOO"
# The way to call a function that builds a prompt.
BUILDER_DIALECT = "promptreg.promptfoo.built:PROMPTFOO"
# Other tools' ways to read the values of a case, by the name that a case gives as its `dialect`.
CASE_DIALECTS = {"promptfoo": "promptreg.promptfoo.cases:PROMPTFOO"}
# What other tools' providers require of a model's entry. Each function returns what is wrong with one, or None.
MODEL_RULES = {"promptfoo": "promptreg.promptfoo.models:model_problem"}

_BUILT_IN_PROVIDERS = {
    "openai": "promptreg.models.openai:OpenAI",
    "anthropic": "promptreg.models.anthropic:Anthropic",
    "ollama": "promptreg.models.ollama:Ollama",
    "local": "promptreg.models.local:Local",
    "http": "promptreg.models.endpoint:Endpoint",
    "python": "promptreg.models.function:Function",
    "promptfoo": "promptreg.promptfoo.provider:provider",
}
_RESERVED_PROVIDERS = ("openai", "anthropic", "ollama", "local", "http", "python")  # never add to these: see Registry
CHAT_PROVIDERS = ("openai", "anthropic", "ollama", "local")  # they are sent messages only, never a case's variables


def discover(package: str, kind: type[T]) -> dict[str, T]:
    """Return each value of a kind in a package's files, by its address. A new file needs no entry anywhere."""
    found = {}
    for file in pkgutil.iter_modules(import_module(package).__path__, f"{package}."):
        for name, value in vars(import_module(file.name)).items():
            if isinstance(value, kind):
                found[f"{file.name}:{name}"] = value
    return found


class Registry:
    """The checks or the providers, built in or from plugins, by name.

    The `reserved` names were built in before any plugin could be written, so they always mean the built-in. Any other
    name may have been a plugin's before it became a built-in's. There the plugin wins, so that an upgrade does not
    change what a project tests. Looking for plugins is slow, and is never done for a reserved name.
    """

    def __init__(self, noun: str, find_built_in: Callable[[], dict[str, str]], reserved: Collection[str]) -> None:
        self._noun = noun
        self._find_built_in = find_built_in
        self._reserved = reserved
        self._loaded: dict[str, Any] = {}

    @functools.cached_property
    def built_in(self) -> dict[str, str]:
        """The address of each built-in, even of one whose name a plugin has taken."""
        return self._find_built_in()

    @functools.cached_property
    def _plugins(self) -> dict[str, set[str]]:
        """The addresses that installed packages give for each name."""
        from importlib.metadata import entry_points

        plugins: dict[str, set[str]] = {}
        for point in entry_points(group=f"promptreg.{self._noun}s"):
            plugins.setdefault(point.name, set()).add(point.value)
        return plugins

    def is_built_in(self, name: str) -> bool:
        """True if the name means a built-in, and no plugin has taken it."""
        if name in self._reserved:
            return True
        return name in self.built_in and name not in self._plugins

    def require(self, name: str) -> None:
        """Raise ProjectError unless a built-in or a plugin has the name."""
        if name not in self.built_in and name not in self._plugins:
            raise ProjectError(f'unknown {self._noun} "{name}". {suggest(name, {*self.built_in, *self._plugins})}')

    def get(self, name: str) -> Any:
        """Return the check or provider that the name means."""
        if self.is_built_in(name):
            return self.get_built_in(name)
        self.require(name)
        addresses = sorted(self._plugins[name])
        if len(addresses) > 1:
            raise ProjectError(
                f'several plugins have a {self._noun} "{name}": {" and ".join(addresses)}. Uninstall all but one.'
            )
        return self._load(name, addresses[0])

    def get_built_in(self, name: str) -> Any:
        """Return the built-in of this name, whatever plugins are installed."""
        return self._load(name, self.built_in[name])

    def _load(self, name: str, address: str) -> Any:
        if address not in self._loaded:
            try:
                self._loaded[address] = pkgutil.resolve_name(address)
            except Exception as error:
                raise ProjectError(f'the {self._noun} "{name}" ({address}) does not load: {error}') from error
        return self._loaded[address]


PROVIDERS = Registry("provider", lambda: _BUILT_IN_PROVIDERS, _RESERVED_PROVIDERS)
