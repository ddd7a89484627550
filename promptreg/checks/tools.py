"""Checks on what a model or an agent did: its tool calls, and how many steps it took."""

from collections.abc import Sequence
from typing import Any

from msgspec import UNSET, structs

from promptreg.checks.amounts import value_or_range, wanted, within
from promptreg.checks.base import Context, Score, check, many_texts, share, threshold
from promptreg.checks.jsontext import same_json
from promptreg.checks.structure import matches, schema_fault, shown
from promptreg.core.message import ToolCall
from promptreg.errors import EvaluationError
from promptreg.schema import Check
from promptreg.text import count

_MODES = ("in_order", "exact", "any_order")


def _as_call(value: Any) -> dict[str, Any]:
    call = value if isinstance(value, dict) else {} if value is UNSET else {"name": value}
    if call.keys() - {"name", "arguments"} or not isinstance(call.get("arguments", {}), dict):
        raise ValueError('takes a tool\'s name as its "value", or {name: …, arguments: {…}}.')
    return call


def has_arguments(call: ToolCall, arguments: dict[str, Any]) -> bool:
    given = call.arguments if isinstance(call.arguments, dict) else {}
    return all(key in given and matches(given[key], value) for key, value in arguments.items())


def _holds(actual: Any, expected: Any) -> bool:
    """A mapping may have more keys, at any depth."""
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            key in actual and _holds(actual[key], expected[key]) for key in expected
        )
    if isinstance(expected, list):
        return isinstance(actual, list) and len(actual) == len(expected) and all(map(_holds, actual, expected))
    return same_json(actual, expected)


_COMPARISONS = {"partial": _holds, "exact": same_json}


def _is(call: ToolCall, expected: dict[str, Any], comparison: str | None = None) -> bool:
    arguments = expected.get("arguments", {})
    fits = _COMPARISONS[comparison](call.arguments, arguments) if comparison else has_arguments(call, arguments)
    return expected.get("name") in (None, call.name) and fits


def _one_call(check: Check) -> Check:
    if check.config.get("arguments") not in (None, *_COMPARISONS):
        raise ValueError(f"takes `config: {{arguments: …}}`, with one of {', '.join(_COMPARISONS)}.")
    return structs.replace(check, value=_as_call(check.value))


def _made(calls: Sequence[ToolCall]) -> str:
    return "calls " + (", ".join(f"{call.name}({shown(call.arguments)})" for call in calls) or "no tool")


def _named(expected: dict[str, Any]) -> str:
    return f"{expected.get('name') or 'any tool'}({shown(expected['arguments']) if expected.get('arguments') else '…'})"


@check(_one_call)
def tool_call(context: Context) -> Score:
    """With only a `max`, no call at all passes too. A plain chat's check without counts is of its one answer."""
    spec = context.check
    expected = context.value
    is_counted = spec.min is not None or spec.max is not None
    calls = context.tool_calls if context.is_agent or is_counted else context.answer.tool_calls
    times = sum(_is(call, expected, spec.config.get("arguments")) for call in calls)
    if within(times, spec) if is_counted else times:
        return Score(True, _made(calls))
    if is_counted:
        return Score(
            False,
            f"calls {_named(expected)} {count(times, 'time')}, expected {wanted(structs.replace(spec, value=UNSET))}",
        )
    return Score(False, _made(calls) + (f", expected {_named(expected)}" if expected.get("name") else ""))


def _sequence(check: Check) -> Check:
    if not isinstance(check.value, list) or (not check.value and check.config.get("mode") != "exact"):
        raise ValueError('takes a list of tools as its "value", such as [find_booking, set_seat].')
    if check.config.keys() - {"mode"} or check.config.get("mode", "in_order") not in _MODES:
        raise ValueError(f"takes `config: {{mode: …}}`, with one of {', '.join(_MODES)}.")
    return structs.replace(check, value=list(map(_as_call, check.value)))


@check(_sequence)
def tool_sequence(context: Context) -> Score:
    calls = context.tool_calls
    expected = context.value
    mode = context.check.config.get("mode", "in_order")
    if mode == "exact":
        passed = len(calls) == len(expected) and all(map(_is, calls, expected))
    elif mode == "in_order":
        remaining = iter(calls)
        passed = all(any(_is(call, step) for call in remaining) for step in expected)
    else:
        passed = _each_has_a_call(expected, calls)
    return Score(
        passed, _made(calls) + ("" if passed else f", expected {', '.join(map(_named, expected)) or 'none'} ({mode})")
    )


def _each_has_a_call(expected: list[dict[str, Any]], calls: list[ToolCall]) -> bool:
    """A call of its own. One that is taken already is given up if its owner can find another."""
    owners: dict[int, dict[str, Any]] = {}

    def place(step: dict[str, Any], tried: set[int]) -> bool:
        for index, call in enumerate(calls):
            if index not in tried and _is(call, step):
                tried.add(index)
                if index not in owners or place(owners[index], tried):
                    owners[index] = step
                    return True
        return False

    return all(place(step, set()) for step in expected)


@check(lambda check: many_texts(share(check)))
def tool_call_f1(context: Context) -> Score:
    """Of the tools' names, so that a tool too many costs as much as one too few."""
    expected = set(context.value)
    called = {call.name for call in context.tool_calls}
    score = 2 * len(expected & called) / (len(expected) + len(called))
    passed = score >= threshold(context, 1.0)
    return Score(
        passed, _made(context.tool_calls) + ("" if passed else f", expected {', '.join(context.value)}"), score
    )


@check()
def valid_tool_calls(context: Context) -> Score:
    for step in context.calls:
        schemas = tool_schemas(step.request.params.get("tools"))
        for call in step.answer.tool_calls:
            if call.name not in schemas:
                return Score(False, f"calls {call.name}, which it was not offered")
            try:
                fault = schema_fault(call.arguments, schemas[call.name])
            except ValueError as error:
                raise EvaluationError(f"the tool {call.name} {error}") from None
            if fault:
                return Score(False, f"calls {call.name}({shown(call.arguments)}), and {fault}")
    return Score(True, _made(context.tool_calls))


def tool_schemas(tools: Any) -> dict[str, Any]:
    """By name, however the protocol spells a tool."""
    bare = [tool.get("function") or tool.get("custom") or tool for tool in tools or [] if isinstance(tool, dict)]
    return {tool["name"]: tool.get("parameters") or tool.get("input_schema") for tool in bare if "name" in tool}


@check(value_or_range)
def steps(context: Context) -> Score:
    number = len(context.calls)
    passed = within(number, context.check) and context.value in (None, number)
    return Score(
        passed, f"takes {count(number, 'model call')}" + ("" if passed else f", expected {wanted(context.check)}")
    )
