"""The instructions and tools in an app's calls, without what differs from case to case and from sample to sample."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from promptreg.core.app_calls import Relayed
from promptreg.core.case import Case
from promptreg.core.data import as_text
from promptreg.core.message import Message
from promptreg.core.redact import scrubbed
from promptreg.core.schema import App
from promptreg.core.trace import Step, Trace
from promptreg.targets.app.masks import masked

AskedModels = Mapping[str, str]  # each model that an app names in its calls, with the one that is sent for it

_LEAST_QUOTED = 12  # a shorter answer may stand in the app's own text by chance
_LEAST_IN_INSTRUCTIONS = 4  # so may a shorter value of a variable


def instructions_of(trace: Trace, case: Case, app: App) -> list[list[str]]:
    """Return the app's own text in each call of its first turn, as lines.

    Calls may run in parallel, so nothing here depends on which came first.
    """
    variables = _variables_by_value(case)
    history = {message.text for message in case.history}
    calls = trace.steps[0].calls if trace.steps else []
    found: set[tuple[str, ...]] = set()
    earlier: set[str] = set()  # what the model and the tools have said so far
    for call in calls:
        messages = call.request.conversation
        earlier |= {message.text for message in messages if message.tool_call_id}
        names = {text: "earlier" for text in earlier if len(text) >= _LEAST_QUOTED} | variables
        own = [message for message in messages if _is_own(message, earlier) and message.text not in history]
        lines: list[str] = []
        for message_lines in dict.fromkeys(_with_placeholders(message, names, app) for message in own):
            lines += message_lines
        for tool in call.request.params.get("tools") or []:
            lines.append(f"tool: {masked(json.dumps(tool, ensure_ascii=False), app.volatile)}")
        found.add(tuple(scrubbed(lines)))
        earlier |= set(_quotable(call))
    return sorted(list(lines) for lines in found if lines and not any(set(lines) < set(other) for other in found))


def models_asked_for(trace: Trace) -> AskedModels:
    models = {}
    for call in trace.calls:
        request = call.request
        asked = str(request.params.get("model") or "")
        if asked:
            replacement = request.sent_model if isinstance(request, Relayed) else None
            models[asked] = replacement or asked
    return dict(sorted(models.items()))


def _variables_by_value(case: Case) -> dict[str, str]:
    """Return the name of the variable that each text of a case belongs to."""
    given = [*case.vars.items(), *(("input", turn) for turn in case.later_turns)]
    names: dict[str, str] = {}
    for name, value in given:
        texts = [as_text(value).strip(), *_texts_in(value)]
        names |= {text: name for text in texts if text}
    return names


def _is_own(message: Message, earlier: set[str]) -> bool:
    """True for a message that the app wrote, and that is neither the model's move nor a tool's result."""
    is_replayed_answer = message.role == "assistant" and message.text in earlier
    return not (message.tool_calls or message.tool_call_id or is_replayed_answer)


def _quotable(call: Step) -> Iterator[str]:
    """Yield all that a later request may quote: the answer, the fields of one in JSON, and the arguments for tools."""
    answer = call.answer
    yield answer.output
    yield answer.output.strip()
    yield from _texts_in([tool.arguments for tool in answer.tool_calls])
    with contextlib.suppress(ValueError, RecursionError):
        yield from _texts_in(json.loads(answer.output))


def _texts_in(value: Any) -> Iterator[str]:
    """Yield the texts at any depth of a value, but for the roles and types of messages."""
    if isinstance(value, dict):
        yield from _texts_in([item for key, item in value.items() if key not in ("role", "type")])
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
    elif as_text(value).strip():
        yield as_text(value).strip()


def _with_placeholders(message: Message, names: dict[str, str], app: App) -> tuple[str, ...]:
    """Return a message's lines with each of the named texts as `{{ name }}`, so that cases share them."""
    text = message.text
    values = [value for value in names if len(value) >= _LEAST_IN_INSTRUCTIONS or message.role == "user"]
    if values:
        longest_first = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
        text = re.sub(rf"(?<!\w)(?:{longest_first})(?!\w)", lambda match: "{{ " + names[match[0]] + " }}", text)
    lines = masked(text, app.volatile).rstrip("\n").split("\n")
    return (f"{message.role}:", *(f"  {line}" for line in lines))
