"""What a blessed version would cost today."""

from msgspec import structs

from promptreg.baselines.outline import Outline
from promptreg.project.prices import pricing
from promptreg.project.project import Project


def sample_cost(project: Project, baseline: Outline) -> float | None:
    """Of its mean sample. The config's `price` is that of the model which it names now, and prices no other."""
    blessed = baseline.model
    if not baseline.tokens or not project.config.has_model(blessed.name):
        return None
    model = project.config.model(blessed.name)
    if model.provider != blessed.provider:
        return None
    if model.model and "${" not in model.model and model.model != blessed.model:
        model = structs.replace(model, model=blessed.model, price=None)
    cost_of = pricing(model, own_weights=bool(blessed.sha256))
    return cost_of(structs.replace(baseline.tokens.answer, model=blessed.served))
