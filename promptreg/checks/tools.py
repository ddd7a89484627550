"""Checks on what a model or an agent did: its tool calls, and how many steps it took."""

from collections.abc import Sequence
from typing import Any

from msgspec import UNSET, structs

from promptreg.checks.amounts import has_range, score_count, value_or_range, wanted, within
from promptreg.checks.base import Context, Score, check, compared, many_texts_and_share, threshold
from promptreg.checks.jsontext import same_json
from promptreg.checks.structure import matches, schema_fault, shown
from promptreg.checks.written_calls import written_call
from promptreg.core.errors import EvaluationError
from promptreg.core.message import ToolCall
from promptreg.core.schema import Check
from promptreg.core.text import count
from promptreg.core.trace import Step

_MODES = ("in_order", "exact", "any_order")

ExpectedCall = dict[str, Any]  # a tool's `name` and some of its `arguments`, of which either may be missing


def _expected_call(value: Any) -> ExpectedCall:
    if value is UNSET:
        return {}
    if not isinstance(value, dict):
        return {"name": value}
    if value.keys() - {"name", "arguments"} or not isinstance(value.get("arguments", {}), dict):
        raise ValueError('takes a tool\'s name as its "value", or {name: …, arguments: {…}}.')
    return value


def has_arguments(call: ToolCall, arguments: dict[str, Any]) -> bool:
    """True if the call has each of these arguments. It may have others too."""
    given = call.arguments if isinstance(call.arguments, dict) else {}
    return all(key in given and matches(given[key], value) for key, value in arguments.items())


