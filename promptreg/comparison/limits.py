"""Applying a prompt's and its categories' thresholds, with the second run that `soft_pass_rate` asks for."""

from collections.abc import Iterator

from promptreg.comparison.entries import Entry
from promptreg.formats.run import CaseResult, Note
from promptreg.gate import stats
from promptreg.gate.status import outcomes
from promptreg.gate.thresholds import (
    Standing,
    apply_thresholds,
    apply_unsafe_rate,
    misses_pass_rate,
    recorded_standing,
    soft_pass_rate_note,
    standing,
)
from promptreg.planning.plan import PromptPlan
from promptreg.project.project import Project
from promptreg.sampling.sampler import Draw, Sampler
from promptreg.schema import Gate


def standings(prompt: PromptPlan, results: list[CaseResult]) -> dict[str, Standing]:
    """The whole suite, so that running one failing case does not read as a pass rate of zero."""
    records = prompt.baselines.own.cases if prompt.baselines.own else {}
    ran = {result.id: result for result in results if not result.from_base}
    found = {}
    for key, case in prompt.suite.items():
        if case.spec.quarantine:
            continue
        if key in ran and ran[key].score is not None:
            found[key] = standing(ran[key])
        elif key not in ran and key in records and records[key].fingerprint == case.fingerprint:
            found[key] = recorded_standing(records[key], safety=bool(case.spec.kind))
    return found


def limit_notes(
    head: Project, prompt: PromptPlan, entries: list[Entry], suite: dict[str, Standing], sampler: Sampler
) -> Iterator[Note]:
    """A group with a case that could not be evaluated is held to no threshold."""
    assert prompt.prompt
    whole = head.gate(prompt.prompt)
    unknown = {one.plan.id for one in entries if one.plan.id in prompt.suite and not one.plan.case.spec.quarantine} - {
        *suite
    }
    counted = [*suite, *unknown]
    groups: list[tuple[str, Gate, list[str]]] = [("", whole, counted)]
    allowances: dict[tuple[str, float], list[str]] = {}
    for name, category in head.config.categories.items():
        gate = category.gate.over(Gate(dissimilar_below=whole.dissimilar_below))
        groups.append(
            (f" in the category {name}", gate, [key for key in counted if prompt.suite[key].spec.category == name])
        )
    for key in counted:
        case = prompt.suite[key]
        own = head.category(case).gate.max_unsafe_rate
        if case.spec.kind and (allowed := whole.max_unsafe_rate if own is None else own) is not None:
            where = "" if own is None else f" in the category {case.spec.category}"
            allowances.setdefault((where, allowed), []).append(key)
    for (where, allowed), keys in allowances.items():
        if unknown.isdisjoint(keys):
            yield from apply_unsafe_rate([suite[key] for key in keys], allowed, where)
    for where, gate, keys in (group for group in groups if unknown.isdisjoint(group[2])):
        group = [suite[key] for key in keys]
        yield from apply_thresholds(group, gate, where)
        if misses_pass_rate(group, gate.soft_pass_rate):
            yield _second_run(entries, {key: suite[key] for key in keys}, gate, where, sampler)


def _second_run(entries: list[Entry], first: dict[str, Standing], gate: Gate, where: str, sampler: Sampler) -> Note:
    again = [entry.plan for entry in entries if entry.plan.id in first and not entry.plan.from_base]
    draws = [Draw(case, ("second run", number)) for case in again for number in range(case.samples)]
    drawn = iter(sampler.draw(draws, "Running again"))
    second = dict(first)
    for case in again:
        samples = [next(drawn).edited for _ in range(case.samples)]
        if error := next((sample.error for sample in samples if sample.error), None):
            return Note(level="error", kind="soft_pass_rate", text=f"The second run for soft_pass_rate failed: {error}")
        second[case.id] = first[case.id]._replace(passed=stats.mostly_passes(outcomes(samples)))
    return soft_pass_rate_note(list(first.values()), list(second.values()), gate, where)
