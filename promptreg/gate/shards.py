"""Merging the shards of a run into one verdict."""

from collections.abc import Sequence

from msgspec import structs

from promptreg.core.errors import ProjectError
from promptreg.core.formats.run import Run, Usage
from promptreg.gate.verdict import verdict_of


def merge(runs: Sequence[Run]) -> Run:
    """Return the shards as one run. Each used only its part of `false_alarm`, so their verdicts can be joined."""
    _require_one_whole_run(runs)
    prompts = sorted((prompt for run in runs for prompt in run.prompts), key=lambda prompt: prompt.name)
    names = [prompt.name for prompt in prompts]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ProjectError(f'two of the runs have the prompt "{twice}". Give each run once.')
    notes = list(dict.fromkeys(note for run in runs for note in run.notes))
    return structs.replace(
        runs[0],
        verdict=verdict_of(prompts, notes),
        calls=sum(run.calls for run in runs),
        cached=sum(run.cached for run in runs),
        cache_age=max((run.cache_age for run in runs if run.cache_age is not None), default=None),
        usage=_usage_by_model(runs),
        seconds=max(run.seconds for run in runs),
        shard=None,
        notes=notes,
        prompts=prompts,
    )


def _usage_by_model(runs: Sequence[Run]) -> list[Usage]:
    totals: dict[str, Usage] = {}
    for run in runs:
        for usage in run.usage:
            earlier = totals.get(usage.model)
            totals[usage.model] = _added(earlier, usage) if earlier else usage
    return list(totals.values())


def _added(a: Usage, b: Usage) -> Usage:
    return Usage(
        model=a.model,
        calls=a.calls + b.calls,
        input_tokens=a.input_tokens + b.input_tokens,
        output_tokens=a.output_tokens + b.output_tokens,
        cost=None if a.cost is None or b.cost is None else round(a.cost + b.cost, 6),
    )


def _require_one_whole_run(runs: Sequence[Run]) -> None:
    """Raise ProjectError unless these are all the shards of one run, each given once."""
    if len({_shared_facts(run) for run in runs}) > 1:
        raise ProjectError("the runs do not match: their commit, base, model or plan differs. Run all shards again.")
    shard = runs[0].shard
    if not shard:
        return
    given = [run.shard.index for run in runs if run.shard]
    for index in range(1, shard.count + 1):
        if index not in given:
            raise ProjectError(f"shard {index}/{shard.count} is missing. A verdict needs every shard.")
    if len(given) > shard.count:
        raise ProjectError("a shard is given twice. Give each once.")


def _shared_facts(run: Run) -> tuple[object, ...]:
    """Return what all shards of one run have in common."""
    division = (run.shard.count, run.shard.plan) if run.shard else None
    return run.project, run.head, run.base, run.model, division
