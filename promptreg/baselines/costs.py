"""What a blessed version would cost today."""

from msgspec import structs

from promptreg.baselines.outline import Outline
from promptreg.formats.identity import Identity
from promptreg.project.prices import Pricing, pricing
from promptreg.project.project import Project


def blessed_pricing(project: Project, blessed: Identity) -> Pricing:
    """The config's `price` is that of the model which it names now, and prices no other."""
    if (
        not project.config.has_model(blessed.name)
        or (model := project.config.model(blessed.name)).provider != blessed.provider
    ):
        return lambda answer: None
    if model.model and "${" not in model.model and model.model != blessed.model:
        model = structs.replace(model, model=blessed.model, price=None)
    return pricing(model, own_weights=bool(blessed.sha256))


def sample_cost(project: Project, baseline: Outline) -> float | None:
    """Of its mean sample."""
    if not baseline.tokens:
        return None
    return blessed_pricing(project, baseline.model)(
        structs.replace(baseline.tokens.answer, model=baseline.model.served)
    )
