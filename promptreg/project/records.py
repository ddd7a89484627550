"""The one reader of data sets, logs and traces, behind case files, `mine`, `add` and `suggest --from`."""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

from promptreg.project.chats import CHAT_KEYS, Chat, chat_in, decoded, exchange_in, with_closing_question
from promptreg.project.fields import (
    LOOSE_QUESTIONS,
    QUESTIONS,
    Fields,
    field_key,
    has_logged_turns,
    held_inputs,
    is_exported,
    layers_of,
    question_in,
    reference_in,
    sole_value,
    variables_in,
    with_columns_nested,
)
from promptreg.project.spans import TraceSpan, span_of

# The keys under which a file lists its records.
_LISTS = frozenset({
    "data", "examples", "goldens", "test_cases", "samples", "rows", "items", "records", "events", "runs", "post",
    "trace", "traces", "observations", "resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans", "spans",
})  # fmt: skip
_DEEPEST = 20  # levels of a document that are searched
_OPEN_TRACES = 100  # traces whose steps may be mixed in a file; it keeps memory bounded


class DataRecord(NamedTuple):
    """What one record asks, whichever tool wrote it.

    `written` is the record as its file has it. `vars` has the prompt's variables that it names, and `held` all the
    inputs that it keeps in a mapping of their own. `question` is what the user says: a text, data, or a chat as
    written, whose messages are then in `chat`. `is_export` says that its other fields are a tool's own, and
    `is_traced` that it tells what happened, and not what should.
    """

    line: int
    written: Any
    vars: Fields
    held: Fields
    question: Any
    chat: Chat
    reference: Any = None
    is_export: bool = False
    is_traced: bool = False

    @property
    def words(self) -> Any:
        """What the user says last, or None."""
        if not self.chat:
            return self.question
        exchange = exchange_in(self.chat)
        return exchange.words if exchange else None

    @property
    def asks(self) -> bool:
        return bool(self.vars) or self.words not in (None, "")


def read_records(
    values: Iterable[tuple[int, Any]], variables: Collection[str], is_whole: Callable[[Any], bool] = lambda value: False
) -> Iterator[DataRecord]:
    """Yield the records in a file's values, each given with its line, for a prompt with these variables.

    A value may hold many records, unless `is_whole` says that it is one. Of a trace's steps, only those come that
    stand for it. A record that asks nothing comes too, so that it can be counted or refused.
    """
    traces: dict[str, list[tuple[TraceSpan, DataRecord]]] = {}
    names = frozenset(variables)
    for line, value in values:
        question = _plain_question(value, names)
        if question:
            yield DataRecord(getattr(value, "line", line), value, {}, {}, question, [])
            continue
        found = [(None, record_of(value, variables, line))] if is_whole(value) else _found(value, variables, line, 0)
        for span, record in found:
            if not span or (not span.trace and span.is_root and record.asks):
                yield record
                continue
            steps = traces.setdefault(span.trace, [])
            if record.asks or not steps:
                steps.append((span, record))
            if len(traces) > _OPEN_TRACES:
                yield from _standing_for(traces.pop(next(iter(traces))))
    for steps in traces.values():
        yield from _standing_for(steps)


def _plain_question(value: Any, variables: frozenset[str]) -> str | None:
    """The question of a flat record that has nothing else to give, as most lines of a large log are. Else None."""
    if not isinstance(value, dict):
        return None
    for field in value.values():
        if isinstance(field, (dict, list)) or (isinstance(field, str) and field.startswith(("{", "[", '"'))):
            return None
    question = value.get(_key_of_plain_question(tuple(value), variables))
    return question if isinstance(question, str) else None


@functools.lru_cache(maxsize=256)
def _key_of_plain_question(keys: tuple[str, ...], variables: frozenset[str]) -> Any:
    """The key with the question in flat records of these keys. It is learnt from one whose values are its keys."""
    probe = {key: key for key in keys}
    record = record_of(probe, variables, 0)
    gives_only_question = record == DataRecord(0, probe, {}, {}, record.question, [])
    return record.question if gives_only_question and not span_of(probe) else None


def holds_records(document: Fields) -> bool:
    """Whether a JSON file that is one mapping is an export: a list of records under a usual key, or a single one."""
    return not _LISTS.isdisjoint(document) or span_of(document) is not None or record_of(document, (), 1).is_export


def _found(
    value: Any, variables: Collection[str], line: int, depth: int
) -> Iterator[tuple[TraceSpan | None, DataRecord]]:
    """Yield each record in a value, with the step of a trace that it is, if it is one."""
    line = getattr(value, "line", line)
    span = span_of(value) if isinstance(value, dict) else None
    if span:
        yield span, record_of(span.fields, variables, line, is_traced=True)._replace(written=value)
        inner = [step for step in _as_list(value.get("observations")) if isinstance(step, dict)]
    else:
        record = record_of(value, variables, line)
        inner = [] if record.chat or record.asks else _parts(value, depth)
        if not inner:
            yield None, record
    if depth < _DEEPEST:
        for part in inner:
            yield from _found(part, variables, line, depth + 1)


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [value]
    return value if isinstance(value, list) else []


