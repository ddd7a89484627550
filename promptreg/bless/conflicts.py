"""Settling a baseline's merge conflict from the records of both sides, with no model call.

A record is kept as it is only if it was made with the prompt and the model that the settled baseline names.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs
from semver import Version

from promptreg.baselines.files import baseline_models, baseline_path, read_baseline
from promptreg.baselines.sides import sides_of
from promptreg.baselines.staleness import stale_prompt, staleness
from promptreg.baselines.versions import has_same_models
from promptreg.check.planning.plan import Plan
from promptreg.core.case import Case
from promptreg.core.formats.baseline import Accepted, Baseline, Record, dump
from promptreg.core.formats.stored import DamagedError
from promptreg.core.formats.versions import versions_in_conflict
from promptreg.core.text import count
from promptreg.git.write import write_files
from promptreg.project.project import Project


class Settled(NamedTuple):
    """A baseline whose conflict was settled. It `is_complete` if its sides ran all that there is to run."""

    prompt: str
    model: str | None
    path: str
    baseline: Baseline
    is_complete: bool

    @property
    def summary(self) -> str:
        cases = count(len(self.baseline.cases), "case")
        return f"{self.prompt}: {self.baseline.version} (nothing had to be run); {cases}"


def settle_conflicts(head: Project, given: Sequence[str]) -> list[Settled]:
    """Settle and write the damaged baselines of the given prompts, or of all, for every model.

    One whose sides never ran today's prompt is left as it is, to be recorded afresh.
    """
    settled: list[Settled] = []
    for name in [head.prompt_name(name) for name in given] or head.prompt_files:
        damaged = [model for model in baseline_models(head, name) if _is_damaged(head, name, model)]
        if damaged:
            _settle_version_line(head, name)
        settled += filter(None, (_settle(head, name, model) for model in damaged))
    write_files({head.root / one.path: dump(one.baseline) for one in settled})
    return settled


def without_settled(plan: Plan, settled: list[Settled]) -> Plan:
    """Return a plan without the prompts whose baselines are among these."""
    done = {(one.prompt, one.model) for one in settled}
    prompts = [prompt for prompt in plan.prompts if (prompt.name, prompt.baselines.model) not in done]
    return structs.replace(plan, prompts=prompts)


def _is_damaged(head: Project, name: str, model: str | None) -> bool:
    try:
        read_baseline(head, name, model)
    except DamagedError:
        return True
    return False


def _settle_version_line(head: Project, name: str) -> None:
    """Take the higher version, if that is all that the prompt's own file conflicts on."""
    location = head.prompt_files[name]
    if location.written or location.dialect:
        return  # `bless` writes no version into such a file
    file = head.root / location.path
    by_version = versions_in_conflict(file.read_bytes())
    if by_version:
        write_files({file: by_version[max(by_version, key=Version.parse)]})


def _settle(head: Project, name: str, model: str | None) -> Settled | None:
    path = baseline_path(head, name, model)
    prompt = head.prompt(name, model)
    cases = head.cases(name)
    sides = sides_of(head, path)
    intact = [side for side in sides if side.sealed() == side]
    sides_agree = all(_ran_the_same(sides[0], side) for side in sides)
    usable = [side for side in intact if sides_agree or not stale_prompt(side, head, prompt)]
    if not (cases and usable):
        return None
    # With its head, the settled file also merges with further branches that add cases.
    newest = max(usable, key=lambda side: (Version.parse(side.version), side.format))
    baseline = _merged(newest, sides, cases)
    is_complete = sides_agree and not staleness(baseline, head, prompt, cases)
    return Settled(name, model, path, baseline, is_complete)


def _merged(newest: Baseline, sides: list[Baseline], cases: dict[str, Case]) -> Baseline:
    """Return the newest side, with the best record that any side has of each of today's cases."""
    alike = [newest, *(side for side in sides if _ran_the_same(newest, side))]
    vouched = [(side, _vouched_records(side)) for side in alike]
    records: dict[str, Record] = {}
    drifted = {}
    for case_id, case in sorted(cases.items()):
        sources = [side for side, ids in vouched if case_id in ids and side.record_of(case)]
        if not sources:
            records |= _outdated_record(newest, sides, case_id)
            continue
        source = max(sources, key=lambda side: _rank(side.cases[case_id]))
        record = source.cases[case_id]
        is_added = case_id not in newest.cases or newest.cases[case_id].seal
        records[case_id] = newest.with_seal(record) if is_added else structs.replace(record, seal="")
        if case_id in source.drifted:
            drifted[case_id] = source.drifted[case_id]
    merged = structs.replace(
        newest,
        accepted=_accepts(alike),
        drifted=drifted,
        uses=sorted({path for side in alike for path in side.uses}),
        judge=next((side.judge for side in alike if side.judge), None),
        embeddings=next((side.embeddings for side in alike if side.embeddings), None),
        cases=records,
    )
    return structs.replace(merged, format=max(newest.format, merged.lowest_format)).sealed()


def _ran_the_same(ours: Baseline, theirs: Baseline) -> bool:
    """True if two baselines are of the same prompt, or of an app that sent the same, on the same models."""
    return ours.tested == theirs.tested and ours.sent == theirs.sent and has_same_models(ours, theirs)


def _vouched_records(side: Baseline) -> set[str]:
    """Return the ids of the records that a side's fingerprint, or a seal of their own, shows to be as blessed."""
    return set(side.cases if side.sealed() == side else side.added)


def _rank(record: Record) -> tuple[Version, bool, int]:
    """Rank records of one case: first the history that started last, then one that passes, then the longest."""
    history = record.history
    since = history.since if history and history.since else "0.0.0"
    return Version.parse(since), record.status == "passed", history.samples if history else 0


def _outdated_record(newest: Baseline, sides: list[Baseline], case_id: str) -> dict[str, Record]:
    """Return what is left of a case that no side ran as it is now: whether it used to pass. It may be nothing."""
    if case_id in newest.cases:
        return {case_id: newest.cases[case_id]}
    records = [side.cases[case_id] for side in sides if case_id in side.cases]
    return {case_id: newest.as_outdated(max(records, key=_rank))} if records else {}


def _accepts(sides: list[Baseline]) -> list[Accepted]:
    """Return the accepts of all sides that were not edited by hand, each once."""
    accepts = []
    for side in sides:
        if side.sealed() == side:
            accepts += [accepted for accepted in side.accepted if accepted not in accepts]
    return accepts
