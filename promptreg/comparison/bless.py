"""Turning a prompt's result into its baseline and version, and the files that hold them."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from promptreg.baselines.format import (
    BASELINE_FORMAT,
    Baseline,
    DamagedError,
    baseline_models,
    baseline_path,
    dump,
    read_baseline,
)
from promptreg.baselines.versions import model_facts, next_version
from promptreg.comparison.records import blessed_record
from promptreg.comparison.refusals import accepted, refuse_errors, still_blocking
from promptreg.errors import ProjectError
from promptreg.planning.plan import PromptPlan
from promptreg.project.project import Project
from promptreg.project.versions import with_version
from promptreg.repo.write import write_files
from promptreg.results import Models, PromptResult, Run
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
    results = {one.name: one for one in run.prompts}
    for plan in plans:
        refuse_errors(results[plan.name])
    wanted = [plan for plan in plans if plan.cases or plan.baselines.own or plan.baselines.damaged or not plan.prompt]
    done = [_bless(head, plan, results[plan.name], accept, bump) for plan in wanted]
    write_files({path: content for one in done for path, content in one.files.items()})
    for path in (path for one in done for path in one.obsolete):
        path.unlink(missing_ok=True)
    return [one.summary for one in done]


def _bless(head: Project, plan: PromptPlan, result: PromptResult, accept: str | None, bump: str | None) -> Blessed:
    root = head.tree.top / head.prefix
    old_name = plan.renamed_from or (None if plan.prompt else plan.name)
    obsolete = (
        [root / baseline_path(head, old_name, model) for model in baseline_models(head, old_name)] if old_name else []
    )
    if plan.prompt is None:
        return Blessed(f"{plan.name}: deleted, with its baseline", {}, obsolete)
    if plan.baselines.damaged and not plan.suite:
        own = root / baseline_path(head, plan.name, plan.baselines.variant)
        return Blessed(f"{plan.name}: it has no cases, so its damaged baseline is deleted", {}, [own])
    baseline = _baseline(head, plan, result, accept)
    siblings: list[Baseline] = []
    for model in baseline_models(head, plan.name):
        with contextlib.suppress(DamagedError):
            siblings += filter(
                None, [read_baseline(head, plan.name, model) if model != plan.baselines.variant else None]
            )
    written = plan.prompt.settings.version
    version, why = next_version(
        baseline, base=plan.baselines.base, own=plan.baselines.own, siblings=siblings, written=written, bump=bump
    )
    files = {
        root / baseline_path(head, plan.name, plan.baselines.variant): dump(
            structs.replace(baseline, version=version).sealed()
        )
    }
    for model in baseline_models(head, old_name) if old_name else ():  # other models' baselines follow a rename
        files.setdefault(
            root / baseline_path(head, plan.name, model),
            (root / baseline_path(head, str(old_name), model)).read_bytes(),
        )
    if written and plan.prompt.version_line and written != version:
        # Read afresh, so that an edit made while the run was under way is not lost.
        source = (root / plan.prompt.path).read_bytes()
        files[root / plan.prompt.path] = with_version(source, plan.prompt.version_line, written, version)
    known = sum(record.status == "known" for record in baseline.cases.values())
    was = (
        f"{plan.baselines.blessed.version} → "
        if plan.baselines.blessed and plan.baselines.blessed.version != version
        else ""
    )
    cases = count(len(baseline.cases), "case") + (f", {known} known to fail" if known else "")
    return Blessed(f"{plan.name}: {was}{version} ({why}); {cases}{still_blocking(result)}", files, obsolete)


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
