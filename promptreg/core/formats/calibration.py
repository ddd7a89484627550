"""What `calibrate --json` writes. Every name in it is public."""

from typing import Literal

from msgspec import Struct

from promptreg.core.formats.identity import Identity
from promptreg.core.formats.run import Effort

CALIBRATION_FORMAT = 1
Trust = Literal["trusted", "untrusted", "undecided", "error"]


class Disagreement(Struct, frozen=True, kw_only=True):
    """A labelled answer that its case's checks decide the other way.

    `label` is true if the answer should pass, and `by` names the model that said so, if one did.
    """

    prompt: str
    id: str
    path: str
    line: int
    input: str
    output: str
    label: bool
    by: str | None
    score: float
    reason: str


class JudgeResult(Struct, frozen=True, kw_only=True):
    """One judge's agreement with the labels.

    `bad` and `good` count the answers that it scored. A share and its 95% interval are None if there were none.
    `more_labels` is about how many more labels would decide a judge that is "undecided".
    """

    name: str
    verdict: Trust
    bad: int
    bad_caught: float | None
    bad_caught_interval: tuple[float, float] | None
    good: int
    good_passed: float | None
    good_passed_interval: tuple[float, float] | None
    more_labels: int | None
    model: Identity | None
    disagreements: list[Disagreement]


class Calibration(Effort, frozen=True, kw_only=True):
    """The result of `calibrate`. A judge is trusted if both its shares are surely at least `bar`.

    `labels` counts the labelled answers, and `model_labels` those whose label a model gave.
    """

    format: int = CALIBRATION_FORMAT
    bar: float
    prompts: list[str]
    labels: int
    model_labels: int
    judges: list[JudgeResult]
