"""The models and helper processes of one run, each opened once and all closed together."""

import contextlib
import threading
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

from promptreg.core.errors import EvaluationError, FatalError
from promptreg.core.formats.run import Usage
from promptreg.engine.cache import Cache
from promptreg.engine.embeddings import Embedder
from promptreg.models.budget import Budget
from promptreg.models.connection import Connection
from promptreg.project.project import DEFAULT_EMBEDDINGS, Project
from promptreg.worker.shared import Worker

T = TypeVar("T")


class ModelPool:
    """Opens each model of a run when it is first needed, and holds the cache and the budget.

    A pool `within` another is for a second head in the same run, such as a patched one. It shares the other's cache
    and budget, and the models that both heads have.
    """

    def __init__(
        self, head: Project, *, cache: bool = True, max_calls: int | None = None, within: "ModelPool | None" = None
    ) -> None:
        assert head.tree.repo
        self.head = head
        self.cache: Cache = within.cache if within else Cache(head.tree.repo.common_dir / "promptreg", fresh=not cache)
        self.budget: Budget = within.budget if within else Budget(max_calls)
        self._outer = within
        self._lock = threading.RLock()
        self._opened: dict[tuple[object, ...], Any] = {}
        self._closing = contextlib.ExitStack()
        if not within:
            self._closing.callback(self.cache.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def _once(self, key: tuple[object, ...], make: Callable[[], T]) -> T:
        """Make a thing once. A failure is remembered too, so that a dead server is tried only once."""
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
        """Return a model of a project's config. An earlier project shares the head's if the two are the same."""

        def make() -> Connection:
            if project is not self.head and _has_same_model(project, self.head, name):
                return self.connection(self.head, name)
            if self._outer and _has_same_model(project, self._outer.head, name):
                return self._outer.connection(self._outer.head, name)
            connection = Connection(project, name, self.budget)
            self._closing.callback(connection.provider.close)
            self._share_slots(connection)
            connection.verify()
            return connection

        return self._once(("model", project, name), make)

    def _share_slots(self, connection: Connection) -> None:
        """Give one queue to all entries of the config that reach one model at one address, such as the judge's."""
        address = connection.settings.base_url
        if address:
            connection.slots = self._once(("slots", address, connection.identity.file), lambda: connection.slots)

    def is_open(self, project: Project, name: str) -> bool:
        return ("model", project, name) in self._opened

    def judge(self, project: Project, name: str | None = None) -> Connection:
        """Return the judge, or the model that a check names instead."""
        if name:
            return self.connection(self.head if name in self.head.config.models else project, name)
        project = self.judges_project(project)
        return self.connection(project, str(project.config.judge))

    def judges_project(self, project: Project) -> Project:
        """Return the project whose judge scores this one's cases: today's, since the base's judge may be retired."""
        return self.head if self.head.config.judge else project

    def judge_shares_server(self, model: str) -> bool:
        """True if the judge is another model than this one, on the same server."""
        config = self.head.config
        judge = self.head.config.judge
        if not judge or judge == model or not config.has_model(model):
            return False
        return config.model(judge).base_url == config.model(model).base_url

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
        """Return something that samples share for the whole run. It is made once, and closed with the rest."""

        def opened() -> T:
            thing: Any = make()
            self._closing.callback(thing.close)
            return cast(T, thing)

        return self._once(("shared", make), opened)

    def usage(self) -> list[Usage]:
        connections = dict.fromkeys(opened for opened in self._opened.values() if isinstance(opened, Connection))
        usages = [connection.usage() for connection in connections]
        return [usage for usage in usages if usage.calls]


def _has_same_model(a: Project, b: Project, name: str) -> bool:
    """True if two projects have a model with the same settings and the same code behind it."""
    return (
        b.config.has_model(name)
        and a.config.model(name) == b.config.model(name)
        and a.watched.fingerprint(name) == b.watched.fingerprint(name)
        and a.model_code(name) == b.model_code(name)
    )
