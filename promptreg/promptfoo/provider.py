"""`provider: promptfoo`: what promptfoo calls a custom provider. It is code, a command, an address, or `echo`."""

import json
import re
from typing import Any

from msgspec import UNSET

from promptreg.checks.jsontext import MISSING, field
from promptreg.core.code import Code, names_code
from promptreg.core.data import map_texts, plain
from promptreg.core.errors import EvaluationError, RejectedError
from promptreg.core.formats.identity import Identity
from promptreg.core.message import ToolCall
from promptreg.core.redact import scrub
from promptreg.core.text import clip
from promptreg.core.trace import Answer, Request
from promptreg.models.base import Provider, Setup
from promptreg.models.endpoint import Endpoint, EndpointSettings, HttpEndpoint
from promptreg.models.transport import HttpReply
from promptreg.project.config import expand
from promptreg.promptfoo.checks import prompt_text, stringified
from promptreg.promptfoo.models import command_of
from promptreg.promptfoo.nunjucks import Nunjucks
from promptreg.worker.command import run_command
from promptreg.worker.shared import Worker

_DEFAULT_TRANSFORM = "json || text"
_PLAIN_PATH = re.compile(r"json((?:\.(?!length)\w+|\[\d+\])*)")  # such as json.choices[0].text, which needs no Node.js


def provider(setup: Setup) -> Provider:
    """Return the kind of provider that the settings describe."""
    return _AddressProvider(setup) if setup.settings.url else _ProgramProvider(setup)


class _ProgramProvider(Provider):
    """A function in Python or JavaScript, a command, or `echo`, called as promptfoo calls it."""

    cached_by_default = False  # nothing tells which files it reads, or what it calls

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._worker = Worker(setup.code, setup.home, setup.observation)

    def identify(self, known: Identity) -> Identity:
        function = self.settings.function or ""
        return known.learn("the config", model=function.removeprefix("file://"))

    def complete(self, request: Request) -> Answer:
        prompt = prompt_text(request.messages)
        name = self.settings.function or str(self.settings.model)
        if name == "echo":
            return Answer(output=prompt)
        config = map_texts(plain(self.settings.config), expand)
        options = {"id": name, "config": config | request.params}
        context = {"vars": request.vars, "prompt": {"raw": prompt, "label": ""}, "test": {"vars": request.vars}}
        if self.settings.function:
            return self._call_function(name, prompt, options, context)
        command = [*command_of(name), prompt, json.dumps(options), json.dumps(context)]
        printed = run_command(command, self.setup.code(), self.setup.home, self.setup.timeout, self.setup.observation)
        return Answer(output=printed.strip())

    def _call_function(self, name: str, prompt: str, options: dict[str, Any], context: dict[str, Any]) -> Answer:
        """Call Python's `call_api`, or `callApi` of a JavaScript class, whose constructor takes the options."""
        code = Code.in_file(name, "call_api")
        args = [prompt, context] if code.is_javascript else [prompt, options, context]
        code = code._replace(method="callApi", made_with=options)
        result = self._worker.run(code, args, self.setup.timeout)
        return _answer(result, str(code))

    def close(self) -> None:
        self._worker.close()


class _AddressProvider(Endpoint):
    """promptfoo's HTTP provider, whose body knows only the case's variables and `prompt`."""

    default_body = None

    def new_endpoint(self, address: str, settings: EndpointSettings) -> HttpEndpoint:
        transform = self.settings.config.get("transformResponse") or _DEFAULT_TRANSFORM
        worker = Worker(self.setup.code, self.setup.home)
        return _PromptfooEndpoint(address, settings, str(transform).strip(), worker)

    def variables_of(self, request: Request) -> dict[str, Any]:
        return request.vars | {"prompt": prompt_text(request.messages)}


