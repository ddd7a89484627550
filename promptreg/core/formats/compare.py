"""What `compare --json` writes. Every name in it is public."""

from typing import Literal

from msgspec import Struct

from promptreg.core.formats.identity import Identity
from promptreg.core.formats.run import Effort

COMPARISON_FORMAT = 1
SideVerdict = Literal["reference", "better", "worse", "no-worse", "undecided"]


class Side(Struct, frozen=True, kw_only=True):
    """One side of a comparison. What is not known is None.

    Tokens and `cost` are a sample's mean, and `latency` is its median in seconds. `more_cases` is about how many more
    cases would decide a side that is "undecided". `errors` counts the cases that the side could not answer, which leave
    its pass rate unknown, and `surely_worse` those that pairs confirmed to be worse. `saving` is the share of the
    reference's cost that the side saves, and `saving_per_1000` the amount for 1,000 samples. Both may be negative.
    """

    name: str
    pass_rate: float | None
    difference: float | None
    interval: tuple[float, float] | None
    cost: float | None
    input_tokens: int | None
    output_tokens: int | None
    latency: float | None
    verdict: SideVerdict
    more_cases: int | None
    models: list[Identity]
    errors: int = 0
    surely_worse: int = 0
    saving: float | None = None
    saving_per_1000: float | None = None


class PromptSides(Struct, frozen=True, kw_only=True):
    """The sides on one prompt's cases. Their models are listed only with the sides of the whole result."""

    name: str
    cases: int
    sides: list[Side]


class SideAnswer(Struct, frozen=True, kw_only=True):
    """One side's median sample of a case. `reason` is that of the sample's first failing check."""

    side: str
    passes: int
    samples: int
    output: str
    reason: str
    surely_worse: bool = False


class DifferingCase(Struct, frozen=True, kw_only=True):
    """A case that mostly passes on one side and mostly fails on another."""

    prompt: str
    id: str
    input: str
    answers: list[SideAnswer]


class SideBySide(Effort, frozen=True, kw_only=True):
    """The result of `compare`.

    `compared` counts all cases, and `cases` has those on which the sides differ. Cost is in money only if every side
    has a price. A verdict in `sides` is on all cases together, but it is "worse" if one in `by_prompt` is, and at
    best "undecided" if an undecided prompt fell and has cases that are surely worse.
    """

    format: int = COMPARISON_FORMAT
    margin: float
    prompts: list[str]
    compared: int
    cost_unit: Literal["money", "tokens"]
    sides: list[Side]
    by_prompt: list[PromptSides] = []
    cases: list[DifferingCase]
