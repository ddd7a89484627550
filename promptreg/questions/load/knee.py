"""What a load test found, in sentences: where the server stops keeping up, and what the requests cost."""

from collections.abc import Sequence

from promptreg.core.formats.load import Level
from promptreg.core.text import count, listing, money


def milliseconds(seconds: float | None) -> str:
    return "–" if seconds is None else f"{seconds * 1000:,.0f} ms"


def findings(levels: Sequence[Level]) -> list[str]:
    """A paragraph on the server's capacity and one on the cost, if any request succeeded."""
    answered = [level for level in levels if level.success_rate]
    if not answered:
        return []
    return [_capacity(levels) + _too_short(levels), _cost(answered)]


def knee(levels: Sequence[Level]) -> Level | None:
    """The level beyond which more concurrency buys more wait than throughput. The highest level is no knee."""
    steady = _steady(levels)
    if not steady:
        return None
    best = max(steady, key=_throughput_for_the_wait)
    if not best.requests_per_second or best is steady[-1]:
        return None
    return best


def _throughput_for_the_wait(level: Level) -> float:
    """Throughput divided by the wait for an answer. That wait is concurrency over throughput, hence the square."""
    return level.requests_per_second**2 / level.concurrency


def _steady(levels: Sequence[Level]) -> list[Level]:
    """The levels that sent at least twice their concurrency. A shorter one never ran at its concurrency for long."""
    return [level for level in levels if level.requests >= 2 * level.concurrency]


def _capacity(levels: Sequence[Level]) -> str:
    steady = _steady(levels)
    at_knee = knee(levels)
    if at_knee:
        beyond = steady[steady.index(at_knee) + 1]
        may_be_lower = at_knee is steady[0] and at_knee.concurrency > 1
        where = f"{at_knee.concurrency} or below" if may_be_lower else f"{at_knee.concurrency}"
        return f"The knee is at concurrency {where}, where {_pace(at_knee)}. At {beyond.concurrency} {_pace(beyond)}."
    if len(steady) > 1:
        return f"There is no knee up to concurrency {steady[-1].concurrency}, where {_pace(steady[-1])}."
    only = steady[0] if steady else levels[0]
    return f"At concurrency {only.concurrency} {_pace(only)}. Finding the knee takes two levels or more."


def _too_short(levels: Sequence[Level]) -> str:
    steady = _steady(levels)
    short = [str(level.concurrency) for level in levels if level not in steady]
    if not short:
        return ""
    return f" Too few requests were sent to judge concurrency {listing(short)}; raise `--requests`."


def _pace(level: Level) -> str:
    if not level.success_rate:
        return "no request succeeds"
    rate = f"{level.requests_per_second:,.1f} requests a second"
    text = f"the model answers {rate} with a p95 of {milliseconds(level.p95)}"
    if level.success_rate <= 0.99:  # the share is shown in whole percent
        text += f", and {1 - level.success_rate:.0%} of the requests fail"
    return text


def _cost(levels: Sequence[Level]) -> str:
    answers = sum(round(level.requests * level.success_rate) for level in levels)
    if all(level.cost is not None for level in levels):
        cost = sum(level.cost or 0 for level in levels)
        return f"The {count(answers, 'answer')} cost {money(cost)}, which is {money(1000 * cost / answers)} for 1,000."
    tokens_in = sum(level.input_tokens or 0 for level in levels)
    tokens_out = sum(level.output_tokens or 0 for level in levels)
    if tokens_in or tokens_out:
        used = f"{tokens_in:,} tokens in and {tokens_out:,} out"
        return f"The {count(answers, 'answer')} took {used}. Give the model a `price` to see what they cost."
    return "The cost is not known, since no tokens were counted."
