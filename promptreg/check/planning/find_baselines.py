"""Finding the baselines that a prompt is compared with."""

from msgspec import structs

from promptreg.baselines import history
from promptreg.baselines.files import baseline_path, read_baseline
from promptreg.check.planning.plan import Baselines
from promptreg.check.planning.workspace import Selection, Workspace
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import Baseline
from promptreg.core.formats.stored import DamagedError
from promptreg.project.project import Project


def find_baselines(
    workspace: Workspace, selection: Selection, name: str, old_name: str | None, *, untouched: bool
) -> Baselines:
    """The baselines of a prompt, at the head and at the base.

    `old_name` is the prompt's name before a rename. With `untouched`, the change leaves its files as they were.
    """
    head = workspace.head
    other_model = _other_model(head, name, selection)

    def read(model: str | None) -> Baselines:
        own = None
        damaged = False
        try:
            own = read_baseline(head, name, model)
        except DamagedError:
            if not selection.blessing:
                raise
            damaged = True
        base = own if untouched and not old_name else _at_base(workspace, name, old_name, model, own)
        earlier = _left_by_rename(head, old_name, model) if old_name and not own else []
        return Baselines(own=own, base=base, model=model, damaged=damaged, earlier=earlier)

    baselines = read(other_model)
    if other_model and not baselines.blessed and not selection.blessing:
        baselines = structs.replace(read(None), trying_model=True)
    elif other_model and not baselines.base:
        usual = read(None).blessed
        if usual:
            usual = structs.replace(usual, model_fingerprint=head.model_fingerprint(other_model))
            baselines = structs.replace(baselines, usual=usual)
    if selection.against:
        version = history.find_version(head, name, selection.against, baselines.model)
        baselines = structs.replace(baselines, base=version)
    return baselines


def _other_model(head: Project, name: str, selection: Selection) -> str | None:
    """The model given with --model, unless the prompt runs on it anyway. Such a model has a baseline of its own."""
    usual_model = head.prompt(name).model.partition(":")[0]
    model = selection.model
    if not model or model == usual_model:
        return None
    if f"{name}.{model}" in head.prompt_files:
        path = baseline_path(head, name, model)
        raise ProjectError(f"{path} would be the baseline of two prompts. Rename the model or the other prompt.")
    return model


def _left_by_rename(head: Project, old_name: str, model: str | None) -> list[Baseline]:
    """The baseline that still lies under a prompt's old name, if it can be read."""
    try:
        baseline = read_baseline(head, old_name, model)
    except DamagedError:
        return []
    return [baseline] if baseline else []


def _at_base(
    workspace: Workspace, name: str, old_name: str | None, model: str | None, own: Baseline | None
) -> Baseline | None:
    """The prompt's baseline at the base. A damaged one counts as none, and the report says so."""
    if workspace.base is None:
        if old_name and not own:  # a rename can still have left the old baseline behind
            return read_baseline(workspace.head, old_name, model)
        return None
    try:
        return read_baseline(workspace.base, old_name or name, model)
    except DamagedError as error:
        first_sentence = str(error).partition(". ")[0]
        workspace.lost_base(f"the base's baseline is damaged ({first_sentence})", name)
        return None
