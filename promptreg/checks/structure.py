"""Checks on JSON and on how the answer ended."""

import json
from typing import Any

from msgspec import UNSET, structs

from promptreg.checks.base import Context, Score, check, compared, one_text
from promptreg.checks.jsontext import MISSING, embedded, field_in_text, is_broken, parse_strict, same_json
from promptreg.checks.schemas import validator
from promptreg.core.data import as_text, plain
from promptreg.core.errors import EvaluationError
from promptreg.core.schema import Check
from promptreg.core.text import clip, quote


def shown(value: Any) -> str:
    """Return a value as JSON that is short enough for a reason."""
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
    """Return the first way in which a value breaks a JSON Schema. None if it fits, or there is no schema."""
    if not schema:
        return None
    errors = validator(json.dumps(schema)).iter_errors(value)
    error = next(errors, None)
    if error is None:
        return None
    return f"the JSON breaks the schema at {error.json_path}: {clip(error.message, 120)}"


@check(_optional_schema)
def is_json(context: Context) -> Score:
    value = parse_strict(context.output)
    if value is MISSING:
        is_wrapped = next(embedded(context.output), MISSING) is not MISSING
        if is_wrapped:
            return Score(False, "has other text around the JSON")
        return Score(False, f"is not JSON: {quote(context.output)}")
    fault = schema_fault(value, context.value)
    return Score(not fault, fault or "is JSON")


@check(_optional_schema)
def contains_json(context: Context) -> Score:
    faults = [schema_fault(value, context.value) for value in embedded(context.output)]
    if None in faults:
        return Score(True, "contains JSON")
    if faults:
        return Score(False, str(faults[-1]))
    return _not_found(context, "contains no JSON")


def _not_found(context: Context, reason: str) -> Score:
    """Return the failure of a search for JSON. If the answer has broken JSON, that is given as the reason instead."""
    if is_broken(context.output):
        return Score(False, f"the JSON is broken: {quote(context.output)}")
    return Score(False, reason)


def _with_path(check: Check) -> Check:
    if not check.path:
        raise ValueError('needs a "path", such as order.id. Add one.')
    return check


def matches(actual: Any, expected: Any) -> bool:
    """True if a value in the answer is the expected one.

    A number that was typed without quotes also matches the same digits as text. Expected text never matches a number.
    """
    if same_json(actual, expected):
        return True
    expects_number = isinstance(expected, int | float) and not isinstance(plain(expected), bool)
    return expects_number and isinstance(actual, str) and actual == as_text(expected)


@check(_with_path)
def json_field(context: Context) -> Score:
    path = str(context.check.path)
    expected = context.check.value
    actual = field_in_text(context.output, path)
    if actual is MISSING:
        return _not_found(context, f"has no JSON field {path}: {quote(context.output)}")
    if expected is UNSET or matches(actual, expected):
        return Score(True, f"{path} is {shown(actual)}")
    return Score(False, f"{path} is {shown(actual)}, expected {shown(expected)}")


@check(one_text)
def finish_reason(context: Context) -> Score:
    reason = context.answer.finish_reason
    if reason is None:
        raise EvaluationError("the model gave no finish reason.")
    passed = reason.lower() == context.value.lower()
    return compared(passed, f"finished with {quote(reason)}", quote(context.value))
