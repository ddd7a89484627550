"""What blame found, as a saved run has it."""

from promptreg.core.data import Sparse


class Hunk(Sparse, frozen=True, kw_only=True):
    """One piece of an edit: the lines that were removed and added at one place."""

    path: str
    line: int
    removed: list[str]
    added: list[str]


class CommitSummary(Sparse, frozen=True, kw_only=True):
    """A commit as reports name it. `date` is the day on which it was committed."""

    id: str
    date: str
    subject: str


class Blame(Sparse, frozen=True, kw_only=True):
    """The smallest set of an edit's hunks that breaks `cases`.

    `hunks` is empty when no such set was found, and `of` counts all the edit's hunks. `unexplained` are regressed cases
    that still fail when those hunks are taken back. `commit` is the guilty one, if that lies before this change.
    """

    hunks: list[Hunk]
    of: int
    cases: list[str]
    evidence: str
    calls: int
    finished: bool = True
    unexplained: list[str] = []
    commit: CommitSummary | None = None
