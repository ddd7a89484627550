"""Cases as other tools' data sets write them: with other names for the question and the answer, or as a chat."""

import re
from typing import Any, NamedTuple

from promptreg.checks.jsontext import parse_strict
from promptreg.core.data import as_text
from promptreg.core.documents import TOO_DEEP, Map, is_too_deep
from promptreg.core.errors import ProjectError
from promptreg.core.registry import CHAT_PROVIDERS
from promptreg.core.schema import FILE_PREFIX, CaseSpec, Config
from promptreg.project.prompts import Prompt
from promptreg.project.subject import Subject
from promptreg.project.tables import TABLES, column_key

_QUESTIONS = ("question", "query", "messages")
_ANSWERS = ("expected_output", "expected_answer", "ideal", "ground_truth", "answer")
OTHER_NAMES = dict.fromkeys(_QUESTIONS, "input") | dict.fromkeys(_ANSWERS, "reference")
# An application gets every variable, and these may well be its own.
_ORDINARY_WORDS = frozenset({*_QUESTIONS, "answer"})
# A template that does more with `input` than print it, as `{% for message in input %}` does.
_WORKS_ON_INPUT = r"\{%[^%]*\binput\b|\{\{(?![-\s]*input[-\s]*\}\})[^}]*\binput\b"


class PromptInputs(NamedTuple):
    """What a prompt takes from a case: the variables that it uses, and whether its `input` is a user's words."""

    variables: frozenset[str] = frozenset()
    takes_words: bool = False


def inputs_of(prompt: Subject, config: Config) -> PromptInputs:
    """What a prompt, or an application, takes from its cases."""
    if not isinstance(prompt, Prompt) or config.model(prompt.model).provider not in CHAT_PROVIDERS:
        return PromptInputs(prompt.inputs | _ORDINARY_WORDS)
    template = prompt.template
    texts = [*(message.content for message in template.text.messages), *template.text.partials.values()]
    takes_data = template.dialect or any(re.search(_WORKS_ON_INPUT, "\n".join(lines)) for lines in texts)
    return PromptInputs(template.inputs, takes_words="input" in template.inputs and not takes_data)


def with_our_keys(case: Any, inputs: PromptInputs, path: str) -> Any:
    """A case whose unknown keys have become variables, if the prompt uses them, or else our keys of that meaning."""
    if not isinstance(case, Map) or not isinstance(case.get("vars") or {}, dict):
        return case
    unknown = [key for key in case if key not in CaseSpec.__struct_encode_fields__]
    for key in unknown:
        value = case[key]
        if key in inputs.variables:
            variables = (case.get("vars") or {}) | {key: value}
            case = _changed(case, {"vars": variables}, without=key)
        elif key in OTHER_NAMES:
            name = OTHER_NAMES[key]
            if name in case:
                raise ProjectError(f'{path}:{case.lines[key]}: "{key}" is another name for "{name}". Keep one.')
            if name == "reference" and isinstance(value, list) and len(value) == 1:
                value = value[0]
            case = _changed(case, {name: value}, without=key)
    return case


def as_meant(case: Any, path: str, inputs: PromptInputs, config: Config) -> Any:
    """A case with a table's columns and a chat read as a data set means them. If it has neither, the same object."""
    if path.lower().endswith(TABLES):
        case = _with_our_columns(case, inputs, config)
    return _with_history(case, inputs, path)


def _with_our_columns(row: Map, inputs: PromptInputs, config: Config) -> Map:
    """A row in which `First Name` is the prompt's `first_name`, and `ideal` the reference.

    A column stays as it is if a check reads it under that name, or may do so because the check is in a file.
    """
    variables = {column_key(name): name for name in sorted(inputs.variables)}
    checks = f"{row['assert']} {config.categories.get(row.get('category', ''))}"
    for column, cell in row["vars"].items():
        key = column_key(column)
        if column in inputs.variables or (key not in variables and key not in OTHER_NAMES):
            continue
        if re.search(rf"(\{{\{{[^}}]*|vars\W+)\b{re.escape(column)}\b", checks):
            continue
        others = {name: value for name, value in row["vars"].items() if name != column}
        if key in variables:
            if variables[key] not in others:
                row = _changed(row, {"vars": others | {variables[key]: cell}})
        elif OTHER_NAMES[key] not in row and cell.strip() and FILE_PREFIX not in checks:
            row = _changed(row, {OTHER_NAMES[key]: cell, "vars": others})
    return row


def _with_history(case: Any, inputs: PromptInputs, path: str) -> Any:
    """A case whose chat as `input` has become a history, the user's last message and any closing right answer."""
    if not inputs.takes_words or not isinstance(case, Map) or "history" in case:
        return case
    chat = _chat_in(case.get("input"))
    if not chat:
        return case
    if is_too_deep(chat):  # a chat in a text, which no file's parser has measured
        raise ProjectError(f"{path}:{case.line}: {TOO_DEEP}")
    answer = {}
    if chat[-1]["role"] == "assistant" and chat[-1].get("content"):
        answer["reference"] = case.get("reference", chat[-1]["content"])
        chat = chat[:-1]
    if not chat or chat[-1]["role"] != "user":
        return case
    words = _words(chat[-1].get("content"))
    if words is None:
        return case
    return _changed(case, {"history": chat[:-1], "input": words, **answer})


def _chat_in(value: Any) -> list[dict[str, Any]]:
    """The messages that a value holds, as a list or as JSON text. There are none if it is no chat."""
    if isinstance(value, str) and value.startswith("["):
        value = parse_strict(value)
    if isinstance(value, list) and all(isinstance(message, dict) and "role" in message for message in value):
        return value
    return []


def _words(content: Any) -> str | None:
    """The text of a message's content, or None if it is missing or holds more than text."""
    if content is None:
        return None
    if not isinstance(content, list):
        return as_text(content)
    if all(isinstance(part, dict) and "text" in part for part in content):
        return "\n".join(as_text(part["text"]) for part in content)
    return None


def _changed(case: Map, keys: dict[str, Any], without: str | None = None) -> Map:
    """A copy of a case with `keys` set and one key left out, which still knows its lines."""
    changed = Map(case.line)
    for key, value in (case | keys).items():
        if key != without:
            changed.put(key, value, case.lines.get(key, case.line))
    return changed
