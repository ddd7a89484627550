"""An app with `returns: prompt`: its function gets the variables, and returns a text or messages to send."""

import json
import pkgutil
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from promptreg.core.app_calls import Built
from promptreg.core.case import Case
from promptreg.core.code import Code
from promptreg.core.message import Message
from promptreg.core.registry import BUILDER_DIALECT
from promptreg.core.trace import Request, Step, Trace
from promptreg.project.project import Project
from promptreg.prompts.pictures import with_pictures
from promptreg.targets.chat import NOT_RUN, AskModel, converse, replayed
from promptreg.targets.omissions import messages_without
from promptreg.targets.variant import AppVariant
from promptreg.worker.command import run_command
from promptreg.worker.shared import Worker

Opening = tuple[list[Message], dict[str, Any]]  # the messages that a function built, and its parameters for them


class BuilderDialect(NamedTuple):
    """A way to call the function. `context_of` makes its one argument, and `opening_of` reads what it returned."""

    context_of: Callable[[AppVariant, dict[str, Any]], dict[str, Any]]
    opening_of: Callable[[Any, Code, dict[str, Any]], Opening]


class PromptBuilders:
    """Runs the code that builds prompts, with one worker for each app in each tree."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._workers: dict[tuple[Project, str], Worker] = {}

    def build(self, variant: AppVariant, code: Code, context: dict[str, Any]) -> Any:
        """Return what the function returns. A Python file with no function named is a script that prints the prompt."""
        project = variant.project
        observation = project.app_footprint(variant.name).observation
        timeout = project.config.timeout
        is_script = not code.is_javascript and not code.name
        if is_script:
            command = [sys.executable, "-X", "utf8", code.path, json.dumps(context)]
            return run_command(command, project.checkout(), project.root, timeout, observation).removesuffix("\n")
        with self._lock:
            worker = self._workers.setdefault(
                (project, variant.name), Worker(project.checkout, project.root, observation)
            )
        return worker.run(code, [context], timeout)

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()


class _BuiltConversation:
    """One sample of a built prompt.

    `converse` knows only the case's own messages. This keeps the messages that are really sent, which start with
    those that the function built.
    """

    def __init__(self, variant: AppVariant, case: Case, ask: AskModel) -> None:
        self._variant = variant
        self._case = case
        self._ask = ask
        self._variables_of_openings = iter([case.vars, *case.follow_ups])
        self._messages: list[Message] = []
        self._built_params: dict[str, Any] = {}

    def respond(self, messages: list[Message], request: Request) -> tuple[Step, list[Message]]:
        """Ask the model the last message. Return that turn, and the messages that it adds to the conversation."""
        is_opening = len(messages) == len(self._case.history) + 1
        if is_opening:
            self._start_anew()
        else:
            self._messages.append(messages[-1])
        built = Built(messages=[], params=request.params | self._built_params, vars=request.vars)
        call = self._ask(built.with_conversation(self._messages))
        tool_results = [NOT_RUN] * len(call.answer.tool_calls)
        added = replayed(call.answer, self._messages, tool_results)
        self._messages += added
        return Step.of_many(call.request, call.answer, [call]), added

    def _start_anew(self) -> None:
        """Build the next opening, and put the case's history before its last message."""
        variables = next(self._variables_of_openings)
        built, self._built_params = _build_opening(self._variant, variables, self._ask.shared(PromptBuilders))
        self._messages = [*built[:-1], *self._case.history, *built[-1:]]


def _build_opening(variant: AppVariant, variables: dict[str, Any], builders: PromptBuilders) -> Opening:
    """Return the messages that the function builds, and the parameters that it gave with them."""
    code = Code.in_file(str(variant.app.function), "")
    dialect: BuilderDialect = pkgutil.resolve_name(BUILDER_DIALECT)
    result = builders.build(variant, code, dialect.context_of(variant, variables))
    messages, params = dialect.opening_of(result, code, variables)
    return messages_without(variant.omitted, with_pictures(messages, variables)), params


def run_built(variant: AppVariant, case: Case, ask: AskModel) -> Trace:
    """Take one sample of a built prompt on a case."""
    return converse(variant, case, _BuiltConversation(variant, case, ask).respond, ask)
