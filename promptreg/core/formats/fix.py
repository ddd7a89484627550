"""What `fix` found, as a saved run holds it."""

from promptreg.core.data import Sparse


class Fix(Sparse, frozen=True, kw_only=True):
    """The outcome of a search for a patch that makes a prompt green.

    `patch` is for `git apply` at the top of the repository, and is empty if none was proven. `text` says what it does
    and how it was proven, or else why there is none. `written_by` names the model that wrote some of its lines.
    `finished` is false if an outage or --max-calls ended the search.
    """

    text: str
    calls: int
    patch: str = ""
    written_by: str | None = None
    finished: bool = True
