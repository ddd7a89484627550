"""What every provider is given, and what it must do."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptreg.core.trace import Answer, Request
from promptreg.data import plain
from promptreg.errors import FatalError
from promptreg.formats.identity import Identity
from promptreg.redact import remember_secret
from promptreg.schema import Model


@dataclass(frozen=True)
class Setup:
    """`home` is the project's folder on disk; `code` gives the folder with the code of the tree under test.

    `count_call` is for a request to the model that the provider makes of its own accord.
    """

    name: str
    settings: Model
    timeout: float
    home: Path
    code: Callable[[], Path]
    count_call: Callable[[], None] = lambda: None


class Provider:
    """`complete` is called from many threads. It raises TransientError to be retried, FatalError to end the run."""

    sends_vars = True  # whether a case's variables, besides its messages, can change the answer
    cached_by_default = True
    takes_empty_answers = True  # whether a conversation may hold one; if not, it ends there

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.settings = setup.settings

    def identify(self, known: Identity) -> Identity:
        """Check that the model can be reached, and add what it says about itself to what the config says."""
        return known

    def complete(self, request: Request) -> Answer:
        raise NotImplementedError

    def embed(self, texts: list[str]) -> tuple[list[list[float]], int]:
        """A vector for each text, and the tokens used."""
        raise FatalError(f"the provider {self.settings.provider} has no embeddings.")

    def drops_tools(self, tools: Any) -> bool:
        """Whether it is known that the model would never see these."""
        return False

    def close(self) -> None:
        pass

    def plain_params(self) -> dict[str, Any]:
        """The model's own parameters, for a request that belongs to no prompt."""
        return {key: value for key, value in plain(self.settings.params).items() if value is not None}

    def greeting(self) -> Request:
        """The smallest request that shows whether the model answers."""
        return Request(messages=[{"role": "user", "content": "Say OK."}], params=self.plain_params())

    def api_key(self) -> str | None:
        variable = self.settings.api_key_env
        if not variable:
            return None
        key = os.environ.get(variable, "").strip()
        if not key:
            raise FatalError(f"the variable {variable} is not set. Put the key in it.")
        if not (key.isascii() and key.isprintable()):
            raise FatalError(f"the key in {variable} holds a character that no header can. Copy it again.")
        return remember_secret(key)
