"""An app in a prompt's place. Its code builds the real messages, so all that is rendered here is the question."""

from collections.abc import Mapping
from typing import Any

from promptreg.core.message import Message
from promptreg.data import as_text
from promptreg.errors import ProjectError
from promptreg.project.sources import Dialect, Draft, Source, SourceFile


def _question(variables: Mapping[str, Any]) -> list[Message]:
    return [Message("user", [as_text(variables["input"] if "input" in variables else dict(variables))])]


def _read(file: SourceFile) -> Draft:
    raise ProjectError(f"{file.path} is an app, which is run and not read.")


APP = Source((), _read, Dialect("app", lambda text: frozenset(), lambda text: _question))
