"""Checks on what an answer cost and how long it took."""

from msgspec import UNSET, structs

from promptreg.checks.amounts import value_or_range
from promptreg.checks.base import Context, Score, check, compared
from promptreg.core.errors import RejectedError
from promptreg.core.schema import Check
from promptreg.core.text import money
from promptreg.core.trace import totals


def _a_limit(check: Check) -> Check:
    """Prepare a check that takes a `max`. A `value`, which is all that a cell of a table can hold, means the same."""
    has_limit = check.max is not None or check.value is not UNSET
    if not has_limit or check.threshold is not None or check.min is not None:
        raise ValueError('takes its limit as "max": in seconds for latency, in the currency of the price for cost.')
    check = value_or_range(check)
    return check if check.value is UNSET else structs.replace(check, value=UNSET, max=check.value)


@check(_a_limit)
def cost(context: Context) -> Score:
    amount = totals(context.answers)["cost"]
    limit = context.check.max or 0
    if amount is None:
        raise RejectedError("the cost is not known. It needs a server that counts tokens, and a `price` for the model.")
    return compared(amount <= limit, f"costs {money(amount)}", f"at most {money(limit)}")


@check(_a_limit)
def latency(context: Context) -> Score:
    """The answers must come within `max` seconds. One from the cache counts with the time that it first took."""
    seconds = sum(answer.latency or 0 for answer in context.answers)
    limit = context.check.max or 0
    return compared(seconds <= limit, f"took {seconds:.3g} s", f"at most {limit:g} s")
