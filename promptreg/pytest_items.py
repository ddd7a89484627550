"""Cases as pytest's tests, all from one run of the pipeline."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from msgspec import structs

from promptreg import pipeline
from promptreg.errors import PromptregError
from promptreg.formats.run import PromptResult
from promptreg.planning.plan import PromptPlan
from promptreg.planning.workspace import Selection, Workspace, open_project
from promptreg.repo.ci import in_ci
from promptreg.reports import wording
from promptreg.reports.escape import for_log, one_line
from promptreg.schema import DEFAULT_GATE, Gate


@dataclass(frozen=True)
class PromptOutcome:
    """`pass_rate` is the share of cases that pass, and `statuses` has each case's by its id."""

    pass_rate: float
    interval: tuple[float, float]
    score: float
    stability: float
    statuses: dict[str, str]


class Runner:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._base = config.getoption("promptreg_base")
        self.selection = Selection(all=not self._base)
        self._runs: dict[Selection, dict[str, PromptResult]] = {}

    @functools.cached_property
    def workspace(self) -> Workspace:
        return Workspace(
            open_project(Path(self._config.getoption("promptreg_root") or self._config.rootpath)), self._base
        )

    def results(self, selection: Selection) -> dict[str, PromptResult]:
        if selection not in self._runs:
            run = pipeline.check(self.workspace, selection, pipeline.Options(enforce_bless=in_ci()))
            shared = [note for note in run.notes if note.kind == "small_drops"]
            self._runs[selection] = {
                prompt.name: structs.replace(
                    prompt,
                    notes=[*prompt.notes, *(note for note in shared if prompt.small_drops or note.level == "error")],
                )
                for prompt in run.prompts
            }
        return self._runs[selection]

    def outcome(self, prompt: str) -> PromptOutcome:
        shared = self._config.getoption("promptreg") and self.selection.all
        try:
            name = self.workspace.head.prompt_name(prompt)
            result = self.results(self.selection if shared else Selection(prompts=(name,)))[name]
        except PromptregError as error:
            raise _failure(str(error)) from None
        summary = result.summary
        if not summary:
            why = next((case.reason for case in result.cases if case.status == "error"), "no case of it has a check")
            raise _failure(f"{name} has no pass rate: {why}")
        statuses: dict[str, str] = {case.id: case.status for case in result.cases}
        return PromptOutcome(summary.pass_rate, summary.interval, summary.score, summary.stability, statuses)


_RUNNER = pytest.StashKey[Runner]()


def runner(config: pytest.Config) -> Runner:
    return config.stash.setdefault(_RUNNER, Runner(config))


def _failure(text: str) -> BaseException:
    return pytest.fail.Exception(for_log(text), pytrace=False)


class CaseItem(pytest.Item):
    """A case or, without `case`, the prompt's thresholds. The last of a prompt's fails for what is no one case's."""

    def __init__(self, *, prompt: str, case: str | None, speaks_for_prompt: bool, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._prompt = prompt
        self._case = case
        self._speaks_for_prompt = speaks_for_prompt

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"{self._prompt}: {self.name}"

    def runtest(self) -> None:
        shared = runner(self.config)
        try:
            result = shared.results(shared.selection)[self._prompt]
        except PromptregError as error:
            raise _failure(str(error)) from None
        stopping = [one_line(note.text) for note in result.notes if note.level in ("block", "error")]
        if stopping and self._speaks_for_prompt:
            raise _failure("\n".join(stopping))
        if self._case is None:
            return
        case = next(case for case in result.cases if case.id == self._case)
        if case.blocks or case.status == "error":
            raise _failure(wording.details(case))
        if case.status not in (*wording.PASSING, "flaky"):
            pytest.xfail(one_line(f"{case.status}: {case.reason}"))


class PromptFile(pytest.File):
    def __init__(self, *, plan: PromptPlan, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._plan = plan

    def collect(self) -> Iterator[CaseItem]:
        plan = self._plan
        cases: list[str | None] = [case.id for case in plan.cases]
        cases += [None] * any(_has_thresholds(case.gate) for case in plan.cases)
        for case in cases:
            name = one_line(case or "(gate)")
            is_last = case == cases[-1]
            yield CaseItem.from_parent(self, name=name, prompt=plan.name, case=case, speaks_for_prompt=is_last)


def _has_thresholds(gate: Gate) -> bool:
    unset = [key for key, value in structs.asdict(DEFAULT_GATE).items() if value is None]
    return any(getattr(gate, key) is not None for key in unset if key != "require_bless" or in_ci())


def collect(session: pytest.Session) -> list[pytest.Item]:
    """Plans the run, and calls no model: the first test that runs does."""
    shared = runner(session.config)
    try:
        planned = pipeline.plan(shared.workspace, shared.selection)
    except PromptregError as error:
        raise pytest.UsageError(str(error)) from None
    root = shared.workspace.head.root
    files = [
        PromptFile.from_parent(session, path=root / plan.prompt.path, plan=plan)
        for plan in (planned.prompts if planned else [])
        if plan.prompt
    ]
    return [item for file in files for item in session.genitems(file)]
