"""Asking a web service for an answer, and `provider: http`, which does that for a rendered prompt."""

import threading
from dataclasses import dataclass
from typing import Any

from promptreg.checks.jsontext import MISSING, field
from promptreg.core.data import map_texts, plain
from promptreg.core.errors import EvaluationError, ProjectError
from promptreg.core.redact import scrub
from promptreg.core.text import clip
from promptreg.core.trace import Answer, Request
from promptreg.models.base import Provider, Setup
from promptreg.models.failures import MODEL_SERVER_ADVICE, HttpAdvice
from promptreg.models.replies import answer_from
from promptreg.models.streamed_replies import is_stream, streamed_field, streamed_text
from promptreg.models.transport import HttpReply
from promptreg.models.web import Web, bearer_header, expand_headers, whole_json
from promptreg.project.config import expand
from promptreg.prompts.engines.syntax import Renderer, TemplateError, sole_variable

DEFAULT_BODY = {"messages": "{{ messages }}", "vars": "{{ vars }}"}


@dataclass(frozen=True, kw_only=True)
class EndpointSettings:
    """How to ask a web service. `method`, `headers`, `body` and `output` are as the config writes them.

    `owner` names the config's entry in messages, as in `model "default"`. `api_key` is sent as a bearer token.
    """

    owner: str
    method: str
    headers: dict[str, str]
    body: Any
    output: str | None
    timeout: float
    api_key: str | None = None


class HttpEndpoint:
    """A web service at one address, for any number of threads. It fills in the body, sends it, and reads the answer."""

    def __init__(self, address: str, settings: EndpointSettings) -> None:
        self.settings = settings
        headers = bearer_header(settings.api_key) | expand_headers(settings.headers)
        self._web = Web(address, headers, settings.timeout, _advice(settings))
        self._renderer = Renderer()
        self._rendering = threading.Lock()  # a renderer serves one thread at a time

    def ask(self, variables: dict[str, Any]) -> Answer:
        """Return the service's answer to the body, filled in with these variables."""
        return self.answer_in(self.send(variables))

    def send(self, variables: dict[str, Any], headers: dict[str, str] | None = None) -> HttpReply:
        """Send the body, filled in with these variables, and return the reply whatever its status."""
        try:
            with self._rendering:
                body = self.fill_body(variables)
        except TemplateError as error:
            raise ProjectError(f"{self.settings.owner}: in its body, {error}") from None
        return self._web.send(self.settings.method, body=body, headers=headers)

    def answer_in(self, reply: HttpReply) -> Answer:
        """Return the answer in a reply, or raise the error that it stands for."""
        if not reply.is_success:
            raise self._web.error_of(reply)
        return self.read_answer(reply)

    def fill_body(self, variables: dict[str, Any]) -> Any:
        """Return the body as data. It is encoded afterwards, so no value can break out of its place."""

        def fill(template: str) -> Any:
            name = sole_variable(template)
            if name and name in variables:
                return variables[name]
            return self._renderer.render(expand(template), variables)

        return map_texts(plain(self.settings.body), fill)

    def read_answer(self, reply: HttpReply) -> Answer:
        """Return the value at the path `output` of a JSON reply or of a stream's events, or else the reply's text."""
        path = self.settings.output
        if path is None:
            return Answer(output=streamed_text(reply))
        if is_stream(reply):
            return Answer(output=streamed_field(reply, path))
        data = whole_json(reply)
        output = field(data, path)
        if output is MISSING:
            raise EvaluationError(f"the reply has no {path}: {clip(scrub(str(data)), 200)}")
        return answer_from({"output": output}, "the endpoint")

    def close(self) -> None:
        self._web.close()


def _advice(settings: EndpointSettings) -> HttpAdvice:
    return HttpAdvice(
        denied=MODEL_SERVER_ADVICE.denied if settings.api_key else "Check the key in `headers`.",
        not_found="Check the address in `url`, and `method`.",
        redirected="Correct `url`.",
        rejected="Check `body`, and what is filled into it.",
    )


class Endpoint(Provider):
    """The provider `http`, which sends a rendered prompt to a web service."""

    cached_by_default = False  # what is deployed behind an address can change at any time
    default_body: Any = DEFAULT_BODY

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        model = self.settings
        settings = EndpointSettings(
            owner=f'model "{setup.name}"',
            method=model.method,
            headers=model.headers,
            body=self.default_body if model.body is None else model.body,
            output=model.output,
            timeout=setup.timeout,
            api_key=self.api_key(),
        )
        self._endpoint = self.new_endpoint(expand(model.url or ""), settings)

    def new_endpoint(self, address: str, settings: EndpointSettings) -> HttpEndpoint:
        return HttpEndpoint(address, settings)

    def variables_of(self, request: Request) -> dict[str, Any]:
        """Return the variables that the body can use."""
        return request.vars | {
            "messages": request.messages,
            "prompt": request.conversation[-1].text,
            "vars": request.vars,
            "params": request.params,
            "seed": request.seed,
        }

    def complete(self, request: Request) -> Answer:
        return self._endpoint.ask(self.variables_of(request))

    def close(self) -> None:
        self._endpoint.close()
