"""From a bug report or a logged conversation to a case in the prompt's file."""

import contextlib
import posixpath
import re
from collections.abc import Callable, Sequence
from typing import Any

from promptreg.authoring.editing import is_editable, with_case
from promptreg.core.case import Case
from promptreg.core.message import Message
from promptreg.data import as_text
from promptreg.errors import ProjectError, suggest
from promptreg.formats.fingerprints import default_id
from promptreg.planning.workspace import open_project
from promptreg.project.project import Project
from promptreg.project.template import Template
from promptreg.project.variant import Variant
from promptreg.repo.write import write_files
from promptreg.schema import FILE_PREFIX

_HOLE = "\ufde2"  # on both sides of a variable's number, while a prompt is rendered to learn where its variables go


def main_variable(template: Template, given: dict[str, str]) -> str:
    """The one that `--input` is for."""
    free = sorted(template.inputs - given.keys())
    if free[1:] and "input" not in free:
        raise ProjectError(f"the prompt has the variables {', '.join(free)}. Give all but one with --var NAME=TEXT.")
    return "input" if "input" in free or not free else free[0]


def from_conversation(template: Template, messages: list[Message], given: dict[str, str]) -> dict[str, Any]:
    """The last question, with what was said before it. What the prompt itself adds is taken out again."""
    end = max(place for place, message in enumerate(messages) if message.role == "user")
    names = sorted(template.inputs)
    own = list[Message]()
    with contextlib.suppress(ProjectError):
        own = template.render({name: f"{_HOLE}{place}{_HOLE}" for place, name in enumerate(names)})
    found = {
        names[int(key[1:])]: text
        for pattern in own
        for message in (messages[end : end + 1] if pattern.role == "user" else messages[:end])
        if message.role == pattern.role and (match := _pattern(pattern.text).fullmatch(message.text.strip()))
        for key, text in match.groupdict().items()
    }
    variables = found | given
    if not any(
        _pattern(pattern.text).fullmatch(messages[end].text.strip()) for pattern in own if pattern.role == "user"
    ):
        variables[main_variable(template, variables)] = messages[end].text
    earlier = [message for message in messages[:end] if message.role not in ("system", "developer")]
    for example in own:
        if earlier and (earlier[0].role, earlier[0].text.strip()) == (example.role, example.text.strip()):
            del earlier[0]
    return {"vars": variables, "history": [message.as_dict() for message in earlier]}


def _pattern(rendered: str) -> re.Pattern[str]:
    """What a message of the prompt looks like, whatever its variables are."""
    parts = rendered.strip().split(_HOLE)
    seen = set[str]()

    def hole(number: str) -> str:
        pattern = f"(?P=v{number})" if number in seen else f"(?P<v{number}>.*?)"
        seen.add(number)
        return pattern

    pieces = (hole(part) if at % 2 and part.isdigit() else re.escape(part) for at, part in enumerate(parts))
    return re.compile("".join(pieces), re.DOTALL)


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Every text but the ids that tie a tool's result to its call."""
    if isinstance(value, dict):
        return {key: item if key in ("id", "tool_call_id") else with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def add_case(project: Project, prompt: str, case: dict[str, Any]) -> Case:
    """`case` has `vars`, and any other keys. The file is left as it was unless the project can run the new case."""
    variables = case["vars"]
    suite = project.cases(prompt)
    inputs = project.prompt(prompt).template.inputs
    unknown = next((name for name in variables if name not in inputs and not project.prompt(prompt).app), None)
    if unknown:
        raise ProjectError(f'{prompt} has no variable "{unknown}". {suggest(unknown, inputs)}')
    if not any(text.strip() for text in variables.values()):
        raise ProjectError("the input is empty.")
    if any(text.startswith(FILE_PREFIX) for text in variables.values()):
        raise ProjectError(f"a text that starts with {FILE_PREFIX} would be read as a file. Write that case by hand.")
    history = [Message.from_dict(message) for message in case.get("history", [])]
    twin = next((old for old in suite.values() if _is_twin(old, variables, history)), None)
    if twin:
        raise ProjectError(f'{twin.path}:{twin.line}: the case "{twin.id}" already asks that. Nothing was written.')
    key = case.get("id") or default_id(variables, [message.text for message in history])
    taken = suite.get(key)
    if taken:
        raise ProjectError(f'{taken.path}:{taken.line}: the id "{key}" is taken. Choose another with --id.')
    asked = variables if list(variables) == ["input"] else {"vars": variables}
    rest = {name: value for name, value in case.items() if value and name not in ("id", "vars", "history")}
    written = {"id": key} | ({"history": case["history"]} if history else {}) | asked | rest
    path = _file_for(project, prompt)
    old = project.read(path)
    write_files({project.root / path: with_case(old or b"", path, written)})
    try:
        edited = open_project(project.root)
        added = edited.cases(prompt)[key]
        read = edited.prompt(prompt)
        Variant(edited, read.model, read.template, read.app).script(added)
    except ProjectError as error:
        (project.root / path).unlink() if old is None else write_files({project.root / path: old})
        raise ProjectError(f"the case was not added. {error}") from None
    return added


def _is_twin(case: Case, variables: dict[str, str], history: Sequence[Message]) -> bool:
    def folded(values: Sequence[Any]) -> list[list[str]]:
        return [as_text(value).casefold().split() for value in values]

    old = [*(case.vars.get(name, "") for name in variables), *(message.text for message in case.history)]
    return not case.later_turns and folded(old) == folded([*variables.values(), *(message.text for message in history)])


def _file_for(project: Project, prompt: str) -> str:
    """The file that is named after the prompt, or its only other one. One that other prompts share is left alone."""
    named = project.path("cases", prompt)
    shared = set(map(posixpath.normpath, project.config.links))
    files = [path for path in project.case_files.get(prompt, []) if is_editable(path) and path not in shared]
    own = [path for path in files if posixpath.splitext(path)[0] == named]
    return own[0] if own else files[0] if len(files) == 1 else f"{named}.yaml"
