"""The steps of a trace, as OpenTelemetry, LangSmith, Langfuse, Braintrust and OpenAI evals export them."""

import re
from typing import Any, NamedTuple

from promptreg.project.chats import chat_in, decoded, with_closing_question

# A step has both keys of one of these pairs. A plain log may well have a trace's or a span's id, so one says nothing.
_MARKS = (
    ("run_type", "inputs"), ("root_span_id", "span_id"), ("parentObservationId", "traceId"),
    ("observations", "projectId"), ("bookmarked", "input"), ("htmlPath", "input"),
)  # fmt: skip
_OPEN_TELEMETRY_MARKS = frozenset({"startTimeUnixNano", "operationName", "parent_id"})
_TRACE_IDS = ("root_span_id", "trace_id", "traceId", "traceID")
_PARENTS = ("parent_run_id", "parentObservationId", "parentSpanId", "parent_id", "span_parents", "references")
_CHAT_ATTRIBUTES = ("gen_ai.input.messages", "ai.prompt.messages", "gen_ai.prompt", "gcp.vertex.agent.llm_request")
_INPUT_ATTRIBUTES = ("input.value", "langfuse.observation.input", "traceloop.entity.input", "ai.prompt")
# Older instrumentations number each field of each message, or log each message as an event.
_NUMBERED = re.compile(r"(?:gen_ai\.prompt|llm\.input_messages)\.(\d{1,9})\.(?:message\.)?(role|content)")
_EVENT = re.compile(r"gen_ai\.(system|user|assistant)\.message")


class TraceSpan(NamedTuple):
    """One step of a trace. `fields` has what went into it under `input` or `inputs`, like any other record."""

    trace: str
    is_root: bool
    is_model_call: bool
    fields: dict[str, Any]


def span_of(record: dict[str, Any]) -> TraceSpan | None:
    """The step that a record is, or None if it is none."""
    if any(first in record and second in record for first, second in _MARKS):
        kinds = (record.get("run_type"), record.get("type"), _mapping(record.get("span_attributes")).get("type"))
        trace = _trace_id(record) or str(record.get("id") or "")
        return TraceSpan(trace, _is_root(record), "llm" in kinds or "GENERATION" in kinds, record)
    if _is_in_evals_log(record):
        return _evals_step(record)
    if record.keys().isdisjoint(("attributes", "events", "startTimeUnixNano", "operationName")):
        return None
    attributes = _attributes(record.get("attributes") or record.get("tags"))
    chat = _first(attributes, _CHAT_ATTRIBUTES) or _numbered_messages(attributes) or _messages_in_events(record)
    given = chat or _first(attributes, _INPUT_ATTRIBUTES)
    if given or (_trace_id(record) and not _OPEN_TELEMETRY_MARKS.isdisjoint(record)):
        return TraceSpan(_trace_id(record), _is_root(record), bool(chat), {"input": given})
    return None


def _is_in_evals_log(record: dict[str, Any]) -> bool:
    """Whether a record is a line of what `oaieval` logs: an event, the run's settings, or its result."""
    if "spec" in record:
        return "eval_name" in _mapping(record["spec"])
    if "final_report" in record:
        return record.keys() <= {"final_report", "run_id"} and isinstance(record["final_report"], dict)
    return "event_id" in record and record.keys() >= {"run_id", "sample_id", "data"}


def _evals_step(event: dict[str, Any]) -> TraceSpan:
    """An event of a sample. The first prompt of a sample stands for it, since any later ones are its grader's."""
    prompt = _mapping(event.get("data")).get("prompt")
    given = with_closing_question(chat_in(prompt)) or prompt
    return TraceSpan(f"{event.get('run_id')} {event.get('sample_id')}", True, True, {"input": given})


def _mapping(value: Any) -> dict[str, Any]:
    value = decoded(value)
    return value if isinstance(value, dict) else {}


def _first(mapping: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((mapping[key] for key in keys if mapping.get(key)), None)


def _trace_id(record: dict[str, Any]) -> str:
    return str(_first(record, _TRACE_IDS) or _first(_mapping(record.get("context")), _TRACE_IDS) or "")


def _is_root(record: dict[str, Any]) -> bool:
    return all(record.get(key) in (None, "", [], "[]", "null") for key in _PARENTS)


def _attributes(value: Any) -> dict[str, Any]:
    """A span's attributes, which OTLP and Jaeger write as a list of keys and values."""
    if not isinstance(value, list):
        return _mapping(value)
    pairs = [pair for pair in value if isinstance(pair, dict) and "key" in pair]
    return {str(pair["key"]): _untyped(pair.get("value")) for pair in pairs}


def _untyped(value: Any) -> Any:
    """The value inside one of OTLP's typed values, such as {"stringValue": "Hi"}."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    ((kind, inner),) = value.items()
    items = inner.get("values") if isinstance(inner, dict) else None
    if kind == "kvlistValue":
        return _attributes(items)
    if kind == "arrayValue":
        return list(map(_untyped, items)) if isinstance(items, list) else []
    return inner if kind.endswith("Value") else value


def _numbered_messages(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    """The numbered messages that have a text. Tools' results are left out, as their calls are."""
    messages: dict[int, dict[str, Any]] = {}
    for name, value in attributes.items():
        numbered = _NUMBERED.fullmatch(name)
        if numbered:
            number, field = numbered.groups()
            messages.setdefault(int(number), {})[field] = value
    ordered = [messages[number] for number in sorted(messages)]
    return [message for message in ordered if message.get("content") and message.get("role") != "tool"]


def _messages_in_events(record: dict[str, Any]) -> list[dict[str, Any]]:
    events = record.get("events")
    messages = []
    for event in map(_mapping, events if isinstance(events, list) else []):
        named = _EVENT.fullmatch(str(event.get("name")))
        if named:
            messages.append({"role": named[1], "content": _attributes(event.get("attributes")).get("content")})
    return messages
