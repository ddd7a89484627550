"""Microsoft's `.prompty` files, of version 1 and 2."""

from promptreg.core.formats.baseline import PromptText
from promptreg.prompts.sources import Dialect, Draft, Render, Source, SourceFile


def _read(file: SourceFile) -> Draft:
    from promptreg.prompts.sources.prompty.reading import read

    return read(file)


def _variables(text: PromptText) -> frozenset[str]:
    from promptreg.prompts.sources.prompty.rendering import Prompty

    return Prompty(text).variables


def _compile(text: PromptText) -> Render:
    from promptreg.prompts.sources.prompty.rendering import Prompty

    return Prompty(text).render


PROMPTY = Source((".prompty",), _read, Dialect("prompty", _variables, _compile))
