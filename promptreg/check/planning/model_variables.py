"""A change that switches a model through a variable, as when a workflow sets the MODEL of `model: ${MODEL}`.

Fingerprints take the config as it is written, so none of them shows that.
"""

import contextlib
import os

from promptreg.baselines.files import read_baseline
from promptreg.check.planning.workspace import Workspace
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import Baseline
from promptreg.core.formats.identity import Identity
from promptreg.project.config import model_name, variables_in


def switched_prompts(workspace: Workspace) -> set[str]:
    """Return the prompts whose model the change switches through a variable."""
    head = workspace.head
    if not any(_may_set_the_name(workspace, model) for model in head.config.models):
        return set()
    names = set()
    for name in head.prompt_files:
        with contextlib.suppress(ProjectError):  # a damaged baseline is reported by the run that needs it
            if is_switched(workspace, read_baseline(head, name)):
                names.add(name)
    return names


def is_switched(workspace: Workspace, baseline: Baseline | None) -> bool:
    """True if a baseline's model has another name today, and a file of the change may be what gives it that.

    A variable that only differs on one machine is no part of the change.
    """
    models = [baseline.model, *baseline.other_models] if baseline else []
    return any(_is_renamed(workspace, model) for model in models)


def _is_renamed(workspace: Workspace, blessed: Identity) -> bool:
    config = workspace.head.config
    if not (config.has_model(blessed.name) and _may_set_the_name(workspace, blessed.name)):
        return False
    try:
        return model_name(config.model(blessed.name)) != blessed.model
    except ProjectError:  # the variable is not set here
        return False


def _may_set_the_name(workspace: Workspace, model: str) -> bool:
    """True if a changed file mentions a variable in a model's name."""
    head = workspace.head
    variables = [os.fsencode(variable) for variable in variables_in(head.config.model(model).model or "")]
    if not variables:
        return False
    for path in workspace.changed:
        with contextlib.suppress(ProjectError):  # it is too large, or a link that leads out
            content = head.tree.read(path) or b""
            if any(variable in content for variable in variables):
                return True
    return False
