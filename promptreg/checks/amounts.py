"""Checks on numbers in the answer, and on its length."""

import re
import unicodedata
from typing import Any

from msgspec import UNSET, structs

from promptreg import text
from promptreg.checks.base import Context, Score, check, threshold
from promptreg.checks.jsontext import MISSING, field_in_text
from promptreg.data import as_text
from promptreg.schema import Check

# A dash is a minus only where no word or number precedes it, and digits inside a name (X1, i7) are no amount.
_NUMBER = re.compile(
    r"(?P<minus>(?<![A-Za-z0-9%])[-−][$€£¥]?)?(?<![A-Za-z0-9])"
    r"(?P<digits>\d{1,3}(?:['’]\d{3})+(?:\.\d+)?|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
    r"(?P<scale>[kK](?![A-Za-z])|[千万亿]| (?:thousand|million|billion)\b)?"
)
_SCALES = {"k": 1e3, "千": 1e3, "万": 1e4, "亿": 1e8, "thousand": 1e3, "million": 1e6, "billion": 1e9}


def numbers_in(answer: str) -> list[float]:
    """Reads 1,299.50, 1.299,50 and 12,5. One comma before three digits groups them; one point is a decimal point."""
    answer = unicodedata.normalize("NFKC", re.sub(r"(?<=\d)[\u00a0\u202f](?=\d{3})", "", answer).replace("，", " "))
    return [
        (-1 if match["minus"] else 1) * number * _SCALES.get((match["scale"] or "").strip().lower(), 1)
        for match in _NUMBER.finditer(re.sub(r"(?m)^\s*\d{1,2}[.)] +(?=\D)", "", answer))  # not a list's numbering
        for number in _read(re.sub("['’]", "", match["digits"]))
    ]


def _read(digits: str) -> list[float]:
    if re.fullmatch(r"\d*\.?\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?", digits):
        return [float(digits.replace(",", ""))]
    if re.fullmatch(r"\d+,\d+|\d{1,3}(\.\d{3})+(,\d+)?", digits):
        return [float(digits.replace(".", "").replace(",", "."))]
    return [float(part) for part in re.split("[.,]", digits)]  # a list, a date or a version


def _as_number(value: Any) -> float | None:
    try:
        return None if value is None or value is UNSET else float(as_text(value))
    except ValueError:
        raise ValueError(f"takes plain numbers, such as 1299.5, not {text.quote(as_text(value))}.") from None


def value_or_range(check: Check) -> Check:
    if isinstance(bounds := check.value, dict) and not bounds.keys() - {"min", "max"}:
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
    if not (numbers := [] if scope is MISSING else numbers_in(as_text(scope))):
        return Score(False, f"has no number, expected {wanted(spec)}")
    if context.value is not None:
        margin = threshold(context, 0)
        passed = any(abs(amount - context.value) <= margin + 1e-9 for amount in numbers)
    else:
        outside = [amount for amount in numbers if not within(amount, spec)]
        passed, numbers = not outside, outside or numbers
    shown = ", ".join(f"{amount:.15g}" for amount in numbers[:5])
    return Score(passed, f"has {shown}" + ("" if passed else f", expected {wanted(spec)}"))


@check(value_or_range)
def word_count(context: Context) -> Score:
    words = text.word_count(context.output)
    passed = within(words, context.check) and context.value in (None, words)
    return Score(passed, f"has {text.count(words, 'word')}" + ("" if passed else f", expected {wanted(context.check)}"))
