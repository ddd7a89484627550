"""The result of a load test. It is what `load --json` writes, so every name in it is public."""

from msgspec import Struct

from promptreg.core.formats.identity import Identity
from promptreg.core.formats.run import Note, Verdict

LOAD_FORMAT = 1


class Limits(Struct, frozen=True, kw_only=True):
    """The limits that every level of a load test must meet. Times are in seconds."""

    max_p95: float | None = None
    max_p99: float | None = None
    min_success: float | None = None
    min_rps: float | None = None
    min_pass_rate: float | None = None


class Slice(Struct, frozen=True, kw_only=True):
    """A tenth of a level's samples, in the order they began."""

    at: float
    p50: float | None
    pass_rate: float | None


class Level(Struct, frozen=True, kw_only=True):
    """The measurements at one level of concurrency.

    Percentiles, the rates per second, tokens and cost count successful requests only, and none of the judge's.
    """

    concurrency: int
    requests: int
    seconds: float
    requests_per_second: float
    tokens_per_second: float | None
    p50: float | None
    p90: float | None
    p95: float | None
    p99: float | None
    success_rate: float
    timeout_rate: float
    rate_limit_rate: float
    pass_rate: float | None
    first_error: str | None
    timeline: list[Slice]
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class LoadRun(Struct, frozen=True, kw_only=True):
    """The result of `load`. `date`, `head` and `uncommitted` are as in a saved run."""

    format: int = LOAD_FORMAT
    verdict: Verdict
    prompt: str
    model: Identity
    levels: list[Level]
    notes: list[Note]
    date: str | None = None
    head: str | None = None
    uncommitted: bool = False
