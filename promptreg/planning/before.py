"""A prompt as it was at the base, and what the change does to it and to its cases."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from promptreg.core.case import Case
from promptreg.errors import MissingError, ProjectError
from promptreg.formats.run import Note
from promptreg.planning.changes import Strictness, loosened, prompt_changes, strictness_of, weakened
from promptreg.planning.workspace import Workspace
from promptreg.project.project import Project
from promptreg.project.prompts import Prompt
from promptreg.schema import FILE_PREFIX
from promptreg.text import listing


@dataclass(frozen=True)
class Snapshot:
    """A prompt and its cases in one tree."""

    project: Project
    prompt: Prompt
    cases: dict[str, Case]

    def strictness(self, case: Case) -> Strictness:
        return strictness_of(self.project, self.prompt, case)

    @functools.cached_property
    def _by_definition(self) -> dict[str, Case]:
        return {case.definition: case for case in self.cases.values()}

    @functools.cached_property
    def _by_inputs(self) -> dict[str, Case]:
        return {case.written_inputs: case for case in self.cases.values() if _is_known_by_inputs(case)}

    def counterpart(self, case: Case) -> Case | None:
        """The other tree's case here: under the same id, unchanged under another, or reading the same files."""
        same = self.cases.get(case.id) or self._by_definition.get(case.definition)
        return same or (self._by_inputs.get(case.written_inputs) if _is_known_by_inputs(case) else None)

    @property
    def model_fingerprint(self) -> str:
        return self.project.model_fingerprint(self.prompt.model)

    @property
    def model_params(self) -> object:
        return self.project.config.model(self.prompt.model).params


def _is_known_by_inputs(case: Case) -> bool:
    return not case.spec.id or FILE_PREFIX in f"{case.spec.input} {case.spec.vars}"


def read_before(workspace: Workspace, names: Iterable[str | None], model: str | None) -> Snapshot | None:
    """Under the first of the names that the base has: a rename may itself be committed there."""
    base = workspace.base
    if base is None or not (name := next(filter(base.prompt_files.__contains__, filter(None, names)), None)):
        return None
    try:
        before = Snapshot(base, base.prompt(name, model if model in base.config.models else None), base.cases(name))
        before.model_fingerprint  # noqa: B018 (a base whose watched files cannot be read does not load)
        return before
    except ProjectError as error:
        if isinstance(error, MissingError) and base.prompt_files[name].written:
            return None  # its entry came before its file or symbol
        workspace.lost_base(f"the base does not load ({error})", f"All of {name}")
        return None


def changed_code(before: Snapshot, now: Snapshot) -> list[str]:
    """The application's files that differ: those that its model watches, and those that they import."""
    sides = [(side.project, side.prompt.model) for side in (before, now)]
    old, new = (project.watched.unwatched_imports(model) for project, model in sides)
    if before.prompt.app and now.prompt.app:
        old, new = (side.project.watched.app_files(side.prompt.name) for side in (before, now))
    elif len({project.watched.fingerprint(model) for project, model in sides}) > 1:
        old, new = (
            project.watched.unwatched_imports(model) | project.watched.model_files(model) for project, model in sides
        )
    return [path for path in {**old, **new} if old.get(path, b"\0").splitlines() != new.get(path, b"\0").splitlines()]


def edits(before: Snapshot, now: Snapshot, code: list[str], changed: set[str]) -> list[str]:
    """How the change alters the prompt or its model."""
    old = before.prompt.template
    new = now.prompt.template
    reasons = prompt_changes(old.text, new.text) if old.fingerprint != new.fingerprint else []
    if now.prompt.app and reasons:
        reasons = [f"its code changed: {listing(code, 5)}" if code else "its entry under `apps` changed"]
    elif code:
        verb = "imports" if now.project.watched.unwatched_imports(now.prompt.model).keys() >= set(code) else "watches"
        return [*reasons, f"a file that its model {verb} changed: {listing(code, 5)}"]
    if before.model_fingerprint != now.model_fingerprint:
        return [*reasons, "its model changed"]
    weights = now.project.watched.weights_path(now.prompt.model)
    return (
        [*reasons, "its model's weights changed"]
        if weights in changed and before.project.tree.has(weights)
        else reasons
    )


def eased_cases(before: Snapshot, now: Snapshot) -> Iterator[tuple[Case, Case | None]]:
    """The base's cases that the change removes, edits or excuses, each with what is left of it."""
    for old in before.cases.values():
        new = now.counterpart(old)
        was = before.strictness(old)
        if was.cannot_fail or was.quarantined:
            continue
        if (
            new is None
            or (new.definition, new.helpers) != (old.definition, old.helpers)
            or now.strictness(new).quarantined
            or (was.hard and not now.strictness(new).hard)
            or _moved_to_looser_gate(before, old, now, new)
        ):
            yield old, new


def _moved_to_looser_gate(before: Snapshot, old: Case, now: Snapshot, new: Case) -> bool:
    if old.spec.category == new.spec.category:
        return False
    return bool(loosened(before.project.gate(before.prompt, old), now.project.gate(now.prompt, new), ""))


def coverage_notes(before: Snapshot, now: Snapshot) -> Iterator[Note]:
    if before.prompt.settings.gate != now.prompt.settings.gate:
        yield from loosened(before.project.gate(before.prompt), now.project.gate(now.prompt), "")
    ways: dict[str, list[str]] = {}
    for new in now.cases.values():
        old = before.counterpart(new)
        if old:
            moved = ["moved to a category with a looser gate"] if _moved_to_looser_gate(before, old, now, new) else []
            for way in weakened(before.strictness(old), now.strictness(new)) + moved:
                ways.setdefault(way, []).append(new.id)
    for way, ids in ways.items():
        who = "This case" if len(ids) == 1 else f"This case, like {len(ids) - 1} more,"
        yield Note(level="review", kind="coverage", case=ids[0], text=f"{who} {way}.")
