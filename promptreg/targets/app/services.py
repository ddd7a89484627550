"""The ways to run an app that has a `url`: a service that promptreg starts, and somebody else's server."""

import itertools
import time
from concurrent.futures import Future, wait

from promptreg.core.errors import EvaluationError
from promptreg.models.budget import Budget
from promptreg.models.retries import Retrier
from promptreg.models.transport import HttpReply
from promptreg.project.app_rules import PORT
from promptreg.targets.app import supervision
from promptreg.targets.app.background import LONG_QUIET_SECONDS
from promptreg.targets.app.recorder import RecorderLine
from promptreg.targets.app.runners import AppRunner, AppTurn
from promptreg.targets.app.service_client import ServiceClient
from promptreg.targets.app.service_process import PATIENCE_SECONDS, Readiness, Starts, free_port
from promptreg.targets.app.supervision import SampleEndedError
from promptreg.targets.app.tape import Tape
from promptreg.targets.variant import AppVariant
from promptreg.worker.process import Process

_LEAST_STARTING_SECONDS = 10.0  # the time that a service has to get ready, however short `timeout` is
_GRACE_SECONDS = 1.0  # for a service to finish a request whose calls are refused, or to end once it has hung up
_LOG_POLL_SECONDS = 0.2
_LOG_POLLS = 6


class ServiceRunner(AppRunner):
    """Starts an app's `start` on a port of its own, and sends each turn to its `url`."""

    _process: Process
    _client: ServiceClient | None = None

    def __init__(self, variant: AppVariant, line: RecorderLine, extra_env: dict[str, str], starts: Starts) -> None:
        super().__init__(variant, line, extra_env)
        self._starts = starts
        self._env_without_port = self._env
        self._has_answered = False

    def _start(self, tape: Tape) -> None:
        self._has_answered = False
        self._starts.run(lambda: self._start_process(tape))
        supervision.wait_until_quiet(tape, LONG_QUIET_SECONDS, self._timeout)  # it may warm up once it listens

    def _start_process(self, tape: Tape) -> None:
        port = free_port()
        own_env = {name: PORT.sub(str(port), self._env_without_port.get(name, "")) for name in self._app.env}
        self._env = self._env_without_port | {"PORT": str(port)} | own_env
        self._before_each = [PORT.sub(str(port), word) for word in self._app.before_each]
        self._process = self._start_command([PORT.sub(str(port), word) for word in self._app.start])
        readiness = Readiness(self._process, port, self._app.ready)
        pending = supervision.in_background(readiness.wait)
        seconds = max(self._timeout, _LEAST_STARTING_SECONDS)

        def never_ready() -> str:
            return f"it was not ready after {seconds:g} s: {readiness.missing}. Raise `timeout` if it is slow"

        supervision.wait_for(pending, self._process, tape, seconds, never_ready)
        origin = pending.result()
        if origin is None:
            raise supervision.crashed(self._process, "before it was ready, it")
        self._client = ServiceClient(self.variant, origin, PATIENCE_SECONDS)

    def _run(self, turn: AppTurn, tape: Tape) -> str:
        client = self._client
        assert client
        self._process.forget_output()
        pending = supervision.in_background(lambda: client.send(turn))
        try:
            supervision.wait_for(pending, self._process, tape, self._timeout)
        except SampleEndedError:
            if not wait([pending], _GRACE_SECONDS).done:
                raise
            return ""  # it has finished the request, so its process can take the next sample
        reply = self._reply_in(pending)
        try:
            return client.answer_in(reply).output
        except EvaluationError as error:
            self._wait_for_its_log()
            raise supervision.failed(self._process, str(error)) from None

    def _reply_in(self, pending: Future[HttpReply]) -> HttpReply:
        """Return the reply. A service that gave none has died, or is stopped."""
        try:
            return pending.result()
        except EvaluationError as error:
            if wait([self._process.ended], _GRACE_SECONDS).done:
                raise supervision.crashed(self._process) from None
            raise supervision.stop_as_failed(self._process, str(error)) from None

    def _wait_for_its_log(self) -> None:
        """Wait until standard error has something and rests, since servers log an error after they have replied."""
        logged = ""
        for _ in range(_LOG_POLLS):
            time.sleep(_LOG_POLL_SECONDS)
            earlier = logged
            logged = self._process.stderr_tail()
            if logged and logged == earlier:
                return

    def _wait_for_background_calls(self, tape: Tape) -> None:
        """Wait long after the first answer, and after later ones only if the service has shown that it works on."""
        if self._app.background_wait:
            super()._wait_for_background_calls(tape)
            return
        answered_calls = len(tape.calls)
        seconds = self.background.quiet_seconds(is_first_answer=not self._has_answered)
        self._has_answered = True
        supervision.wait_until_quiet(tape, seconds, self._timeout)
        if len(tape.calls) > answered_calls:
            self.background.were_seen = True


class RemoteRunner(AppRunner):
    """Sends each turn to a server that runs already. As for a model, a failed request is tried again.

    A load test has no `retrier`, and its requests do not count against the budget.
    """

    def __init__(
        self,
        variant: AppVariant,
        line: RecorderLine,
        extra_env: dict[str, str],
        retrier: Retrier | None,
        budget: Budget,
    ) -> None:
        super().__init__(variant, line, extra_env)
        self._client = ServiceClient(variant, "", self._timeout)
        self._retrier = retrier
        self._budget = budget

    def _run(self, turn: AppTurn, tape: Tape) -> str:
        attempts = itertools.count()

        def ask() -> str:
            return self._client.answer_in(self._client.send(turn)).output

        def ask_within_budget() -> str:
            self._budget.spend(retry=next(attempts) > 0)
            return ask()

        try:
            return self._retrier.run(ask_within_budget) if self._retrier else ask()
        except EvaluationError as error:
            error.args = (f'app "{self.variant.name}": {error}',)
            raise

    def close(self) -> None:
        super().close()
        self._client.close()
