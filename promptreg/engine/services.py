"""What checks may call while they score an answer: the judge, embeddings and the project's code."""

from collections.abc import Sequence
from typing import Any

from promptreg.checks.base import Vote
from promptreg.core.case import Judging
from promptreg.core.code import Code
from promptreg.core.errors import EvaluationError
from promptreg.core.message import Picture
from promptreg.core.schema import JUDGE_VOTES
from promptreg.engine.judge import Judge, fenced, messages_for
from promptreg.engine.models import ModelPool
from promptreg.project.project import Project


class ProjectServices:
    """The judge, embeddings and code for the checks of one project, as `checks.base.Services` describes them.

    The names under which the judge answers are added to `judges`.
    """

    def __init__(self, pool: ModelPool, project: Project, judges: set[str], judging: Judging) -> None:
        self._judges = judges
        self._pool = pool
        self._project = project
        self._judging = judging

    def judge(
        self,
        task: str,
        data: dict[str, str],
        model: str | None = None,
        *,
        rubric: str = "",
        pictures: Sequence[Picture] = (),
        numbers: Sequence[int] = range(JUDGE_VOTES),
    ) -> list[Vote]:
        if not self._project.config.judge:
            raise EvaluationError("this check needs a judge. Name one of the models as `judge` in the config.")
        model = self._judging.model or model
        if self._judging.at_home:  # the judge and template that this project had, and not today's
            owner = self._project
            connection = self._pool.connection(owner, model or self._project.config.judge)
        else:
            owner = self._pool.judges_project(self._project)
            connection = self._pool.judge(self._project, model)
        texts = fenced(data)
        template = owner.judge_template
        text = template.render(task, rubric, texts) if template else "\n\n".join([task, *texts.values()])
        is_recorded = not (model or self._judging.at_home)  # baselines record only the judge of today's config
        judge = Judge(connection, self._pool.cache, self._judges if is_recorded else set())
        return judge.votes(messages_for(text, pictures), data.values(), numbers)

    def similarity(self, a: str, b: str) -> float:
        return self._pool.embedder().similarity(a, b)

    def call(self, target: str, default_name: str, *args: Any) -> Any:
        return self._pool.worker(self._project).call(target, default_name, list(args), self._project.config.timeout)

    def run(self, code: Code, *args: Any) -> Any:
        return self._pool.worker(self._project).run(code, list(args), self._project.config.timeout)
