"""The sides of `compare`: today's cases, each with a variant for every model or version that was named."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from promptreg.baselines.history import find_version, logged
from promptreg.check.planning.earlier import version_as_committed
from promptreg.check.planning.named_cases import only_named, with_their_prompts
from promptreg.check.planning.plan import CasePlan, PromptPlan
from promptreg.check.planning.selection import make_plan
from promptreg.check.planning.workspace import Selection, Workspace, at_commit
from promptreg.core.errors import ProjectError
from promptreg.core.formats.run import Note
from promptreg.core.formats.versions import VERSION
from promptreg.core.text import count, listing
from promptreg.project.project import Project
from promptreg.targets.variant import BlessedVersion, PromptVariant, Variant

WORKING_TREE = "."


class SidedCase(NamedTuple):
    """A case to compare on, with the variant of each side."""

    prompt: str
    plan: CasePlan
    variants: list[Variant]


class Sides(NamedTuple):
    """What `compare` runs. The first side is the reference."""

    names: list[str]
    cases: list[SidedCase]
    notes: list[Note]


def plan_sides(workspace: Workspace, selection: Selection, models: Sequence[str], places: Sequence[str]) -> Sides:
    """Plan a comparison. Either `models` or `places` names the sides, and the other may give one value to all."""
    names = _side_names(models, places)
    named_in_places = [prompt for prompt, _ in map(_as_version, places) if prompt]
    selection = structs.replace(selection, prompts=selection.prompts or tuple(dict.fromkeys(named_in_places)), all=True)
    if selection.cases:
        selection = with_their_prompts(workspace.head, selection)
    entries: Sequence[str | None] = models or (None,)
    plans_by_model = [_plans_on(workspace, selection, model) for model in entries]
    sides = [(plans, place) for plans in plans_by_model for place in places or [WORKING_TREE]]
    cases = []
    problems = []
    left_out = []
    for name, prompt in plans_by_model[0].items():
        if prompt.subject is None:
            continue
        graded = [plan for plan in prompt.cases if plan.is_graded]
        try:
            if not graded:
                raise ProjectError(f"{name} has no case that can pass or fail. Add one with a check.")
            variants = [_variant_at(workspace.head, plans[name], place) for plans, place in sides]
        except ProjectError as error:
            problems.append(str(error))
            continue
        for plan in graded:
            if all(variant.can_run(plan.case) for variant in variants):
                cases.append(SidedCase(name, plan, variants))
            else:
                left_out.append(f"{name}: {plan.id}")
    if problems and (selection.prompts or not cases):
        raise ProjectError(problems[0])
    if left_out:
        lacking = count(len(left_out), "case")
        problems.append(f"A side needs variables that {lacking} lack, left out: {listing(left_out)}.")
    if not cases:
        raise ProjectError(problems[0] if problems else "there is no case to compare on. Add one with a check.")
    notes = [Note(level="review", kind="coverage", text=text) for text in problems]
    if selection.cases or selection.tags:
        which = "that were named" if selection.cases else f"tagged {' or '.join(selection.tags)}"
        notes.append(Note(level="info", kind="coverage", text=f"Only the cases {which} were compared."))
    return Sides(names, cases, notes)


def _plans_on(workspace: Workspace, selection: Selection, model: str | None) -> dict[str, PromptPlan]:
    plan = make_plan(workspace, structs.replace(selection, model=model), None)
    if selection.cases:
        plan = only_named(plan)
    return {prompt.name: prompt for prompt in plan.prompts}


def _side_names(models: Sequence[str], places: Sequence[str]) -> list[str]:
    if len(models) > 1 and len(places) > 1:
        raise ProjectError("compare either models or versions. Give one of --model and --at at most once.")
    names = list(models if len(models) > 1 else places)
    if len(names) < 2:
        raise ProjectError(
            "a comparison needs two sides. Give --model twice, or --at twice; `--at .` is the working tree."
        )
    for name in names:
        if names.count(name) > 1:
            raise ProjectError(f'"{name}" is given twice. Name each side once.')
    return names


def _as_version(place: str) -> tuple[str | None, str | None]:
    """Return the prompt and the version in `order@1.2.0` or `1.2.0`. Anything else is for git, `HEAD@{1}` too."""
    match = re.fullmatch(rf"(?:(?P<prompt>.+)@)?(?P<version>{VERSION})", place)
    return (match["prompt"], match["version"]) if match else (None, None)


def _variant_at(head: Project, prompt: PromptPlan, place: str) -> Variant:
    """Return a prompt or app as it was at a place that was given with --at."""
    today = prompt.cases[0].variant
    if place == WORKING_TREE:
        return today
    found = _find_place(head, prompt.name, place)
    try:
        older = today.at(found)
    except ProjectError as error:
        raise ProjectError(f"--at {place}: {error}") from None
    if isinstance(older, PromptVariant) and not older.runs_code:
        return _with_params_of_model(older, today)
    return older


def _find_place(head: Project, name: str, place: str) -> Project | BlessedVersion:
    """Return the version or the commit that --at names. A tag that looks like a version gives way to a real one."""
    repo = head.tree.repo
    assert repo
    _, version = _as_version(place)
    commit = repo.commit(place)
    if version and (not commit or any(entry.baseline.version == version for entry in logged(head, name))):
        return version_as_committed(head, name, find_version(head, name, version))
    if not commit:
        raise ProjectError(
            f'--at: "{place}" is neither a version, such as 1.2.0, nor a commit, branch or tag of this clone.'
        )
    project = at_commit(head, commit)
    if not project or name not in project.prompt_files:
        raise ProjectError(f"{name} is not at {place}, or the project does not load there.")
    return project


def _with_params_of_model(older: PromptVariant, today: Variant) -> PromptVariant:
    """Return an earlier text with the parameters in which today's model differs from the prompt's usual one."""
    usual = today.project.prompt(today.name).stored.params
    chosen = today.stored.params
    params = dict(older.stored.params)
    for key in {*usual, *chosen}:
        if usual.get(key) != chosen.get(key):
            params[key] = chosen.get(key)
    params = {key: params[key] for key in sorted(params) if params[key] is not None}
    return older.with_text(structs.replace(older.stored, params=params))
