"""Saved runs: reading them, merging shards, and matching one to the working tree."""

from collections.abc import Sequence

from msgspec import structs

from promptreg.errors import ProjectError
from promptreg.formats.run import Run, Usage
from promptreg.gate.verdict import verdict_of
from promptreg.planning.plan import PromptPlan
from promptreg.planning.workspace import Selection
from promptreg.project.project import Project


def merge(runs: Sequence[Run]) -> Run:
    """Each shard used only its part of the false-alarm share, so their verdicts can simply be joined."""
    _require_one_whole_run(runs)
    prompts = sorted((prompt for run in runs for prompt in run.prompts), key=lambda prompt: prompt.name)
    names = [prompt.name for prompt in prompts]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ProjectError(f'two of the runs have the prompt "{twice}". Give each run once.')
    notes = list(dict.fromkeys(note for run in runs for note in run.notes))
    usage: dict[str, Usage] = {}
    for one in (one for run in runs for one in run.usage):
        usage[one.model] = _added(usage[one.model], one) if one.model in usage else one
    return structs.replace(
        runs[0],
        verdict=verdict_of(prompts, notes),
        calls=sum(run.calls for run in runs),
        cached=sum(run.cached for run in runs),
        usage=list(usage.values()),
        seconds=max(run.seconds for run in runs),
        shard=None,
        notes=notes,
        prompts=prompts,
    )


def _added(a: Usage, b: Usage) -> Usage:
    return Usage(
        model=a.model,
        calls=a.calls + b.calls,
        input_tokens=a.input_tokens + b.input_tokens,
        output_tokens=a.output_tokens + b.output_tokens,
        cost=None if a.cost is None or b.cost is None else round(a.cost + b.cost, 6),
    )


def _require_one_whole_run(runs: Sequence[Run]) -> None:
    identities = {
        (run.project, run.head, run.base, run.model, run.shard and (run.shard.count, run.shard.plan)) for run in runs
    }
    if len(identities) > 1:
        raise ProjectError("the runs do not match: their commit, base, model or plan differs. Run all shards again.")
    if shard := runs[0].shard:
        given = sorted(run.shard.index for run in runs if run.shard)
        if missing := sorted(set(range(1, shard.count + 1)) - set(given)):
            raise ProjectError(f"shard {missing[0]}/{shard.count} is missing. A verdict needs every shard.")
        if len(given) > shard.count:
            raise ProjectError("a shard is given twice. Give each once.")


def select_saved(head: Project, selection: Selection, run: Run) -> Selection:
    ran = tuple(one.name for one in run.prompts if one.fingerprint)
    if not ran or not set(ran) >= set(map(head.prompt_name, selection.prompts)):
        raise ProjectError("the saved run has no result for that. Save one with `check --all --json FILE`.")
    if selection.tags:
        raise ProjectError("a saved run is blessed as it ran. Leave out --tag.")
    return structs.replace(selection, prompts=selection.prompts or ran, model=run.model)


def as_it_ran(head: Project, plan: PromptPlan, run: Run) -> PromptPlan:
    """The plan of the saved run's cases, provided that they are exactly what the working tree holds."""
    result = next(one for one in run.prompts if one.name == plan.name)
    assert plan.prompt
    ran = {row.id: row.fingerprint for row in result.cases if row.samples and not row.from_base}
    differences = {
        "prompt": result.fingerprint != plan.prompt.template.fingerprint,
        "model's settings": result.model_fingerprint != head.model_fingerprint(plan.prompt.model),
        "cases": any(key not in plan.suite or plan.suite[key].fingerprint != held for key, held in ran.items()),
    }
    if what := next((what for what, differs in differences.items() if differs), None):
        raise ProjectError(
            f"{plan.name}: the saved run does not match the {what} here. Check out the commit it ran on."
        )
    return structs.replace(plan, cases=[case for case in plan.cases if case.id in ran])
