"""promptfoo's assertions on tool calls and on an agent's path, as checks of the trace."""

from typing import Any

from promptreg.promptfoo.importer.notes import LostError
from promptreg.promptfoo.importer.values import listed

WrittenCheck = dict[str, Any]  # a check as a case file has it


def _tool_name(matcher: Any) -> str:
    """Return the tool that a matcher names. A matcher is a name, or a mapping with a `name` or a `pattern`."""
    name = matcher
    if isinstance(matcher, dict):
        if matcher.get("type", "tool") != "tool":
            raise LostError("a trace here has only model calls and tool calls.")
        name = matcher.get("pattern") or matcher.get("name")
    if not isinstance(name, str) or "*" in name or "?" in name:
        raise LostError("a tool is named in full here, and not by a pattern.")
    return name


def _bounds(value: dict[str, Any]) -> WrittenCheck:
    return {key: value[key] for key in ("min", "max") if key in value}


def _tool_used(value: Any, is_inverse: bool) -> WrittenCheck:
    if isinstance(value, dict):
        return {"type": "tool-call", "value": _tool_name(value), "min": 1} | _bounds(value)
    calls = [{"type": "tool-call", "value": _tool_name(tool)} for tool in listed(value)]
    if len(calls) == 1:
        return calls[0]
    check: WrittenCheck = {"type": "assert-set", "assert": calls}
    if is_inverse and calls:  # `not-` means that none is used, so the set must pass as soon as one is
        check["threshold"] = 1 / len(calls)
    return check


def _tool_sequence(value: Any, is_inverse: bool) -> WrittenCheck:
    given = value if isinstance(value, dict) else {"steps": value}
    check: WrittenCheck = {"type": "tool-sequence", "value": [_tool_name(step) for step in listed(given.get("steps"))]}
    if given.get("mode") == "exact":
        check["config"] = {"mode": "exact"}
    return check


def _tool_arguments(value: Any, is_inverse: bool) -> WrittenCheck:
    given = value if isinstance(value, dict) else {}
    if "defaults" in given or "ignore" in given:
        raise LostError('its "defaults" and "ignore" have no counterpart.')
    call = {"name": _tool_name(value), "arguments": given.get("args", given.get("arguments"))}
    return {"type": "tool-call", "value": call, "config": {"arguments": given.get("mode", "partial")}}


def _step_count(value: Any, is_inverse: bool) -> WrittenCheck:
    if not isinstance(value, dict) or value.get("type") != "tool":
        raise LostError("it counts spans. `steps` counts model calls, and `tool-call` tool calls.")
    check: WrittenCheck = {"type": "tool-call"}
    if "name" in value or "pattern" in value:
        check["value"] = _tool_name(value)
    return check | _bounds(value)


def _goal(value: Any, is_inverse: bool) -> WrittenCheck:
    goal = value.get("goal") if isinstance(value, dict) else value
    rubric = f"Its steps and its answer achieve this goal: {goal}" if goal else goal  # an empty one is refused later
    return {"type": "llm-rubric", "value": rubric}


def _valid_calls(value: Any, is_inverse: bool) -> WrittenCheck:
    return {"type": "assert-set", "assert": [{"type": "tool-call"}, {"type": "valid-tool-calls"}]}


# Each function takes the assertion's value, and whether its type starts with `not-`. The caller adds the `not-`.
TOOL_CHECKS = {
    "trajectory:tool-used": _tool_used,
    "trajectory:tool-sequence": _tool_sequence,
    "trajectory:tool-args-match": _tool_arguments,
    "trajectory:step-count": _step_count,
    "trajectory:goal-success": _goal,
    "is-valid-openai-tools-call": _valid_calls,
}
