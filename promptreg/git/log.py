"""A line of commits, each with the paths that it changed."""

import os
from typing import NamedTuple

from promptreg.core.formats.blame import CommitSummary
from promptreg.git.repo import Repo

# With these flags, git writes for each commit: \0 ID PARENTS \n DATE \n SUBJECT \0, then \n and each PATH \0.
_LOG_FLAGS = (
    "--format=%x00%H %P%n%cs%n%s",
    "--first-parent",
    "--diff-merges=first-parent",
    "--root",
    "--name-only",
    "--no-renames",
    "--ignore-submodules=none",
    "--no-show-signature",
    "--encoding=UTF-8",
    "-z",
)


class Commit(NamedTuple):
    """A commit. `paths` are those in which it differs from its first parent."""

    id: str
    parents: list[str]
    date: str
    subject: str
    paths: list[str]

    @property
    def summary(self) -> CommitSummary:
        return CommitSummary(id=self.id, date=self.date, subject=self.subject)


def first_parent_log(repo: Repo, revisions: str, most: int) -> list[Commit]:
    """Return the commits of a range, newest first. A merge stands for all that it brought in."""
    commits: list[Commit] = []
    is_header = False
    for entry in repo.run("log", *_LOG_FLAGS, f"--max-count={most}", revisions, "--").split("\0"):
        if is_header and entry:
            commits.append(_commit_of(entry))
        elif entry:
            paths = commits[-1].paths
            paths.append(entry if paths else entry.removeprefix("\n"))
        is_header = not entry
    return commits


def _commit_of(header: str) -> Commit:
    ids, date, subject = header.split("\n", 2)
    own_id, *parents = ids.split()
    printable_subject = os.fsencode(subject).decode(errors="replace")
    return Commit(own_id, parents, date, printable_subject, [])


def old_paths(repo: Repo, older: str, newer: str | None) -> dict[str, str]:
    """Return the old path of each file that was moved between two commits. None stands for the working tree."""
    commits = [older, newer] if newer else [older]
    entries = repo.paths("diff", "--find-renames", "--diff-filter=R", "--name-status", "-z", *commits, "--")
    return dict(zip(entries[2::3], entries[1::3], strict=True))
