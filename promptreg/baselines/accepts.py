"""Which accepts still count.

An accept excuses one change, from one blessed prompt to another, and only until that change has been merged.
"""

from collections.abc import Callable

from msgspec import structs
from semver import Version

from promptreg.baselines.history import committed
from promptreg.core.formats.baseline import Accepted, Baseline
from promptreg.project.project import Project

_LINE_OF_AN_ACCEPT = '^ *"(reason|before|after|repeat)":'


def accepts_of(baseline: Baseline | None, base: Baseline | None) -> list[Accepted]:
    """Return a baseline's accepts. A baseline that was edited by hand has none that count.

    An accept of format 1 names no change, and is taken to be for the change from the base.
    """
    if baseline is None or baseline.sealed() != baseline:
        return []
    accepts = []
    for accepted in baseline.accepted:
        if not accepted.after:
            before = base.tested if base else ""
            accepted = structs.replace(accepted, before=before, after=baseline.tested, version=baseline.version)
        accepts.append(accepted)
    return accepts


def merged_accepts(base: Project | None, prompt: str, model: str | None) -> list[Accepted]:
    """Return every accept that the base's history has ever held.

    The base's own baseline is not enough, since a revert brings an old accept back with the baseline that had it.
    """
    if not base:
        return []
    blessings = committed(base, prompt, model, changing=_LINE_OF_AN_ACCEPT)
    return [accepted for blessing in blessings for accepted in blessing.baseline.accepted]


def was_merged(accepted: Accepted, merged: list[Accepted]) -> bool:
    """True if an accept is among the merged ones, as it is or as format 1 stored it."""
    if accepted in merged:
        return True
    return not accepted.repeat and accepted.in_format_1() in merged


def is_open(
    accepted: Accepted, base: Baseline | None, merged: Callable[[], list[Accepted]], *, has_history: bool
) -> bool:
    """True if an accept is for the change from this base, and has not been merged before."""
    if base is None:
        return not accepted.before
    if accepted.before != base.tested:
        return False
    # Without history, as in a shallow clone, only the base's version shows that an accept was merged.
    if not has_history and Version.parse(accepted.version) <= Version.parse(base.version):
        return False
    return not was_merged(accepted, merged())
