"""The worker for Python: it loads the project's functions and calls them. `protocol.py` describes its messages.

It also runs in an app's own Python, which may be 3.9 and has no promptreg. So it is one file, and imports only the
standard library. Its parts are the loader, the calls of a shared worker, the calls of an app, and the protocol.
"""

from __future__ import annotations

import ast
import asyncio
import dataclasses
import functools
import importlib.machinery
import importlib.util
import inspect
import io
import itertools
import json
import os
import sys
import textwrap
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any, Optional, TextIO

_PROJECT = Path.cwd()
_PROJECT_ROOTS = [str(_PROJECT), str(_PROJECT / "src")]
_BUGS = (NameError, TypeError, AttributeError, ImportError, SyntaxError)  # any other error may be an outage
_NEVER_CAUSED_BY_ARGUMENTS = (NameError, ImportError, SyntaxError)
_TEXT_ATTRIBUTES = ("final_output", "output_text", "output", "text", "content")  # of the common SDKs' results
_MOST_THREADS = 1024  # more than any `concurrency`, so that no call waits for a thread
_LEFTOVER_SECONDS = 1  # how long to wait for an app's cancelled tasks and daemon threads
_package_numbers = itertools.count()


# The loader


def _load(code: dict[str, Any], is_app: bool) -> Any:
    """Return the function that a `Code` describes."""
    if not code["path"]:
        return _compile_inline(code["source"], tuple(code["parameters"]))
    found: Any = _import_file(code["path"], is_app)
    for attribute in code["name"].split("."):
        found = getattr(found, attribute)
    if is_app and not callable(found):
        kind = type(found).__name__
        sys.exit(f"{code['name']} is no function but of type {kind}. Name one that runs it, or use `command`.")
    return found


@functools.cache
def _import_file(path: str, is_app: bool) -> ModuleType:
    """Import a file so that it finds the project's modules, its neighbours, and its relative imports.

    An app is imported as by `python -m app.main`: the project's folder comes first, and names the module. Any other
    file is imported as a script is: its own folder comes first. Each takes the other's name where its own will not do.
    """
    file = (_PROJECT / path).resolve()
    own_root = _folder_above_packages(file)
    if is_app:
        sys.path.insert(len(_PROJECT_ROOTS), str(own_root))
    elif str(own_root) not in sys.path:
        sys.path.insert(0, str(own_root))
    roots = [own_root, *_project_roots_of(file)]
    is_in_package = own_root != file.parent
    if is_app and not is_in_package:
        roots = [*_project_roots_of(file), own_root]
    packages_needed = _deepest_relative_import(file)
    for root in roots:
        parts = file.relative_to(root).with_suffix("").parts
        if len(parts) > packages_needed and _python_finds(file, root):
            return importlib.import_module(".".join(parts))
    return _import_in_new_package(file, packages_needed)


def _folder_above_packages(file: Path) -> Path:
    """Return the folder that holds the file's outermost package, or the file's own folder if it is in none."""
    folder = file.parent
    while folder.name.isidentifier() and (folder / "__init__.py").exists():
        folder = folder.parent
    return folder


def _project_roots_of(file: Path) -> list[Path]:
    """Return those of `src` and the project's folder from which an `import` statement could name the file."""
    roots = []
    for root in (_PROJECT / "src", _PROJECT):
        if file.is_relative_to(root) and all(name.isidentifier() for name in file.parent.relative_to(root).parts):
            roots.append(root)
    return roots


def _deepest_relative_import(file: Path) -> int:
    """Return the most dots that start one of the file's imports."""
    tree = ast.parse(file.read_bytes(), file.name)
    return max((node.level for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)), default=0)


def _python_finds(file: Path, root: Path) -> bool:
    """True if the file's name below `root` leads Python there, and not to another module. Nothing is imported."""
    outermost = root / file.relative_to(root).parts[0]
    if "." in file.stem:
        return False
    try:
        spec = importlib.util.find_spec(outermost.stem)
    except ValueError:  # the name is `__main__`
        return False
    if spec is None:
        return False
    locations = spec.submodule_search_locations or [spec.origin or ""]
    return any(Path(location).resolve() == outermost for location in locations)


def _import_in_new_package(file: Path, packages_needed: int) -> ModuleType:
    """Import a file that has no usable name, in a package that is made up for a folder above it."""
    folder = file.parents[max(packages_needed - 1, 0)]
    package = importlib.machinery.ModuleSpec(f"_promptreg_{next(_package_numbers)}", None)
    package.submodule_search_locations = [str(folder)]
    sys.modules[package.name] = importlib.util.module_from_spec(package)
    name = ".".join([package.name, *file.parent.relative_to(folder).parts, file.stem.replace(".", "_")])
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


@functools.cache
def _compile_inline(source: str, parameters: tuple[str, ...]) -> Any:
    """Make a function of an expression or a function's body.

    The two are joined as syntax trees, since indenting the text would change its strings.
    """
    body = ast.parse(textwrap.dedent(source).strip(), "the code").body
    if len(body) == 1 and isinstance(body[0], ast.Expr):
        body = [ast.copy_location(ast.Return(body[0].value), body[0])]
    module = ast.parse(f"import json, math\ndef main({', '.join(parameters)}): pass")
    function = module.body[-1]
    assert isinstance(function, ast.FunctionDef)
    function.body = body
    names: dict[str, Any] = {"__file__": os.path.abspath("inline.py")}
    exec(compile(module, "the code", "exec"), names)
    return names["main"]


# The calls of a shared worker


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


# The calls of an app


