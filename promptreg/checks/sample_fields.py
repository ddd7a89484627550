"""The fields of a stored sample that say what was answered, whatever its checks found."""

from typing import Any

from msgspec import UNSET, structs

from promptreg.checks.relations import relation_label
from promptreg.checks.tools import unread_call
from promptreg.core.app_calls import Built, Relayed
from promptreg.core.data import fingerprint
from promptreg.core.formats.run import Exchange
from promptreg.core.schema import CaseSpec
from promptreg.core.text import clip
from promptreg.core.trace import Answer, Step, Trace, events_of, totals

_LONGEST_EVENT = 4000  # characters, so that a tool's long result does not swell the baseline
_UNSTORED = ("metadata", "output_data", "raw_turn", "hosted")  # of an answer; the last is stored as part of the trace


def answer_fields(trace: Trace, last_answer: Answer) -> dict[str, Any]:
    """Return the last answer's fields, with the tokens, cost and time of all answers, and an agent's steps."""
    fields: dict[str, Any] = {key: getattr(last_answer, key) for key in Answer.__struct_fields__}
    for key in _UNSTORED:
        del fields[key]
    if len(trace.answers) > 1:
        fields |= totals(trace.answers)
        seconds = [answer.latency for answer in trace.answers if answer.latency is not None]
        fields["latency"] = round(sum(seconds), 4) if seconds else None
    calls = trace.calls
    fields["unread_call"] = unread_call(calls) or UNSET
    if trace.steps[0].inner is not None or any(answer.hosted for answer in trace.answers):
        fields |= _call_fields(calls)
    return fields


def _call_fields(calls: list[Step]) -> dict[str, Any]:
    """Return the `trace` of the model calls, and the fingerprint of the `requests` that the project's code made."""
    events = [structs.replace(event, text=clip(event.text, _LONGEST_EVENT)) for event in events_of(calls)]
    sent = _stable_requests(calls)
    if not sent:
        return {"trace": events}
    fields = {"trace": events, "requests": requests_fingerprint(calls)}
    if len(sent) > 1:
        fields["own_requests"] = fingerprint([sent[0], *sorted(_later_texts(calls))])
    return fields


def requests_fingerprint(calls: list[Step]) -> str | None:
    """Return a fingerprint of the requests that the project's code made, in any order, or None if it made none."""
    sent = _stable_requests(calls)
    return fingerprint(sorted(sent)) if sent else None


def _stable_requests(calls: list[Step]) -> list[str]:
    return [call.request.stable for call in calls if isinstance(call.request, Relayed | Built)]


def _later_texts(calls: list[Step]) -> set[str]:
    """Return the texts that the project's code added after its first call, without the replies that they quote."""
    first = {message.text for message in calls[0].request.conversation}
    texts = set()
    for number, call in enumerate(calls):
        for message in call.request.conversation:
            if message.role == "assistant" or message.tool_call_id or message.text in first:
                continue
            text = message.text
            for earlier in calls[:number]:
                text = text.replace(earlier.answer.output.strip(), "")
            texts.add(text)
    return texts


def transcript(case: CaseSpec, trace: Trace) -> list[Exchange]:
    """Return each question and answer of a conversation, or of a case with relations. Other cases have none."""
    if case.turns:
        labels = [f"turn {number}" for number in range(1, len(case.turns) + 1)]
        inputs = [turn.user for turn in case.turns]
    elif case.relations:
        labels = ["source", *(relation_label(relation, number) for number, relation in enumerate(case.relations, 1))]
        inputs = [step.request.conversation[-1].text for step in trace.steps]
    else:
        return []
    return [
        Exchange(label=label, input=text, output=answer.shown)
        for label, text, answer in zip(labels, inputs, trace.answers, strict=True)
    ]
