"""A chat: one question, a scripted conversation, or a question with its metamorphic follow-ups."""

from collections.abc import Callable
from typing import Any

from msgspec import structs

from promptreg.core.case import Case
from promptreg.core.message import Message, PictureText
from promptreg.core.trace import Answer, Request, Step, Trace, totals
from promptreg.data import plain
from promptreg.errors import EvaluationError
from promptreg.project.variant import Variant
from promptreg.targets import AskModel, Target

NOT_RUN = "The tool was not run."


Respond = Callable[[list[Message], Request], tuple[Step, list[Message]]]


def converse(variant: Variant, case: Case, respond: Respond, ask: AskModel | None = None) -> Trace:
    """`respond` answers one question, and gives the messages that its answer adds to the conversation.

    `ask` is given when the model itself is sent those messages, and may refuse some.
    """
    script = variant.script(case)
    steps = list[Step]()

    def send(messages: list[Message], variables: dict[str, Any], *, ended: bool = False) -> list[Message]:
        sent = [message.as_dict() for message in messages]
        values = _with_data_urls(plain(variables, keep_spelling=True))
        request = Request(messages=sent, params=script.params, vars=values)
        step, added = (_not_asked(request, steps[-1], case), []) if ended else respond(messages, request)
        steps.append(step)
        return [*messages, *added]

    opening, *follow_ups = script.openings
    try:
        messages = send(opening, case.vars)
        for user in case.later_turns:
            silent = not steps[-1].answer.shown.strip()
            ended = bool(silent and ask and not ask.connection().provider.takes_empty_answers)
            messages = send(
                [*messages, Message("user", [user])], case.vars and case.vars | {"input": user}, ended=ended
            )
        for opening, variables in zip(follow_ups, case.follow_ups, strict=True):
            send(opening, variables)
    except EvaluationError as error:
        return Trace(steps, error)
    return Trace(steps)


def _not_asked(request: Request, last: Step, case: Case) -> Step:
    """A turn after the conversation's end. In a safety case the refusal that ended it stands; else the turn fails."""
    answer = structs.replace(last.answer, latency=None, **totals([]))
    failure = None if case.spec.kind else "it was not asked: an answer without text ended the conversation"
    return Step(request, answer, last.cached, None if last.inner is None else [], failure)


def _run(variant: Variant, case: Case, ask: AskModel) -> Trace:
    def respond(messages: list[Message], request: Request) -> tuple[Step, list[Message]]:
        step = ask(request)
        return step, replayed(step.answer, messages, [NOT_RUN] * len(step.answer.tool_calls))

    return converse(variant, case, respond, ask)


def _with_data_urls(value: Any) -> Any:
    """An application gets a picture among its variables as a `data:` URL."""
    if isinstance(value, dict):
        return {key: _with_data_urls(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_data_urls, value))
    return value.picture.url if isinstance(value, PictureText) else value


def replayed(answer: Answer, earlier: list[Message], results: list[str]) -> list[Message]:
    """Services refuse a tool call that has no result, and some any id but one of nine letters and digits."""
    turn = 1 + sum(message.role == "assistant" for message in earlier)
    calls = {f"call{turn:03}{number:02}": call for number, call in enumerate(answer.tool_calls)}
    given = [Message("tool", [result], tool_call_id=key) for key, result in zip(calls, results, strict=True)]
    return [Message("assistant", [answer.output], calls), *given]


CHAT = Target(_run)
