"""The question, the variables and the right answer in one record, under the names that other tools give them."""

import functools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from promptreg.project.casevalues import RightAnswers
from promptreg.project.chats import CHAT_KEYS, chat_in, decoded
from promptreg.project.tables import column_key

# Of several names in one record, the first counts. So `answer` is last: beside another, it is what a model once said.
QUESTIONS = ("input", "prompt", "user_input", "query", "question", "messages")
ANSWERS = (
    "reference", "expected", "expected_output", "expected_answer", "expected_response", "reference_answer", "ideal",
    "ground_truth", "ground_truths", "ground_truth_answer", "correct_answer", "answer",
)  # fmt: skip
LOOSE_QUESTIONS = ("message", "text", "user_message", "user_prompt")  # these count only where there is no other
SEVERAL_ANSWERS = ("ideal", "ground_truths")  # a list under any other name is one answer, in JSON
_HOLDERS = ("inputs", "item", "row", "input")  # what these hold goes before the record's own fields
_WRAPPERS = ("request", "body", "payload", "vars", "kwargs")  # what these hold comes after them
# A record with one of these keys is a tool's export, in which a text of JSON stands for its value.
_EXPORT_MARKS = frozenset({"expectedOutput", "datasetId", "sourceTraceId", "_xact_id"})
_PREFIXED = re.compile(r"(input|output|reference)s?[._](.+)")  # how a table spells `inputs` and `outputs`
_DEEPEST = 6  # levels of holders and wrappers

Fields = dict[str, Any]


@functools.lru_cache(maxsize=4096)
def field_key(name: str) -> str:
    """A field's name in its plain form: `Expected Output` and `expectedOutput` are both `expected_output`."""
    return column_key(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))


def by_plain_name(record: Fields) -> Fields:
    """The record's fields that have a value, by their plain names."""
    return {field_key(key): value for key, value in record.items() if value is not None and value != ""}


def best_name(keys: Iterable[str], names: Iterable[str]) -> str | None:
    """The key that spells the earliest of the names, if any does."""
    spelled = {field_key(key): key for key in reversed(list(keys))}
    return next((spelled[name] for name in names if name in spelled), None)


def with_columns_nested(record: Fields, variables: Collection[str]) -> Fields:
    """A record in which columns such as `input_question` and `output_answer` have become `inputs` and `outputs`."""
    if "input" in record or "inputs" in record:
        return record
    inputs: Fields = {}
    outputs: Fields = {}
    for column, cell in record.items():
        prefixed = _PREFIXED.fullmatch(column)
        if prefixed and column not in variables:
            side = inputs if prefixed[1] == "input" else outputs
            side[prefixed[2]] = cell
    if not inputs or not best_name(inputs, [*QUESTIONS, *LOOSE_QUESTIONS, *map(field_key, variables)]):
        return record
    return {**record, "inputs": inputs, "outputs": outputs}


def is_exported(record: Fields, variables: Collection[str]) -> bool:
    """Whether a record has the marks of a tool's export, whose other fields are then that tool's own."""
    if _EXPORT_MARKS.intersection(record).difference(variables):
        return True
    return _may_hold(record, "inputs", variables) and isinstance(decoded(record["inputs"]), dict)


def has_logged_turns(record: Fields, variables: Collection[str]) -> bool:
    """Whether a record has DeepEval's `turns`, which hold what was answered too."""
    return "turns" in record and "turns" not in variables and bool(chat_in(record["turns"]))


def held_inputs(record: Fields, variables: Collection[str], *, is_export: bool) -> Fields | None:
    """The mapping in which a record holds its inputs, if it has one.

    An `input` may also be data that a prompt takes whole. Outside an export it is opened only if nothing is lost.
    """
    for key in _HOLDERS:
        if not _may_hold(record, key, variables):
            continue
        held = decoded(record[key])
        if not isinstance(held, dict):
            continue
        if key != "input" or is_export or _is_all_known(held, variables):
            return held
    return None


def _may_hold(record: Fields, key: str, variables: Collection[str]) -> bool:
    """Whether a key may hold a record's inputs. Beside a question, or as a variable, an `item` is just an item."""
    if key not in record:
        return False
    return key == "input" or not (key in variables or any(record.get(name) for name in QUESTIONS))


def _is_all_known(held: Fields, variables: Collection[str]) -> bool:
    unknown = [field_key(key) for key in held if key not in variables]
    return not unknown or (len(unknown) == 1 and unknown[0] in QUESTIONS) or bool(chat_in(held))


def layers_of(record: Fields, variables: Collection[str], *, is_export: bool, depth: int = 0) -> Iterator[Fields]:
    """Yield the mappings in which a record may have its inputs, the likeliest first."""
    if depth > _DEEPEST:
        return
    held = held_inputs(record, variables, is_export=is_export)
    if held is not None:
        yield from layers_of(held, variables, is_export=is_export, depth=depth + 1)
        record = {key: value for key, value in record.items() if key not in _HOLDERS}
    yield record
    for key in _WRAPPERS:
        wrapped = decoded(record[key]) if key in record and key not in variables else None
        if isinstance(wrapped, dict):
            yield from layers_of(wrapped, variables, is_export=is_export, depth=depth + 1)


def variables_in(layers: list[Fields], variables: Collection[str]) -> Fields:
    """The values that the layers have for the variables, other than `input`."""
    found: Fields = {}
    for name in variables:
        if name == "input":
            continue
        for layer in layers:
            key = name if name in layer else best_name(layer, [field_key(name)])
            if key:
                found.setdefault(name, layer[key])
    return found


def question_in(layer: Fields, variables: Collection[str]) -> Any:
    """What the user says in one layer, as it is written there: a text, a chat or data. None if it does not say."""
    free = {key: value for key, value in layer.items() if key == "input" or key not in variables}
    if "messages" in free and chat_in(free["messages"]):
        return free["messages"]
    named = by_plain_name(free)
    for name in QUESTIONS:
        if name in named:
            return named[name]
    for name in CHAT_KEYS:
        if name in named and chat_in({name: named[name]}):
            return named[name]
    for name in (*LOOSE_QUESTIONS, "contents"):
        if name in named and not isinstance(named[name], dict | list):
            return named[name]
    return "" if any(free.get(name) == "" for name in QUESTIONS) else None


def reference_in(layer: Fields, variables: Collection[str]) -> Any:
    """The right answer that a layer gives, or None. An empty one is not made up for by a lesser name."""
    answers = [key for key in layer if field_key(key) in ANSWERS and key not in variables]
    key = best_name(answers, ANSWERS) if answers else None
    if key:
        return as_reference(key, layer[key])
    outputs = decoded(layer.get("outputs"))
    return sole_value(outputs) if outputs else None


def as_reference(key: str, value: Any) -> Any:
    """The reference that a value is under this name: one answer, or several of which any is right."""
    if field_key(key) in SEVERAL_ANSWERS and isinstance(value, list) and len(value) > 1:
        return RightAnswers(value)
    is_ours = key in ("reference", "expected")
    return value[0] if isinstance(value, list) and len(value) == 1 and not is_ours else value


def sole_value(outputs: Any) -> Any:
    """The answer among an example's outputs: the one that is named so, or the only one. Else they are one answer."""
    if not isinstance(outputs, dict):
        return outputs
    key = best_name(outputs, (*ANSWERS, "output", "response"))
    if not key and len(outputs) == 1:
        (key,) = outputs
    answer = as_reference(key, outputs[key]) if key else outputs
    chat = chat_in({"messages": answer})
    return chat[-1].get("content") if chat else answer
