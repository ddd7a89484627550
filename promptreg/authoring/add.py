"""From a bug report or a logged conversation to a case in the prompt's file."""

import posixpath
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from promptreg.authoring.editing import is_editable, with_case
from promptreg.authoring.logfiles import JSON_FILES, START_OF_JSON, json_values
from promptreg.authoring.prompt_pattern import Asked, PromptPattern
from promptreg.check.planning.workspace import open_project
from promptreg.core.case import Case
from promptreg.core.data import as_text
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.formats.fingerprints import default_id
from promptreg.core.message import Message
from promptreg.core.schema import FILE_PREFIX
from promptreg.core.text import decode, well_formed
from promptreg.git.write import write_files
from promptreg.project.project import Project
from promptreg.project.records import DataRecord, opening_of, read_records, record_of, variable_for_question
from promptreg.project.subject import Subject
from promptreg.targets.variant import variant_of


def main_variable(names: frozenset[str], given: dict[str, str]) -> str:
    """Return the variable that `--input` fills, among those that are not `given`."""
    free = sorted(names - given.keys())
    if "input" in free or not free:
        return "input"
    if len(free) > 1:
        raise ProjectError(f"the prompt has the variables {', '.join(free)}. Give all but one with --var NAME=TEXT.")
    return free[0]


def from_file(
    prompt: Subject, names: frozenset[str], path: Path, content: bytes, given: dict[str, str]
) -> dict[str, Any]:
    """Return a case that asks the last question in a file, with what was said before it as its history.

    `names` are the variables to give. What the prompt itself had added to the conversation is taken out again.
    """
    record = _one_record(path, decode(content, str(path)), names)
    asked = PromptPattern(prompt, names).asked_in(record) if record.words is not None else Asked({}, None, [])
    variables = asked.vars | {name: as_text(value) for name, value in record.vars.items()} | given
    if asked.words is not None and not (record.vars and names <= variables.keys()):
        name = variable_for_question(names, variables) or main_variable(names, variables)
        variables.setdefault(name, asked.words)
    case = {"vars": variables, "history": [message.as_dict() for message in asked.history]}
    return dict(with_texts(case, well_formed))


def _one_record(path: Path, text: str, variables: Collection[str]) -> DataRecord:
    """Return what a file asks. One that is not JSON is one user message.

    Each request of a conversation repeats the one before, so the longest is taken.
    """
    if path.suffix.lower() not in JSON_FILES and not START_OF_JSON.match(text):
        return record_of(text.strip(), variables, 1)
    values = ((1, value) for value in json_values(text, str(path)))
    records = [record for record in read_records(values, variables) if record.asks]
    if not records:
        raise ProjectError(
            f"{path}: it has no user message. Give a chat request with `messages`, or a span with "
            "`gen_ai.input.messages`, which is only recorded when content capture is on."
        )
    openings = set(map(opening_of, records))
    if len(openings) > 1:
        remedy = "Keep one, or choose among many with `promptreg mine`."
        raise ProjectError(f"{path}: it has {len(openings)} different conversations. {remedy}")
    return max(records, key=lambda record: len(record.chat))


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Return the value with every text changed, but for the ids that tie a tool's result to its call."""
    if isinstance(value, dict):
        return {key: item if key in ("id", "tool_call_id") else with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def add_case(project: Project, prompt: str, case: dict[str, Any]) -> Case:
    """Write the case, which has `vars` and any other keys, to the prompt's case file.

    The file is left as it was unless the project can run the new case.
    """
    variables = case["vars"]
    suite = project.cases(prompt)
    inputs = project.prompt(prompt).inputs
    unknown = next((name for name in variables if name not in inputs), None)
    if unknown and prompt not in project.config.apps:
        raise ProjectError(f'{prompt} has no variable "{unknown}". {suggest(unknown, inputs)}')
    if not any(text.strip() for text in variables.values()):
        raise ProjectError("the input is empty.")
    if any(text.startswith(FILE_PREFIX) for text in variables.values()):
        raise ProjectError(f"a text that starts with {FILE_PREFIX} would be read as a file. Write that case by hand.")
    case_id = _free_id(case, suite)
    path = _file_for(project, prompt)
    file = project.root / path
    old = project.read(path)
    write_files({file: with_case(old or b"", path, _as_written(case_id, case))})
    try:
        edited = open_project(project.root)
        added = edited.cases(prompt)[case_id]
        variant_of(edited, prompt).script(added)
    except ProjectError as error:
        if old is None:
            file.unlink()
        else:
            write_files({file: old})
        raise ProjectError(f"the case was not added. {error}") from None
    return added


def _free_id(case: dict[str, Any], suite: Mapping[str, Case]) -> str:
    """Return the new case's id. Raises ProjectError if the suite has that id, or already asks the same."""
    history = [Message.from_dict(message).text for message in case.get("history", [])]
    for old in suite.values():
        if _asks_the_same(old, case["vars"], history):
            raise ProjectError(f'{old.path}:{old.line}: the case "{old.id}" already asks that. Nothing was written.')
    case_id: str = case.get("id") or default_id(case["vars"], history)
    taken = suite.get(case_id)
    if taken:
        raise ProjectError(f'{taken.path}:{taken.line}: the id "{case_id}" is taken. Choose another with --id.')
    return case_id


def _asks_the_same(case: Case, variables: dict[str, str], history: list[str]) -> bool:
    """True if the case has these variables and this history, but for capitals and spacing."""
    if case.later_turns:
        return False
    old = [case.vars.get(name, "") for name in variables]
    old += [message.text for message in case.history]
    return _words(old) == _words([*variables.values(), *history])


def _words(values: Sequence[Any]) -> list[list[str]]:
    return [as_text(value).casefold().split() for value in values]


def _as_written(case_id: str, case: dict[str, Any]) -> dict[str, Any]:
    """Return the case as a person would write it: in the usual order, with no empty key, and a lone `input` bare."""
    written: dict[str, Any] = {"id": case_id}
    if case.get("history"):
        written["history"] = case["history"]
    variables = case["vars"]
    written |= variables if list(variables) == ["input"] else {"vars": variables}
    for key, value in case.items():
        if value and key not in ("id", "vars", "history"):
            written[key] = value
    return written


def _file_for(project: Project, prompt: str) -> str:
    """Return the case file that is named after the prompt, or else its only one.

    A file that other prompts share is left alone.
    """
    stem = project.path("cases", prompt)
    shared = set(map(posixpath.normpath, project.config.links))
    files = [path for path in project.case_files.get(prompt, []) if is_editable(path) and path not in shared]
    for path in files:
        if posixpath.splitext(path)[0] == stem:
            return path
    return files[0] if len(files) == 1 else f"{stem}.yaml"
