"""The plan of a run: every affected prompt, filtered by tag and dealt out to shards."""

import contextlib

from msgspec import structs

from promptreg.baselines.files import read_baseline
from promptreg.data import fingerprint
from promptreg.errors import ProjectError, suggest
from promptreg.formats.baseline import Record
from promptreg.formats.run import Note, Shard
from promptreg.formats.stored import DamagedError
from promptreg.planning.plan import Plan, PromptPlan, ServerMoved
from promptreg.planning.renames import find_renames
from promptreg.planning.unread import uncovered, unread_files
from promptreg.planning.up_to_date import UpToDate
from promptreg.planning.workspace import Selection, Workspace
from promptreg.project.project import Project
from promptreg.schema import DEFAULT_GATE, Category


def make_plan(
    workspace: Workspace, selection: Selection, touched: set[str] | None, server_moved: ServerMoved | None = None
) -> Plan:
    """`touched` has the prompts that a changed file could affect; None stands for all."""
    head = workspace.head
    base = workspace.base
    if selection.model and selection.model not in head.config.models:
        raise ProjectError(
            f'--model: unknown model "{selection.model}". {suggest(selection.model, head.config.models)}'
        )
    touched = touched if base else None
    named = [head.prompt_name(name) for name in selection.prompts]
    everything = touched is None or workspace.looks_beyond_the_change(selection)
    names = sorted(
        set(named) or (head.prompt_files.keys() if everything else head.prompt_files.keys() & (touched or ()))
    )
    if not head.prompt_files and not (base and base.prompt_files):
        raise ProjectError(
            f"{head.config.paths.prompts}/ holds no prompt. Add one, run `promptreg init --scan`, or set `paths`."
        )
    renames = find_renames(head, base or head)
    untouched = set() if touched is None else set(names) - touched
    settled = set() if selection.asks_for_more else _settled(head, untouched - renames.keys(), server_moved)
    prompts: list[PromptPlan] = []
    for name in filter(lambda name: name not in settled, names):
        from promptreg.planning.affected import PromptPlanner  # slow to import, and often not needed

        planner = PromptPlanner(workspace, selection, name, renames.get(name), untouched=name in untouched)
        prompts += filter(None, [planner.build(server_moved)])
    if base and not named:
        gone = sorted(base.prompt_files.keys() - head.prompt_files.keys() - set(renames.values()))
        prompts += [_deleted(base, name) for name in gone]
    notes = [
        *workspace.notes,
        *uncovered(head, workspace.changed),
        *unread_files(head),
        *(_looser_config(base, head) if base and base.config != head.config else []),
    ]
    affected = total = sum(len(prompt.cases) for prompt in prompts)
    tags = selection.tags
    if tags:
        _require_tags(head, prompts, tags)
        prompts = [_only_tagged(prompt, tags) for prompt in prompts]
        total = sum(len(prompt.cases) for prompt in prompts)
        text = f"Only cases tagged {' or '.join(tags)} were run, which leaves out {affected - total:,}."
        notes += [Note(level="info", kind="coverage", text=text)] if total < affected else []
    shard = None
    if selection.shard:
        whole = [
            (prompt.name, prompt.diff, [(case.id, case.case.fingerprint) for case in prompt.cases])
            for prompt in prompts
        ]
        shard = Shard(index=selection.shard[0], count=selection.shard[1], plan=fingerprint(whole, selection.model))
        prompts = _deal(prompts, shard)
    return Plan(head, selection, prompts, notes, total, shard)


def _settled(head: Project, untouched: set[str], server_moved: ServerMoved | None) -> set[str]:
    """Those that match their baselines, which leaves nothing to plan."""
    up_to_date = UpToDate(head)
    matches = {name: match for name in sorted(untouched) if (match := up_to_date.match(name))}
    up_to_date.save()
    return {name for name, match in matches.items() if not (server_moved and server_moved(match.model, match.blessed))}


def _deleted(base: Project, name: str) -> PromptPlan:
    removed: dict[str, Record | None] = {}
    with contextlib.suppress(ProjectError):
        removed |= dict.fromkeys(base.cases(name))
    with contextlib.suppress(DamagedError):
        removed |= baseline.cases if (baseline := read_baseline(base, name)) else {}
    note = Note(level="review", kind="coverage", text="The prompt was deleted, and is no longer tested.")
    return PromptPlan(name=name, reasons=["it was deleted"], removed=removed, notes=[note])


def _looser_config(base: Project, head: Project) -> list[Note]:
    from promptreg.planning.changes import loosened

    old = base.config.gate.over(DEFAULT_GATE)
    new = head.config.gate.over(DEFAULT_GATE)
    notes = loosened(old, new, "")
    for name in {**base.config.categories, **head.config.categories}:
        before, after = (project.config.categories.get(name, Category()).gate for project in (base, head))
        if before != after:
            notes += loosened(before.over(old), after.over(old), f" for the category {name}")
    return notes


def _require_tags(head: Project, prompts: list[PromptPlan], tags: tuple[str, ...]) -> None:
    seen = {tag for prompt in prompts for case in prompt.cases for tag in case.tags}
    if any(prompt.cases for prompt in prompts) and not seen.issuperset(tags):
        seen |= {tag for name in head.prompt_files for case in head.cases(name).values() for tag in case.spec.tags}
        unknown = sorted(set(tags) - seen)
        if unknown:
            raise ProjectError(f'no case has the tag "{unknown[0]}". {suggest(unknown[0], seen)}')


def _only_tagged(prompt: PromptPlan, tags: tuple[str, ...]) -> PromptPlan:
    kept = [case for case in prompt.cases if case.tags.intersection(tags)]
    text = f"None of its affected cases is tagged {' or '.join(tags)}, so none was run."
    notes = [Note(level="review", kind="coverage", text=text)] if prompt.cases and not kept else []
    return structs.replace(prompt, cases=kept, notes=prompt.notes + notes)


def _deal(prompts: list[PromptPlan], shard: Shard) -> list[PromptPlan]:
    """The largest prompt goes to the emptiest shard, which every shard works out alike."""
    loads = [0] * shard.count
    own = []
    for prompt in sorted(prompts, key=lambda prompt: (-prompt.calls, prompt.name)):
        emptiest = loads.index(min(loads))
        loads[emptiest] += prompt.calls
        own += [prompt] if emptiest == shard.index - 1 else []
    return sorted(own, key=lambda prompt: prompt.name)
