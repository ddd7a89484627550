"""What tokens cost: by the config's `price`, or else by the table that comes with genai-prices."""

import contextlib
import functools
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from promptreg.core.errors import PromptregError
from promptreg.core.schema import Model, Price
from promptreg.core.trace import Answer
from promptreg.project.config import expand

Pricing = Callable[[Answer], float | None]
_TODAY = datetime.now(UTC)  # some prices follow the hour, and all of one run's must compare
_TOKENS_PRICED = 1e6  # a `price` is for a million tokens


class _TokenCounts(NamedTuple):
    """An answer's tokens, named as genai-prices does. Those of the cache are part of the input, reasoning of output."""

    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    output_reasoning_tokens: int


def pricing(model: Model, *, own_weights: bool = False) -> Pricing:
    """A function that gives the cost of this model's answer, or None. No table prices weights that you serve."""
    listed = None if own_weights else _listed_as(model)

    def cost(answer: Answer) -> float | None:
        if answer.input_tokens is None and answer.output_tokens is None:
            return answer.cost
        amount = None
        if model.price:
            amount = _configured_cost(model.price, _token_counts(answer))
        elif listed:
            name, url = listed
            amount = _listed_cost(name or answer.model or "", url, _token_counts(answer))
        return answer.cost if amount is None else round(amount, 9)

    return cost


def _token_counts(answer: Answer) -> _TokenCounts:
    """An answer's tokens, with no part greater than its whole."""
    sent = answer.input_tokens or 0
    written = answer.output_tokens or 0
    read = min(answer.cached_input_tokens or 0, sent)
    stored = min(answer.cache_write_tokens or 0, sent - read)
    reasoning = min(answer.reasoning_tokens or 0, written)
    return _TokenCounts(sent, read, stored, written, reasoning)


def _configured_cost(price: Price, tokens: _TokenCounts) -> float:
    usual_cost = tokens.input_tokens * price.input + tokens.output_tokens * price.output
    special = [
        (tokens.cache_read_tokens, price.cached_input, price.input),
        (tokens.cache_write_tokens, price.cache_write, price.input),
        (tokens.output_reasoning_tokens, price.reasoning, price.output),
    ]
    difference = sum(count * (rate - usual_rate) for count, rate, usual_rate in special if rate is not None)
    return (usual_cost + difference) / _TOKENS_PRICED


def _listed_as(model: Model) -> tuple[str, str] | None:
    """The name and address to look up. An entry that names no model serves whichever an app asks for."""
    with contextlib.suppress(PromptregError):
        if model.provider in ("openai", "anthropic") and not model.model_file:
            return expand(model.model or ""), expand(model.base_url or "")
    return None


@functools.lru_cache(1024)
def _listed_cost(name: str, url: str, tokens: _TokenCounts) -> float | None:
    """The table's cost at the service with that address. For a gateway that it does not know, at the model's maker."""
    is_local = re.match(r"\w+://(localhost|127\.0\.0\.1|\[::1])", url)
    is_alias = is_local and not re.search(r"\d|-", name)  # such as "local"
    if not name or is_alias:  # the table is slow to load, and would not have it
        return None
    import genai_prices

    usage = genai_prices.Usage(**tokens._asdict())
    addresses = [url, None] if url else [None]
    for address in addresses:
        with contextlib.suppress(LookupError, ValueError):
            found = genai_prices.calc_price(usage, name, provider_api_url=address, genai_request_timestamp=_TODAY)
            return float(found.total_price)
    return None
