"""The process behind `Worker`: JSON lines in and out, each call on a thread."""

import asyncio
import functools
import importlib
import importlib.util
import inspect
import json
import os
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TextIO

_BUGS = (NameError, TypeError, AttributeError, ImportError, SyntaxError)  # any other error may be an outage
_importing = threading.Lock()
_writing = threading.Lock()


@functools.cache
def _module(path: str) -> Any:
    file = Path(path).resolve()
    folder = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    name = ".".join(file.relative_to(folder).with_suffix("").parts)
    if "." in name or getattr(sys.modules.get(name), "__file__", None) == str(file):
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(name, file)  # by path: two folders may each have a checks.py
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        if sys.modules[name] is module:  # or the next call would find it half made
            del sys.modules[name]
        raise
    return module


def _describe(error: BaseException, path: str) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(os.getcwd())]
    own = [frame for frame in frames if "site-packages" not in frame.filename and frame.filename != __file__]
    place = f"{os.path.relpath(own[-1].filename)}:{own[-1].lineno}" if own else os.path.basename(path)
    return f"{place}: {type(error).__name__}: {error}"


def _jsonable(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else json.JSONEncoder().default(value)


def _serve(line: str, replies: TextIO, loop: asyncio.AbstractEventLoop) -> None:
    number, path, name, args = json.loads(line)
    function = None
    try:
        with _importing:
            function = getattr(_module(path), name)
        result = function(*args)
        if inspect.iscoroutine(result):  # one loop for all, since async clients are bound to theirs
            result = asyncio.run_coroutine_threadsafe(result, loop).result()
        reply = json.dumps({"id": number, "result": result}, default=_jsonable)
    except BaseException as error:
        kind = "broken" if function is None else "bug" if isinstance(error, _BUGS) else "failed"
        reply = json.dumps({"id": number, "error": _describe(error, path), "kind": kind})
    with _writing:
        print(reply, file=replies, flush=True)


def main() -> None:
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what the application prints must not mix with the replies
    sys.dont_write_bytecode = True
    sys.path[:0] = [os.getcwd(), os.path.join(os.getcwd(), "src")]  # before any installed copy of the application
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    pool = ThreadPoolExecutor(1024)
    try:
        for line in requests:
            pool.submit(_serve, line, replies, loop)
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
