"""A case as a data set means it: with other names for its columns, further keys, or a chat as its input."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from promptreg.core.documents import TOO_DEEP, Map, is_too_deep, line_of
from promptreg.core.errors import ProjectError
from promptreg.core.registry import CHAT_PROVIDERS
from promptreg.core.schema import FILE_PREFIX, CaseSpec, Config
from promptreg.project.chats import chat_in, decoded, exchange_in, with_closing_question
from promptreg.project.fields import (
    ANSWERS,
    LOOSE_QUESTIONS,
    QUESTIONS,
    SEVERAL_ANSWERS,
    as_reference,
    field_key,
    has_logged_turns,
    is_exported,
    with_columns_nested,
)
from promptreg.project.prompts import Prompt
from promptreg.project.records import DataRecord, record_of, variable_for_question
from promptreg.project.spans import span_of
from promptreg.project.subject import Subject
from promptreg.project.tables import TABLES, column_key

OUR_KEYS = frozenset(CaseSpec.__struct_encode_fields__)
_TYPED_BY_HAND = (".yaml", ".yml")
# An application gets every variable, and these may well be its own.
_ORDINARY_WORDS = frozenset({"question", "query", "messages", "answer"})
# What DeepEval and Ragas keep beside a case. These are no slips of the hand, and no application's variables.
_OTHER_TOOLS_KEYS = frozenset({
    "actual_output", "additional_metadata", "comments", "custom_column_key_values", "expected_outcome", "extra",
    "expected_tools", "outputs", "reference_contexts", "response", "source_file", "synthesizer_name", "tools_called",
})  # fmt: skip
_MISTAKEN_KEYS = {"checks": "assert", "assertions": "assert", "variables": "vars"}
_MISSPELT_KEY = 0.8  # a key that is this much like one of ours is taken for a slip of the hand
_MOST_SLIPPED = 2  # letters; a key that is longer still, such as `user_description`, is another word
# A template that does more with `input` than print it, as `{% for message in input %}` does.
_WORKS_ON_INPUT = r"\{%[^%]*\binput\b|\{\{(?![-\s]*input[-\s]*\}\})[^}]*\binput\b"


class PromptInputs(NamedTuple):
    """What a prompt takes from a case: the variables that it uses, and whether its `input` is a user's words.

    An application `takes_any` variable.
    """

    variables: frozenset[str] = frozenset()
    takes_words: bool = False
    takes_any: bool = False


def inputs_of(prompt: Subject, config: Config) -> PromptInputs:
    """What a prompt, or an application, takes from its cases."""
    if not isinstance(prompt, Prompt) or config.model(prompt.model).provider not in CHAT_PROVIDERS:
        return PromptInputs(prompt.inputs | _ORDINARY_WORDS, takes_any=True)
    template = prompt.template
    texts = [*(message.content for message in template.text.messages), *template.text.partials.values()]
    takes_data = template.dialect or any(re.search(_WORKS_ON_INPUT, "\n".join(lines)) for lines in texts)
    return PromptInputs(template.inputs, takes_words="input" in template.inputs and not takes_data)


def input_of(record: DataRecord, path: str) -> dict[str, Any]:
    """The `input` of a record's case, if it has one. A traced chat loses its old instructions and its old answer."""
    if record.question is None:
        return {}
    if not record.is_traced:
        return {"input": record.question}
    if any(str(text).startswith(FILE_PREFIX) for text in (record.words, *record.vars.values())):
        raise ProjectError(f"{path}:{record.line}: its input would be read as a file. Remove this record.")
    exchange = exchange_in(record.chat)
    if not exchange:
        return {"input": record.question}
    # The Responses API's calls and results have no role, and are left out together.
    history = [message for message in exchange.history if message.get("role") in ("user", "assistant", "tool")]
    return {"input": [*history, {"role": "user", "content": exchange.words}] if history else exchange.words}


