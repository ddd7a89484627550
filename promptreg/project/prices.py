"""What tokens cost: by the config's `price`, or else by the table that comes with genai-prices."""

import contextlib
import functools
import re
from collections.abc import Callable
from datetime import UTC, datetime

from promptreg.core.trace import Answer
from promptreg.errors import PromptregError
from promptreg.project.config import expand
from promptreg.schema import Model, Price

Pricing = Callable[[Answer], float | None]
_TODAY = datetime.now(UTC)  # some prices follow the hour, and all of one run's must compare


def pricing(model: Model, *, own_weights: bool = False) -> Pricing:
    """The cost of an answer of this model, or None if that is not known. No table prices weights that you serve."""
    listed = None if own_weights else _listed_as(model)

    def cost(answer: Answer) -> float | None:
        amount: float | None = None
        if answer.input_tokens is not None or answer.output_tokens is not None:
            if model.price:
                amount = _as_configured(model.price, answer)
            elif listed:
                amount = _as_listed(listed[0] or answer.model or "", listed[1], _parts(answer))
        return answer.cost if amount is None else round(amount, 9)

    return cost


def _parts(answer: Answer) -> tuple[int, int, int, int, int]:
    """Input, read from the cache, written to it; output, reasoning. No part is more than its whole."""
    sent = answer.input_tokens or 0
    written = answer.output_tokens or 0
    read = min(answer.cached_input_tokens or 0, sent)
    stored = min(answer.cache_write_tokens or 0, sent - read)
    return sent, read, stored, written, min(answer.reasoning_tokens or 0, written)


def _as_configured(price: Price, answer: Answer) -> float:
    sent, read, stored, written, reasoning = _parts(answer)
    special = [
        (read, price.cached_input, price.input),
        (stored, price.cache_write, price.input),
        (reasoning, price.reasoning, price.output),
    ]
    extra = sum(tokens * (rate - usual) for tokens, rate, usual in special if rate is not None)
    return (sent * price.input + written * price.output + extra) / 1e6


def _listed_as(model: Model) -> tuple[str, str] | None:
    """The name and address to look up. An entry that names no model serves whichever an app asks for."""
    with contextlib.suppress(PromptregError):
        if model.provider in ("openai", "anthropic") and not model.model_file:
            return expand(model.model or ""), expand(model.base_url or "")
    return None


@functools.lru_cache(1024)
def _as_listed(name: str, url: str, parts: tuple[int, ...]) -> float | None:
    """By the service at that address; for a gateway, which the table does not know, by the model's maker."""
    is_local = re.match(r"\w+://(localhost|127\.0\.0\.1|\[::1])", url)
    if not name or (is_local and not re.search(r"\d|-", name)):  # an alias such as "local": the table is slow to load
        return None
    import genai_prices

    keys = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "output_reasoning_tokens")
    usage = genai_prices.Usage(**dict(zip(keys, parts, strict=True)))
    for address in dict.fromkeys([url or None, None]):
        with contextlib.suppress(LookupError, ValueError):
            found = genai_prices.calc_price(usage, name, provider_api_url=address, genai_request_timestamp=_TODAY)
            return float(found.total_price)
    return None
