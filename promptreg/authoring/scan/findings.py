"""What a scan finds."""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from promptreg.prompts.engines.syntax import TemplateError, analyse, has_tags

_JINJA_VARIABLE = re.compile(r"\{\{-?\s*[^\W\d][\w.]*\s*(\|[^{}]*)?-?\}\}|\{%")


class FoundPrompt(NamedTuple):
    """A prompt, with a name to propose and its entry for the config. `is_system` says that it is a system message."""

    name: str
    entry: dict[str, Any]
    is_system: bool = False


@dataclass
class Findings:
    """The prompts of a repository, and what is to be said of the rest.

    `unread` has a message for each prompt that cannot be read, and `remarks` one for each that is read only in part.
    `other_kinds` counts, by their suffix, the files that may hold prompts and that the scan has no reader for.
    """

    prompts: list[FoundPrompt] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    other_kinds: Counter[str] = field(default_factory=Counter)


def syntax_of(texts: Sequence[str]) -> str | None:
    """Return the `template` in which the texts write their variables. They need none if they have no braces."""
    whole = "\n".join(texts)
    if "{" not in whole:
        return None
    if analyse(whole, "format").variables and "{%" not in whole:
        return "format"
    if has_tags(whole):
        with contextlib.suppress(TemplateError):
            return "jinja" if analyse(whole, "jinja").variables else "none"
    return "jinja" if _JINJA_VARIABLE.search(whole) else "none"  # a template that does not parse is then reported
