"""The health of a suite, from its baselines' history and from saved runs. Calls no model."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from rapidfuzz import fuzz, process

from promptreg.authoring.reservoir import duplicate_key
from promptreg.baselines.files import baseline_models, baseline_path, orphans, read_baseline
from promptreg.baselines.history import committed
from promptreg.baselines.staleness import staleness
from promptreg.check.guards import lost_quotations, quotations
from promptreg.core.case import Case
from promptreg.core.data import fingerprint
from promptreg.core.formats.baseline import Baseline
from promptreg.core.formats.run import Run
from promptreg.core.formats.stored import DamagedError
from promptreg.core.text import quote
from promptreg.project.project import Project
from promptreg.targets.variant import variant_of

ENOUGH = 3  # observations, before "always", "never" or "chronically" means anything
_RARE_MISSES = 0.1  # a case that misses less than this share of its samples is healthy
_NEAR = 95  # the similarity, out of 100, from which two inputs are near-duplicates
# What to do about each kind of finding, in the order of the report.
REMEDIES = {
    "stale baseline": "Run `promptreg bless`.",
    "orphaned baseline": "Delete the file, or restore its prompt.",
    "orphaned cases": "Name the file after a prompt, or list it under `links`.",
    "no cases": "Add cases, or run `promptreg suggest`.",
    "instruction gone": "Restore the instruction, quote its new words under `guards`, or delete the check.",
    "never passes": "Check the expectation. Then fix the prompt, or quarantine the case with a reason.",
    "chronically flaky": "Make the check accept every right answer, or the prompt less ambiguous.",
    "asserts nothing": "Add a check that can fail, or run `promptreg suggest`; until then it is only watched.",
    "near-duplicate": "Keep one, or make them differ in what they test.",
    "always passes": "Keep it if `promptreg coverage` shows that it guards a line. Else move it out of `core`.",
}


class AuditFinding(NamedTuple):
    """One thing that an audit found wrong. Its `kind` is a key of REMEDIES, and `answer` is the case's latest."""

    kind: str
    prompt: str
    case: str = ""
    where: str = ""
    detail: str = ""
    input: str = ""
    answer: str = ""


class _Observation(NamedTuple):
    """How a case did in one baseline or saved run. `ever_missed` also covers its history until then."""

    passed: bool
    pass_rate: float
    ever_missed: bool
    answer: str


def audit(project: Project, names: Sequence[str], runs: Sequence[Run]) -> list[AuditFinding]:
    """Return the findings for the named prompts, or for the whole project if none is named, sorted by kind."""
    findings: list[AuditFinding] = []
    for name in names or sorted(project.prompt_files):
        findings += _audit_prompt(project, name, runs)
    if not names:
        for name in orphans(project):
            findings.append(AuditFinding("orphaned baseline", name, where=baseline_path(project, name)))
        for path in project.case_files.get(None, []):
            findings.append(AuditFinding("orphaned cases", "", where=path))
    return sorted(findings, key=lambda finding: list(REMEDIES).index(finding.kind))


def _audit_prompt(project: Project, name: str, runs: Sequence[Run]) -> Iterator[AuditFinding]:
    cases = project.cases(name)
    if not cases:
        yield AuditFinding("no cases", name, where=project.prompt(name).path)
    for model in baseline_models(project, name) or [None]:
        try:
            why = staleness(read_baseline(project, name, model), project, project.prompt(name, model), cases)
        except DamagedError:
            why = "it is damaged"
        if why:
            yield AuditFinding("stale baseline", name, where=baseline_path(project, name, model), detail=why)
    yield from _lost_instructions(project, name, list(cases.values()))
    observations = _observations(project, name, runs)
    twins = _near_duplicates(list(cases.values()))
    for case in cases.values():
        seen = observations.get(case.fingerprint, [])
        answer = seen[0].answer if seen else ""
        for kind, detail in _faults(case, seen, twins.get(case.id)):
            yield AuditFinding(kind, name, case.id, f"{case.path}:{case.line}", detail, case.input, answer)


