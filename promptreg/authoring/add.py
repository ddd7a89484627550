"""From a bug report or a logged conversation to a case in the prompt's file."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from promptreg.authoring.editing import is_editable, with_case
from promptreg.check.planning.workspace import open_project
from promptreg.core.case import Case
from promptreg.core.data import as_text
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.formats.fingerprints import default_id
from promptreg.core.message import Message
from promptreg.core.schema import FILE_PREFIX
from promptreg.git.write import write_files
from promptreg.project.project import Project
from promptreg.project.prompts import Prompt
from promptreg.project.subject import Subject
from promptreg.prompts.template import Template
from promptreg.targets.variant import variant_of

_HOLE = "\ufde2"  # on both sides of a variable's number, while a prompt is rendered to learn where its variables go


def main_variable(prompt: Subject, given: dict[str, str]) -> str:
    """Return the variable that `--input` fills, among those that are not `given`."""
    free = sorted(prompt.inputs - given.keys())
    if "input" in free or not free:
        return "input"
    if len(free) > 1:
        raise ProjectError(f"the prompt has the variables {', '.join(free)}. Give all but one with --var NAME=TEXT.")
    return free[0]


def from_conversation(prompt: Subject, messages: list[Message], given: dict[str, str]) -> dict[str, Any]:
    """Return a case that asks the conversation's last question, with what was said before it as its history.

    What the prompt itself had added to the conversation is taken out again.
    """
    last = max(place for place, message in enumerate(messages) if message.role == "user")
    question = messages[last]
    earlier = messages[:last]
    names = sorted(prompt.inputs)
    outlines = _outlines(prompt.template, names) if isinstance(prompt, Prompt) else []

    variables: dict[str, str] = {}
    is_question_matched = False
    for outline in outlines:
        candidates = [question] if outline.role == "user" else earlier
        for match in _matches(outline, candidates):
            variables |= {names[int(group[1:])]: text for group, text in match.groupdict().items()}
            if outline.role == "user":
                is_question_matched = True
    variables |= given
    if not is_question_matched:
        variables[main_variable(prompt, variables)] = question.text
    return {"vars": variables, "history": [message.as_dict() for message in _history(earlier, outlines)]}


def _outlines(template: Template, names: list[str]) -> list[Message]:
    """Return the prompt's messages with a numbered hole for each variable, or none if it cannot be filled so."""
    try:
        return template.render({name: f"{_HOLE}{number}{_HOLE}" for number, name in enumerate(names)})
    except ProjectError:
        return []


def _matches(outline: Message, messages: list[Message]) -> Iterator[re.Match[str]]:
    """Yield a match for each message that is the outline filled in. Its group `v2` is the text in hole 2."""
    pattern = _pattern(outline.text)
    for message in messages:
        if message.role == outline.role:
            match = pattern.fullmatch(message.text.strip())
            if match:
                yield match


def _pattern(outline: str) -> re.Pattern[str]:
    pieces = []
    seen = set()
    for place, part in enumerate(outline.strip().split(_HOLE)):
        is_hole = place % 2 == 1 and part.isdigit()
        if not is_hole:
            pieces.append(re.escape(part))
        elif part in seen:
            pieces.append(f"(?P=v{part})")
        else:
            pieces.append(f"(?P<v{part}>.*?)")
            seen.add(part)
    return re.compile("".join(pieces), re.DOTALL)


def _history(earlier: list[Message], outlines: list[Message]) -> list[Message]:
    """Return the earlier messages without the system's, and without the examples that the prompt opens with."""
    history = [message for message in earlier if message.role not in ("system", "developer")]
    for outline in outlines:
        if history and history[0].role == outline.role and history[0].text.strip() == outline.text.strip():
            del history[0]
    return history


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
