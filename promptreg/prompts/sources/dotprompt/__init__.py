"""Google's dotprompt, the `.prompt` files of Genkit: YAML front matter over a Handlebars template."""

from promptreg.core.formats.baseline import PromptText
from promptreg.prompts.sources import Dialect, Draft, Render, Source, SourceFile


def _read(file: SourceFile) -> Draft:
    from promptreg.prompts.sources.dotprompt.reading import read

    return read(file)


def _variables(text: PromptText) -> frozenset[str]:
    from promptreg.prompts.sources.dotprompt.rendering import Dotprompt

    return Dotprompt(text).variables


def _compile(text: PromptText) -> Render:
    from promptreg.prompts.sources.dotprompt.rendering import Dotprompt

    return Dotprompt(text).render


DOTPROMPT = Source((".prompt",), _read, Dialect("dotprompt", _variables, _compile))
