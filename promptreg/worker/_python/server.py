"""Reading requests, calling their functions, and writing the replies."""

from __future__ import annotations

import asyncio
import dataclasses
import inspect
import io
import json
import os
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TextIO

from .app_calls import call_app
from .loader import PROJECT, PROJECT_ROOTS, load

_WORKER_FOLDER = Path(__file__).parent.parent
_BUGS = (NameError, TypeError, AttributeError, ImportError, SyntaxError)  # any other error may be an outage
_NEVER_CAUSED_BY_ARGUMENTS = (NameError, ImportError, SyntaxError)
_MOST_THREADS = 1024  # more than any `concurrency`, so that no call waits for a thread


class _RequestServer:
    """Answers requests. All calls share one event loop, since an async client is bound to the loop that it began on."""

    def __init__(self, replies: TextIO, mark: str, is_app: bool) -> None:
        self._replies = replies
        self._mark = mark
        self._is_app = is_app
        self._loop = asyncio.new_event_loop()
        self._loading = threading.Lock()
        self._writing = threading.Lock()

    def serve(self, requests: TextIO) -> None:
        """Run an app on the main thread, as it runs by itself, and each other call on a thread of its own."""
        if self._is_app:
            asyncio.set_event_loop(self._loop)
            for line in requests:
                self._answer(line)
        else:
            threading.Thread(target=self._loop.run_forever, daemon=True).start()
            pool = ThreadPoolExecutor(_MOST_THREADS)
            try:
                for line in requests:
                    pool.submit(self._answer, line)
            finally:
                os._exit(0)  # without waiting for the threads of calls that never return

    def _answer(self, line: str) -> None:
        request = json.loads(line)
        code = request["code"]
        is_loaded = False
        try:
            if self._is_app:
                sys.argv[:] = [code["path"]]  # an app may parse its arguments
            with self._loading:
                function = load(code, self._is_app)
            is_loaded = True
            result = self._call(function, request["args"])
            reply = json.dumps({"id": request["id"], "result": result}, default=_as_json_data)
        except BaseException as error:
            if self._is_app:
                if not is_loaded or not isinstance(error, Exception):
                    raise  # an app that does not load, or that exits, ends as it would by itself
                _print_from_the_app_on(error)
            reply = json.dumps({"id": request["id"], **_describe_failure(error, code["path"], is_loaded)})
        with self._writing:
            print(f"\n{self._mark}{reply}", file=self._replies, flush=True)

    def _call(self, function: Any, args: list[Any] | None) -> Any:
        if args is None:
            return None
        if self._is_app:
            return call_app(function, args[0], self._loop)
        return _call_shared(function, args, self._loop)


def _print_from_the_app_on(error: Exception) -> None:
    """Print an error's traceback, without the worker's own frames at its start."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code.co_filename.startswith(str(_WORKER_FOLDER)):
        entry = entry.tb_next
    traceback.print_exception(type(error), error, entry or error.__traceback__)


def _describe_failure(error: BaseException, path: str, is_loaded: bool) -> dict[str, Any]:
    """Return the fields of a `WorkerReply` for an error."""
    if path and not is_loaded:
        failure = "broken"
    elif isinstance(error, _BUGS):
        failure = "bug"
    else:
        failure = "failed"
    return {
        "failure": failure,
        "error": f"{type(error).__name__}: {error}",
        "place": _last_line_in_project(error) or os.path.basename(path) or "the code",
        "blames_arguments": is_loaded and not isinstance(error, _NEVER_CAUSED_BY_ARGUMENTS),
    }


def _last_line_in_project(error: BaseException) -> str | None:
    """Return the innermost line of the project's own code in an error's traceback, as FILE:LINE."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        is_library = "site-packages" in frame.filename or frame.filename.startswith(str(_WORKER_FOLDER))
        if frame.filename.startswith(str(PROJECT)) and not is_library:
            return f"{os.path.relpath(frame.filename, PROJECT)}:{frame.lineno}"
    return None


def _take_standard_streams() -> tuple[TextIO, TextIO]:
    """Return the streams of requests and of replies. The project's code gets no input, and prints to standard error."""
    requests = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for stream in (sys.stdout, sys.stderr):  # promptreg reads them as UTF-8, whatever the terminal's encoding
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    return requests, replies


def main() -> None:
    mark, mode = sys.argv[1:]
    del sys.argv[1:]
    requests, replies = _take_standard_streams()
    here = _WORKER_FOLDER.resolve()
    others = [folder for folder in sys.path if Path(folder).resolve() != here]
    sys.path[:] = [*PROJECT_ROOTS, *others]  # the project comes before any installed copy of it
    _RequestServer(replies, mark, is_app=mode == "app").serve(requests)


def _call_shared(function: Any, args: list[Any], loop: asyncio.AbstractEventLoop) -> Any:
    """Call a function on this thread. The event loop runs on another."""
    result = function(*args)
    if inspect.iscoroutine(result):
        return asyncio.run_coroutine_threadsafe(result, loop).result()
    return result


def _as_json_data(value: Any) -> Any:
    """Convert a dataclass or a NumPy value, which `json` does not know."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
