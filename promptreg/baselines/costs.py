"""What a blessed version would cost today."""

from msgspec import structs

from promptreg.baselines.outline import BaselineOutline
from promptreg.core.formats.identity import Identity
from promptreg.core.trace import Answer
from promptreg.project.prices import Pricing, pricing
from promptreg.project.project import Project


def blessed_pricing(project: Project, blessed: Identity) -> Pricing:
    """Return a function that prices an answer of the model that a baseline was blessed on."""
    if not project.config.has_model(blessed.name):
        return _no_price
    model = project.config.model(blessed.name)
    if model.provider != blessed.provider:
        return _no_price
    # The config's `price` is that of the model which the config names now, and prices no other.
    names_another_model = model.model and "${" not in model.model and model.model != blessed.model
    if names_another_model:
        model = structs.replace(model, model=blessed.model, price=None)
    return pricing(model, blessed)


def _no_price(answer: Answer) -> None:
    return None


def sample_cost(project: Project, baseline: BaselineOutline) -> float | None:
    """Return the cost of a baseline's mean sample at today's prices, or None if its tokens or price are unknown."""
    if not baseline.tokens:
        return None
    price = blessed_pricing(project, baseline.model)
    return price(structs.replace(baseline.tokens.answer, model=baseline.model.served))
