"""The plan of a run: every affected prompt, filtered by tag and dealt out to shards."""

import contextlib

from msgspec import structs

from promptreg.baselines.files import read_baseline
from promptreg.check.planning.plan import Plan, PromptPlan, ServerMoved
from promptreg.check.planning.renames import find_renames
from promptreg.check.planning.since_blessed import edits_since_blessed
from promptreg.check.planning.unread import constants_in_code, uncovered, unread_files
from promptreg.check.planning.up_to_date import UpToDate
from promptreg.check.planning.workspace import Selection, Workspace
from promptreg.core.data import fingerprint
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.formats.baseline import Record
from promptreg.core.formats.run import Note, Shard
from promptreg.core.formats.stored import DamagedError
from promptreg.core.schema import DEFAULT_GATE, Category
from promptreg.project.project import Project


def make_plan(
    workspace: Workspace, selection: Selection, touched: set[str] | None, server_moved: ServerMoved | None = None
) -> Plan:
    """The plan for a selection. `touched` has the prompts that a changed file could affect; None stands for all."""
    head = workspace.head
    base = workspace.base
    if selection.model and selection.model not in head.config.models:
        hint = suggest(selection.model, head.config.models)
        raise ProjectError(f'--model: unknown model "{selection.model}". {hint}')
    prompts = _plan_prompts(workspace, selection, touched if base else None, server_moved)
    notes = [*workspace.notes, *uncovered(head, workspace.changed), *unread_files(head)]
    if constants_in_code(head):
        from promptreg.check.planning.unfollowed import wording_notes  # slow to import

        notes += wording_notes(workspace, prompts)
    if base and base.config != head.config:
        notes += _looser_config(base, head)
    if selection.tags:
        _require_tags(head, prompts, selection.tags)
        affected = _count_cases(prompts)
        prompts = [_only_tagged(prompt, selection.tags) for prompt in prompts]
        left_out = affected - _count_cases(prompts)
        if left_out:
            text = f"Only cases tagged {' or '.join(selection.tags)} were run, which leaves out {left_out:,}."
            notes.append(Note(level="info", kind="coverage", text=text))
    total = _count_cases(prompts)
    shard = None
    if selection.shard:
        index, count = selection.shard
        shard = Shard(index=index, count=count, plan=_plan_fingerprint(prompts, selection.model))
        prompts = _deal(prompts, shard)
    return Plan(head, selection, prompts, notes, total, shard)


def _plan_prompts(
    workspace: Workspace, selection: Selection, touched: set[str] | None, server_moved: ServerMoved | None
) -> list[PromptPlan]:
    """The plans of the affected prompts, followed by those of the deleted ones."""
    head = workspace.head
    base = workspace.base
    names = _names_to_consider(workspace, selection, touched)
    base_has_prompts = base and base.prompt_files
    if not head.prompt_files and not base_has_prompts:
        raise ProjectError(
            f"{head.config.paths.prompts}/ holds no prompt. Add one, run `promptreg init --scan`, or set `paths`."
        )
    renames = find_renames(head, base or head)
    untouched = set() if touched is None else names - touched
    if not selection.asks_for_more:
        names -= _settled(workspace, untouched - renames.keys(), server_moved)
    prompts = []
    for name in sorted(names):
        from promptreg.check.planning.affected import PromptPlanner  # slow to import, and often not needed

        planner = PromptPlanner(workspace, selection, name, renames.get(name), untouched=name in untouched)
        prompt = planner.build(server_moved)
        if prompt:
            prompts.append(prompt)
    if base and not selection.prompts:
        gone = base.prompt_files.keys() - head.prompt_files.keys() - set(renames.values())
        prompts += [_deleted(base, name) for name in sorted(gone)]
    return prompts


def _names_to_consider(workspace: Workspace, selection: Selection, touched: set[str] | None) -> set[str]:
    head = workspace.head
    if selection.prompts:
        return {head.prompt_name(name) for name in selection.prompts}
    if touched is None or workspace.looks_beyond_the_change(selection):
        return set(head.prompt_files)
    return head.prompt_files.keys() & touched


