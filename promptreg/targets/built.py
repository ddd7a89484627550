"""A prompt that a function builds, as promptfoo calls one: it gets the variables, and returns a text or messages."""

import json
import sys
import threading
from typing import Any

from promptreg.core.case import Case
from promptreg.core.code import Code
from promptreg.core.message import Message
from promptreg.core.trace import Built, Request, Step, Trace
from promptreg.data import plain
from promptreg.errors import RejectedError
from promptreg.project.pictures import with_pictures
from promptreg.project.project import Project
from promptreg.project.syntax import TemplateError
from promptreg.project.variant import Variant
from promptreg.providers.child import run_command
from promptreg.providers.worker import Worker
from promptreg.targets import AskModel, Target
from promptreg.targets.chat import NOT_RUN, converse, replayed


class Builders:
    """A worker for each tree whose code is run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._workers: dict[Project, Worker] = {}

    def build(self, project: Project, code: Code, context: dict[str, Any]) -> Any:
        if not (code.name or code.is_javascript):  # a script, which prints the prompt
            command = [sys.executable, "-X", "utf8", code.path, json.dumps(context)]
            return run_command(command, project.checkout(), project.root, project.config.timeout).removesuffix("\n")
        with self._lock:
            worker = self._workers.setdefault(project, Worker(project.checkout, project.root))
        return worker.run(code, [context], project.config.timeout)

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()


def _opening(variant: Variant, variables: dict[str, Any], builders: Builders) -> tuple[list[Message], dict[str, Any]]:
    """The messages, and the parameters that the function gave with them."""
    from promptreg.project.sources.promptfoo.rendering import Prompt

    assert variant.app
    code = Code.in_file(str(variant.app.function), "")
    model = variant.project.config.model(variant.model)
    provider = {"id": ":".join(filter(None, [model.provider, model.model])), "label": variant.model}
    built = builders.build(variant.project, code, {"vars": plain(variables), "provider": provider, "config": {}})
    params: Any = {}
    if isinstance(built, dict) and "prompt" in built:
        built, params = built["prompt"], built.get("config") or {}
    if not built or not isinstance(built, str | list | dict) or not isinstance(params, dict):
        raise RejectedError(f"{code} returned no prompt. Return a text or a list of messages.")
    try:
        messages = Prompt(built if isinstance(built, str) else json.dumps(built)).messages(variables)
    except TemplateError as error:
        raise RejectedError(f"the prompt that {code} returned: {error}") from None
    return with_pictures(messages, variables), params


def _run(variant: Variant, case: Case, ask: AskModel) -> Trace:
    openings = iter([case.vars, *case.follow_ups])
    said = list[Message]()
    own = dict[str, Any]()

    def respond(messages: list[Message], request: Request) -> tuple[Step, list[Message]]:
        nonlocal said, own
        if len(messages) == 1 + len(case.history):
            said, own = _opening(variant, next(openings), ask.shared(Builders))
            said[-1:-1] = case.history
        else:
            said.append(messages[-1])
        sent = [message.as_dict() for message in said]
        step = ask(Built(messages=sent, params=request.params | own, vars=request.vars))
        added = replayed(step.answer, said, [NOT_RUN] * len(step.answer.tool_calls))
        said += added
        return Step.of_many(step.request, step.answer, [step]), added

    return converse(variant, case, respond, ask)


BUILT = Target(_run, suits=lambda variant, case: variant.app is not None and variant.app.returns == "prompt")
