"""A run's HTML page, with what the repository can add to it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from promptreg.baselines.history import logged, one_each, whole
from promptreg.errors import ProjectError
from promptreg.formats.baseline import Baseline
from promptreg.formats.run import Run
from promptreg.project.project import Project
from promptreg.repo.git import Repo
from promptreg.repo.trees import CommitTree
from promptreg.reports import wording
from promptreg.reports.case_history import CaseHistories, case_histories
from promptreg.reports.html import html

_PROMPTS = 50
_COMMITS = 100
_VERSIONS = 10


def run_page(run: Run) -> str:
    return html(run, _history(run))


def _history(run: Run) -> dict[str, CaseHistories]:
    """Up to the tested commit, which only the run's own repository has. No page fails for want of it."""
    history: dict[str, CaseHistories] = {}
    with contextlib.suppress(ProjectError):
        repo = Repo(Path())
        if run.head and (commit := repo.commit(run.head)):
            project = Project(CommitTree(repo, commit), run.project)
            worst_first = {row.prompt.name: row.prompt for row in wording.rows(run)}
            for prompt in [*worst_first.values()][:_PROMPTS]:
                with contextlib.suppress(ProjectError):
                    history[prompt.name] = case_histories(prompt, _baselines(project, prompt.name, run.model))
    return history


def _baselines(project: Project, prompt: str, model: str | None) -> Iterator[Baseline]:
    entries = logged(project, prompt, model, most=_COMMITS)
    if model and not entries:  # `--model` may name the prompt's usual one
        usual = logged(project, prompt, most=_COMMITS)
        entries = [entry for entry in usual if entry.baseline.model.name.partition(":")[0] == model]
        model = None
    return (whole(project, prompt, model, entry) for entry in one_each(project, entries)[-_VERSIONS:])
