"""Checks on numbers in the answer, and on its length."""

import math
from typing import Any

from msgspec import UNSET, structs

from promptreg.checks.base import Context, Score, check, compared, threshold
from promptreg.checks.jsontext import MISSING, field_in_text
from promptreg.checks.numbers import numbers_in
from promptreg.core import text
from promptreg.core.data import as_text
from promptreg.core.schema import Check

_NUMBERS_SHOWN = 5  # so that a reason fits a table's cell
_ROUNDING_ULPS = 8  # the error that reading two decimals and subtracting them may leave


def _as_number(value: Any) -> float | None:
    if value is None or value is UNSET:
        return None
    try:
        return float(as_text(value))
    except ValueError:
        raise ValueError(f"takes plain numbers, such as 1299.5, not {text.quote(as_text(value))}.") from None


def value_or_range(check: Check) -> Check:
    """Prepare a check that takes one number, or `min` and `max`. Those two may also stand under `value`."""
    if isinstance(check.value, dict) and check.value.keys() <= {"min", "max"}:
        lowest = _as_number(check.value.get("min"))
        highest = _as_number(check.value.get("max"))
        check = structs.replace(check, value=UNSET, min=lowest, max=highest)
    value = _as_number(check.value)
    has_value = value is not None
    if has_value == has_range(check):
        raise ValueError('needs either a "value", or "min" or "max".')
    if check.min is not None and check.max is not None and check.min > check.max:
        raise ValueError('has a "min" above its "max". Swap them.')
    return structs.replace(check, value=value if has_value else UNSET)


def has_range(check: Check) -> bool:
    return check.min is not None or check.max is not None


def within(number: float, check: Check) -> bool:
    """True if the number lies between the check's `min` and `max`, of which either may be missing."""
    return (check.min is None or number >= check.min) and (check.max is None or number <= check.max)


def wanted(check: Check) -> str:
    """Return the check's number or range in words, such as "at least 2 and at most 5"."""
    bounds = {"": check.value, "at least ": check.min, "at most ": check.max}
    return " and ".join(f"{words}{bound:.15g}" for words, bound in bounds.items() if bound not in (None, UNSET))


def score_count(context: Context, count: int, found: str) -> Score:
    """Hold a count to the check's `value` or range. `found` says the count in words."""
    passed = within(count, context.check) and context.value in (None, count)
    return compared(passed, found, wanted(context.check))


@check(value_or_range, takes_reference=True)
def number(context: Context) -> Score:
    """One number in the answer must equal `value`, within `threshold`, or all must lie between `min` and `max`."""
    spec = context.check
    scope = field_in_text(context.output, spec.path) if spec.path else context.output
    numbers = [] if scope is MISSING else numbers_in(as_text(scope))
    if not numbers:
        return compared(False, "has no number", wanted(spec))
    if context.value is not None:
        margin = threshold(context, 0)
        rounding = _ROUNDING_ULPS * math.ulp(abs(context.value) + margin)
        passed = any(abs(amount - context.value) <= margin + rounding for amount in numbers)
    else:
        outside = [amount for amount in numbers if not within(amount, spec)]
        passed = not outside
        if outside:
            numbers = outside
    shown = ", ".join(f"{amount:.15g}" for amount in numbers[:_NUMBERS_SHOWN])
    return compared(passed, f"has {shown}", wanted(spec))


@check(value_or_range)
def word_count(context: Context) -> Score:
    words = text.word_count(context.output)
    return score_count(context, words, f"has {text.count(words, 'word')}")


@check(value_or_range)
def line_count(context: Context) -> Score:
    lines = len(text.filled_lines(context.output))
    return score_count(context, lines, f"has {text.count(lines, 'line')}")
