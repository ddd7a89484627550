"""What every provider is given, and what it must do."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptreg.core.data import plain
from promptreg.core.errors import FatalError
from promptreg.core.formats.identity import Identity
from promptreg.core.redact import remember_secret
from promptreg.core.schema import Model
from promptreg.core.trace import Answer, Request
from promptreg.worker.observation import Observation


@dataclass(frozen=True)
class Setup:
    """What a provider is given when it is made.

    `name` and `settings` are the model's entry in the config. `home` is the project's folder on disk, and `code`
    returns the folder with the code under test. A provider calls `count_call` before each request to the model that it
    makes of its own accord. `observation` is for the built-in providers that run the project's code.
    """

    name: str
    settings: Model
    timeout: float
    home: Path
    code: Callable[[], Path]
    count_call: Callable[[], None] = lambda: None
    observation: Observation | None = None


class Provider:
    """A way to reach a model. Plugins subclass it."""

    sends_vars = True  # whether a case's variables, besides its messages, can change the answer
    cached_by_default = True  # whether answers are kept between runs, unless the config's `cache` says
    takes_empty_answers = True  # whether a conversation can go on after an answer without text

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.settings = setup.settings

    def identify(self, known: Identity) -> Identity:
        """Check that the model can be reached, and add what it says about itself to what the config says."""
        return known

    def complete(self, request: Request) -> Answer:
        """Return the model's answer. This is called from many threads at once.

        Raise TransientError to have the call tried again, or FatalError to end the run.
        """
        raise NotImplementedError

    def embed(self, texts: list[str]) -> tuple[list[list[float]], int]:
        """Return a vector for each text, and the tokens used."""
        raise FatalError(f"the provider {self.settings.provider} has no embeddings.")

    def drops_tools(self, tools: Any) -> bool:
        """True if it is known that the model would never see these tools."""
        return False

    def slot_count(self, identity: Identity) -> int:
        """Return how many calls the server answers at once if it is llama.cpp, and otherwise 0."""
        return 0

    def close(self) -> None:
        """Close connections and stop processes, at the end of a run."""

    def plain_params(self) -> dict[str, Any]:
        """Return the model's own parameters, for a request that belongs to no prompt."""
        return {key: value for key, value in plain(self.settings.params).items() if value is not None}

    def greeting(self) -> Request:
        """Return the smallest request that shows whether the model answers."""
        return Request(messages=[{"role": "user", "content": "Say OK."}], params=self.plain_params())

    def api_key(self) -> str | None:
        """Return the key in the variable that `api_key_env` names, and keep it out of all output from now on."""
        variable = self.settings.api_key_env
        if not variable:
            return None
        key = os.environ.get(variable, "").strip()
        if not key:
            raise FatalError(f"the variable {variable} is not set. Put the key in it.")
        if not (key.isascii() and key.isprintable()):
            raise FatalError(f"the key in {variable} holds a character that no header can. Copy it again.")
        return remember_secret(key)
