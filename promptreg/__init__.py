"""Git-native regression tests for LLM prompts. Applications use `load`; plugins use `promptreg.plugin`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from promptreg.core.errors import ProjectError

if TYPE_CHECKING:
    import os

    from promptreg.loaded import LoadedPrompt

__all__ = ["ProjectError", "__version__", "load"]
__version__ = "0.2.0"


def load(name: str, *, root: str | os.PathLike[str] | None = None) -> LoadedPrompt:
    """Read a prompt of the project at or above `root` (default: the current folder).

    It needs no git, unless the name asks for a blessed version, as in "order@1.2.0".
    """
    from promptreg.loaded import load_prompt  # pytest imports this package in every run, so it stays light

    return load_prompt(name, root)
