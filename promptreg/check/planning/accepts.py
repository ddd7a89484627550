"""Which of a prompt's accepts excuse this change."""

import functools
from typing import NamedTuple

from msgspec import structs

from promptreg.baselines.accepts import accepts_of, is_open, merged_accepts
from promptreg.baselines.staleness import is_judged_by_requests
from promptreg.check.planning.plan import Baselines
from promptreg.check.planning.workspace import Selection, Workspace
from promptreg.core.data import fingerprint
from promptreg.core.formats.baseline import Accepted
from promptreg.git.base import is_shallow
from promptreg.project.subject import Subject


class Accepts(NamedTuple):
    """A prompt's accepts: those `stored` for today's text, and of these the `active` ones, which are not merged yet.

    `before_an_edit` are an app's accepts for the code that was blessed. They count if it was only refactored since.
    """

    stored: list[Accepted]
    active: list[Accepted]
    before_an_edit: list[Accepted]


def find_accepts(
    workspace: Workspace, selection: Selection, baselines: Baselines, prompt: Subject, name_at_base: str
) -> Accepts:
    """Return the accepts in a prompt's baselines. `prompt` is on the model that its own baseline is for."""
    source = baselines.base or baselines.usual
    base = None if selection.against else workspace.base
    merged = functools.cache(lambda: merged_accepts(base, name_at_base, baselines.model))

    def active(accepts: list[Accepted]) -> list[Accepted]:
        has_history = bool(accepts) and base is not None and not is_shallow(workspace.repo)
        return [accepted for accepted in accepts if is_open(accepted, source, merged, has_history=has_history)]

    model = workspace.head.model_fingerprint(prompt.model)
    today = fingerprint(prompt.stored, model)
    stored = _accepts_of_change_to(today, baselines)
    own = baselines.own
    if stored or not (own and is_judged_by_requests(own, prompt)):
        return Accepts(stored, active(stored), [])
    as_blessed = active(_accepts_of_change_to(fingerprint(own.prompt, model), baselines))
    return Accepts([], [], [structs.replace(accepted, after=today) for accepted in as_blessed])


def _accepts_of_change_to(after: str, baselines: Baselines) -> list[Accepted]:
    """Return the accepts of a change that led to the prompt and model with this fingerprint."""
    accepts = []
    for baseline in (baselines.own, *baselines.earlier):
        for accepted in accepts_of(baseline, baselines.base or baselines.usual):
            if accepted.after == after and accepted not in accepts:
                accepts.append(accepted)
    return accepts
