"""Prompts that are a name in source code or a key in a data file. Nothing is imported or run to read them."""

import functools
from typing import TYPE_CHECKING, Any

from promptreg.core.errors import ProjectError
from promptreg.prompts.sources import Draft, Source, SourceFile

if TYPE_CHECKING:
    from promptreg.prompts.symbols.values import Symbols

_PYTHON = (".py",)
JAVASCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
_JSON_AND_TOML = (".json", ".toml")
_YAML = (".yaml", ".yml")
CODE_SUFFIXES = _PYTHON + JAVASCRIPT_SUFFIXES
NEED_SYMBOLS = CODE_SUFFIXES + _JSON_AND_TOML  # a YAML file can be a prompt as a whole
SUFFIXES = NEED_SYMBOLS + _YAML


@functools.lru_cache(maxsize=64)
def symbols_of(path: str, text: str) -> "Symbols":
    """Parse a file, once for all the prompts that it holds. A parser is imported only when it is needed."""
    name = path.lower()
    if name.endswith(_PYTHON):
        from promptreg.prompts.symbols.python.values import PythonSymbols

        return PythonSymbols(path, text)
    if name.endswith(JAVASCRIPT_SUFFIXES):
        from promptreg.prompts.symbols.javascript.values import JavaScriptSymbols

        return JavaScriptSymbols(path, text)
    if name.endswith(_JSON_AND_TOML + _YAML):
        from promptreg.prompts.symbols.data import DataSymbols

        return DataSymbols(path, text)
    raise ProjectError(f"{path}:1: symbols are read from {', '.join(SUFFIXES)} files. Test other code under `apps`.")


def names_of(symbol: Any) -> list[str]:
    """Return the names in an entry's `symbol`, which is a name, a list of them, either for each role, or None."""
    if isinstance(symbol, dict):
        return [name for names in symbol.values() for name in names_of(names)]
    if isinstance(symbol, list):
        return list(symbol)
    return [symbol] if symbol else []


def _read(file: SourceFile) -> Draft:
    from promptreg.prompts.symbols.draft import draft_of

    return draft_of(symbols_of(file.path, file.text), file.entry, file.read)


SYMBOLS = Source((), _read)
