"""Calls an app's function, one sample at a time. It runs in the app's own Python, 3.9 or later, with no promptreg."""

from __future__ import annotations

import asyncio
import functools
import importlib
import inspect
import json
import os
import sys
import threading
import traceback
from pathlib import Path
from typing import Any


def _load(path: str, name: str) -> Any:
    file = Path(path).resolve()
    folder = next(
        folder for folder in file.parents if not (folder.name.isidentifier() and (folder / "__init__.py").exists())
    )
    # As `python -m app.graph` would, which serves a folder without __init__.py and its relative imports too.
    sys.path[:1] = [os.getcwd(), os.path.join(os.getcwd(), "src"), str(folder)]
    below = folder if folder != file.parent or not file.is_relative_to(os.getcwd()) else Path.cwd()
    parts = file.relative_to(below).with_suffix("").parts
    parts = parts[1:] if parts[0] == "src" and below != folder else parts
    module = importlib.import_module(".".join(parts if all(map(str.isidentifier, parts)) else [file.stem]))
    if Path(module.__file__ or "").resolve() != file:
        sys.exit(f"Python takes {module.__name__} for another module than {path}. Rename the file, or use `command`.")
    found = functools.reduce(getattr, (name or "run").split("."), module)
    if not callable(found):
        sys.exit(f"{name} is no function but of type {type(found).__name__}. Name one that runs it, or use `command`.")
    return found


def _arguments(function: Any, asked: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """A lone `input` goes first, whatever the function calls it. It gets the conversation if it asks for that."""
    is_graph = type(getattr(function, "__self__", None)).__module__.startswith("langgraph.")
    if is_graph and isinstance(asked["input"], str):
        return [{**asked["vars"], "messages": asked["messages"]}], {}
    names = list(inspect.signature(function).parameters)
    variables = dict(asked["vars"])
    named: dict[str, Any] = {key: asked[key] for key in ("history", "messages", "session") if key in names}
    if list(variables) == ["input"] and not (names[:1] and names[0] in named):
        return [variables["input"]], named
    if "input" not in names and "messages" in named:
        variables.pop("input", None)
    return [], {**named, **variables}


def _text(result: Any) -> str:
    """From text, from a framework's result, or else as JSON."""
    if result is None or isinstance(result, str):
        return result or ""
    if isinstance(result, dict):
        if "output" in result:
            return _text(result["output"])
        if isinstance(result.get("messages"), list) and result["messages"]:
            return _text(result["messages"][-1])
        if result.keys() >= {"role", "content"}:
            return _text(result["content"])
    for name in ("final_output", "output_text", "output", "text", "content"):
        value = getattr(result, name, callable)
        if isinstance(value, str) or not callable(value):
            return _text(value)
    return json.dumps(
        result,
        ensure_ascii=False,
        default=lambda value: value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value),
    )


async def _awaited(result: Any) -> Any:
    result = await result if inspect.isawaitable(result) else result
    return "".join([_text(piece) async for piece in result]) if inspect.isasyncgen(result) else result


def _answer(function: Any, asked: dict[str, Any], loop: asyncio.AbstractEventLoop) -> str:
    """What it leaves running is ended or waited for, so that its calls are not taken for the next sample's."""
    threads = set(threading.enumerate())
    (args, named) = _arguments(function, asked)
    result = function(*args, **named)
    if inspect.isawaitable(result) or inspect.isasyncgen(result):
        result = loop.run_until_complete(_awaited(result))  # one loop for all, since async clients are bound to theirs
        for task in (tasks := asyncio.all_tasks(loop)):
            task.cancel()
        if tasks:
            loop.run_until_complete(asyncio.wait(tasks, timeout=1))
    text = "".join(map(_text, result)) if inspect.isgenerator(result) else _text(result)
    for thread in set(threading.enumerate()) - threads:
        if type(thread) is threading.Timer or not getattr(
            getattr(thread, "_target", None), "__module__", "concurrent."
        ).startswith("concurrent."):
            thread.join(1 if thread.daemon else None)
    return text


def main() -> None:
    path, name, mark = sys.argv[1:]
    requests = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.argv[:] = [path]
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    function = _load(path, name)
    for line in requests:
        try:
            reply = {"output": _answer(function, asked, loop) if (asked := json.loads(line)) else ""}
        except Exception as error:
            traceback.print_exc()
            reply = {"error": f"{type(error).__name__}: {error}"}
        sys.stderr.flush()
        print(f"\n{mark}{json.dumps(reply)}", file=replies, flush=True)


if __name__ == "__main__":
    main()
