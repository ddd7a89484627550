"""A prompt as an application gets it from `promptreg.load`."""

import copy
import os
from pathlib import Path
from typing import Any

from promptreg.baselines.files import read_baseline
from promptreg.baselines.history import find_version
from promptreg.check.planning.workspace import open_project
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.formats.versions import split_version
from promptreg.git.trees import WorkTree
from promptreg.project.config import find_root, find_top
from promptreg.project.project import Project
from promptreg.project.prompts import Prompt
from promptreg.prompts.pictures import read_picture
from promptreg.prompts.template import Places, Template


class LoadedPrompt:
    """A prompt that an application renders and sends itself.

    `params` are the model's parameters and the prompt's own, merged as they were tested.
    """

    def __init__(self, name: str, version: str | None, template: Template) -> None:
        self._template = template
        self.name = name
        self.version = version
        self.params: dict[str, Any] = copy.deepcopy(template.text.params)

    def render(self, /, **variables: Any) -> list[dict[str, Any]]:
        """The chat messages, exactly as a case with these variables sends them. Bytes are taken for a picture."""
        if self._template.ignores(variables):
            unknown = min(variables)
            if self._template.is_text:
                remedy = "Pass the message as `input`."
            else:
                remedy = suggest(unknown, self._template.inputs)
            raise ProjectError(f'{self.name} has no variable "{unknown}". {remedy}')
        variables |= {name: read_picture(value, name) for name, value in variables.items() if isinstance(value, bytes)}
        return [message.as_dict() for message in self._template.render(variables)]


def load_prompt(given: str, start: str | os.PathLike[str] | None) -> LoadedPrompt:
    """The prompt named `given` in the project at or above `start`. `order@1.2.0` is read from git's history."""
    root = find_root(Path(start or "."))
    name, version = split_version(given)
    if version:
        baseline = find_version(open_project(root), name, version)
        if baseline.prompt.is_app:
            raise _is_an_app(name)
        return LoadedPrompt(name, version, Template(baseline.prompt, Places(given)))
    # A deployed application has no .git, so there the whole disk stands in for the repository.
    top = find_top(root) or Path(root.anchor)
    project = Project(WorkTree(top), root.relative_to(top).as_posix(), strict=False)
    prompt = None if name in project.config.apps else project.prompt(project.prompt_name(name))
    if not isinstance(prompt, Prompt):
        raise _is_an_app(name)
    # A prompt that lives elsewhere has no place for its version but its baseline.
    blessed = read_baseline(project, prompt.name) if prompt.is_elsewhere else None
    return LoadedPrompt(prompt.name, blessed.version if blessed else prompt.settings.version, prompt.template)


def _is_an_app(name: str) -> ProjectError:
    return ProjectError(f"{name} is an app, which builds its own messages. Call it instead.")
