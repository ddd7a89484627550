"""A prompt as an agent: its case says what the tools return, and the model goes on until it answers."""

from msgspec import structs

from promptreg.checks.tools import has_arguments
from promptreg.core.case import Case
from promptreg.core.data import as_text
from promptreg.core.message import Message, ToolCall
from promptreg.core.text import count
from promptreg.core.trace import Request, Step, Trace
from promptreg.targets.chat import AskModel, converse, replayed
from promptreg.targets.variant import Variant

_DEFAULT_MAX_STEPS = 10


def run_tool_loop(variant: Variant, case: Case, ask: AskModel) -> Trace:
    max_steps = case.spec.max_steps or _DEFAULT_MAX_STEPS

    def respond(messages: list[Message], request: Request) -> tuple[Step, list[Message]]:
        calls: list[Step] = []
        added: list[Message] = []
        failure = None
        while not failure:
            conversation = [*messages, *added]
            calls.append(ask(request.with_conversation(conversation)))
            answer = calls[-1].answer
            results = [_stubbed_result(call, case) for call in answer.tool_calls]
            added += replayed(answer, conversation, [result or "" for result in results])
            if not results:
                break
            if None in results:
                failure = f"it calls {answer.tool_calls[results.index(None)]}, for which the case has no stub"
            elif len(calls) >= max_steps:
                failure = f"it still calls tools after {count(max_steps, 'step')}, which is max_steps"
        latency = round(sum(call.answer.latency or 0 for call in calls), 4)
        last = structs.replace(calls[-1].answer, latency=latency)
        return Step.of_many(request, last, calls, failure), added

    return converse(variant, case, respond, ask)


def _stubbed_result(call: ToolCall, case: Case) -> str | None:
    """Return what the case says that a tool returns for this call, or None if it has no stub for it."""
    for stub in case.spec.tools.get(call.name, []):
        if has_arguments(call, stub.when):
            return as_text(stub.result if stub.error is None else {"error": stub.error})
    return None
