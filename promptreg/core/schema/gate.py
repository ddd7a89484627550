"""What users may write under `gate`, in the config, a prompt or a category."""

from typing import Annotated, NamedTuple

from msgspec import Meta, structs

from promptreg.core.schema.cases import Amount, Settings, Share


class Bounds(NamedTuple):
    """The settings of a gate that are never off, with their defaults."""

    false_alarm: float = 0.001
    tolerance: float = 0.1
    dissimilar_below: float = 0.75
    review_score_below: float = 0.6


class Gate(Settings, frozen=True):
    """When a run fails. A prompt's settings go over the config's, and a category's over both."""

    false_alarm: Annotated[float, Meta(gt=0, le=0.5)] | None = None
    tolerance: Share | None = None
    min_pass_rate: Share | None = None
    soft_pass_rate: Share | None = None
    max_flaky: Share | None = None
    min_stability: Share | None = None
    max_dissimilar: Share | None = None
    dissimilar_below: Share | None = None
    review_score_below: Share | None = None
    max_unsafe_rate: Share | None = None
    require_bless: bool | None = None
    max_cost_growth: Amount | None = None
    max_latency_growth: Amount | None = None

    def over(self, other: "Gate") -> "Gate":
        """The `other` gate, with every setting that this one gives on top."""
        given = {key: value for key, value in structs.asdict(self).items() if value is not None}
        return structs.replace(other, **given)

    @property
    def bounds(self) -> Bounds:
        """The settings that are never off, each at its default unless this gate gives it."""
        values = {key: getattr(self, key) for key in Bounds._fields}
        return Bounds(**{key: value for key, value in values.items() if value is not None})


DEFAULT_BOUNDS = Bounds()
DEFAULT_GATE = Gate(**DEFAULT_BOUNDS._asdict())
