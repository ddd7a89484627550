"""The words for the commit that blame found."""

from promptreg.core.formats.blame import Blame
from promptreg.core.text import clip

_LONGEST_SUBJECT = 200


def commit_title(blame: Blame) -> str:
    """Return a line such as "Commit 1a2b3c4 of 2026-03-01: Shorten the rules", or "" if blame names no commit."""
    commit = blame.commit
    if commit is None:
        return ""
    searched = f", which broke {blame.cases[0]}" if len(blame.cases) > 1 else ""  # others may have other commits
    return f"Commit {commit.id[:7]} of {commit.date}{searched}: {clip(commit.subject, _LONGEST_SUBJECT)}"
