"""What an answer costs: by the config's `price`, or else by the table that comes with genai-prices."""

import contextlib
import functools
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from promptreg.core.errors import PromptregError
from promptreg.core.formats.identity import Identity
from promptreg.core.schema import Model, Price
from promptreg.core.trace import Answer
from promptreg.project.config import expand

Pricing = Callable[[Answer], float | None]
_TODAY = datetime.now(UTC)  # some prices follow the hour, and all of one run's must compare
_TOKENS_PRICED = 1e6  # a `price` is for a million tokens
_SEARCHES_PRICED = 1e3  # or for a thousand searches
_LOCAL_ADDRESS = r"\w+://(localhost|127\.0\.0\.1|\[::1])"
_AZURE_ADDRESS = r"\.azure\.com|/openai/deployments/"
_CLOSED_MODEL = (
    r"(?i)claude|gemini|grok-(?![12]\b)|^(ft:|chat)?gpt-(?!oss)|^o\d"  # nobody but its maker has the weights
)


class _PricedUsage(NamedTuple):
    """What an answer used, named as genai-prices does.

    The cache's tokens are part of the input, one-hour writes part of the writes, and reasoning part of the output.
    """

    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cache_write_1h_tokens: int
    output_tokens: int
    output_reasoning_tokens: int
    web_searches: int
    storage_searches: int


def pricing(model: Model, identity: Identity | None = None) -> Pricing:
    """Return a function that gives the cost of this model's answer, or None. No table prices a server of your own."""
    is_own_server = bool(identity and (identity.sha256 or identity.build))
    listed = None if is_own_server else _listed_as(model)

    def cost(answer: Answer) -> float | None:
        if answer.input_tokens is None and answer.output_tokens is None:
            return answer.cost
        amount = None
        if model.price:
            amount = _configured_cost(model.price, _usage_of(answer))
        elif listed:
            name, url = listed
            amount = _listed_cost(_names_to_look_up(name, url, answer.model), url, _usage_of(answer))
        return answer.cost if amount is None else round(amount, 9)

    return cost


def _usage_of(answer: Answer) -> _PricedUsage:
    """Return what an answer used, with no part greater than its whole."""
    extra = answer.extra_usage or {}
    sent = answer.input_tokens or 0
    written = answer.output_tokens or 0
    read = min(answer.cached_input_tokens or 0, sent)
    stored = min(answer.cache_write_tokens or 0, sent - read)
    return _PricedUsage(
        input_tokens=sent,
        cache_read_tokens=read,
        cache_write_tokens=stored,
        cache_write_1h_tokens=min(extra.get("cache_write_1h_tokens", 0), stored),
        output_tokens=written,
        output_reasoning_tokens=min(answer.reasoning_tokens or 0, written),
        web_searches=extra.get("web_searches", 0),
        storage_searches=extra.get("file_searches", 0),
    )


def _configured_cost(price: Price, usage: _PricedUsage) -> float:
    usual_cost = usage.input_tokens * price.input + usage.output_tokens * price.output
    one_hour_rate = 2 * price.input if price.cache_write_1h is None else price.cache_write_1h
    special = [
        (usage.cache_read_tokens, price.cached_input, price.input),
        (usage.cache_write_tokens - usage.cache_write_1h_tokens, price.cache_write, price.input),
        (usage.cache_write_1h_tokens, one_hour_rate, price.input),
        (usage.output_reasoning_tokens, price.reasoning, price.output),
    ]
    difference = sum(count * (rate - usual_rate) for count, rate, usual_rate in special if rate is not None)
    searches = usage.web_searches * price.web_search + usage.storage_searches * price.file_search
    return (usual_cost + difference) / _TOKENS_PRICED + searches / _SEARCHES_PRICED


def _listed_as(model: Model) -> tuple[str, str] | None:
    """Return the name and address to look up. An entry that names no model serves whichever an app asks for."""
    with contextlib.suppress(PromptregError):
        if model.provider in ("openai", "anthropic") and not model.model_file:
            return expand(model.model or ""), expand(model.base_url or "")
    return None


def _names_to_look_up(asked: str, url: str, served: str | None) -> tuple[str, ...]:
    """Return the names that the table may know a model by, the likelier first.

    A deployment on Azure has any name that its owner chose, and only the reply says which model it serves.
    """
    names = [served, asked] if re.search(_AZURE_ADDRESS, url) else [asked, served]
    return tuple(filter(None, names))


@functools.lru_cache(1024)
def _listed_cost(names: tuple[str, ...], url: str, usage: _PricedUsage) -> float | None:
    """Return the table's cost at the service with that address, or else at the maker of a closed model.

    An address that the table does not know may be a gateway, or may be anybody's server for an open model.
    """
    places: list[tuple[str, str | None]] = []
    for name in names:
        if not re.match(_LOCAL_ADDRESS, url):  # the table is slow to load, and has no such address
            places.append((name, url or None))
        if re.search(_CLOSED_MODEL, name):
            places.append((name, None))
    if not places:
        return None
    import genai_prices

    used = genai_prices.Usage(**usage._asdict())
    for name, address in places:
        with contextlib.suppress(LookupError, ValueError):
            found = genai_prices.calc_price(used, name, provider_api_url=address, genai_request_timestamp=_TODAY)
            return float(found.total_price)
    return None
