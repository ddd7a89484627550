"""Calling an app's function with one turn of a case, and finding the answer in what it returns."""

from __future__ import annotations

import asyncio
import inspect
import json
import sys
import threading
from typing import Any, Optional

_TEXT_ATTRIBUTES = ("final_output", "output_text", "output", "text", "content")  # of the common SDKs' results
_LEFTOVER_SECONDS = 1  # how long to wait for an app's cancelled tasks and daemon threads


def call_app(function: Any, turn: dict[str, Any], loop: asyncio.AbstractEventLoop) -> str:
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
