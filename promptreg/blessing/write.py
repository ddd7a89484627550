"""Turning a prompt's result into its baseline and version, and the files that hold them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from promptreg.baselines.files import baseline_models, baseline_path, read_baseline
from promptreg.baselines.versions import model_facts, next_version
from promptreg.blessing.refusals import accepted, refuse_errors, still_blocking
from promptreg.errors import ProjectError
from promptreg.formats.baseline import BASELINE_FORMAT, Baseline, dump
from promptreg.formats.identity import Models
from promptreg.formats.run import PromptResult, Run
from promptreg.formats.stored import DamagedError
from promptreg.formats.versions import with_version
from promptreg.gate.records import blessed_record
from promptreg.planning.plan import PromptPlan
from promptreg.project.project import Project
from promptreg.repo.write import write_files
from promptreg.text import count


class Blessed(NamedTuple):
    """`files` are to be written and `obsolete` deleted. `summary` is for the person who asked."""

    summary: str
    files: dict[Path, bytes]
    obsolete: list[Path]


def write_baselines(
    head: Project, plans: list[PromptPlan], run: Run, accept: str | None, bump: str | None
) -> list[str]:
    """All of them or none. Returns a line for each prompt."""
    results = {result.name: result for result in run.prompts}
    for plan in plans:
        refuse_errors(results[plan.name])
    wanted = [plan for plan in plans if plan.cases or plan.baselines.own or plan.baselines.damaged or not plan.prompt]
    done = [_bless(head, plan, results[plan.name], accept, bump) for plan in wanted]
    write_files({path: content for blessed in done for path, content in blessed.files.items()})
    for path in (path for blessed in done for path in blessed.obsolete):
        path.unlink(missing_ok=True)
    return [blessed.summary for blessed in done]


def _bless(head: Project, plan: PromptPlan, result: PromptResult, accept: str | None, bump: str | None) -> Blessed:
    if plan.prompt is None:
        return Blessed(f"{plan.name}: deleted, with its baseline", {}, [*_files_of(head, plan.name).values()])
    baselines, written = plan.baselines, plan.prompt.settings.version
    own_file = head.root / baseline_path(head, plan.name, baselines.variant)
    if baselines.damaged and not plan.suite:
        return Blessed(f"{plan.name}: it has no cases, so its damaged baseline is deleted", {}, [own_file])
    baseline = _baseline(head, plan, result, accept)
    siblings = list(_siblings(head, plan))
    version, why = next_version(
        baseline, base=baselines.base, own=baselines.own, siblings=siblings, written=written, bump=bump
    )
    moved = _files_of(head, plan.renamed_from) if plan.renamed_from else {}  # other models' baselines follow a rename
    files = {head.root / baseline_path(head, plan.name, model): path.read_bytes() for model, path in moved.items()}
    files[own_file] = dump(structs.replace(baseline, version=version).sealed())
    if written and plan.prompt.version_line and written != version:
        source = head.root / plan.prompt.path  # read afresh, so that an edit made during the run is not lost
        files[source] = with_version(source.read_bytes(), plan.prompt.version_line, written, version)
    was = f"{baselines.blessed.version} → " if baselines.blessed and baselines.blessed.version != version else ""
    summary = f"{plan.name}: {was}{version} ({why}); {_tally(baseline)}{still_blocking(result)}"
    return Blessed(summary, files, [*moved.values()])


def _files_of(head: Project, prompt: str) -> dict[str | None, Path]:
    return {model: head.root / baseline_path(head, prompt, model) for model in baseline_models(head, prompt)}


def _siblings(head: Project, plan: PromptPlan) -> Iterator[Baseline]:
    """The prompt's baselines for other models."""
    for model in baseline_models(head, plan.name):
        with contextlib.suppress(DamagedError):
            if model != plan.baselines.variant and (baseline := read_baseline(head, plan.name, model)):
                yield baseline


def _tally(baseline: Baseline) -> str:
    known = sum(record.status == "known" for record in baseline.cases.values())
    return count(len(baseline.cases), "case") + (f", {known} known to fail" if known else "")


def _baseline(head: Project, plan: PromptPlan, result: PromptResult, accept: str | None) -> Baseline:
    assert plan.prompt
    rows = [row for row in result.cases if row.score is not None and not row.from_base]
    records = {row.id: blessed_record(row) for row in rows}
    own, models = plan.baselines.own, result.models
    old = {record.fingerprint: record for record in own.cases.values()} if own else {}
    for key, case in plan.suite.items():
        if own and key not in records and (kept := old.get(case.fingerprint) or own.cases.get(key)):
            records[key] = kept  # with its old fingerprint, so that a changed case outside a subset stays stale
    earlier = own.models if own and len(records) > len(rows) else Models()
    if earlier.model and models.model and model_facts(earlier.model) != model_facts(models.model):
        raise ProjectError(
            f"{plan.name}: the model is not the one that its other records are of. Run `promptreg bless --all`."
        )
    model = models.model or earlier.model or (own and own.model)
    if not model:
        raise ProjectError(f"{plan.name}: none of its cases was run, so there is nothing to record. Leave out --tag.")
    return Baseline(
        format=BASELINE_FORMAT,
        version="0.0.0",
        fingerprint="",
        accepted=accepted(plan, result, accept),
        prompt=plan.prompt.template.text,
        model_fingerprint=head.model_fingerprint(plan.prompt.model),
        model=model,
        judge=models.judge or earlier.judge,
        embeddings=models.embeddings or earlier.embeddings,
        cases=dict(sorted(records.items())),
    )
