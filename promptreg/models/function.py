"""`provider: python`: a function of the project answers in place of a model."""

from promptreg.core.formats.identity import Identity
from promptreg.core.schema import FILE_PREFIX
from promptreg.core.trace import Answer, Request
from promptreg.models.base import Provider, Setup
from promptreg.models.replies import answer_from
from promptreg.worker.shared import Worker


class Function(Provider):
    """A provider that hands each request to the config's `function`, in a worker."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._target = str(self.settings.function)
        self._worker = Worker(setup.code, setup.home, setup.observation)

    def identify(self, known: Identity) -> Identity:
        return known.learn("the config", model=self._target.removeprefix(FILE_PREFIX))

    def complete(self, request: Request) -> Answer:
        context = {"vars": request.vars, "params": request.params, "seed": request.seed}
        result = self._worker.call(self._target, "answer", [request.messages, context], self.setup.timeout)
        return answer_from(result, self._target)

    def close(self) -> None:
        self._worker.close()
