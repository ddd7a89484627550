"""Writing a run's baselines, and each prompt's new version."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from promptreg.baselines.files import baseline_models, baseline_path, read_baseline
from promptreg.baselines.versions import next_version
from promptreg.bless.additions import with_the_rest_as_it_was
from promptreg.bless.drift import Excuses, drift_summary, excuses_of, with_drift_listed, without_kept
from promptreg.bless.new_baseline import unversioned_baseline, versioned
from promptreg.bless.records import next_records
from promptreg.bless.refactors import change_seen_in_the_run, is_only_a_refactor, without_the_refactor
from promptreg.bless.refusals import Accept, refuse_errors, refuse_unknown_cases, still_blocking
from promptreg.check.planning.plan import PromptPlan
from promptreg.check.planning.up_to_date import note_blessed
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import Baseline, Record, dump
from promptreg.core.formats.run import PromptResult, Run
from promptreg.core.formats.stored import DamagedError
from promptreg.core.formats.versions import with_version
from promptreg.core.text import count
from promptreg.git.trees import MAX_FILE_BYTES, MAX_FILE_MB
from promptreg.git.write import write_together
from promptreg.project.project import Project

# A function that draws more samples for the histories of a prompt's records, and returns the new records.
Deepen = Callable[[PromptPlan, dict[str, Record]], dict[str, Record]]


class _FileChanges(NamedTuple):
    """What blessing one prompt changes: the `files` to write, and the `obsolete` ones to delete.

    `summary` says so in one line, and is empty for a refactor, which changes nothing.
    """

    summary: str
    files: dict[Path, bytes]
    obsolete: list[Path]


def write_baselines(
    head: Project, plans: list[PromptPlan], run: Run, accepts: Sequence[Accept], bump: str | None, deepen: Deepen | None
) -> list[str]:
    """Write the baselines of all the plans' prompts, or of none if one is refused. Return a line for each prompt."""
    results = {result.name: result for result in run.prompts}
    for plan in plans:
        refuse_errors(results[plan.name], run)
    refuse_unknown_cases(accepts, run)
    plans = [plan for plan in plans if _has_something_to_bless(plan)]
    # Every refusal comes before the first prompt is blessed, since deepening costs calls.
    excuses = excuses_of(head, plans, results, accepts)
    changes = [_bless(head, plan, results[plan.name], excuses[plan.name], bump, deepen) for plan in plans]
    files = {path: content for change in changes for path, content in change.files.items()}
    obsolete = [path for change in changes for path in change.obsolete]
    write_together(files, obsolete)
    note_blessed(head, [plan.name for plan in plans])
    return [change.summary for change in changes if change.summary]


def _has_something_to_bless(plan: PromptPlan) -> bool:
    is_deleted = plan.subject is None
    return bool(is_deleted or plan.cases or plan.baselines.own or plan.baselines.damaged)


def _bless(
    head: Project,
    plan: PromptPlan,
    result: PromptResult,
    excuses: Excuses,
    bump: str | None,
    deepen: Deepen | None,
) -> _FileChanges:
    """Work out the files that bless one prompt. Nothing is written yet."""
    if plan.subject is None:
        obsolete = list(_baseline_files(head, plan.name).values())
        return _FileChanges(f"{plan.name}: deleted, with its baseline", {}, obsolete)
    baselines = plan.baselines
    own_file = head.root / baseline_path(head, plan.name, baselines.model)
    if baselines.damaged and not plan.suite:
        return _FileChanges(f"{plan.name}: it has no cases, so its damaged baseline is deleted", {}, [own_file])

    accepted, kept = excuses
    # A drop of the whole prompt that is accepted is the new normal, so every history starts again.
    restart = any(kind in ("small_drops", "slide") for accept in accepted for kind in accept.findings)
    records = next_records(plan, without_kept(result, kept), restart=restart)
    deepened = deepen(plan, records) if deepen else records
    recorded = deepened | {case_id: one.record for case_id, one in kept.items() if case_id in plan.suite}
    baseline = unversioned_baseline(head, plan, result, recorded)
    baseline = with_drift_listed(baseline, baselines.own, kept, ran=set(recorded))
    if not (deepen or accepted or result.sends == "other"):
        baseline = with_the_rest_as_it_was(without_the_refactor(head, plan, result, baseline), baselines)
    if not (accepted or bump or deepen) and is_only_a_refactor(plan, result, baseline):
        return _FileChanges("", {}, [])
    version, why = next_version(
        baseline,
        base=baselines.base,
        own=baselines.own,
        siblings=list(_siblings(head, plan)),
        written=plan.subject.settings.version,
        bump=bump,
        accepted=bool(accepted or plan.active_accepts),
        seen=change_seen_in_the_run(result),
    )
    baseline = versioned(plan, baseline, version, accepted)

    # When a prompt is renamed, its baselines for other models move too.
    moved = _baseline_files(head, plan.renamed_from) if plan.renamed_from else {}
    files = {head.root / baseline_path(head, plan.name, model): path.read_bytes() for model, path in moved.items()}
    is_unchanged = baselines.own and _says_nothing_new(baseline, baselines.own, deepened=bool(deepen))
    if not is_unchanged:
        files[own_file] = _file_content(baseline, plan.name)
    files |= _prompt_file_with_version(head, plan, version)

    details = _case_counts(baseline) + _added_samples(records, deepened) + drift_summary(kept) + still_blocking(result)
    summary = f"{plan.name}: {_version_change(baselines.blessed, version)} ({why}); {details}"
    return _FileChanges(summary, files, list(moved.values()))


