"""Turning a prompt's result into its baseline and version, and the files that hold them."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import UNSET, structs

from promptreg.baselines.accepts import merged_accepts, was_merged
from promptreg.baselines.files import baseline_models, baseline_path, read_baseline
from promptreg.baselines.versions import model_facts, next_version
from promptreg.blessing.records import next_records
from promptreg.blessing.refusals import Accept, newly_accepted, refuse_errors, refuse_unknown_cases, still_blocking
from promptreg.errors import ProjectError
from promptreg.formats.baseline import BASELINE_FORMAT, Accepted, Baseline, Record, dump
from promptreg.formats.identity import Models
from promptreg.formats.run import PromptResult, Run
from promptreg.formats.stored import DamagedError
from promptreg.formats.versions import with_version
from promptreg.planning.plan import PromptPlan
from promptreg.planning.up_to_date import note_blessed
from promptreg.project.project import Project
from promptreg.repo.trees import MAX_FILE_BYTES
from promptreg.repo.write import write_together
from promptreg.text import count

Deepen = Callable[[PromptPlan, dict[str, Record]], dict[str, Record]]


class Blessed(NamedTuple):
    """`files` are to be written and `obsolete` deleted. `summary` is for the person who asked."""

    summary: str
    files: dict[Path, bytes]
    obsolete: list[Path]


def _files_of(head: Project, prompt: str) -> dict[str | None, Path]:
    return {model: head.root / baseline_path(head, prompt, model) for model in baseline_models(head, prompt)}


def _siblings(head: Project, plan: PromptPlan) -> Iterator[Baseline]:
    """The prompt's baselines for other models."""
    for model in baseline_models(head, plan.name):
        with contextlib.suppress(DamagedError):
            if model != plan.baselines.model and (baseline := read_baseline(head, plan.name, model)):
                yield baseline


def _tally(baseline: Baseline) -> str:
    known = sum(record.status == "known" for record in baseline.cases.values())
    return count(len(baseline.cases), "case") + (f", {known} known to fail" if known else "")


def _deepened(before: dict[str, Record], after: dict[str, Record]) -> str:
    old, new = ([record.history for record in records.values() if record.history] for records in (before, after))
    drawn = sum(history.samples for history in new) - sum(history.samples for history in old)
    passed = sum(history.passes for history in new) - sum(history.passes for history in old)
    return f"; {count(drawn, 'more sample')} for their histories, of which {passed:,} passed" if drawn else ""


def write_baselines(
    head: Project, plans: list[PromptPlan], run: Run, accepts: Sequence[Accept], bump: str | None, deepen: Deepen | None
) -> list[str]:
    """All of them or none. Returns a line for each prompt."""
    results = {result.name: result for result in run.prompts}
    for plan in plans:
        refuse_errors(results[plan.name], run)
    refuse_unknown_cases(accepts, run)
    wanted = [plan for plan in plans if plan.cases or plan.baselines.own or plan.baselines.damaged or not plan.prompt]
    accepted = {plan.name: newly_accepted(plan, results[plan.name], accepts) for plan in wanted if plan.prompt}
    done = [_bless(head, plan, results[plan.name], accepted.get(plan.name, []), bump, deepen) for plan in wanted]
    files = {path: content for blessed in done for path, content in blessed.files.items()}
    write_together(files, [path for blessed in done for path in blessed.obsolete])
    note_blessed(head, [plan.name for plan in wanted])
    return [blessed.summary for blessed in done]


