"""What every report says of calls, tokens and money, in the same words."""

from collections.abc import Iterable

from promptreg.core.formats.run import Effort, Run, Spending
from promptreg.core.text import count, money

_MINUTE = 60
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR


def spending(run: Run | Effort) -> str:
    """The calls, tokens, money and time that a run took, and the base that it was compared with."""
    parts = [_calls(run)]
    tokens_in = sum(usage.input_tokens for usage in run.usage)
    tokens_out = sum(usage.output_tokens for usage in run.usage)
    if tokens_in or tokens_out:
        parts.append(f"{tokens_in:,} tokens in, {tokens_out:,} out")
    costs = [usage.cost for usage in run.usage if usage.cost is not None]
    if costs:
        partly = " (of the models with a price)" if len(costs) < len(run.usage) else ""
        parts.append(f"cost {money(sum(costs))}{partly}")
    parts.append(f"{run.seconds:.1f} s")
    if isinstance(run, Run) and run.base:
        parts.append(f"base {run.base[:10]}")
    return " · ".join(parts)


def _calls(run: Run | Effort) -> str:
    calls = count(run.calls, "call")
    if not run.cached:
        return calls
    age = "" if run.cache_age is None else f", up to {_duration(run.cache_age)} old"
    return f"{calls} ({run.cached:,} more from the cache{age})"


def _duration(seconds: int) -> str:
    """A time in the largest unit of which it has two."""
    if seconds >= 2 * _DAY:
        return count(round(seconds / _DAY), "day")
    if seconds >= 2 * _HOUR:
        return count(round(seconds / _HOUR), "hour")
    return count(max(1, round(seconds / _MINUTE)), "minute")


def sample_cost(spending: Spending) -> str:
    """A sentence on the tokens and cost of one sample, before and after the edit."""
    sides = [side for side in (spending.before, spending.after) if side]
    tokens_in = _before_and_after(f"{side.input_tokens:,}" for side in sides)
    tokens_out = _before_and_after(f"{side.output_tokens:,}" for side in sides)
    text = f"A sample takes {tokens_in} tokens in and {tokens_out} out"
    costs = [money(side.cost) for side in sides if side.cost is not None]
    if len(costs) == len(sides):
        text += f", and costs {_before_and_after(costs)}"
    return f"{text}."


def _before_and_after(figures: Iterable[str]) -> str:
    """Two figures with an arrow between them, or one if they are the same."""
    return " → ".join(dict.fromkeys(figures))