def _lost_instructions(project: Project, name: str, cases: list[Case]) -> Iterator[AuditFinding]:
    """Yield a finding for each instruction that checks guard and the prompt lacks, at the first case that has one."""
    if not quotations(cases):
        return
    blessed = next(_baselines(project, name), None)
    sent = [line for lines in blessed.sent or [] for line in lines] if blessed else []
    for quotation in sorted(lost_quotations(variant_of(project, name), cases, " ".join(sent))):
        case = next(case for case in cases if quotation in quotations([case]))
        detail = f"a check guards {quote(quotation, 200)}"
        yield AuditFinding("instruction gone", name, case.id, f"{case.path}:{case.line}", detail, case.input)


def _observations(project: Project, name: str, runs: Sequence[Run]) -> dict[str, list[_Observation]]:
    """Return what was seen of each case, by its fingerprint: in the baselines, newest first, and then in the runs."""
    seen: dict[str, dict[object, _Observation]] = defaultdict(dict)
    for baseline in _baselines(project, name):
        model = fingerprint(baseline.model_fingerprint, baseline.model)
        text = fingerprint(baseline.prompt)
        for record in baseline.cases.values():
            # A record that was carried over, since its request stayed the same, is not seen twice.
            samples = (model, record.history or text, *record.scores)
            pass_rate = record.passes / len(record.scores)
            observation = _Observation(record.status == "passed", pass_rate, record.flaky, record.text)
            seen[record.fingerprint].setdefault(samples, observation)
    for number, run in enumerate(runs):
        prompts = [prompt for prompt in run.prompts if prompt.name == name]
        for case in itertools.chain.from_iterable(prompt.cases for prompt in prompts):
            if case.passed is not None:
                pass_rate = case.pass_rate or 0
                seen[case.fingerprint][number] = _Observation(case.passed, pass_rate, pass_rate < 1, case.output)
    return {key: list(observations.values()) for key, observations in seen.items()}


def _baselines(project: Project, name: str) -> Iterator[Baseline]:
    """Yield the prompt's baselines for each model, newest first, up to one that is damaged."""
    for model in baseline_models(project, name):
        with contextlib.suppress(DamagedError):
            current = read_baseline(project, name, model)
            if current:
                yield current
            for blessing in committed(project, name, model):
                if blessing.baseline:
                    yield blessing.baseline


def _faults(case: Case, seen: list[_Observation], twin: Case | None) -> Iterator[tuple[str, str]]:
    """Yield the kind and the detail of each finding about the case."""
    if twin and quotations([case]) == quotations([twin]):  # else they test different lines
        yield "near-duplicate", f"of {twin.id}"
    if case.cannot_fail:
        yield "asserts nothing", ""
    elif len(seen) >= ENOUGH:
        flaky = sum(0 < observation.pass_rate < 1 for observation in seen)
        misses_often = 1 - fmean(observation.pass_rate for observation in seen) >= _RARE_MISSES
        ever_missed = any(observation.ever_missed for observation in seen)
        passed = sum(observation.passed for observation in seen)
        is_guard = case.spec.hard or case.spec.kind or quotations([case])  # such a case is meant to pass always
        tally = f"{len(seen)} versions and runs"
        if not passed:
            yield "never passes", f"in {tally}"
        elif flaky >= 2 and flaky >= len(seen) / 2 and misses_often:
            yield "chronically flaky", f"in {flaky} of {tally}"
        elif passed == len(seen) and not ever_missed and not is_guard:
            yield "always passes", f"in {tally}"


def _near_duplicates(cases: list[Case]) -> dict[str, Case]:
    """Return, by a case's id, the earlier case whose input is nearly the same."""
    texts = [duplicate_key(" ".join([case.input, *case.later_turns])) for case in cases]
    twins = {}
    for index, text in enumerate(texts):
        match = process.extractOne(text, texts[:index], scorer=fuzz.ratio, score_cutoff=_NEAR)
        if match:
            _, _, earlier = match
            twins[cases[index].id] = cases[earlier]
    return twins
