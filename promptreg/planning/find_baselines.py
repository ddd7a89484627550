"""Which baselines a prompt is compared with."""

import contextlib
from collections.abc import Iterator

from msgspec import structs

from promptreg.baselines import history
from promptreg.baselines.files import baseline_path, read_baseline
from promptreg.errors import ProjectError
from promptreg.formats.baseline import Baseline
from promptreg.formats.stored import DamagedError
from promptreg.planning.plan import Baselines
from promptreg.planning.workspace import Selection, Workspace
from promptreg.project.project import Project
from promptreg.repo.trees import CommitTree


def find_baselines(
    workspace: Workspace, selection: Selection, name: str, old_name: str | None, *, untouched: bool
) -> Baselines:
    head = workspace.head
    other = selection.model if selection.model != head.prompt(name).model.partition(":")[0] else None
    if other and f"{name}.{other}" in head.prompt_files:
        path = baseline_path(head, name, other)
        raise ProjectError(f"{path} would be the baseline of two prompts. Rename the model or the other prompt.")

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
        earlier = list(_being_merged(workspace, name, model)) if damaged else []
        with contextlib.suppress(DamagedError):
            earlier += filter(None, [read_baseline(head, old_name, model)] if old_name and not own else [])
        return Baselines(own=own, base=base, model=model, damaged=damaged, earlier=earlier)

    baselines = read(other)
    if other and not baselines.blessed and not selection.blessing:
        baselines = structs.replace(read(None), trying_model=True)
    elif other and not baselines.base and (usual := read(None).blessed):
        baselines = structs.replace(
            baselines, usual=structs.replace(usual, model_fingerprint=head.model_fingerprint(other))
        )
    if selection.against:
        baselines = structs.replace(
            baselines, base=history.find_version(head, name, selection.against, baselines.model)
        )
    return baselines


def _being_merged(workspace: Workspace, name: str, model: str | None) -> Iterator[Baseline]:
    for commit in filter(None, map(workspace.repo.commit, ("HEAD", "MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD"))):
        with contextlib.suppress(ProjectError):
            yield from filter(
                None, [read_baseline(Project(CommitTree(workspace.repo, commit), workspace.head.prefix), name, model)]
            )


def _at_base(
    workspace: Workspace, name: str, old_name: str | None, model: str | None, own: Baseline | None
) -> Baseline | None:
    if workspace.base is None:  # a rename can still have left the old baseline behind
        return read_baseline(workspace.head, old_name, model) if old_name and not own else None
    try:
        return read_baseline(workspace.base, old_name or name, model)
    except DamagedError as error:
        workspace.lost_base(f"the base's baseline is damaged ({str(error).partition('. ')[0]})", name)
        return None
