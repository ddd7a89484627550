"""The process behind `Worker`: JSON lines in and out, each call on a thread."""

import ast
import asyncio
import dataclasses
import functools
import importlib
import importlib.util
import inspect
import io
import json
import os
import sys
import textwrap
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
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        if sys.modules[name] is module:  # or the next call would find it half made
            del sys.modules[name]
        raise
    return module


@functools.cache
def _inline(source: str, parameters: tuple[str, ...]) -> Any:
    """An expression, or a function's body. The text is never indented, which would change its strings."""
    tree = ast.parse(f"import json, math\ndef main({', '.join(parameters)}): pass")
    body = ast.parse(textwrap.dedent(source).strip(), "the code").body
    if len(body) == 1 and isinstance(body[0], ast.Expr):
        body = [ast.copy_location(ast.Return(body[0].value), body[0])]
    assert isinstance(tree.body[1], ast.FunctionDef)
    tree.body[1].body = body
    names: dict[str, Any] = {"__file__": os.path.abspath("inline.py")}
    exec(compile(tree, "the code", "exec"), names)
    return names["main"]


def _describe(error: BaseException, path: str) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(os.getcwd())]
    own = [frame for frame in frames if "site-packages" not in frame.filename and frame.filename != __file__]
    place = f"{os.path.relpath(own[-1].filename)}:{own[-1].lineno}" if own else os.path.basename(path) or "the code"
    return f"{place}: {type(error).__name__}: {error}"


def _jsonable(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return value.tolist() if hasattr(value, "tolist") else json.JSONEncoder().default(value)


def _serve(line: str, replies: TextIO, loop: asyncio.AbstractEventLoop) -> None:
    call = json.loads(line)
    number = call["id"]
    path = call["path"]
    function = None
    try:
        with _importing:
            function = (
                functools.reduce(getattr, call["name"].split("."), _module(path))
                if path
                else _inline(call["source"], tuple(call["parameters"]))
            )
        result = function(*call["args"])
        if inspect.iscoroutine(result):  # one loop for all, since async clients are bound to theirs
            result = asyncio.run_coroutine_threadsafe(result, loop).result()
        reply = json.dumps({"id": number, "result": result}, default=_jsonable)
    except BaseException as error:
        kind = "broken" if function is None and path else "bug" if isinstance(error, _BUGS) else "failed"
        raised = function is not None and not isinstance(error, NameError | ImportError | SyntaxError)
        reply = json.dumps({"id": number, "error": _describe(error, path), "kind": kind, "raised": raised})
    with _writing:
        print(reply, file=replies, flush=True)


def main() -> None:
    requests = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what the application prints must not mix with the replies
    for stream in (sys.stdout, sys.stderr):  # they go to a log that is read as UTF-8, whatever the console's encoding
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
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
