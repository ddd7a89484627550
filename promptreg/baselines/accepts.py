"""An accept excuses one step, from one blessed prompt to another, and only until that step has been merged."""

from collections.abc import Callable

from msgspec import structs
from semver import Version

from promptreg.baselines.history import committed
from promptreg.formats.baseline import Accepted, Baseline
from promptreg.project.project import Project


def accepts_of(baseline: Baseline | None, base: Baseline | None) -> list[Accepted]:
    """Those of format 1 name no step, and are taken to be for the one from the base."""
    if baseline is None or baseline.sealed() != baseline:
        return []
    step = {"before": base.tested if base else "", "after": baseline.tested, "version": baseline.version}
    return [accepted if accepted.after else structs.replace(accepted, **step) for accepted in baseline.accepted]


def merged_accepts(base: Project | None, prompt: str, model: str | None) -> list[Accepted]:
    """All that the base's history has ever held. A revert brings one back, with the baseline that it came in."""
    earlier = committed(base, prompt, model, changing='^ *"(reason|before|after|repeat)":') if base else []
    return [accepted for blessing in earlier for accepted in blessing.baseline.accepted]


def was_merged(accepted: Accepted, merged: list[Accepted]) -> bool:
    return accepted in merged or (not accepted.repeat and accepted.without_step() in merged)


def is_open(
    accepted: Accepted, base: Baseline | None, merged: Callable[[], list[Accepted]], *, has_history: bool
) -> bool:
    """Without history, as in a shallow clone, the base's version shows that an accept was merged."""
    if base is None:
        return not accepted.before
    is_ahead = has_history or Version.parse(accepted.version) > Version.parse(base.version)
    return accepted.before == base.tested and is_ahead and not was_merged(accepted, merged())
