"""The edits behind the entries of a prompt's log, whose own commits may hold nothing but the bless."""

import contextlib
from collections.abc import Sequence

from promptreg.baselines.outline import Logged
from promptreg.core.errors import ProjectError
from promptreg.core.formats.blame import CommitSummary
from promptreg.project.project import Project
from promptreg.questions.blame.versions import CommitHistory
from promptreg.targets.variant import variant_of

_MOST_LOOKUPS = 30  # each reads the project at two commits or more


def with_edits(project: Project, name: str, entries: Sequence[Logged], version: str | None = None) -> list[Logged]:
    """Return a log in which the latest entries, or those of one version, have the commits that edited the prompt.

    A prompt that no longer loads still has a log, without them.
    """
    found = list(entries)
    wanted = [place for place, entry in enumerate(entries) if version in (None, entry.baseline.version)]
    with contextlib.suppress(ProjectError):
        history = CommitHistory(variant_of(project, name))
        for place in wanted[:_MOST_LOOKUPS]:
            entry = entries[place]
            blessed_before = entries[place + 1].commit if place + 1 < len(entries) else None
            if entry.commit:
                found[place] = entry._replace(edits=_edits(history, entry.commit, blessed_before))
    return found


def _edits(history: CommitHistory, tip: str, stop: str | None) -> list[CommitSummary]:
    commits = [version.commit for version in reversed(history.versions_in(tip, stop)) if version.commit]
    return [commit.summary for commit in commits]
