"""promptfoo's assertions on tool calls and on an agent's path, as checks of the trace."""

from typing import Any

from promptreg.authoring.promptfoo.source import LostError, listed

Converted = dict[str, Any]


def _name(matcher: Any) -> str:
    name = matcher.get("pattern") or matcher.get("name") if isinstance(matcher, dict) else matcher
    if isinstance(matcher, dict) and matcher.get("type", "tool") != "tool":
        raise LostError("a trace here has only model calls and tool calls.")
    if not isinstance(name, str) or "*" in name or "?" in name:
        raise LostError("a tool is named in full here, and not by a pattern.")
    return name


def _bounds(value: Any) -> Converted:
    return {key: value[key] for key in ("min", "max") if isinstance(value, dict) and key in value}


def _tool_used(value: Any, is_inverse: bool) -> Converted:
    """Turned round, a list means that none of them is used."""
    if isinstance(value, dict):
        return {"type": "tool-call", "value": _name(value), "min": 1} | _bounds(value)
    calls = [{"type": "tool-call", "value": _name(tool)} for tool in listed(value)]
    if len(calls) == 1:
        return calls[0]
    return {"type": "assert-set", "assert": calls} | ({"threshold": 1 / len(calls)} if is_inverse and calls else {})


def _tool_sequence(value: Any, is_inverse: bool) -> Converted:
    steps, mode = (value.get("steps"), value.get("mode")) if isinstance(value, dict) else (value, None)
    exact = {"config": {"mode": "exact"}} if mode == "exact" else {}
    return {"type": "tool-sequence", "value": list(map(_name, listed(steps))), **exact}


def _tool_arguments(value: Any, is_inverse: bool) -> Converted:
    given = value if isinstance(value, dict) else {}
    if given.keys() & {"defaults", "ignore"}:
        raise LostError('its "defaults" and "ignore" have no counterpart.')
    call = {"name": _name(value), "arguments": given.get("args", given.get("arguments"))}
    return {"type": "tool-call", "value": call, "config": {"arguments": given.get("mode", "partial")}}


def _step_count(value: Any, is_inverse: bool) -> Converted:
    if not isinstance(value, dict) or value.get("type") != "tool":
        raise LostError("it counts spans. `steps` counts model calls, and `tool-call` tool calls.")
    named = {"value": _name(value)} if value.keys() & {"name", "pattern"} else {}
    return {"type": "tool-call", **named, **_bounds(value)}


def _goal(value: Any, is_inverse: bool) -> Converted:
    goal = value.get("goal") if isinstance(value, dict) else value
    return {"type": "llm-rubric", "value": goal and f"Its steps and its answer achieve this goal: {goal}"}


def _valid_calls(value: Any, is_inverse: bool) -> Converted:
    return {"type": "assert-set", "assert": [{"type": "tool-call"}, {"type": "valid-tool-calls"}]}


TOOL_CHECKS = {
    "trajectory:tool-used": _tool_used,
    "trajectory:tool-sequence": _tool_sequence,
    "trajectory:tool-args-match": _tool_arguments,
    "trajectory:step-count": _step_count,
    "trajectory:goal-success": _goal,
    "is-valid-openai-tools-call": _valid_calls,
}
