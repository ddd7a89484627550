"""Checks on JSON and on how the answer ended."""

import json
from typing import Any

from msgspec import UNSET, structs

from promptreg.checks.base import Context, Score, check, one_text
from promptreg.checks.jsontext import MISSING, embedded, field_in_text, is_broken, parse_strict, same_json
from promptreg.checks.schemas import validator
from promptreg.data import as_text, plain
from promptreg.errors import EvaluationError
from promptreg.schema import Check
from promptreg.text import clip, quote


def shown(value: Any) -> str:
    return clip(json.dumps(plain(value), ensure_ascii=False), 60)


def _optional_schema(check: Check) -> Check:
    if check.value is UNSET or check.value is None:
        return structs.replace(check, value=UNSET)
    schema = parse_strict(check.value) if isinstance(check.value, str) else plain(check.value)
    if not isinstance(schema, dict):
        raise ValueError('takes a JSON Schema as its "value", or none.')
    validator(json.dumps(schema))
    return structs.replace(check, value=schema)


def schema_fault(value: Any, schema: Any) -> str | None:
    error = schema and next(validator(json.dumps(schema)).iter_errors(value), None)
    return f"the JSON breaks the schema at {error.json_path}: {clip(error.message, 120)}" if error else None


@check(_optional_schema)
def is_json(context: Context) -> Score:
    value = parse_strict(context.output)
    if value is MISSING:
        wrapped = next(embedded(context.output), MISSING) is not MISSING
        return Score(False, "has other text around the JSON" if wrapped else f"is not JSON: {quote(context.output)}")
    fault = schema_fault(value, context.value)
    return Score(not fault, fault or "is JSON")


@check(_optional_schema)
def contains_json(context: Context) -> Score:
    faults = [schema_fault(value, context.value) for value in embedded(context.output)]
    if None in faults:
        return Score(True, "contains JSON")
    return Score(False, str(faults[-1]) if faults else _broken(context) or "contains no JSON")


def _broken(context: Context) -> str | None:
    return f"the JSON is broken: {quote(context.output)}" if is_broken(context.output) else None


def _with_path(check: Check) -> Check:
    if not check.path:
        raise ValueError('needs a "path", such as order.id. Add one.')
    return check


def matches(actual: Any, expected: Any) -> bool:
    """A number typed without quotes also matches the same digits as text; text never matches a number."""
    unquoted = isinstance(actual, str) and isinstance(expected, int | float) and not isinstance(plain(expected), bool)
    return same_json(actual, expected) or (unquoted and actual == as_text(expected))


@check(_with_path)
def json_field(context: Context) -> Score:
    path = str(context.check.path)
    expected = context.check.value
    actual = field_in_text(context.output, path)
    if actual is MISSING:
        return Score(False, _broken(context) or f"has no JSON field {path}: {quote(context.output)}")
    if expected is UNSET or matches(actual, expected):
        return Score(True, f"{path} is {shown(actual)}")
    return Score(False, f"{path} is {shown(actual)}, expected {shown(expected)}")


@check(one_text)
def finish_reason(context: Context) -> Score:
    reason = context.answer.finish_reason
    if reason is None:
        raise EvaluationError("the model gave no finish reason.")
    passed = reason.lower() == context.value.lower()
    return Score(passed, f"finished with {quote(reason)}" + ("" if passed else f", expected {quote(context.value)}"))
