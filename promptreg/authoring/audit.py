"""The health of a suite, from its baselines' history and from saved runs. Calls no model."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz, process

from promptreg.authoring.reservoir import sameness
from promptreg.baselines.files import baseline_models, baseline_path, orphans, read_baseline
from promptreg.baselines.history import committed
from promptreg.baselines.staleness import staleness
from promptreg.core.case import Case
from promptreg.data import fingerprint
from promptreg.formats.run import Run
from promptreg.formats.stored import DamagedError
from promptreg.project.project import Project

ENOUGH = 3  # observations, before "always", "never" or "chronically" means anything
_NEAR = 95
REMEDIES = {
    "stale baseline": "Run `promptreg bless`.",
    "orphaned baseline": "Delete the file, or restore its prompt.",
    "orphaned cases": "Name the file after a prompt, or list it under `links`.",
    "no cases": "Add cases, or run `promptreg mine` on a log.",
    "never passes": "Check the expectation. Then fix the prompt, or quarantine the case with a reason.",
    "chronically flaky": "Make the check accept every right answer, or the prompt less ambiguous.",
    "asserts nothing": "Add a check that can fail; until then it is only watched.",
    "near-duplicate": "Keep one, or make them differ in what they test.",
    "always passes": "It tells no versions or models apart. Make it harder, or keep it as a guard, outside `core`.",
}


class Finding(NamedTuple):
    kind: str
    prompt: str
    case: str = ""
    where: str = ""
    detail: str = ""
    input: str = ""
    answer: str = ""


class _Observation(NamedTuple):
    passed: bool
    flaky: bool
    answer: str


def audit(project: Project, names: Sequence[str], runs: Sequence[Run]) -> list[Finding]:
    findings = [finding for name in names or sorted(project.prompt_files) for finding in _prompt(project, name, runs)]
    if not names:
        findings += [
            Finding("orphaned baseline", name, where=baseline_path(project, name)) for name in orphans(project)
        ]
        findings += [Finding("orphaned cases", "", where=path) for path in project.case_files.get(None, [])]
    return sorted(findings, key=lambda finding: list(REMEDIES).index(finding.kind))


def _prompt(project: Project, name: str, runs: Sequence[Run]) -> Iterator[Finding]:
    cases = project.cases(name)
    if not cases:
        yield Finding("no cases", name, where=project.prompt(name).path)
    for model in baseline_models(project, name) or [None]:
        try:
            why = staleness(read_baseline(project, name, model), project, project.prompt(name, model), cases)
        except DamagedError:
            why = "it is damaged"
        if why:
            yield Finding("stale baseline", name, where=baseline_path(project, name, model), detail=why)
    seen = _observations(project, name, runs)
    twins = _near_duplicates(list(cases.values()))
    for case in cases.values():
        own = seen.get(case.fingerprint, [])
        for kind, detail in _faults(case, own, twins.get(case.id)):
            yield Finding(
                kind, name, case.id, f"{case.path}:{case.line}", detail, case.input, own[0].answer if own else ""
            )


def _observations(project: Project, name: str, runs: Sequence[Run]) -> dict[str, list[_Observation]]:
    """For each case as it is today, newest first: one for each blessed prompt and model, and one for each run."""
    seen: dict[str, dict[object, _Observation]] = {}
    for model in baseline_models(project, name):
        with contextlib.suppress(DamagedError):
            earlier = (blessing.baseline for blessing in committed(project, name, model))
            for baseline in filter(None, itertools.chain([read_baseline(project, name, model)], earlier)):
                # A record that was carried over unchanged, when another case was added, is not seen twice.
                under = fingerprint(baseline.prompt, baseline.model_fingerprint, baseline.model)
                for record in baseline.cases.values():
                    observation = _Observation(record.status == "passed", record.flaky, record.text)
                    seen.setdefault(record.fingerprint, {}).setdefault((under, *record.scores), observation)
    for number, run in enumerate(runs):
        for case in (case for prompt in run.prompts if prompt.name == name for case in prompt.cases):
            if case.passed is not None:
                observation = _Observation(case.passed, 0 < (case.pass_rate or 0) < 1, case.output)
                seen.setdefault(case.fingerprint, {})[number] = observation
    return {key: list(observations.values()) for key, observations in seen.items()}


def _faults(case: Case, seen: list[_Observation], twin: Case | None) -> Iterator[tuple[str, str]]:
    if twin:
        yield "near-duplicate", f"of {twin.id}"
    if case.cannot_fail:
        yield "asserts nothing", ""
    elif len(seen) >= ENOUGH:
        flaky = sum(observation.flaky for observation in seen)
        tally = f"{len(seen)} versions and runs"
        if not any(observation.passed for observation in seen):
            yield "never passes", f"in {tally}"
        elif flaky >= 2 and 2 * flaky >= len(seen):
            yield "chronically flaky", f"in {flaky} of {tally}"
        elif all(observation.passed for observation in seen) and not flaky and not (case.spec.hard or case.spec.kind):
            yield "always passes", f"in {tally}"


def _near_duplicates(cases: list[Case]) -> dict[str, Case]:
    """Each case whose input is nearly that of an earlier one, with that one."""
    texts = [sameness(" ".join([case.input, *case.later_turns])) for case in cases]
    twins = {}
    for index, text in enumerate(texts):
        match = process.extractOne(text, texts[:index], scorer=fuzz.ratio, score_cutoff=_NEAR)
        if match:
            twins[cases[index].id] = cases[match[2]]
    return twins