def _parts(value: Any, depth: int) -> list[Any]:
    """The values to read in the place of one that asks nothing: those that it lists, or else any chats inside it."""
    if not isinstance(value, dict):
        return _as_list(value)
    listed = [item for key in value if key in _LISTS for item in _as_list(value[key]) if isinstance(item, dict)]
    return listed or list(_chats_within(value, depth))


def _chats_within(value: Any, depth: int) -> Iterator[Any]:
    value = decoded(value)
    if depth > _DEEPEST or not isinstance(value, dict | list):
        return
    if exchange_in(chat_in(value)) or (isinstance(value, dict) and span_of(value)):
        yield value
        return
    for item in value.values() if isinstance(value, dict) else value:
        yield from _chats_within(item, depth + 1)


def _standing_for(steps: list[tuple[TraceSpan, DataRecord]]) -> list[DataRecord]:
    """The records that stand for a trace: what its root was asked, or else each conversation with a model."""
    calls = [record for span, record in steps if record.asks and (span.is_model_call or record.chat)]
    root = next((record for span, record in steps if span.is_root and record.asks), None)
    if root and (root.vars or root.chat or isinstance(root.words, str)):
        with_history = [call for call in calls if call.words == root.words and not root.vars and not root.chat]
        return [with_history[0] if with_history else root]
    longest: dict[str, DataRecord] = {}  # each request of a conversation repeats the one before
    for call in sorted(calls, key=lambda call: len(call.chat)):
        longest[opening_of(call)] = call
    return list(longest.values()) or [root or steps[0][1]._replace(vars={}, question=None, chat=[])]


def opening_of(record: DataRecord) -> str:
    """What tells one conversation from another: its variables, and what the user says first."""
    said = [message.get("content") for message in record.chat if message.get("role") == "user"]
    return str([record.vars, said[0] if said else record.question])


def record_of(value: Any, variables: Collection[str], line: int, *, is_traced: bool = False) -> DataRecord:
    """One value as a record. It is not searched for others."""
    if not isinstance(value, dict):
        chat = chat_in(value) if isinstance(value, list) else []
        return DataRecord(line, value, {}, {}, value if chat or isinstance(value, str) else None, chat)
    fields = with_columns_nested(value, variables)
    is_traced = is_traced or has_logged_turns(fields, variables)
    is_export = is_traced or is_exported(fields, variables)
    held = held_inputs(fields, variables, is_export=is_export) or {}
    outermost = held if held and is_export else fields  # an export's own fields, such as `name`, are no variables
    layers = list(layers_of(outermost, variables, is_export=is_export))
    found = variables_in(layers, variables)
    question, chat = _question(layers, variables)
    if question is None and held and not found:
        question = _only_input(held)
    if is_export and isinstance(decoded(question), str):
        question = decoded(question)
    reference = _reference(fields, held, variables, is_export=is_export, is_traced=is_traced)
    if reference is not None:
        chat = with_closing_question(chat)
    return DataRecord(line, value, found, held, question, chat, reference, is_export, is_traced)


def _question(layers: list[Fields], variables: Collection[str]) -> tuple[Any, Chat]:
    """What the user says in the first layer that tells, and its messages if that is a chat."""
    empty = None
    for layer in layers:
        question = question_in(layer, variables)
        if question == "":
            empty = question
        elif isinstance(question, str) and not question.startswith(("{", "[", '"')) and "instructions" not in layer:
            return question, []
        elif question is not None:
            request = {key: value for key, value in layer.items() if key not in CHAT_KEYS or value is question}
            return question, chat_in(request) or chat_in(question)
    return empty, []


def _only_input(held: Fields) -> Any:
    """The question among inputs with unknown names: the only one, such as a function's argument, or else them all."""
    values = [value for value in held.values() if value not in (None, "", [], {})]
    if len(values) == 1 and held.get("args"):
        values = _as_list(held["args"])
    return values[0] if len(values) == 1 else held


def _reference(fields: Fields, held: Fields, variables: Collection[str], *, is_export: bool, is_traced: bool) -> Any:
    if is_traced:  # its outputs are only what the model said, but an experiment's step has `expected` too
        fields = {key: fields[key] for key in ("expected", "reference") if key in fields}
    reference = reference_in(fields, variables)
    if reference is None and ("item" in fields or "row" in fields):
        reference = reference_in(held, variables)
    if not is_export:
        return reference
    reference = decoded(reference)
    is_wrapped = isinstance(reference, dict) and (len(reference) == 1 or "role" in reference)
    return _unwrapped_answer(reference) if is_wrapped else reference


def _unwrapped_answer(reference: Fields) -> Any:
    """The answer in {"answer": …} or in a message. Any other mapping is itself the answer, in JSON."""
    if "role" in reference:
        return reference.get("content")
    return sole_value(reference) if {"answer", "output", "response", "text"} & reference.keys() else reference


def variable_for_question(variables: Collection[str], given: Collection[str]) -> str | None:
    """The prompt's variable that a record's question fills, among those that are not `given` by name."""
    if "input" in variables or not variables:
        return "input"
    free = sorted(set(variables) - set(given))
    if len(variables) == 1:
        return free[0] if free else None
    return next((name for name in free if field_key(name) in (*QUESTIONS, *LOOSE_QUESTIONS)), None)
