"""Checks on numbers in the answer, and on its length."""

import math
from typing import Any

from msgspec import UNSET, structs

from promptreg import text
from promptreg.checks.base import Context, Score, check, threshold
from promptreg.checks.jsontext import MISSING, field_in_text
from promptreg.checks.numbers import numbers_in
from promptreg.data import as_text
from promptreg.schema import Check


def _as_number(value: Any) -> float | None:
    try:
        return None if value is None or value is UNSET else float(as_text(value))
    except ValueError:
        raise ValueError(f"takes plain numbers, such as 1299.5, not {text.quote(as_text(value))}.") from None


def value_or_range(check: Check) -> Check:
    bounds = check.value
    if isinstance(bounds, dict) and not bounds.keys() - {"min", "max"}:
        check = structs.replace(
            check, value=UNSET, min=_as_number(bounds.get("min")), max=_as_number(bounds.get("max"))
        )
    value = _as_number(check.value)
    if (value is None) == (check.min is None and check.max is None):
        raise ValueError('needs either a "value", or "min" or "max".')
    if check.min is not None and check.max is not None and check.min > check.max:
        raise ValueError('has a "min" above its "max". Swap them.')
    return structs.replace(check, value=UNSET if value is None else value)


def within(number: float, check: Check) -> bool:
    return (check.min is None or number >= check.min) and (check.max is None or number <= check.max)


def wanted(check: Check) -> str:
    bounds = {"": check.value, "at least ": check.min, "at most ": check.max}
    return " and ".join(f"{words}{bound:.15g}" for words, bound in bounds.items() if bound not in (None, UNSET))


@check(value_or_range, takes_reference=True)
def number(context: Context) -> Score:
    """One number must equal `value`, within `threshold`; or all must lie between `min` and `max`."""
    spec = context.check
    scope = field_in_text(context.output, spec.path) if spec.path else context.output
    numbers = [] if scope is MISSING else numbers_in(as_text(scope))
    if not numbers:
        return Score(False, f"has no number, expected {wanted(spec)}")
    if context.value is not None:
        margin = threshold(context, 0)
        rounding = 8 * math.ulp(abs(context.value) + margin)
        passed = any(abs(amount - context.value) <= margin + rounding for amount in numbers)
    else:
        outside = [amount for amount in numbers if not within(amount, spec)]
        passed = not outside
        numbers = outside or numbers
    shown = ", ".join(f"{amount:.15g}" for amount in numbers[:5])
    return Score(passed, f"has {shown}" + ("" if passed else f", expected {wanted(spec)}"))


@check(value_or_range)
def word_count(context: Context) -> Score:
    words = text.word_count(context.output)
    passed = within(words, context.check) and context.value in (None, words)
    return Score(passed, f"has {text.count(words, 'word')}" + ("" if passed else f", expected {wanted(context.check)}"))
