"""What a load test found, in sentences: where the server stops keeping up, and what the requests cost."""

from collections.abc import Sequence

from promptreg.formats.load import Level
from promptreg.text import count, listing, money


def milliseconds(seconds: float | None) -> str:
    return "–" if seconds is None else f"{seconds * 1000:,.0f} ms"


def _steady(levels: Sequence[Level]) -> list[Level]:
    """A level that ended before each worker had sent twice never ran at its concurrency for long."""
    return [level for level in levels if level.requests >= 2 * level.concurrency]


def knee(levels: Sequence[Level]) -> Level | None:
    """The level with the most throughput for the wait, unless that is the highest. Wait is workers over throughput."""
    steady = _steady(levels)
    best = max(steady, key=lambda level: level.requests_per_second**2 / level.concurrency, default=None)
    return best if best and best.requests_per_second and best is not steady[-1] else None


def _pace(level: Level) -> str:
    if not level.success_rate:
        return "no request succeeds"
    failing = f", and {1 - level.success_rate:.0%} of the requests fail" if level.success_rate <= 0.99 else ""
    rate = f"{level.requests_per_second:,.1f} requests a second"
    return f"the model answers {rate} with a p95 of {milliseconds(level.p95)}{failing}"


def _capacity(levels: Sequence[Level]) -> str:
    steady = _steady(levels)
    if not any(level.success_rate for level in levels):
        return ""
    bend = knee(levels)
    if bend:
        after = steady[steady.index(bend) + 1]
        lower = " or below" if bend is steady[0] and bend.concurrency > 1 else ""
        text = f"The knee is at concurrency {bend.concurrency}{lower}, where {_pace(bend)}."
        text += f" At {after.concurrency} {_pace(after)}."
    elif steady[1:]:
        text = f"There is no knee up to concurrency {steady[-1].concurrency}, where {_pace(steady[-1])}."
    else:
        only = (steady or levels)[0]
        text = f"At concurrency {only.concurrency} {_pace(only)}. Finding the knee takes two levels or more."
    short = [str(level.concurrency) for level in levels if level not in steady]
    if short:
        text += f" Too few requests were sent to judge concurrency {listing(short)}; raise `--requests`."
    return text


def _cost(levels: Sequence[Level]) -> str:
    answered = [level for level in levels if level.success_rate]
    answers = sum(round(level.requests * level.success_rate) for level in answered)
    if answered and all(level.cost is not None for level in answered):
        cost = sum(level.cost or 0 for level in answered)
        return f"The {count(answers, 'answer')} cost {money(cost)}, which is {money(1000 * cost / answers)} for 1,000."
    sent, written = (sum(getattr(level, key) or 0 for level in answered) for key in ("input_tokens", "output_tokens"))
    if sent or written:
        used = f"{sent:,} tokens in and {written:,} out"
        return f"The {count(answers, 'answer')} took {used}. Give the model a `price` to see what they cost."
    return "The cost is not known, since no tokens were counted." if answered else ""


def findings(levels: Sequence[Level]) -> list[str]:
    return [sentence for sentence in (_capacity(levels), _cost(levels)) if sentence]