def _includes(actual: Any, expected: Any) -> bool:
    """True if two values are the same JSON, except that a mapping in `actual` may have more keys, at any depth."""
    if isinstance(expected, dict):
        if not isinstance(actual, dict):
            return False
        return all(key in actual and _includes(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return isinstance(actual, list) and len(actual) == len(expected) and all(map(_includes, actual, expected))
    return same_json(actual, expected)


_COMPARISONS = {"partial": _includes, "exact": same_json}  # the values of `config: {arguments: …}`


def _fits(call: ToolCall, expected: ExpectedCall, comparison: str | None = None) -> bool:
    if expected.get("name") not in (None, call.name):
        return False
    arguments = expected.get("arguments", {})
    if comparison:
        return _COMPARISONS[comparison](call.arguments, arguments)
    return has_arguments(call, arguments)


def _describe_calls(calls: Sequence[ToolCall], context: Context) -> str:
    made = ", ".join(f"{call.name}({shown(call.arguments)})" for call in calls) or "no tool"
    unread = unread_call(context.calls)
    if unread:
        return f"calls {made} (it wrote a call of {unread} as text, which the server did not read as a call)"
    return f"calls {made}"


def unread_call(model_calls: Sequence[Step]) -> str | None:
    """Return the name of an offered tool that one of these answers calls only in its text."""
    for model_call in model_calls:
        offered = tool_schemas(model_call.request.params.get("tools"))
        name = written_call(model_call.answer.output, map(str, offered))
        if name and not model_call.answer.all_calls:
            return name
    return None


def _describe_expected(expected: ExpectedCall) -> str:
    name = expected.get("name") or "any tool"
    arguments = shown(expected["arguments"]) if expected.get("arguments") else "…"
    return f"{name}({arguments})"


def _one_call(check: Check) -> Check:
    if check.config.get("arguments") not in (None, *_COMPARISONS):
        raise ValueError(f"takes `config: {{arguments: …}}`, with one of {', '.join(_COMPARISONS)}.")
    return structs.replace(check, value=_expected_call(check.value))


@check(_one_call)
def tool_call(context: Context) -> Score:
    """A tool must be called: at least once, or between `min` and `max` times. With only a `max`, never is enough.

    Without those two, a plain chat's check is about its one answer, and not about its earlier turns.
    """
    spec = context.check
    expected = context.value
    calls = context.tool_calls if context.is_agent or has_range(spec) else context.answer.all_calls
    times = len([call for call in calls if _fits(call, expected, spec.config.get("arguments"))])
    if has_range(spec):
        if within(times, spec):
            return Score(True, _describe_calls(calls, context))
        found = f"calls {_describe_expected(expected)} {count(times, 'time')}"
        return compared(False, found, wanted(structs.replace(spec, value=UNSET)))
    if not expected.get("name"):
        return Score(times > 0, _describe_calls(calls, context))
    return compared(times > 0, _describe_calls(calls, context), _describe_expected(expected))


def _sequence(check: Check) -> Check:
    mode = check.config.get("mode", "in_order")
    if not isinstance(check.value, list) or (not check.value and mode != "exact"):
        raise ValueError('takes a list of tools as its "value", such as [find_booking, set_seat].')
    if check.config.keys() - {"mode"} or mode not in _MODES:
        raise ValueError(f"takes `config: {{mode: …}}`, with one of {', '.join(_MODES)}.")
    return structs.replace(check, value=[_expected_call(item) for item in check.value])


@check(_sequence)
def tool_sequence(context: Context) -> Score:
    calls = context.tool_calls
    sequence = context.value
    mode = context.check.config.get("mode", "in_order")
    if mode == "exact":
        passed = len(calls) == len(sequence) and all(map(_fits, calls, sequence))
    elif mode == "in_order":
        passed = _occur_in_order(sequence, calls)
    else:
        passed = _each_has_a_call(sequence, calls)
    names = ", ".join(map(_describe_expected, sequence)) or "none"
    return compared(passed, _describe_calls(calls, context), f"{names} ({mode})")


def _occur_in_order(sequence: list[ExpectedCall], calls: list[ToolCall]) -> bool:
    """True if the expected calls were made in this order. Other calls may lie between them."""
    found = 0
    for call in calls:
        if found < len(sequence) and _fits(call, sequence[found]):
            found += 1
    return found == len(sequence)


def _each_has_a_call(sequence: list[ExpectedCall], calls: list[ToolCall]) -> bool:
    """True if each expected call fits a call of its own. A call that is taken is given up if its owner has another."""
    owners: dict[int, ExpectedCall] = {}

    def assign(expected: ExpectedCall, tried: set[int]) -> bool:
        for index, call in enumerate(calls):
            if index in tried or not _fits(call, expected):
                continue
            tried.add(index)
            if index not in owners or assign(owners[index], tried):
                owners[index] = expected
                return True
        return False

    return all(assign(expected, set()) for expected in sequence)


@check(many_texts_and_share)
def tool_call_f1(context: Context) -> Score:
    """The score is the F1 of the tools' names, so that a tool too many costs as much as one too few."""
    expected = set(context.value)
    called = {call.name for call in context.tool_calls}
    f1 = 2 * len(expected & called) / (len(expected) + len(called))
    found = _describe_calls(context.tool_calls, context)
    score = compared(f1 >= threshold(context, 1.0), found, ", ".join(context.value))
    return structs.replace(score, score=f1)


@check()
def valid_tool_calls(context: Context) -> Score:
    """Each tool call must name a tool that was offered, with arguments that fit its schema.

    The service's built-in tools are its own to check.
    """
    for model_call in context.calls:
        schemas = tool_schemas(model_call.request.params.get("tools"))
        for call in model_call.answer.tool_calls:
            if call.built_in:
                continue
            if call.name not in schemas:
                return Score(False, f"calls {call.name}, which it was not offered")
            try:
                fault = schema_fault(call.arguments, schemas[call.name])
            except ValueError as error:
                raise EvaluationError(f"the tool {call.name} {error}") from None
            if fault:
                return Score(False, f"calls {call.name}({shown(call.arguments)}), and {fault}")
    return Score(True, _describe_calls(context.tool_calls, context))


def tool_schemas(tools: Any) -> dict[str, Any]:
    """Return the schema of each tool's arguments by the tool's name, however the protocol spells a tool."""
    schemas = {}
    for tool in tools or []:
        if not isinstance(tool, dict):
            continue
        definition = tool.get("function") or tool.get("custom") or tool
        if "name" in definition:
            schemas[definition["name"]] = definition.get("parameters") or definition.get("input_schema")
    return schemas


@check(value_or_range)
def steps(context: Context) -> Score:
    number = len(context.calls)
    return score_count(context, number, f"takes {count(number, 'model call')}")