def _settled(workspace: Workspace, untouched: set[str], server_moved: ServerMoved | None) -> set[str]:
    """The untouched prompts that match their baselines, on the same server, which leaves nothing to plan."""
    up_to_date = UpToDate(workspace.head)
    matches = {name: up_to_date.match(name) for name in sorted(untouched)}
    up_to_date.save()
    settled = set()
    for name, match in matches.items():
        if not match or edits_since_blessed(workspace, name, match.model, None):
            continue
        has_moved = server_moved and server_moved(match.model, match.blessed)
        if not has_moved:
            settled.add(name)
    return settled


def _deleted(base: Project, name: str) -> PromptPlan:
    """The plan of a deleted prompt, which runs nothing and lists its cases as removed."""
    removed: dict[str, Record | None] = {}
    with contextlib.suppress(ProjectError):
        removed |= dict.fromkeys(base.cases(name))
    with contextlib.suppress(DamagedError):
        baseline = read_baseline(base, name)
        if baseline:
            removed |= baseline.cases
    note = Note(level="review", kind="coverage", text="The prompt was deleted, and is no longer tested.")
    return PromptPlan(name=name, reasons=["it was deleted"], removed=removed, notes=[note])


def _looser_config(base: Project, head: Project) -> list[Note]:
    """The notes on gates that the change loosens in the config: the project's, and those of its categories."""
    from promptreg.check.planning.changes import loosened

    old = base.config.gate.over(DEFAULT_GATE)
    new = head.config.gate.over(DEFAULT_GATE)
    notes = loosened(old, new, "")
    for name in {**base.config.categories, **head.config.categories}:
        before = base.config.categories.get(name, Category()).gate
        after = head.config.categories.get(name, Category()).gate
        if before != after:
            notes += loosened(before.over(old), after.over(old), f" for the category {name}")
    return notes


def _count_cases(prompts: list[PromptPlan]) -> int:
    return sum(len(prompt.cases) for prompt in prompts)


def _require_tags(head: Project, prompts: list[PromptPlan], tags: tuple[str, ...]) -> None:
    """Raise ProjectError for a tag that no case has. All cases are read only if the planned ones lack a tag."""
    planned = [case for prompt in prompts for case in prompt.cases]
    seen = {tag for case in planned for tag in case.tags}
    if not planned or seen.issuperset(tags):
        return
    for name in head.prompt_files:
        for case in head.cases(name).values():
            seen.update(case.spec.tags)
    unknown = sorted(set(tags) - seen)
    if unknown:
        raise ProjectError(f'no case has the tag "{unknown[0]}". {suggest(unknown[0], seen)}')


def _only_tagged(prompt: PromptPlan, tags: tuple[str, ...]) -> PromptPlan:
    kept = [case for case in prompt.cases if case.tags.intersection(tags)]
    notes = list(prompt.notes)
    if prompt.cases and not kept:
        text = f"None of its affected cases is tagged {' or '.join(tags)}, so none was run."
        notes.append(Note(level="review", kind="coverage", text=text))
    return structs.replace(prompt, cases=kept, notes=notes)


def _plan_fingerprint(prompts: list[PromptPlan], model: str | None) -> str:
    """The fingerprint of the whole plan, by which the runs of its shards are known to belong together."""
    parts = []
    for prompt in prompts:
        cases = [(case.id, case.case.fingerprint) for case in prompt.cases]
        parts.append((prompt.name, prompt.diff, cases))
    return fingerprint(parts, model)


def _deal(prompts: list[PromptPlan], shard: Shard) -> list[PromptPlan]:
    """The prompts of one shard. The largest goes to the emptiest shard, which every shard works out alike."""
    calls = [0] * shard.count
    own = []
    for prompt in sorted(prompts, key=lambda prompt: (-prompt.calls, prompt.name)):
        emptiest = calls.index(min(calls))
        calls[emptiest] += prompt.calls
        if emptiest == shard.index - 1:
            own.append(prompt)
    return sorted(own, key=lambda prompt: prompt.name)