def _baseline_files(head: Project, prompt: str) -> dict[str | None, Path]:
    """Return the files of a prompt's baselines, by model."""
    return {model: head.root / baseline_path(head, prompt, model) for model in baseline_models(head, prompt)}


def _siblings(head: Project, plan: PromptPlan) -> Iterator[Baseline]:
    """Yield the prompt's baselines for other models, as far as they can be read."""
    for model in baseline_models(head, plan.name):
        if model == plan.baselines.model:
            continue
        with contextlib.suppress(DamagedError):
            baseline = read_baseline(head, plan.name, model)
            if baseline:
                yield baseline


def _says_nothing_new(new: Baseline, own: Baseline, *, deepened: bool) -> bool:
    """True if the file need not be rewritten. One of format 1 is not rewritten only to gain the fields of format 2."""
    if own.format == 1 and not deepened:
        return _in_format_1(new) == own
    return new == own


def _in_format_1(baseline: Baseline) -> Baseline:
    cases = {
        case_id: structs.replace(record, unsafe=None, history=None, tokens=None, case=None)
        for case_id, record in baseline.cases.items()
    }
    accepts = [accepted.in_format_1() for accepted in baseline.accepted]
    return structs.replace(baseline, format=1, follows="", accepted=accepts, cases=cases).sealed()


def _file_content(baseline: Baseline, prompt: str) -> bytes:
    """Return the content of a baseline's file, and refuse one that is too large to be read back."""
    content = dump(baseline)
    if len(content) > MAX_FILE_BYTES:
        raise ProjectError(
            f"{prompt}: its baseline would be larger than the {MAX_FILE_MB} MB that can be read back, so "
            "nothing was written. Lower max_tokens, or split its cases over several prompts."
        )
    return content


def _prompt_file_with_version(head: Project, plan: PromptPlan, version: str) -> dict[Path, bytes]:
    """Return the prompt's file with its new content, or no file if it has no `version:` line to change."""
    assert plan.subject
    written = plan.subject.settings.version
    if not written or not plan.subject.version_line or written == version:
        return {}
    file = head.root / plan.subject.path
    content = file.read_bytes()  # read afresh, so that an edit made during the run is not lost
    return {file: with_version(content, plan.subject.version_line, written, version)}


def _version_change(blessed: Baseline | None, version: str) -> str:
    if blessed and blessed.version != version:
        return f"{blessed.version} → {version}"
    return version


def _case_counts(baseline: Baseline) -> str:
    cases = count(len(baseline.cases), "case")
    known = sum(record.status == "known" for record in baseline.cases.values())
    return f"{cases}, {known} known to fail" if known else cases


def _added_samples(before: dict[str, Record], after: dict[str, Record]) -> str:
    """Return the part of the summary that says what deepening added to the histories, or "" if it added nothing."""
    old = [record.history for record in before.values() if record.history]
    new = [record.history for record in after.values() if record.history]
    drawn = sum(history.samples for history in new) - sum(history.samples for history in old)
    passed = sum(history.passes for history in new) - sum(history.passes for history in old)
    if not drawn:
        return ""
    return f"; {count(drawn, 'more sample')} for their histories, of which {passed:,} passed"
