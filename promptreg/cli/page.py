"""A run's HTML page, with what the repository can add to it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from promptreg.baselines.history import logged, one_each, whole
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import Baseline
from promptreg.core.formats.run import Run
from promptreg.git.repo import Repo
from promptreg.git.trees import CommitTree
from promptreg.project.project import Project
from promptreg.reports.case_history import CaseHistories, case_histories
from promptreg.reports.html import html
from promptreg.reports.rows import worst_first

# Reading the history is the slow part of making a page, and it makes the page larger, so it is bounded three ways.
_MOST_PROMPTS = 50  # the worst ones of the run
_MOST_COMMITS = 100  # looked at for each prompt
_MOST_VERSIONS = 10  # the latest ones of each prompt


def run_page(run: Run) -> str:
    return html(run, _histories(run))


def _histories(run: Run) -> dict[str, CaseHistories]:
    """The earlier results of each prompt's cases, up to the tested commit. No page fails for want of them."""
    project = _tested_project(run)
    if not project:
        return {}
    prompts = {row.prompt.name: row.prompt for row in worst_first(run)}
    histories = {}
    for prompt in list(prompts.values())[:_MOST_PROMPTS]:
        with contextlib.suppress(ProjectError):
            histories[prompt.name] = case_histories(prompt, _baselines(project, prompt.name, run.model))
    return histories


def _tested_project(run: Run) -> Project | None:
    """The project at the commit that the run tested, which only the run's own repository has."""
    try:
        repo = Repo(Path())
        commit = repo.commit(run.head) if run.head else None
        return Project(CommitTree(repo, commit), run.project) if commit else None
    except ProjectError:
        return None


def _baselines(project: Project, prompt: str, model: str | None) -> Iterator[Baseline]:
    """The baselines of a prompt's latest versions on a model, the oldest first."""
    entries = logged(project, prompt, model, most=_MOST_COMMITS)
    if model and not entries:  # `--model` may name the prompt's usual one
        usual = logged(project, prompt, most=_MOST_COMMITS)
        entries = [entry for entry in usual if entry.baseline.model.name.partition(":")[0] == model]
        model = None
    latest = one_each(project, entries)[-_MOST_VERSIONS:]
    return (whole(project, prompt, model, entry) for entry in latest)
