"""`provider: http`: any application with an HTTP endpoint."""

import threading
from typing import Any

from promptreg.checks.jsontext import MISSING, field
from promptreg.core.trace import Answer, Request
from promptreg.data import plain
from promptreg.errors import EvaluationError, ProjectError
from promptreg.project.config import expand
from promptreg.project.syntax import Renderer, TemplateError, sole_variable
from promptreg.providers.base import Setup
from promptreg.providers.replies import answer_from
from promptreg.providers.web import WebProvider
from promptreg.redact import scrub
from promptreg.text import clip

_DEFAULT_BODY = {"messages": "{{ messages }}", "vars": "{{ vars }}"}


class Endpoint(WebProvider):
    sends_vars = True
    cached_by_default = False  # what is deployed behind an address can change at any time

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._renderer = Renderer()
        self._lock = threading.Lock()

    def complete(self, request: Request) -> Answer:
        last = request.conversation[-1].text
        own = {"messages": request.messages, "prompt": last, "vars": request.vars, "params": request.params}
        values = {**request.vars, **own, "seed": request.seed}
        try:
            with self._lock:
                body = self._fill(_DEFAULT_BODY if self.settings.body is None else self.settings.body, values)
        except TemplateError as error:
            raise ProjectError(f'model "{self.setup.name}": in its body, {error}') from None
        if self.settings.output is None:
            return Answer(output=self.web.content(self.settings.method, body=body).decode(errors="replace"))
        reply = self.web.json(self.settings.method, body=body)
        output = field(reply, self.settings.output)
        if output is MISSING:
            raise EvaluationError(f"the reply has no {self.settings.output}: {clip(scrub(str(reply)), 200)}")
        return answer_from({"output": output}, "the endpoint")

    def _fill(self, template: Any, values: dict[str, Any]) -> Any:
        """The body is filled in as data and encoded afterwards, so no value can break out of its place."""
        if isinstance(template, dict):
            return {key: self._fill(item, values) for key, item in template.items()}
        if isinstance(template, list):
            return [self._fill(item, values) for item in template]
        if not isinstance(template, str):
            return plain(template)
        name = sole_variable(template)
        return values[name] if name and name in values else self._renderer.render(expand(template), values)
