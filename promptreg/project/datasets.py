"""Cases as other tools' data sets write them: with other names for the question and the answer, or as a chat."""

import re
from typing import Any, NamedTuple

from promptreg.checks.jsontext import parse_strict
from promptreg.data import as_text
from promptreg.errors import ProjectError
from promptreg.project.documents import Map
from promptreg.project.prompts import Prompt
from promptreg.project.subject import Subject
from promptreg.project.tables import column_key
from promptreg.registry import CHAT_PROVIDERS
from promptreg.schema import FILE_PREFIX, CaseSpec, Config

_ANSWERS = ("expected_output", "expected_answer", "ideal", "ground_truth", "answer")
OTHER_NAMES = dict.fromkeys(("question", "query", "messages"), "input") | dict.fromkeys(_ANSWERS, "reference")
_ORDINARY_WORDS = frozenset({"question", "query", "messages", "answer"})
_INPUT_IN_CODE = r"\{%[^%]*\binput\b|\{\{(?![-\s]*input[-\s]*\}\})[^}]*\binput\b"


class PromptInputs(NamedTuple):
    """What a prompt makes of a case: the variables that it uses, and whether its `input` is a user's words."""

    variables: frozenset[str] = frozenset()
    words: bool = False


def inputs_of(prompt: Subject, config: Config) -> PromptInputs:
    """An application gets every variable, so there a word such as `query` may well be one of its own."""
    if not isinstance(prompt, Prompt) or config.model(prompt.model).provider not in CHAT_PROVIDERS:
        return PromptInputs(prompt.inputs | _ORDINARY_WORDS)
    template = prompt.template
    lines = [*(message.content for message in template.text.messages), *template.text.partials.values()]
    is_data = template.dialect or any(re.search(_INPUT_IN_CODE, "\n".join(text)) for text in lines)
    return PromptInputs(template.inputs, words="input" in template.inputs and not is_data)


def with_our_keys(case: Any, inputs: PromptInputs, path: str) -> Any:
    """A key that no case has is a variable if the prompt uses it, or else may be another name for one of ours."""
    if not isinstance(case, Map) or not isinstance(case.get("vars") or {}, dict):
        return case
    for key in [key for key in case if key not in CaseSpec.__struct_encode_fields__]:
        if key in inputs.variables:
            case = _with(case, {"vars": (case.get("vars") or {}) | {key: case[key]}}, without=key)
        elif name := OTHER_NAMES.get(key):
            if name in case:
                raise ProjectError(f'{path}:{case.lines[key]}: "{key}" is another name for "{name}". Keep one.')
            is_one_answer = name == "reference" and isinstance(case[key], list) and len(case[key]) == 1
            case = _with(case, {name: case[key][0] if is_one_answer else case[key]}, without=key)
    return case


def with_our_columns(row: Map, inputs: PromptInputs, config: Config) -> Map:
    """`First Name` is the prompt's `first_name`, and `ideal` the reference, unless a check may read it as it is."""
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
            row = row if variables[key] in others else _with(row, {"vars": others | {variables[key]: cell}})
        elif OTHER_NAMES[key] not in row and cell.strip() and FILE_PREFIX not in checks:
            row = _with(row, {OTHER_NAMES[key]: cell, "vars": others})
    return row


def with_history(case: Any, inputs: PromptInputs) -> Any:
    """A chat as `input` is a history, the user's last message and, if it ends with one, the right answer."""
    if not (inputs.words and isinstance(case, Map)) or "history" in case:
        return case
    chat = case.get("input")
    chat = parse_strict(chat) if isinstance(chat, str) and chat.startswith("[") else chat
    if not (isinstance(chat, list) and all(isinstance(said, dict) and "role" in said for said in chat)):
        return case
    answer = {}
    if chat and chat[-1]["role"] == "assistant" and chat[-1].get("content"):
        chat, answer = chat[:-1], {"reference": case.get("reference", chat[-1]["content"])}
    if not chat or chat[-1]["role"] != "user" or (words := _words(chat[-1].get("content"))) is None:
        return case
    return _with(case, {"history": chat[:-1], "input": words, **answer})


def _words(content: Any) -> str | None:
    if not isinstance(content, list):
        return None if content is None else as_text(content)
    is_text = all(isinstance(part, dict) and "text" in part for part in content)
    return "\n".join(as_text(part["text"]) for part in content) if is_text else None


def _with(case: Map, keys: dict[str, Any], without: str | None = None) -> Map:
    changed = Map(case.line)
    for key, value in (case | keys).items():
        if key != without:
            changed.put(key, value, case.lines.get(key, case.line))
    return changed
