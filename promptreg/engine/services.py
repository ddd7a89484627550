"""What checks may call while they score an answer: the judge, embeddings and the project's code."""

from typing import Any

from promptreg.checks.base import Vote
from promptreg.core.code import Code
from promptreg.core.errors import EvaluationError
from promptreg.engine.judge import Judge
from promptreg.engine.models import ModelPool
from promptreg.project.project import Project


class ProjectServices:
    """The services for the checks of one project. The names under which the judge answers are added to `judges`."""

    def __init__(self, pool: ModelPool, project: Project, judges: set[str]) -> None:
        self._judges = judges
        self._pool = pool
        self._project = project

    def judge(self, task: str, data: dict[str, str], model: str | None = None) -> list[Vote]:
        if not self._project.config.judge:
            raise EvaluationError("this check needs a judge. Name one of the models as `judge` in the config.")
        judge = self._pool.judge(self._project, model)
        served = set() if model else self._judges  # baselines record only the config's judge
        return Judge(judge, self._pool.cache, served).votes(task, data)

    def similarity(self, a: str, b: str) -> float:
        return self._pool.embedder().similarity(a, b)

    def call(self, target: str, default_name: str, *args: Any) -> Any:
        return self._pool.worker(self._project).call(target, default_name, list(args), self._project.config.timeout)

    def run(self, code: Code, *args: Any) -> Any:
        return self._pool.worker(self._project).run(code, list(args), self._project.config.timeout)
