"""`provider: promptfoo`: what promptfoo calls a custom provider. It is code, a command, an address, or `echo`."""

import contextlib
import json
import re
import threading
from collections.abc import Callable
from typing import Any

from msgspec import UNSET

from promptreg.checks.jsontext import MISSING, field
from promptreg.checks.promptfoo import prompt_text, stringified
from promptreg.core.code import Code, names_code
from promptreg.core.message import ToolCall
from promptreg.core.trace import Answer, Request
from promptreg.data import plain
from promptreg.errors import EvaluationError, ProjectError, RejectedError
from promptreg.formats.identity import Identity
from promptreg.project.config import command_of, expand
from promptreg.project.nunjucks import Nunjucks
from promptreg.project.syntax import TemplateError
from promptreg.providers.base import Provider, Setup
from promptreg.providers.child import run_command
from promptreg.providers.web import WebProvider
from promptreg.providers.worker import Worker
from promptreg.redact import scrub
from promptreg.text import clip


def provider(setup: Setup) -> Provider:
    return _Address(setup) if setup.settings.url else _Program(setup)


class _Program(Provider):
    cached_by_default = False  # nothing tells which files it reads, or what it calls

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._worker = Worker(setup.code, setup.home)

    def identify(self, known: Identity) -> Identity:
        return known.learn("the config", model=(self.settings.function or "").removeprefix("file://") or None)

    def complete(self, request: Request) -> Answer:
        prompt = prompt_text(request.messages)
        name = self.settings.function or str(self.settings.model)
        if name == "echo":
            return Answer(output=prompt)
        options = {"id": name, "config": _expanded(plain(self.settings.config)) | request.params}
        context = {"vars": request.vars, "prompt": {"raw": prompt, "label": ""}, "test": {"vars": request.vars}}
        if not self.settings.function:
            command = [*command_of(name), prompt, json.dumps(options), json.dumps(context)]
            return Answer(output=run_command(command, self.setup.code(), self.setup.home, self.setup.timeout).strip())
        code = Code.in_file(name, "call_api")
        args = [prompt, context] if code.is_javascript else [prompt, options, context]
        code = code._replace(method="callApi", made_with=options)
        return _answer(self._worker.run(code, args, self.setup.timeout), str(code))

    def close(self) -> None:
        self._worker.close()


class _Address(WebProvider):
    sends_vars = True
    cached_by_default = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._worker = Worker(setup.code, setup.home)
        self._renderer = Nunjucks()
        self._lock = threading.Lock()

    def complete(self, request: Request) -> Answer:
        try:
            with self._lock:
                body = self._body(request.vars | {"prompt": prompt_text(request.messages)})
        except TemplateError as error:
            raise ProjectError(f'model "{self.setup.name}": in its body, {error}') from None
        text = self.web.content(self.settings.method, body=body).decode(errors="replace")
        data = _json(text)
        written = str(self.settings.config.get("transformResponse") or "json || text").strip()
        if written == "json || text":
            return _answer({"output": data or text}, "the endpoint")
        path = re.fullmatch(r"json((?:\.(?!length)\w+|\[\d+\])*)", written)
        if path:  # this much needs no Node.js
            result = field(data, path[1].lstrip(".")) if path[1] else data
        else:
            inline = Code(True, source=written, parameters=("json", "text", "context"))
            code = Code.in_file(written, "") if names_code(written) else inline
            result = self._worker.run(code, [data, text, {}], self.setup.timeout)
        if result is MISSING or result is None:
            raise EvaluationError(f"transformResponse finds nothing in the reply: {clip(scrub(text), 200)}")
        is_whole = isinstance(result, dict) and result.keys() & {"output", "error"}
        return _answer(result if is_whole else {"output": result}, "the endpoint")

    def _body(self, variables: dict[str, Any]) -> Any:
        written = _expanded(plain(self.settings.body))
        if not isinstance(written, str) or _json(written) is not None:
            template = _json(written) if isinstance(written, str) else written
            return _with_nested_json(self._renderer.render_data(template, variables))
        escaped = {name: json.dumps(to)[1:-1] if isinstance(to, str) else to for name, to in variables.items()}
        texts = [self._renderer.render(written, values) for values in (variables, escaped)]
        return next((data for data in map(_json, texts) if data is not None), texts[0].encode())

    def close(self) -> None:
        self._worker.close()
        super().close()


def _json(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def _each_text(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _expanded(value: Any) -> Any:
    return _each_text(value, expand)


def _with_nested_json(value: Any) -> Any:
    return _each_text(value, lambda text: data if isinstance(data := _json(text), dict | list) else text)


def _answer(result: Any, source: str) -> Answer:
    if isinstance(result, dict) and result.get("error"):
        raise EvaluationError(f"{source} returned an error: {clip(scrub(stringified(result['error'])), 300)}")
    if not isinstance(result, dict) or result.get("output") is None:
        raise RejectedError(f'{source} returned no "output". Return {{"output": …}} or {{"error": …}}.')
    output = result["output"]
    usage = result.get("tokenUsage") or result.get("token_usage") or {}
    listed = output.get("tool_calls") if isinstance(output, dict) else output
    calls = [call for call in (listed if isinstance(listed, list) else []) if _is_call(call)]
    given = {"input_tokens": usage.get("prompt"), "output_tokens": usage.get("completion"), "cost": result.get("cost")}
    amounts: dict[str, Any] = {key: amount for key, amount in given.items() if isinstance(amount, int | float)}
    return Answer(
        output="" if calls and calls == output else stringified(output),
        tool_calls=list(map(ToolCall.from_dict, calls)),
        finish_reason=result.get("finishReason"),
        metadata=result.get("metadata", UNSET),
        output_data=UNSET if isinstance(output, str) else output,
        **amounts,
    )


def _is_call(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("function"), dict) and "name" in value["function"]
