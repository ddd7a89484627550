"""The instructions and tools in an app's calls, without what differs from case to case and from sample to sample."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from promptreg.core.case import Case
from promptreg.core.message import Message
from promptreg.core.trace import Step, Trace
from promptreg.data import as_text
from promptreg.schema import App
from promptreg.targets.app.tape import masked

_LEAST_QUOTED = 12  # a shorter answer may stand in the app's own text by chance


def instructions_of(trace: Trace, case: Case, app: App) -> list[list[str]]:
    """A set of lines for each call. Calls may run in parallel, so nothing here depends on which came first."""
    given = [*case.vars.items(), *(("input", turn) for turn in case.later_turns)]
    names = {text: name for name, value in given for text in (as_text(value).strip(), *_texts(value)) if text}
    told = {message.text for message in case.history}
    sets = set[tuple[str, ...]]()
    earlier: set[str] = set()
    for call in trace.steps[0].calls if trace.steps else []:
        messages = call.request.conversation
        earlier |= {message.text for message in messages if message.tool_call_id}
        quoted = {text: "earlier" for text in earlier if len(text) >= _LEAST_QUOTED}
        own = [message for message in messages if _is_own(message, earlier) and message.text not in told]
        distinct = dict.fromkeys(tuple(_general(message, quoted | names, app)) for message in own)
        lines = [line for message in distinct for line in message]
        tools = (json.dumps(tool, ensure_ascii=False) for tool in call.request.params.get("tools") or [])
        sets.add((*lines, *(f"tool: {masked(tool, app.volatile)}" for tool in tools)))
        earlier |= set(_answered(call))
    return sorted(list(lines) for lines in sets if lines and not any(set(lines) < set(other) for other in sets))


def _is_own(message: Message, earlier: set[str]) -> bool:
    """Neither the model's move nor a tool's result."""
    return not (message.tool_calls or message.tool_call_id or (message.role == "assistant" and message.text in earlier))


def _answered(call: Step) -> Iterator[str]:
    """All that a later request may quote: the answer, the fields of one in JSON, and the arguments for tools."""
    yield from (call.answer.output, call.answer.output.strip())
    yield from _texts([tool.arguments for tool in call.answer.tool_calls])
    with contextlib.suppress(ValueError, RecursionError):
        yield from _texts(json.loads(call.answer.output))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in ("role", "type")]
    if isinstance(value, list):
        yield from (text for item in value for text in _texts(item))
    elif text := as_text(value).strip():
        yield text


def _general(message: Message, names: dict[str, str], app: App) -> list[str]:
    """With each of those texts as its variable, so that cases share the lines."""
    text = message.text
    wanted = sorted((value for value in names if len(value) > 3 or message.role == "user"), key=len, reverse=True)
    if wanted:
        pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, wanted))})(?!\w)"
        text = re.sub(pattern, lambda match: f"{{{{ {names[match[0]]} }}}}", text)
    return [f"{message.role}:", *(f"  {line}" for line in masked(text, app.volatile).rstrip("\n").split("\n"))]
