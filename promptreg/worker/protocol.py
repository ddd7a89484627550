"""The protocol between promptreg and a worker process, which is the same for Python and JavaScript.

A request is a line of JSON on the worker's standard input, with these keys:

- `id`: a number, which the reply repeats. Replies may come in any order.
- `code`: the fields of a `Code`.
- `args`: the function's arguments, or null if the function is only to be loaded.
- `seconds`: the time after which Node ends the call, or null. Python cannot end a thread, and ignores it.

A reply is a line on the worker's standard output: a random mark, then JSON with `id` and the fields of a `WorkerReply`.
The mark tells replies from whatever else is printed there, for example by a child of Node.
A worker exits when its standard input closes, so it never outlives promptreg.
"""

import itertools
import json
import math
import secrets
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Literal, NamedTuple

from promptreg.core.code import Code
from promptreg.worker.process import Process


class WorkerReply(NamedTuple):
    """The `result` of a call, or the kind of its `failure`.

    - `broken`: the function's file does not load, or has no such function.
    - `bug`: the function raised an error that only a mistake in it causes.
    - `failed`: the function raised another error, which may be an outage.
    - `slow`: the function did not return in time.
    - `ended`: the worker ended before it replied.

    `place` is where the `error` was raised. `blames_arguments` is true if the arguments may have caused the error.
    """

    result: Any = None
    failure: Literal["broken", "bug", "failed", "slow", "ended"] | None = None
    error: str = ""
    place: str = ""
    blames_arguments: bool = False


class WorkerProcess:
    """One worker, started with `interpreter`, which is a Python or a Node.

    A `shared` worker runs many calls at once, and passes arguments and results as they are. The worker of an `app`
    runs one call at a time, in a process group of its own. Its one argument is a turn of a case, which it hands to the
    function as docs/apps.md describes, and its result is the answer's text.
    """

    def __init__(
        self,
        interpreter: str,
        folder: Path,
        env: dict[str, str],
        *,
        is_javascript: bool,
        mode: Literal["shared", "app"],
        output_limit: float = math.inf,
    ) -> None:
        self.last_reply_time = time.monotonic()
        self._mark = secrets.token_hex(8).encode()
        self._unfinished_line = bytearray()
        self._ids = itertools.count()
        self._lock = threading.Lock()
        self._waiting: dict[int, Future[WorkerReply]] = {}
        script = Path(__file__).with_name("_worker.mjs" if is_javascript else "_worker.py")
        self.process = Process(
            [interpreter, str(script), self._mark.decode(), mode],
            folder,
            env,
            on_output=self._read_replies,
            own_group=mode == "app",
            output_limit=output_limit,
        )
        self.process.ended.add_done_callback(lambda _: self._end_waiting_calls())

    def load(self, code: Code) -> Future[WorkerReply]:
        """Load a function without calling it."""
        return self._send({"code": code._asdict(), "args": None, "seconds": None})

    def call(self, code: Code, args: list[Any], seconds: float | None = None) -> Future[WorkerReply]:
        """Call a function, which is loaded first if need be."""
        return self._send({"code": code._asdict(), "args": args, "seconds": seconds})

    def _send(self, request: dict[str, Any]) -> Future[WorkerReply]:
        reply: Future[WorkerReply] = Future()
        with self._lock:
            call_id = next(self._ids)
            self._waiting[call_id] = reply
        self.process.send_line(json.dumps(request | {"id": call_id}))
        if self.process.ended.done():
            self._end_waiting_calls()
        return reply

    def _read_replies(self, chunk: bytes) -> None:
        self._unfinished_line += chunk
        if b"\n" not in chunk:
            return
        *lines, self._unfinished_line = self._unfinished_line.split(b"\n")
        for line in lines:
            if line.startswith(self._mark):
                self._deliver(line.removeprefix(self._mark))

    def _deliver(self, line: bytearray) -> None:
        try:
            fields = json.loads(line)
        except ValueError:
            return  # a child of the worker printed into the middle of it, so the call will time out
        self.last_reply_time = time.monotonic()
        with self._lock:
            reply = self._waiting.pop(fields.pop("id"), None)
        if reply:
            reply.set_result(WorkerReply(**fields))

    def _end_waiting_calls(self) -> None:
        with self._lock:
            for reply in self._waiting.values():
                reply.set_result(WorkerReply(failure="ended"))
            self._waiting.clear()
