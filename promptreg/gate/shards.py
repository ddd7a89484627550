"""Merging the shards of a run into one verdict."""

from collections.abc import Sequence

from msgspec import structs

from promptreg.errors import ProjectError
from promptreg.formats.run import Run, Usage
from promptreg.gate.verdict import verdict_of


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
    for spent in (spent for run in runs for spent in run.usage):
        usage[spent.model] = _added(usage[spent.model], spent) if spent.model in usage else spent
    return structs.replace(
        runs[0],
        verdict=verdict_of(prompts, notes),
        calls=sum(run.calls for run in runs),
        cached=sum(run.cached for run in runs),
        cache_age=max((run.cache_age for run in runs if run.cache_age is not None), default=None),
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
    shard = runs[0].shard
    if shard:
        given = sorted(run.shard.index for run in runs if run.shard)
        missing = sorted(set(range(1, shard.count + 1)) - set(given))
        if missing:
            raise ProjectError(f"shard {missing[0]}/{shard.count} is missing. A verdict needs every shard.")
        if len(given) > shard.count:
            raise ProjectError("a shard is given twice. Give each once.")
