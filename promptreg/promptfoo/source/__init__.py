"""A prompt file as promptfoo reads it. No suffix tells that it is one, so its entry says `format: promptfoo`.

Listing a project's prompts imports this file, so the template engine is imported only when a prompt is read.
"""

from promptreg.core.formats.baseline import PromptText
from promptreg.prompts.sources import Dialect, Draft, Render, Source, SourceFile


def _read(file: SourceFile) -> Draft:
    from promptreg.promptfoo.source.reading import read

    return read(file)


def _variables(text: PromptText) -> frozenset[str]:
    from promptreg.promptfoo.source.rendering import PromptfooPrompt

    return PromptfooPrompt.stored(text).variables


def _compile(text: PromptText) -> Render:
    from promptreg.promptfoo.source.rendering import PromptfooPrompt

    return PromptfooPrompt.stored(text).messages


PROMPTFOO = Source((), _read, Dialect("promptfoo", _variables, _compile))
