"""The models and helper processes of one run, each opened once and all closed together."""

import contextlib
import threading
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

from promptreg.checks.base import Vote
from promptreg.core.code import Code
from promptreg.engine.cache import Cache
from promptreg.engine.embeddings import Embedder
from promptreg.engine.judge import Judge
from promptreg.errors import EvaluationError, FatalError
from promptreg.formats.run import Usage
from promptreg.project.project import DEFAULT_EMBEDDINGS, Project
from promptreg.project.watched import Watched
from promptreg.providers.budget import Budget
from promptreg.providers.connection import Connection
from promptreg.worker.shared import Worker

T = TypeVar("T")


class ModelPool:
    def __init__(self, head: Project, *, cache: bool = True, max_calls: int | None = None) -> None:
        assert head.tree.repo
        self.head = head
        self.cache = Cache(head.tree.repo.common_dir / "promptreg", fresh=not cache)
        self.budget = Budget(max_calls)
        self._lock = threading.RLock()
        self._opened: dict[tuple[object, ...], Any] = {}
        self._closing = contextlib.ExitStack()
        self._closing.callback(self.cache.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def _once(self, key: tuple[object, ...], make: Callable[[], T]) -> T:
        """A failure is remembered too, so that a dead server is tried once."""
        if key not in self._opened:
            with self._lock:
                if key not in self._opened:
                    try:
                        self._opened[key] = make()
                    except EvaluationError as error:
                        self._opened[key] = error
        opened = self._opened[key]
        if isinstance(opened, EvaluationError):
            raise FatalError(str(opened))
        return cast(T, opened)

    def connection(self, project: Project, name: str) -> Connection:
        def make() -> Connection:
            same = (
                project is not self.head
                and self.head.config.has_model(name)
                and project.config.model(name) == self.head.config.model(name)
            )
            if same and all(
                read(project.watched, name) == read(self.head.watched, name)
                for read in (Watched.fingerprint, Watched.unwatched_imports)
            ):
                return self.connection(self.head, name)
            connection = Connection(project, name, self.budget)
            self._closing.callback(connection.provider.close)
            connection.verify()
            return connection

        return self._once(("model", project, name), make)

    def is_open(self, project: Project, name: str) -> bool:
        return ("model", project, name) in self._opened

    def judge(self, project: Project, name: str | None = None) -> Connection:
        """Today's judge scores the base's cases too, since the base's may be retired. A check may name its own."""
        if name:
            return self.connection(self.head if name in self.head.config.models else project, name)
        project = self.head if self.head.config.judge else project
        return self.connection(project, str(project.config.judge))

    def judge_shares_server(self, model: str) -> bool:
        config = self.head.config
        judge = self.head.config.judge
        return bool(judge and judge != model and config.model(judge).base_url == config.model(model).base_url)

    def embedder(self) -> Embedder:
        project = self.head
        name = project.config.embeddings or DEFAULT_EMBEDDINGS

        def make() -> Embedder:
            source = self.connection(project, name) if name in project.config.models else name
            embedder = Embedder(source, self.cache, project.root)
            self._closing.callback(embedder.close)
            return embedder

        return self._once(("embeddings",), make)

    def worker(self, project: Project) -> Worker:
        def make() -> Worker:
            worker = Worker(project.checkout, project.root)
            self._closing.callback(worker.close)
            return worker

        return self._once(("code", project), make)

    def shared(self, make: Callable[[], T]) -> T:
        """What a target keeps for the whole run. It is made once, and closed with the rest."""

        def opened() -> T:
            thing: Any = make()
            self._closing.callback(thing.close)
            return cast(T, thing)

        return self._once(("shared", make), opened)

    def usage(self) -> list[Usage]:
        connections = dict.fromkeys(opened for opened in self._opened.values() if isinstance(opened, Connection))
        return [usage for connection in connections if (usage := connection.usage()).calls]


class ProjectServices:
    """What the checks of one project may call. The names under which the judge answers are added to `judges`."""

    def __init__(self, pool: ModelPool, project: Project, judges: set[str]) -> None:
        self._judges = judges
        self._pool = pool
        self._project = project

    def judge(self, task: str, data: dict[str, str], model: str | None = None) -> list[Vote]:
        if not self._project.config.judge:
            raise EvaluationError("this check needs a judge. Name one of the models as `judge` in the config.")
        judge = self._pool.judge(self._project, model)
        return Judge(judge, self._pool.cache, set() if model else self._judges).votes(task, data)

    def similarity(self, a: str, b: str) -> float:
        return self._pool.embedder().similarity(a, b)

    def call(self, target: str, default_name: str, *args: Any) -> Any:
        return self._pool.worker(self._project).call(target, default_name, list(args), self._project.config.timeout)

    def run(self, code: Code, *args: Any) -> Any:
        return self._pool.worker(self._project).run(code, list(args), self._project.config.timeout)