def as_meant(case: Any, path: str, inputs: PromptInputs, config: Config) -> Any:
    """A case with its columns, further keys and chat read as a data set means them. If it has none, the same object."""
    if not isinstance(case, Map):
        return case
    if path.lower().endswith(TABLES):
        case = _row_as_meant(case, inputs, config, path)
    case = _without_further_keys(case, inputs, config, path)
    case = with_history(case, inputs, path)
    if not path.lower().endswith(_TYPED_BY_HAND):
        case = _with_input_placed(case, inputs, config)
    return case


def _row_as_meant(row: Map, inputs: PromptInputs, config: Config, path: str) -> Map:
    """A table's row, which is a tool's export or else has a column for each thing."""
    cells = row["vars"] | {key: row[key] for key in ("input", "reference") if key in row}
    cells = with_columns_nested(cells, inputs.variables)
    is_traced = span_of(cells) is not None or has_logged_turns(cells, inputs.variables)
    if inputs.takes_any or not (is_traced or is_exported(cells, inputs.variables)):
        return _with_usual_columns(row, inputs, config)
    record = record_of(cells, inputs.variables, row.line, is_traced=is_traced)
    if not record.asks:
        return _with_usual_columns(row, inputs, config)
    read_by_checks = {column: cell for column, cell in row["vars"].items() if _is_read(column, row, config)}
    keys = {"vars": read_by_checks | record.vars, **input_of(record, path)}
    if record.reference not in (None, ""):
        keys["reference"] = record.reference
    return changed_case(changed_case(row, {}, without="input"), keys)


def _with_usual_columns(row: Map, inputs: PromptInputs, config: Config) -> Map:
    """A row in which the columns with the usual names of a question and an answer are its input and reference."""
    names = {column: field_key(column) for column in row["vars"] if column not in inputs.variables}
    questions = [column for column in names if names[column] in QUESTIONS]
    if inputs.takes_any:
        questions = [column for column in questions if names[column] in _ORDINARY_WORDS]
    answers = [column for column in names if names[column] in ANSWERS]
    if len(answers) > 1 or "reference" in row:
        answers = [column for column in answers if names[column] != "answer"]
    meanings = dict.fromkeys(questions, "input") | dict.fromkeys(answers, "reference")
    meant = with_columns_as(row, meanings, inputs, config)
    for column in answers:
        listed = decoded(row["vars"][column]) if names[column] in SEVERAL_ANSWERS else None
        if isinstance(listed, list) and column not in meant["vars"]:
            return changed_case(meant, {"reference": as_reference(column, listed)})
    return meant


def with_columns_as(row: Map, meanings: Mapping[str, str], inputs: PromptInputs, config: Config) -> Map:
    """A row in which `First Name` is the prompt's `first_name`, and each column in `meanings` is that key of ours.

    A column stays as it is if a check reads it under that name, or may do so because the check is in a file.
    """
    variables = {column_key(name): name for name in sorted(inputs.variables)}
    for column, cell in row["vars"].items():
        key = column_key(column)
        if column in inputs.variables or (key not in variables and column not in meanings):
            continue
        if _is_read(column, row, config):
            continue
        others = {name: value for name, value in row["vars"].items() if name != column}
        if key in variables:
            if variables[key] not in others:
                row = changed_case(row, {"vars": others | {variables[key]: cell}})
        elif row.get(meanings[column]) is None and cell.strip() and FILE_PREFIX not in _checks_text(row, config):
            row = changed_case(row, {meanings[column]: cell, "vars": others})
    return row


def _checks_text(case: Map, config: Config) -> str:
    return f"{case.get('assert')} {config.categories.get(str(case.get('category')))}"


def _is_read(name: str, case: Map, config: Config) -> bool:
    """Whether one of the case's checks names this variable."""
    return bool(re.search(rf"(\{{\{{[^}}]*|vars\W+)\b{re.escape(name)}\b", _checks_text(case, config)))


