"""Checks on what an answer cost and how long it took."""

from msgspec import UNSET, structs

from promptreg.checks.amounts import value_or_range
from promptreg.checks.base import Context, Score, check
from promptreg.core.trace import totals
from promptreg.errors import RejectedError
from promptreg.schema import Check
from promptreg.text import money


def _a_limit(check: Check) -> Check:
    """A `value`, which is all that a cell of a table can hold, is the `max`."""
    if check.threshold is not None or check.min is not None or (check.max is None and check.value is UNSET):
        raise ValueError('takes its limit as "max": in seconds for latency, in the currency of the price for cost.')
    check = value_or_range(check)
    return check if check.value is UNSET else structs.replace(check, value=UNSET, max=check.value)


@check(_a_limit)
def cost(context: Context) -> Score:
    amount = totals(context.answers)["cost"]
    limit = context.check.max or 0
    if amount is None:
        raise RejectedError("the cost is not known. It needs a server that counts tokens, and a `price` for the model.")
    return Score(amount <= limit, f"costs {money(amount)}" + (f", expected at most {money(limit)}" * (amount > limit)))


@check(_a_limit)
def latency(context: Context) -> Score:
    """An answer from the cache counts with the time that it took when it was given."""
    seconds = sum(answer.latency or 0 for answer in context.answers)
    limit = context.check.max or 0
    return Score(seconds <= limit, f"took {seconds:.3g} s" + (f", expected at most {limit:g} s" * (seconds > limit)))
