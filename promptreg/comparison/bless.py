"""Turning a prompt's result into its baseline and version, or saying why that is refused."""

import contextlib
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import structs

from promptreg.baselines.format import (
    BASELINE_FORMAT,
    Accepted,
    Baseline,
    DamagedError,
    baseline_models,
    baseline_path,
    dump,
    read_baseline,
)
from promptreg.baselines.staleness import stale_prompt
from promptreg.baselines.versions import model_facts, next_version
from promptreg.errors import ProjectError, PromptregError
from promptreg.gate import stats
from promptreg.gate.review import warnings_of
from promptreg.gate.status import outcomes
from promptreg.planning.plan import PromptPlan
from promptreg.project.project import Project
from promptreg.project.versions import with_version
from promptreg.results import CaseResult, Models, PromptResult, Record
from promptreg.sampling.scoring import shown_output
from promptreg.text import count


class RefusedError(PromptregError):
    """Blessing this needs --accept."""


class Blessed(NamedTuple):
    """`files` are to be written and `obsolete` deleted. `summary` is for the person who asked."""

    summary: str
    files: dict[Path, bytes]
    obsolete: list[Path]


def check_subset(head: Project, plan: PromptPlan) -> None:
    """Records outside a subset may only be kept when they are of the same prompt and model."""
    left_out = plan.suite.keys() - {case.id for case in plan.cases}
    if plan.prompt and plan.own and left_out and (reason := stale_prompt(plan.own, head, plan.prompt)):
        raise ProjectError(
            f"{plan.name}: {reason}, so the records of {count(len(left_out), 'other case')} would be of another "
            "prompt. Bless all its cases, without --tag."
        )


def bless(head: Project, plan: PromptPlan, result: PromptResult, accept: str | None, bump: str | None) -> Blessed:
    root = head.tree.top / head.prefix
    old_name = plan.renamed_from or (None if plan.prompt else plan.name)
    obsolete = (
        [root / baseline_path(head, old_name, model) for model in baseline_models(head, old_name)] if old_name else []
    )
    if plan.prompt is None:
        return Blessed(f"{plan.name}: deleted, with its baseline", {}, obsolete)
    baseline = _baseline(head, plan, result, accept)
    siblings: list[Baseline] = []
    for model in baseline_models(head, plan.name):
        with contextlib.suppress(DamagedError):
            siblings += filter(None, [read_baseline(head, plan.name, model) if model != plan.variant else None])
    written = plan.prompt.settings.version
    version, why = next_version(baseline, base=plan.base, own=plan.own, siblings=siblings, written=written, bump=bump)
    files = {
        root / baseline_path(head, plan.name, plan.variant): dump(structs.replace(baseline, version=version).sealed())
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
    was = f"{plan.blessed.version} → " if plan.blessed and plan.blessed.version != version else ""
    cases = count(len(baseline.cases), "case") + (f", {known} known to fail" if known else "")
    return Blessed(f"{plan.name}: {was}{version} ({why}); {cases}", files, obsolete)


def _baseline(head: Project, plan: PromptPlan, result: PromptResult, accept: str | None) -> Baseline:
    assert plan.prompt
    rows = [row for row in result.cases if row.samples and not row.from_base]
    records = {row.id: _record(row) for row in rows}
    own, models = plan.own, result.models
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
        accepted=_accepted(plan, result, accept),
        prompt=plan.prompt.template.text,
        model_fingerprint=head.model_fingerprint(plan.prompt.model),
        model=model,
        judge=models.judge or earlier.judge,
        embeddings=models.embeddings or earlier.embeddings,
        cases=dict(sorted(records.items())),
    )


def _record(row: CaseResult) -> Record:
    """A suspect's fresh samples count too, since its first ones were picked for being low."""
    samples = [
        sample for sample in (*row.samples, *row.retests[: 2 * stats.FURTHER_SAMPLES]) if sample.score is not None
    ]
    scored = outcomes(samples)
    cleared = bool(row.evidence and row.evidence.cleared and row.passed)
    passed = cleared or (stats.mostly_passes(scored) and row.status not in ("regressed", "drifted", "failed"))
    status: Literal["passed", "known", "watched"] = "watched" if row.watched else "passed" if passed else "known"
    alike = sorted([one for one in samples if one.passed == passed] or samples, key=lambda one: one.score or 0)
    return Record(
        fingerprint=row.fingerprint,
        status=status,
        score=round(stats.median(scored), 3),
        scores=[round(one.score, 3) for one in scored],
        passes=stats.passes(scored),
        warnings=sorted(warnings_of(row)),
        output=shown_output(alike[(len(alike) - 1) // 2]).split("\n"),
    )


def _accepted(plan: PromptPlan, result: PromptResult, reason: str | None) -> Accepted | None:
    def never_passed(row: CaseResult) -> bool:
        records = [baseline.cases.get(row.id) for baseline in (plan.base, plan.own) if baseline]
        return row.status == "failed" and not row.hard and not any(one and one.status == "passed" for one in records)

    red = [row for row in result.cases if row.blocks or row.status == "drifted"]
    refused = [row.id for row in red if not never_passed(row)]
    scored = [row for row in result.cases if row.score is not None and not row.watched and row.status != "quarantined"]
    if reason is None and refused:
        raise RefusedError(f"{plan.name}: {count(len(refused), 'case')} did worse, or must never fail.")
    if reason is None and plan.blessed is None and 2 * len(red) > len(scored):
        raise RefusedError(f"{plan.name}: {len(red)} of its {len(scored)} cases fail, which is no first baseline.")
    earlier = plan.accepted
    if reason is None or not refused:
        return earlier
    # Suspects that were left unconfirmed once the verdict stood are part of the same regression.
    undecided = [row.id for row in result.cases if row.status == "flaky" and _record(row).status == "known"]
    cases = sorted({*refused, *undecided, *(earlier.cases if earlier else ())})
    return Accepted(reason=reason, cases=cases, whole=result.regressed_as_whole or bool(earlier and earlier.whole))
