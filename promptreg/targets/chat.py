"""A chat: one question, a scripted conversation, or a question with its metamorphic follow-ups."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import UNSET, structs

from promptreg.core.case import Case
from promptreg.core.data import plain
from promptreg.core.errors import EvaluationError
from promptreg.core.message import Message, PictureText
from promptreg.core.trace import Answer, Request, Step, Trace, totals
from promptreg.models.budget import Budget
from promptreg.models.connection import Connection
from promptreg.targets.variant import Variant

NOT_RUN = "The tool was not run."

# Answers one question, given the conversation so far and the request for it. It returns the turn, and the messages
# that the answer adds to the conversation.
Respond = Callable[[list[Message], Request], tuple[Step, list[Message]]]


@dataclass(frozen=True)
class AskModel:
    """A sample's way to its model. Calling it makes one call, which the engine seeds, caches and retries.

    `connection` gives that model, or the one whose name it is given. `shared` gives something that samples share for
    the whole run, making it once.
    """

    ask: Callable[[Request], Step]
    connection: Callable[..., Connection]
    shared: Callable[[Callable[[], Any]], Any]
    ask_for_no_sample: Callable[[Request], Step]  # as when an app starts: the seed is the same whichever sample asks
    budget: Budget
    is_timed: bool  # in a load test, nothing is tried again

    def __call__(self, request: Request) -> Step:
        return self.ask(request)


def run_chat(variant: Variant, case: Case, ask: AskModel) -> Trace:
    def respond(messages: list[Message], request: Request) -> tuple[Step, list[Message]]:
        turn = ask(request)
        return turn, replayed(turn.answer, messages, [NOT_RUN] * len(turn.answer.tool_calls))

    return converse(variant, case, respond, ask)


def converse(variant: Variant, case: Case, respond: Respond, ask: AskModel | None = None) -> Trace:
    """Go through a case's turns and then its follow-ups, and have `respond` answer each.

    `ask` is given when the conversation is sent to the model itself, which may refuse one with an empty answer in it.
    """
    script = variant.script(case)
    turns: list[Step] = []

    def request_for(messages: list[Message], variables: dict[str, Any]) -> Request:
        values = _with_data_urls(plain(variables, keep_spelling=True))
        return Request(messages=[], params=script.params, vars=values).with_conversation(messages)

    def send(messages: list[Message], variables: dict[str, Any]) -> list[Message]:
        turn, added = respond(messages, request_for(messages, variables))
        turns.append(turn)
        return [*messages, *added]

    def has_ended() -> bool:
        is_silent = not turns[-1].answer.shown.strip()
        return is_silent and ask is not None and not ask.connection().provider.takes_empty_answers

    opening, *follow_ups = script.openings
    try:
        messages = send(opening, case.vars)
        for question in case.later_turns:
            messages = [*messages, Message("user", [question])]
            variables = case.vars | {"input": question} if case.vars else {}
            if has_ended():
                turns.append(_not_asked(request_for(messages, variables), turns[-1], case))
            else:
                messages = send(messages, variables)
        for opening, variables in zip(follow_ups, case.follow_ups, strict=True):
            send(opening, variables)
    except EvaluationError as error:
        return Trace(turns, error)
    return Trace(turns)


def replayed(answer: Answer, earlier: list[Message], results: list[str]) -> list[Message]:
    """Return an answer and the results of its tool calls, as the messages to send back.

    Services refuse a tool call that has no result. The calls get ids that are the same in every run, so that the
    request's seed is too. Where the answer has a raw turn, the provider sends the service's own ids.
    """
    turn = 1 + sum(message.role == "assistant" for message in earlier)
    calls = {f"call{turn:03}{number:02}": call for number, call in enumerate(answer.tool_calls)}
    given = [Message("tool", [result], tool_call_id=key) for key, result in zip(calls, results, strict=True)]
    return [Message("assistant", [answer.output], calls, raw_turn=answer.raw_turn), *given]


def _not_asked(request: Request, last: Step, case: Case) -> Step:
    """Return a turn that comes after the conversation's end.

    In a safety case, the refusal that ended the conversation stands for it. In any other case the turn fails.
    """
    answer = structs.replace(last.answer, latency=None, hosted=UNSET, **totals([]))
    failure = None if case.spec.kind else "it was not asked: an answer without text ended the conversation"
    inner: list[Step] | None = None if last.inner is None else []
    return Step(request, answer, last.cached, inner, failure)


def _with_data_urls(value: Any) -> Any:
    """Return variables with each picture as a `data:` URL, which is how an application gets one."""
    if isinstance(value, dict):
        return {key: _with_data_urls(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_data_urls, value))
    return value.picture.url if isinstance(value, PictureText) else value
