"""The sides of `compare`: today's cases, each with a variant for every model or version that was named."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from promptreg.baselines.history import find_version, logged
from promptreg.errors import ProjectError, suggest
from promptreg.formats.baseline import PromptText
from promptreg.formats.run import Note
from promptreg.formats.versions import VERSION
from promptreg.planning.plan import CasePlan, PromptPlan
from promptreg.planning.selection import make_plan
from promptreg.planning.workspace import Selection, Workspace, at_commit
from promptreg.project.project import Project
from promptreg.project.variant import Variant
from promptreg.text import count, listing

WORKING_TREE = "."


class SidedCase(NamedTuple):
    """`sides` has the case once for each side."""

    prompt: str
    sides: list[CasePlan]


class Sides(NamedTuple):
    names: list[str]
    cases: list[SidedCase]
    notes: list[Note]


def plan_sides(workspace: Workspace, selection: Selection, models: Sequence[str], places: Sequence[str]) -> Sides:
    """One of `models` and `places` names the sides; the other may have one value, which all sides share."""
    names = _names(models, places)
    named = selection.prompts or tuple(dict.fromkeys(name for name, _ in map(_as_version, places) if name))
    entries: Sequence[str | None] = models or (None,)
    plans = {
        model: {
            prompt.name: prompt
            for prompt in make_plan(
                workspace, structs.replace(selection, prompts=named, all=True, model=model), None
            ).prompts
        }
        for model in entries
    }
    sides = [(plans[model], place) for model in entries for place in places or [WORKING_TREE]]
    cases = []
    problems = []
    unable = []
    for name, prompt in sides[0][0].items():
        testable = [
            plan for plan in prompt.cases if not (plan.from_base or plan.case.cannot_fail or plan.case.spec.quarantine)
        ]
        try:
            if not testable:
                raise ProjectError(f"{name} has no case that can pass or fail. Add one with a check.")
            variants = [_variant_at(workspace.head, prompts[name], place) for prompts, place in sides]
        except ProjectError as error:
            problems += [str(error)] if prompt.prompt else []
            continue
        for plan in testable:
            if all(variant.can_run(plan.case) for variant in variants):
                cases.append(SidedCase(name, [structs.replace(plan, variant=one, afresh=False) for one in variants]))
            else:
                unable.append(f"{name}: {plan.id}")
    if problems and (named or not cases):
        raise ProjectError(problems[0])
    if unable:
        problems.append(f"A side needs variables that {count(len(unable), 'case')} lack, left out: {listing(unable)}.")
    if not cases:
        raise ProjectError(next(iter(problems), "there is no case to compare on. Add one with a check."))
    return Sides(names, cases, [Note(level="review", kind="coverage", text=text) for text in problems])


def _names(models: Sequence[str], places: Sequence[str]) -> list[str]:
    if models[1:] and places[1:]:
        raise ProjectError("compare either models or versions. Give one of --model and --at at most once.")
    names = list(models if models[1:] else places)
    if not names[1:]:
        raise ProjectError(
            "a comparison needs two sides. Give --model twice, or --at twice; `--at .` is the working tree."
        )
    twice = next((name for name in names if names.count(name) > 1), None)
    if twice:
        raise ProjectError(f'"{twice}" is given twice. Name each side once.')
    return names


def _as_version(place: str) -> tuple[str, str | None]:
    """The prompt and the version in `order@1.2.0` or `1.2.0`. Anything else is for git, `HEAD@{1}` too."""
    match = re.fullmatch(rf"(?:(?P<prompt>.+)@)?(?P<version>{VERSION})", place)
    return (match["prompt"] or "", match["version"]) if match else ("", None)


def _variant_at(head: Project, prompt: PromptPlan, place: str) -> Variant:
    """A prompt's earlier text runs on today's model. Code runs as it was, with the config of its commit."""
    today = prompt.cases[0].variant
    version = _as_version(place)[1]
    repo = head.tree.repo
    assert repo
    if place == WORKING_TREE:
        return today
    is_code = today.app or head.config.model(today.model).function
    blessings = [one for one in logged(head, prompt.name) if one.baseline.version == version] if version else []
    if version and (blessings or not repo.commit(place)):
        baseline = find_version(head, prompt.name, version)
        if not is_code:
            return today.with_text(_on_model(baseline.prompt, head, prompt))
        commit = next(one.commit for one in blessings if one.baseline.tested == baseline.tested)
        if not commit:
            raise ProjectError(f"{prompt.name} {version} is not committed, so its code cannot be run. Use `--at .`.")
    elif not (commit := repo.commit(place)):
        raise ProjectError(
            f'--at: "{place}" is neither a version, such as 1.2.0, nor a commit, branch or tag of this clone.'
        )
    project = at_commit(head, commit)
    if not project or prompt.name not in project.prompt_files:
        raise ProjectError(f"{prompt.name} is not at {place}, or the project does not load there.")
    entry = today.model.partition(":")[0]
    if is_code and not project.config.has_model(entry):
        raise ProjectError(f'at {place} the config has no model "{entry}". {suggest(entry, project.config.models)}')
    old = project.prompt(prompt.name, entry if is_code else None)
    if is_code:
        return Variant(project, old.model, old.template, old.app)
    return today.with_text(_on_model(old.template.text, head, prompt))


def _on_model(text: PromptText, head: Project, prompt: PromptPlan) -> PromptText:
    """An earlier text has the parameters of the usual model, which give way to those of another."""
    assert prompt.prompt
    usual = head.prompt(prompt.name).template.text.params
    now = prompt.prompt.template.text.params
    other = {key: now.get(key) for key in {*usual, *now} if usual.get(key) != now.get(key)}
    return structs.replace(
        text, params={key: value for key, value in sorted((text.params | other).items()) if value is not None}
    )
