"""The causes of a red run: the different things that went wrong, each with its next step.

They follow from the run's cases and notes alone, so a run that was saved without them, or merged from shards, has
them too.
"""

from msgspec import structs

from promptreg.core.formats.run import Run
from promptreg.reports.advice import from_folder
from promptreg.reports.causes.errors import error_causes
from promptreg.reports.causes.failures import failure_causes, note_causes
from promptreg.reports.causes.found import FoundCause
from promptreg.reports.causes.next_steps import NextSteps

_OTHER_LIMIT = "any other limit"
_WORST_FIRST = (
    "unsafe", "max_unsafe_rate", "hard", "regressed", "failed", "small_drops", "drifted", "lenient_judge", _OTHER_LIMIT,
    "suspect", "rejected", "files", "stopped", "outage", "max_calls", "stale",
)  # fmt: skip


def find_causes(run: Run) -> list[FoundCause]:
    """Return the causes of a run, the worst first. A run that passes has none."""
    causes = [*failure_causes(run), *note_causes(run), *error_causes(run)]
    causes.sort(key=_rank)
    next_steps = NextSteps(run, causes)
    return [cause._replace(next_step=next_steps.of(cause)) for cause in causes]


def with_causes(run: Run) -> Run:
    """Return the run with its causes, as they are saved."""
    return structs.replace(run, causes=[cause.saved() for cause in find_causes(run)])


def with_commands_from(run: Run, folder: str) -> Run:
    """Return the run with next steps that work for a reader who reaches the project through this folder."""
    causes = [structs.replace(cause, next_step=from_folder(cause.next_step, folder)) for cause in run.causes]
    return structs.replace(run, causes=causes)


def _rank(cause: FoundCause) -> tuple[int, int]:
    kind = cause.kind if cause.kind in _WORST_FIRST else _OTHER_LIMIT
    return _WORST_FIRST.index(kind), -len(cause.rows)