def _without_further_keys(case: Map, inputs: PromptInputs, config: Config, path: str) -> Map:
    """A case whose unknown keys are variables if a check or the application may read them, and else are left out.

    They stay, to be refused, where they are more likely a mistake: in YAML, and in a case that asks nothing.
    """
    further = [key for key in case if key not in OUR_KEYS]
    if not further or not isinstance(case.get("vars") or {}, dict):
        return case
    is_typed = path.lower().endswith(_TYPED_BY_HAND) and _OTHER_TOOLS_KEYS.isdisjoint(further)
    asks = "input" in case or case.get("vars") or case.get("turns")
    if is_typed or not (asks or inputs.takes_any):
        return case
    has_code = FILE_PREFIX in _checks_text(case, config)
    variables = dict(case.get("vars") or {})
    for key in further:
        _refuse_misspelt(key, case, inputs, path)
        is_for_app = inputs.takes_any and key not in _OTHER_TOOLS_KEYS
        if _is_read(key, case, config) or (case[key] is not None and (has_code or is_for_app)):
            variables.setdefault(key, case[key])
    for key in further:
        case = changed_case(case, {"vars": variables}, without=key)
    return case


def _refuse_misspelt(key: str, case: Map, inputs: PromptInputs, path: str) -> None:
    """Raise ProjectError for a key that nearly spells one that the case lacks, since it would be lost unseen."""
    import difflib

    if key in _OTHER_TOOLS_KEYS or key in ANSWERS:
        return
    lacking = {*OUR_KEYS, *inputs.variables} - {
        "id",
        *(case.get("vars") or ()),
        *(case.keys() & {"input", "reference"}),
    }
    if "reference" in lacking:
        lacking.update(ANSWERS)
    as_long = [name for name in lacking if abs(len(name) - len(key)) <= _MOST_SLIPPED]
    near = difflib.get_close_matches(field_key(key), as_long, n=1, cutoff=_MISSPELT_KEY)
    meant = _MISTAKEN_KEYS.get(key) or next(iter(near), None)
    if meant:
        raise ProjectError(f'{path}:{line_of(case, key)}: unknown key "{key}". Did you mean "{meant}"?')


def with_history(case: Map, inputs: PromptInputs, path: str) -> Map:
    """A case whose chat as `input` has become a history, the user's last message and any closing right answer."""
    given = case.get("input")
    is_list = isinstance(given, list) or (isinstance(given, str) and given.startswith("["))
    if not inputs.takes_words or not is_list or "history" in case:
        return case
    chat = with_closing_question(chat_in(given))
    if is_too_deep(chat):  # a chat in a text, which no file's parser has measured
        raise ProjectError(f"{path}:{case.line}: {TOO_DEEP}")
    exchange = exchange_in(chat)
    if not exchange or exchange.has_media:
        return case
    keys = {"history": exchange.history, "input": exchange.words}
    if case.get("reference") is None and exchange.answer is not None:
        keys["reference"] = exchange.answer
    return changed_case(case, keys)


def _with_input_placed(case: Map, inputs: PromptInputs, config: Config) -> Map:
    """A data set's case for a prompt that has no `input`, with its input given to the variables that the prompt has."""
    variables = case.get("vars") or {}
    if "input" not in case or inputs.takes_any or not isinstance(variables, dict) or _is_read("input", case, config):
        return case
    given = case["input"]
    name = variable_for_question(inputs.variables, variables)
    if name == "input":
        return case
    if isinstance(given, dict) and not inputs.variables.isdisjoint(given):
        return changed_case(case, {"vars": variables | given}, without="input")
    if name and field_key(name) in (*QUESTIONS, *LOOSE_QUESTIONS):
        return changed_case(case, {"vars": variables | {name: given}}, without="input")
    return case


def changed_case(case: Map, keys: dict[str, Any], without: str | None = None) -> Map:
    """A copy of a case with `keys` set and one key left out, which still knows its lines."""
    changed = Map(case.line)
    for key, value in (case | keys).items():
        if key != without:
            changed.put(key, value, case.lines.get(key, case.line))
    return changed