class _PromptfooEndpoint(HttpEndpoint):
    """An endpoint whose body is written in Nunjucks, and whose answer is read by the JavaScript in `transform`."""

    def __init__(self, address: str, settings: EndpointSettings, transform: str, worker: Worker) -> None:
        super().__init__(address, settings)
        self._transform = transform
        self._worker = worker
        self._nunjucks = Nunjucks()

    def fill_body(self, variables: dict[str, Any]) -> Any:
        template = map_texts(plain(self.settings.body), expand)
        if isinstance(template, str):
            data = _json_or_none(template)
            if data is None:
                return self._fill_text(template, variables)
            template = data
        filled = self._nunjucks.render_data(template, variables)
        return map_texts(filled, _nested_json)

    def _fill_text(self, template: str, variables: dict[str, Any]) -> Any:
        """Return a text body as data if it is JSON once filled in, with or without escapes, and else as bytes."""
        text = self._nunjucks.render(template, variables)
        escaped = {name: _escaped_for_json(value) for name, value in variables.items()}
        for candidate in (text, self._nunjucks.render(template, escaped)):
            data = _json_or_none(candidate)
            if data is not None:
                return data
        return text.encode()

    def read_answer(self, reply: HttpReply) -> Answer:
        text = reply.text()
        data = _json_or_none(text)
        if self._transform == _DEFAULT_TRANSFORM:
            return _answer({"output": data or text}, "the endpoint")
        result = self._transformed(data, text)
        if result is MISSING or result is None:
            raise EvaluationError(f"transformResponse finds nothing in the reply: {clip(scrub(text), 200)}")
        is_whole_result = isinstance(result, dict) and ("output" in result or "error" in result)
        return _answer(result if is_whole_result else {"output": result}, "the endpoint")

    def _transformed(self, data: Any, text: str) -> Any:
        plain_path = _PLAIN_PATH.fullmatch(self._transform)
        if plain_path:
            path = plain_path[1].lstrip(".")
            return field(data, path) if path else data
        if names_code(self._transform):
            code = Code.in_file(self._transform, "")
        else:
            code = Code(is_javascript=True, source=self._transform, parameters=("json", "text", "context"))
        return self._worker.run(code, [data, text, {}], self.settings.timeout)

    def close(self) -> None:
        self._worker.close()
        super().close()


def _json_or_none(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _nested_json(text: str) -> Any:
    """Return the object or list that a text spells, as promptfoo does in a body. Any other text stays as it is."""
    data = _json_or_none(text)
    return data if isinstance(data, dict | list) else text


def _escaped_for_json(value: Any) -> Any:
    """Return a text as it would stand between the quotes of a JSON string."""
    return json.dumps(value)[1:-1] if isinstance(value, str) else value


def _answer(result: Any, source: str) -> Answer:
    """Return the answer in a provider's result, which is {"output": …} or {"error": …}."""
    if isinstance(result, dict) and result.get("error"):
        raise EvaluationError(f"{source} returned an error: {clip(scrub(stringified(result['error'])), 300)}")
    if not isinstance(result, dict) or result.get("output") is None:
        raise RejectedError(f'{source} returned no "output". Return {{"output": …}} or {{"error": …}}.')
    output = result["output"]
    calls = _tool_calls(output)
    is_only_calls = bool(calls) and calls == output
    usage = result.get("tokenUsage") or result.get("token_usage") or {}
    return Answer(
        output="" if is_only_calls else stringified(output),
        tool_calls=[ToolCall.from_dict(call) for call in calls],
        finish_reason=result.get("finishReason"),
        metadata=result.get("metadata", UNSET),
        output_data=UNSET if isinstance(output, str) else output,
        input_tokens=_number_or_none(usage.get("prompt")),
        output_tokens=_number_or_none(usage.get("completion")),
        cost=_number_or_none(result.get("cost")),
    )


def _number_or_none(value: Any) -> Any:
    return value if isinstance(value, int | float) else None


def _tool_calls(output: Any) -> list[dict[str, Any]]:
    """Return the calls in an output that is a list of them, or a message with `tool_calls`."""
    listed = output.get("tool_calls") if isinstance(output, dict) else output
    if not isinstance(listed, list):
        return []
    return [item for item in listed if _is_call(item)]


def _is_call(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("function"), dict) and "name" in value["function"]
