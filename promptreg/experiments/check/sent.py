"""The instructions and tools in an app's calls."""

import json
import re

from promptreg.core.case import Case
from promptreg.core.message import Message
from promptreg.core.trace import Trace
from promptreg.data import as_text
from promptreg.schema import App
from promptreg.targets.app.tape import masked


def instructions_of(trace: Trace, case: Case, app: App) -> list[list[str]]:
    """Each call's instructions and tools, with the case's own text as its variable, so that cases share them."""
    given = [*case.vars.items(), *(("input", turn) for turn in case.later_turns)]
    values = sorted(
        ((as_text(value), name) for name, value in given if as_text(value).strip()), key=lambda pair: -len(pair[0])
    )

    def general(message: Message) -> list[str]:
        text = message.text
        for value, name in values:
            if len(value) > 3 or message.role == "user":
                text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", f"{{{{ {name} }}}}", text)
        return [f"{message.role}:", *(f"  {line}" for line in masked(text, app.volatile).rstrip("\n").split("\n"))]

    sets: list[list[str]] = []
    for call in trace.steps[0].calls if trace.steps else []:
        messages, params = call.request.conversation, call.request.params
        # What comes before the question is the app's own: instructions and examples.
        asked = max((place for place, message in enumerate(messages) if message.role == "user"), default=len(messages))
        own = [
            message
            for message in messages[: asked + 1]
            if message.text not in (earlier.text for earlier in case.history)
        ]
        first_call = call is trace.steps[0].calls[0]
        shown = own if first_call else [message for message in own if message.role in ("system", "developer")]
        tools = [
            f"tool: {masked(json.dumps(tool, ensure_ascii=False), app.volatile)}" for tool in params.get("tools") or []
        ]
        lines = [*(line for message in shown for line in general(message)), *tools]
        if lines and not any(set(lines) <= set(earlier) for earlier in sets):
            sets.append(lines)
    return sets
