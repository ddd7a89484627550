"""A prompt as an agent: its case says what the tools return, and the model goes on until it answers."""

from msgspec import structs

from promptreg.checks.tools import has_arguments
from promptreg.core.case import Case
from promptreg.core.message import Message, ToolCall
from promptreg.core.trace import Request, Step, Trace
from promptreg.data import as_text
from promptreg.project.variant import Variant
from promptreg.schema import Stub
from promptreg.targets import AskModel, Target
from promptreg.targets.chat import converse, replayed
from promptreg.text import count

_MAX_STEPS = 10


def _run(variant: Variant, case: Case, ask: AskModel) -> Trace:
    most = case.spec.max_steps or _MAX_STEPS

    def respond(messages: list[Message], request: Request) -> tuple[Step, list[Message]]:
        calls = list[Step]()
        added = list[Message]()
        failure = None
        while not failure and (not calls or calls[-1].answer.tool_calls):
            calls.append(ask(structs.replace(request, messages=[message.as_dict() for message in (*messages, *added)])))
            answer = calls[-1].answer
            results = [_result(call, case.spec.tools.get(call.name, [])) for call in answer.tool_calls]
            added += replayed(answer, [*messages, *added], [result or "" for result in results])
            if None in results:
                failure = f"it calls {answer.tool_calls[results.index(None)]}, for which the case has no stub"
            elif results and len(calls) >= most:
                failure = f"it still calls tools after {count(most, 'step')}, which is max_steps"
        latency = round(sum(call.answer.latency or 0 for call in calls), 4)
        return Step.of_many(request, structs.replace(calls[-1].answer, latency=latency), calls, failure), added

    return converse(variant, case, respond, ask)


def _result(call: ToolCall, stubs: list[Stub]) -> str | None:
    stub = next((stub for stub in stubs if has_arguments(call, stub.when)), None)
    return as_text(stub.result if stub.error is None else {"error": stub.error}) if stub else None


TOOL_LOOP = Target(_run, suits=lambda variant, case: bool(case.spec.tools))
