"""Something that can be run: a prompt's text or an app, at some tree, on some model."""

import contextlib
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from promptreg.core.case import Case
from promptreg.core.message import Message
from promptreg.errors import ProjectError
from promptreg.formats.baseline import PromptText
from promptreg.project.project import Project
from promptreg.project.template import Places, Template
from promptreg.schema import App


class Script(Struct, frozen=True, omit_defaults=True):
    """A case's opening messages, and those of each of its follow-ups. `app` is the fingerprint of an app."""

    openings: list[list[Message]]
    params: dict[str, Any]
    app: str = ""


_MOST_SCRIPTS = 2000  # a larger run renders a case again rather than keep it
_scripts: "dict[tuple[Variant, str], Script]" = {}


@dataclass(frozen=True, eq=False)
class Variant:
    """Today's prompt or app, the blessed one, or one with only some lines of an edit."""

    project: Project
    model: str
    template: Template
    app: App | None = None

    def script(self, case: Case) -> Script:
        """Raises ProjectError for a case that the text cannot be filled in with."""
        script = _scripts.get(key := (self, case.definition))
        if script is None:
            try:
                openings = [
                    self.template.render(variables, case.history) for variables in (case.vars, *case.follow_ups)
                ]
            except ProjectError as error:
                raise ProjectError(f'{error} (For the case "{case.id}" at {case.path}:{case.line}.)') from None
            if len(_scripts) > _MOST_SCRIPTS:
                _scripts.clear()
            script = _scripts[key] = Script(
                openings, self.template.text.params, self.template.fingerprint if self.app else ""
            )
        return script

    def can_run(self, case: Case) -> bool:
        with contextlib.suppress(ProjectError):
            return bool(self.script(case))
        return False

    def with_text(self, text: PromptText) -> "Variant":
        return Variant(self.project, self.model, Template(text, Places("")))
