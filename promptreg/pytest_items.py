"""Showing cases as pytest's tests, all from one run of the pipeline."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from msgspec import structs

from promptreg import pipeline
from promptreg.check.planning.plan import PromptPlan
from promptreg.check.planning.workspace import Selection, Workspace, open_project
from promptreg.core.errors import PromptregError
from promptreg.core.formats.run import PromptResult, Run
from promptreg.core.schema import DEFAULT_GATE, Gate
from promptreg.git.ci import in_ci
from promptreg.reports.case_text import details
from promptreg.reports.escape import for_log, one_line
from promptreg.reports.marks import PASSING


@dataclass(frozen=True)
class PromptOutcome:
    """The result of one prompt, as the `promptreg` fixture gives it to a test.

    `pass_rate` is the share of cases that pass, and `statuses` has each case's status by its id.
    """

    pass_rate: float
    interval: tuple[float, float]
    score: float
    stability: float
    statuses: dict[str, str]


class SessionRuns:
    """The checks that one pytest session runs. Each is run once, however many tests ask for its results."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._base = config.getoption("promptreg_base")
        self.selection = Selection(all=not self._base)
        self._runs: dict[Selection, dict[str, PromptResult]] = {}

    @functools.cached_property
    def workspace(self) -> Workspace:
        folder = self._config.getoption("promptreg_root") or self._config.rootpath
        return Workspace(open_project(Path(folder)), self._base)

    def results(self, selection: Selection) -> dict[str, PromptResult]:
        """The result of each selected prompt, by its name."""
        if selection not in self._runs:
            run = pipeline.check(self.workspace, selection, pipeline.Options(enforce_bless=in_ci()))
            self._runs[selection] = {prompt.name: _with_small_drops(prompt, run) for prompt in run.prompts}
        return self._runs[selection]

    def outcome(self, prompt: str) -> PromptOutcome:
        """The outcome of all a prompt's cases. It comes from the session's own check, if that runs every prompt."""
        session_runs_all = self._config.getoption("promptreg") and self.selection.all
        try:
            name = self.workspace.head.prompt_name(prompt)
            selection = self.selection if session_runs_all else Selection(prompts=(name,))
            result = self.results(selection)[name]
        except PromptregError as error:
            raise _failure(str(error)) from None
        summary = result.summary
        if not summary:
            why = next((case.reason for case in result.cases if case.status == "error"), "no case of it has a check")
            raise _failure(f"{name} has no pass rate: {why}")
        statuses: dict[str, str] = {case.id: case.status for case in result.cases}
        return PromptOutcome(summary.pass_rate, summary.interval, summary.score, summary.stability, statuses)


def _with_small_drops(prompt: PromptResult, run: Run) -> PromptResult:
    """The prompt's result, with the run's notes on small drops that concern it: pytest has no test for a whole run."""
    notes = [note for note in run.notes if note.kind == "small_drops"]
    if not prompt.small_drops:
        notes = [note for note in notes if note.level == "error"]
    return structs.replace(prompt, notes=[*prompt.notes, *notes])


_SESSION_RUNS = pytest.StashKey[SessionRuns]()


def session_runs(config: pytest.Config) -> SessionRuns:
    return config.stash.setdefault(_SESSION_RUNS, SessionRuns(config))


def _failure(text: str) -> BaseException:
    return pytest.fail.Exception(for_log(text), pytrace=False)


class CaseItem(pytest.Item):
    """The test for one case or, when `case` is None, for the prompt's thresholds.

    A prompt's last test `speaks_for_prompt`: it also fails for whatever blocks the prompt as a whole.
    """

    def __init__(self, *, prompt: str, case: str | None, speaks_for_prompt: bool, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._prompt = prompt
        self._case = case
        self._speaks_for_prompt = speaks_for_prompt

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"{self._prompt}: {self.name}"

    def runtest(self) -> None:
        runs = session_runs(self.config)
        try:
            result = runs.results(runs.selection)[self._prompt]
        except PromptregError as error:
            raise _failure(str(error)) from None
        stopping = [one_line(note.text) for note in result.notes if note.level in ("block", "error")]
        if stopping and self._speaks_for_prompt:
            raise _failure("\n".join(stopping))
        if self._case is None:
            return
        case = next(case for case in result.cases if case.id == self._case)
        if case.blocks or case.status == "error":
            raise _failure(details(case))
        if case.status not in (*PASSING, "flaky"):
            pytest.xfail(one_line(f"{case.status}: {case.reason}"))


class PromptTests(pytest.File):
    """The tests of one prompt, which pytest lists under the prompt's file."""

    def __init__(self, *, plan: PromptPlan, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._plan = plan

    def collect(self) -> Iterator[CaseItem]:
        plan = self._plan
        cases: list[str | None] = [case.id for case in plan.cases]
        if any(_has_thresholds(case.gate) for case in plan.cases):
            cases.append(None)
        for case in cases:
            name = one_line(case or "(gate)")
            is_last = case == cases[-1]
            yield CaseItem.from_parent(self, name=name, prompt=plan.name, case=case, speaks_for_prompt=is_last)


def _has_thresholds(gate: Gate) -> bool:
    """Whether the gate sets a key that is unset by default. `require_bless` counts only in CI, where it applies."""
    optional = {key for key, value in structs.asdict(DEFAULT_GATE).items() if value is None}
    if not in_ci():
        optional.discard("require_bless")
    return any(getattr(gate, key) is not None for key in optional)


def collect(session: pytest.Session) -> list[pytest.Item]:
    """The tests for the selected cases. This only plans the run: the first test that runs calls the model."""
    runs = session_runs(session.config)
    try:
        planned = pipeline.plan(runs.workspace, runs.selection)
    except PromptregError as error:
        raise pytest.UsageError(str(error)) from None
    if not planned:
        return []
    items: list[pytest.Item] = []
    for plan in planned.prompts:
        if plan.subject:  # a deleted prompt has no tests
            path = runs.workspace.head.root / plan.subject.path
            items += session.genitems(PromptTests.from_parent(session, path=path, plan=plan))
    return items
