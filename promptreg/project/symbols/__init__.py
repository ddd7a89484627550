"""Prompts that are a name in source code or a key in a data file. Nothing is imported or run to read them."""

import pkgutil
from typing import TYPE_CHECKING

from promptreg.errors import ProjectError
from promptreg.project.sources import Draft, Source, SourceFile

if TYPE_CHECKING:
    from promptreg.project.symbols.values import Symbols

_LANGUAGES = {
    "python": (".py",),
    "javascript": (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"),
    "data": (".json", ".toml", ".yaml", ".yml"),
}
SUFFIXES = tuple(suffix for suffixes in _LANGUAGES.values() for suffix in suffixes)
NEED_SYMBOLS = SUFFIXES[:-2]  # a YAML file can be a prompt as a whole


def symbols_of(path: str, text: str) -> "Symbols":
    language = next((name for name, suffixes in _LANGUAGES.items() if path.lower().endswith(suffixes)), None)
    if language is None:
        raise ProjectError(
            f"{path}:1: symbols are read from {', '.join(SUFFIXES)} files. Test other code under `apps`."
        )
    symbols: Symbols = pkgutil.resolve_name(f"{__name__}.{language}:Reader")(path, text)
    return symbols


def _read(file: SourceFile) -> Draft:
    from promptreg.project.symbols.draft import draft_of

    return draft_of(symbols_of(file.path, file.text), file.entry)


SYMBOLS = Source((), _read)
