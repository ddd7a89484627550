"""What prompts and apps have in common, as a project's files define them."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from promptreg.core.data import fingerprint
from promptreg.core.formats.baseline import PromptText
from promptreg.core.schema import PromptFile


@dataclass(frozen=True, kw_only=True)
class Subject(ABC):
    """A prompt or an app under test: the thing that has a name, cases and a baseline.

    `version_line` is where its own file states its version, and `cases` are those written in that file.
    `named_model` is the model that its file names, which the config's may replace. `is_elsewhere` says that it
    has an entry in the config, or is in another tool's format.
    """

    name: str
    settings: PromptFile
    model: str
    version_line: int | None = None
    named_model: str | None = None
    cases: Sequence[Any] = ()
    is_elsewhere: bool = False

    @property
    @abstractmethod
    def path(self) -> str:
        """The file that defines it."""

    @property
    @abstractmethod
    def stored(self) -> PromptText:
        """The prompt or app as a baseline stores it."""

    @property
    def inputs(self) -> frozenset[str]:
        """The variables that it is known to use. An app takes any, and names none."""
        return frozenset()

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.stored)
