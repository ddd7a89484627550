"""Text files of other programs, which an entry names by its `format`."""

import re

from promptreg.core.errors import ProjectError
from promptreg.core.schema import PromptFile
from promptreg.prompts.sources import Draft, Source, SourceFile
from promptreg.prompts.sources.lines import line_at, refuse_conflict
from promptreg.prompts.sources.text import FRONT_MATTER, draft_of_body

GO_FIELD = re.compile(r"\{\{(-?)\s*\.(\w+(?:\.\w+)*)\s*(-?)\}\}")
_STARTS_WITH_KEY = re.compile(r"\s*(#.*\n\s*)*[\w-]+:")


def start_of_body(text: str) -> int:
    """Return where a text starts below its front matter. A text that merely starts with a rule has none."""
    front = FRONT_MATTER.match(text)
    return front.end() if front and _STARTS_WITH_KEY.match(front[1]) else 0


def _read_body(file: SourceFile) -> Draft:
    """Read a text whose front matter is another program's, as that of a SKILL.md is."""
    refuse_conflict(file.text, file.path)
    return draft_of_body(file, start_of_body(file.text), PromptFile(), {})


def _read_go_template(file: SourceFile) -> Draft:
    """Read a template of Go that only fills in fields, by writing each as Jinja does."""
    refuse_conflict(file.text, file.path)
    for tag in re.finditer(r"\{\{", file.text):
        if not GO_FIELD.match(file.text, tag.start()):
            raise ProjectError(
                f"{file.path}:{line_at(file.text, tag.start())}: of Go's templates, only fields such as "
                "{{ .Name }} are read. Test the code that fills this one in under `apps`."
            )
    escaped = re.sub(r"\{(?=[%#])", "{{ '{' }}", file.text)
    as_jinja = GO_FIELD.sub(r"{{\1 \2 \3}}", escaped)
    return draft_of_body(file._replace(text=as_jinja), 0, PromptFile(template="jinja"), {})


BODY = Source((), _read_body)
GO_TEMPLATE = Source((), _read_go_template)
