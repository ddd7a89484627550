"""A chat: one question, a scripted conversation, or a question with its metamorphic follow-ups."""

from typing import Any

from promptreg.core.case import Case
from promptreg.core.message import Message, PictureText
from promptreg.core.trace import Answer, Request, Step, Trace
from promptreg.data import plain
from promptreg.errors import EvaluationError
from promptreg.project.variant import Variant
from promptreg.targets import AskModel, Target

_NOT_RUN = "The tool was not run."


def _run(variant: Variant, case: Case, ask: AskModel) -> Trace:
    script, steps = variant.script(case), list[Step]()

    def send(messages: list[Message], variables: dict[str, Any]) -> None:
        sent, values = (
            [message.as_dict() for message in messages],
            _with_data_urls(plain(variables, keep_spelling=True)),
        )
        steps.append(ask(Request(messages=sent, params=script.params, vars=values)))

    messages, *follow_ups = script.openings
    try:
        send(messages, case.vars)
        for user in case.later_turns:
            messages = [*messages, *_replayed(steps[-1].answer, len(steps)), Message("user", [user])]
            send(messages, case.vars and case.vars | {"input": user})
        for messages, variables in zip(follow_ups, case.follow_ups, strict=True):
            send(messages, variables)
    except EvaluationError as error:
        return Trace(steps, error)
    return Trace(steps)


def _with_data_urls(value: Any) -> Any:
    """An application gets a picture among its variables as a `data:` URL."""
    if isinstance(value, dict):
        return {key: _with_data_urls(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_data_urls, value))
    return value.picture.url if isinstance(value, PictureText) else value


def _replayed(answer: Answer, turn: int) -> list[Message]:
    """Services refuse a tool call that has no result, and some any id but one of nine letters and digits."""
    calls = {f"call{turn:03}{number:02}": call for number, call in enumerate(answer.tool_calls)}
    results = [Message("tool", [_NOT_RUN], tool_call_id=key) for key in calls]
    return [Message("assistant", [answer.output], calls), *results]


CHAT = Target(_run)