def _call_app(function: Any, turn: dict[str, Any], loop: asyncio.AbstractEventLoop) -> str:
    """Return an app's answer to one turn.

    What the app leaves running is ended or waited for, so that its model calls are not taken for the next sample's.
    """
    earlier_threads = set(threading.enumerate())
    args, keywords = _app_arguments(function, turn)
    result = function(*args, **keywords)
    if inspect.isawaitable(result) or inspect.isasyncgen(result):
        result = loop.run_until_complete(_await_result(result))
        _cancel_tasks(loop)
    if inspect.isgenerator(result):
        result = "".join(_answer_text(piece) for piece in result)
    answer = _answer_text(result)
    for thread in set(threading.enumerate()) - earlier_threads:
        if _does_one_job(thread):
            thread.join(_LEFTOVER_SECONDS if thread.daemon else None)
    return answer


def _app_arguments(function: Any, turn: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """Return the positional and the keyword arguments of an app's function.

    A lone `input` goes first, whatever the function calls it. The conversation goes to the parameters named for it.
    """
    variables = dict(turn["vars"])
    owner = getattr(function, "__self__", None)
    is_graph = type(owner).__module__.startswith("langgraph.")
    if is_graph and isinstance(variables.get("input", ""), str):
        return [_graph_state(owner, turn)], {}
    parameters = list(inspect.signature(function).parameters)
    conversation: dict[str, Any] = {key: turn[key] for key in ("history", "messages", "session") if key in parameters}
    starts_with_conversation = bool(parameters) and parameters[0] in conversation
    if list(variables) == ["input"] and not starts_with_conversation:
        return [variables["input"]], conversation
    if "messages" in conversation and "input" not in parameters:
        variables.pop("input", None)  # it is the last of the messages
    return [], {**conversation, **variables}


def _graph_state(graph: Any, turn: dict[str, Any]) -> dict[str, Any]:
    """Return the case's variables as a LangGraph's state. `input` becomes its `messages`, or else its first text."""
    state = dict(turn["vars"])
    if "input" not in state:
        return state
    builder = getattr(graph, "builder", None)
    schema = getattr(builder, "input_schema", None)
    fields = getattr(builder, "schemas", {}).get(schema)
    if fields is None or "messages" in fields:
        return {**state, "messages": turn["messages"]}
    if "input" in fields:
        return state
    for name, channel in fields.items():
        if name not in state and channel.ValueType in (str, Optional[str]):  # noqa: UP045
            return {**state, name: state["input"]}
    sys.exit(f"The graph has no text for the case's `input`. Give the case `vars` out of: {', '.join(fields)}.")


async def _await_result(result: Any) -> Any:
    """Await a result, and join it if it is a stream."""
    if inspect.isawaitable(result):
        result = await result
    if inspect.isasyncgen(result):
        return "".join([_answer_text(piece) async for piece in result])
    return result


def _cancel_tasks(loop: asyncio.AbstractEventLoop) -> None:
    tasks = asyncio.all_tasks(loop)
    for task in tasks:
        task.cancel()
    if tasks:
        loop.run_until_complete(asyncio.wait(tasks, timeout=_LEFTOVER_SECONDS))


def _does_one_job(thread: threading.Thread) -> bool:
    """True for a timer, or a thread that was given a function. A pool's thread, or a subclass's, may never end."""
    if type(thread) is threading.Timer:
        return True
    target = getattr(thread, "_target", None)
    module = getattr(target, "__module__", None)
    return module is not None and not module.startswith("concurrent.")


def _answer_text(result: Any) -> str:
    """Return the text in an app's result, or else the result as JSON."""
    if result is None:
        return ""
    if isinstance(result, str):
        return result
    if isinstance(result, dict):
        if "output" in result:
            return _answer_text(result["output"])
        if isinstance(result.get("messages"), list) and result["messages"]:
            return _answer_text(result["messages"][-1])
        if "role" in result and "content" in result:
            return _answer_text(result["content"])
    for name in _TEXT_ATTRIBUTES:
        try:
            value = getattr(result, name)
        except AttributeError:
            continue
        if isinstance(value, str) or not callable(value):  # LangChain's `text` is a string that can be called too
            return _answer_text(value)
    return json.dumps(result, ensure_ascii=False, default=_as_answer_data)


def _as_answer_data(value: Any) -> Any:
    """Convert what `json` does not know: a pydantic model to its data, and all else to text."""
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


# The protocol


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
                function = _load(code, self._is_app)
            is_loaded = True
            result = self._call(function, request["args"])
            reply = json.dumps({"id": request["id"], "result": result}, default=_as_json_data)
        except BaseException as error:
            if self._is_app:
                if not is_loaded or not isinstance(error, Exception):
                    raise  # an app that does not load, or that exits, ends as it would by itself
                traceback.print_exc()
            reply = json.dumps({"id": request["id"], **_describe_failure(error, code["path"], is_loaded)})
        with self._writing:
            print(f"\n{self._mark}{reply}", file=self._replies, flush=True)

    def _call(self, function: Any, args: list[Any] | None) -> Any:
        if args is None:
            return None
        if self._is_app:
            return _call_app(function, args[0], self._loop)
        return _call_shared(function, args, self._loop)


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
        is_library = "site-packages" in frame.filename or frame.filename == __file__
        if frame.filename.startswith(str(_PROJECT)) and not is_library:
            return f"{os.path.relpath(frame.filename, _PROJECT)}:{frame.lineno}"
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
    sys.dont_write_bytecode = True
    here = Path(__file__).resolve().parent
    others = [folder for folder in sys.path if Path(folder).resolve() != here]
    sys.path[:] = [*_PROJECT_ROOTS, *others]  # the project comes before any installed copy of it
    _RequestServer(replies, mark, is_app=mode == "app").serve(requests)


if __name__ == "__main__":
    main()