def _bless(
    head: Project,
    plan: PromptPlan,
    result: PromptResult,
    accepted: list[Accepted],
    bump: str | None,
    deepen: Deepen | None,
) -> Blessed:
    if plan.prompt is None:
        return Blessed(f"{plan.name}: deleted, with its baseline", {}, [*_files_of(head, plan.name).values()])
    baselines = plan.baselines
    written = plan.prompt.settings.version
    own_file = head.root / baseline_path(head, plan.name, baselines.model)
    if baselines.damaged and not plan.suite:
        return Blessed(f"{plan.name}: it has no cases, so its damaged baseline is deleted", {}, [own_file])
    restart = any(kind in ("small_drops", "slide") for accept in accepted for kind in accept.findings)
    records = next_records(plan, result, restart=restart)
    deeper = deepen(plan, records) if deepen else records
    baseline = _baseline(head, plan, result, deeper)
    siblings = list(_siblings(head, plan))
    is_accepted = bool(accepted or plan.accepted)
    version, why = next_version(
        baseline,
        base=baselines.base,
        own=baselines.own,
        siblings=siblings,
        written=written,
        bump=bump,
        accepted=is_accepted,
    )
    baseline = _versioned(plan, baseline, version, accepted)
    moved = _files_of(head, plan.renamed_from) if plan.renamed_from else {}  # other models' baselines follow a rename
    files = {head.root / baseline_path(head, plan.name, model): path.read_bytes() for model, path in moved.items()}
    if not (baselines.own and _says_nothing_new(baseline, baselines.own, deepened=bool(deepen))):
        files[own_file] = _readable(dump(baseline), plan.name)
    if written and plan.prompt.version_line and written != version:
        source = head.root / plan.prompt.path  # read afresh, so that an edit made during the run is not lost
        files[source] = with_version(source.read_bytes(), plan.prompt.version_line, written, version)
    was = f"{baselines.blessed.version} → " if baselines.blessed and baselines.blessed.version != version else ""
    summary = (
        f"{plan.name}: {was}{version} ({why}); {_tally(baseline)}{_deepened(records, deeper)}{still_blocking(result)}"
    )
    return Blessed(summary, files, [*moved.values()])


def _baseline(head: Project, plan: PromptPlan, result: PromptResult, fresh: dict[str, Record]) -> Baseline:
    assert plan.prompt
    own = plan.baselines.own
    models = result.models
    records = dict(fresh)
    old = {record.fingerprint: record for record in own.cases.values()} if own else {}
    for key, case in plan.suite.items():
        if (
            own
            and key not in records
            and (kept := own.record_of(case) or old.get(case.fingerprint) or own.cases.get(key))
        ):
            # With its old fingerprint, so that a changed case outside a subset stays stale.
            records[key] = kept
    earlier = own.models if own and len(records) > len(fresh) else Models()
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
        prompt=plan.prompt.template.text,
        sent=result.sent if result.sent is not UNSET else own.sent if own and plan.prompt.app else [],
        model_fingerprint=head.model_fingerprint(plan.prompt.model),
        model=model,
        judge=models.judge or earlier.judge,
        embeddings=models.embeddings or earlier.embeddings,
        cases=dict(sorted(records.items())),
    )


def _versioned(plan: PromptPlan, baseline: Baseline, version: str, newly: list[Accepted]) -> Baseline:
    """With its version wherever that is named: on new histories, and on the step that was accepted."""
    baselines = plan.baselines
    still_open = [structs.replace(earlier, version=version) for earlier in plan.accepted]
    accepts = still_open if newly else still_open or plan.accepts
    for accepted in newly:
        source = baselines.base or baselines.usual
        accepted = structs.replace(
            accepted, before=source.tested if source else "", after=baseline.tested, version=version
        )
        merged = merged_accepts(plan.base_project, plan.renamed_from or plan.name, baselines.model)
        while was_merged(accepted, merged):
            accepted = structs.replace(accepted, repeat=accepted.repeat + 1)
        accepts = [*accepts, accepted]
    cases = {
        key: structs.replace(record, history=structs.replace(record.history, since=version))
        if record.history and not record.history.since
        else record
        for key, record in baseline.cases.items()
    }
    earlier = baselines.blessed
    follows = "" if not earlier else earlier.follows if earlier.version == version else earlier.fingerprint
    return structs.replace(baseline, version=version, follows=follows, accepted=accepts, cases=cases).sealed()


def _says_nothing_new(new: Baseline, own: Baseline, *, deepened: bool) -> bool:
    """A baseline of format 1 is not rewritten only to gain the fields of format 2."""
    if own.format == 1 and not deepened:
        cases = {
            key: structs.replace(record, unsafe=None, history=None, tokens=None, case=None)
            for key, record in new.cases.items()
        }
        accepts = [accepted.without_step() for accepted in new.accepted]
        new = structs.replace(new, format=1, follows="", accepted=accepts, cases=cases).sealed()
    return new == own


def _readable(content: bytes, prompt: str) -> bytes:
    if len(content) > MAX_FILE_BYTES:
        raise ProjectError(
            f"{prompt}: its baseline would be larger than the {MAX_FILE_BYTES >> 20} MB that can be read back, so "
            "nothing was written. Lower max_tokens, or split its cases over several prompts."
        )
    return content
