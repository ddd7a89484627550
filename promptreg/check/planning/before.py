"""A prompt as it was at the base, and what the change does to it and to its cases."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from promptreg.check.planning.changes import Strictness, loosened, prompt_changes, strictness_of, weakened
from promptreg.check.planning.workspace import Workspace
from promptreg.core.case import Case
from promptreg.core.errors import MissingError, ProjectError
from promptreg.core.formats.run import Note
from promptreg.core.schema import CONFIG_NAME, FILE_PREFIX
from promptreg.core.text import listing
from promptreg.project.project import Project
from promptreg.project.subject import Subject
from promptreg.targets.variant import AppVariant, Variant, other_edits, variant_for


@dataclass(frozen=True)
class Snapshot:
    """A prompt and its cases in one tree."""

    project: Project
    subject: Subject
    cases: dict[str, Case]

    @functools.cached_property
    def variant(self) -> Variant:
        return variant_for(self.project, self.subject)

    @property
    def model_fingerprint(self) -> str:
        return self.project.model_fingerprint(self.subject.model)

    @property
    def model_params(self) -> object:
        return self.project.config.model(self.subject.model).params

    def strictness(self, case: Case) -> Strictness:
        return strictness_of(self.project, self.subject, case)

    def counterpart(self, case: Case) -> Case | None:
        """Find another tree's case here: under the same id, unchanged under another, or reading the same files."""
        same = self.cases.get(case.id) or self._by_definition.get(case.definition)
        if same or not _is_known_by_inputs(case):
            return same
        return self._by_inputs.get(case.written_inputs)

    @functools.cached_property
    def _by_definition(self) -> dict[str, Case]:
        return {case.definition: case for case in self.cases.values()}

    @functools.cached_property
    def _by_inputs(self) -> dict[str, Case]:
        return {case.written_inputs: case for case in self.cases.values() if _is_known_by_inputs(case)}


def _is_known_by_inputs(case: Case) -> bool:
    return not case.spec.id or FILE_PREFIX in f"{case.spec.input} {case.spec.vars}"


def read_before(workspace: Workspace, names: Iterable[str | None], model: str | None) -> Snapshot | None:
    """Read a prompt at the base, under the first of its names that the base has. A rename may be committed there."""
    base = workspace.base
    if base is None:
        return None
    name = next((name for name in names if name and name in base.prompt_files), None)
    if name is None:
        return None
    try:
        prompt = base.prompt(name, model if model in base.config.models else None)
        base.model_fingerprint(prompt.model)  # a base whose watched files cannot be read does not load
        return Snapshot(base, prompt, base.cases(name))
    except ProjectError as error:
        if isinstance(error, MissingError) and base.prompt_files[name].written:
            return None  # its entry came before its file or symbol
        workspace.lost_base(f"the base does not load ({error})", f"All of {name}")
        return None


def edited_code(before: Snapshot, now: Snapshot) -> list[str]:
    """Return the application's files that the change adds, removes or edits beyond their line endings."""
    if isinstance(before.variant, AppVariant) != isinstance(now.variant, AppVariant):
        return []
    old = before.variant.code_files()
    new = now.variant.code_files()

    def differs(path: str) -> bool:
        return path not in old or path not in new or old[path].splitlines() != new[path].splitlines()

    edited = [*filter(differs, old | new), *other_edits(before.variant, now.variant)]
    if _python_of(before.variant) != _python_of(now.variant):
        edited.append(now.project.in_tree(CONFIG_NAME))  # no fingerprint has that key
    return edited


def _python_of(variant: Variant) -> str | None:
    return variant.app.python if isinstance(variant, AppVariant) else None


def edits(before: Snapshot, now: Snapshot, code: list[str], changed_paths: set[str]) -> list[str]:
    """Return the ways in which the change alters the prompt or its model, as reasons to run it."""
    reasons = []
    if before.subject.fingerprint != now.subject.fingerprint:
        reasons = prompt_changes(before.subject.stored, now.subject.stored)
    watched = now.project.watched
    if isinstance(now.variant, AppVariant) and (reasons or code):
        reasons = [_app_edit(now, code)]
    elif code:
        return [*reasons, f"a file that its model {_how_model_uses(now, code)} changed: {listing(code, 5)}"]
    if before.model_fingerprint != now.model_fingerprint:
        return [*reasons, "its model changed"]
    weights = watched.weights_path(now.subject.model)
    if weights in changed_paths and before.project.tree.has(weights):
        return [*reasons, "its model's weights changed"]
    return reasons


def _app_edit(now: Snapshot, code: list[str]) -> str:
    if not code:
        return "its entry under `apps` changed"
    paths = listing([now.project.in_project(path) for path in code], 5)
    if now.project.config.apps[now.subject.name].watch or now.variant.code_files().keys() >= set(code):
        return f"its code changed: {paths}"
    return f"it has no `watch`, and the repository changed: {paths}"


def _how_model_uses(now: Snapshot, code: list[str]) -> str:
    watched = now.project.watched
    model = now.subject.model
    if watched.unwatched_imports(model).keys() >= set(code):
        return "imports"
    patterns = watched.patterns(now.project.config.model(model)).values()
    return "watches" if all(any(pattern.fullmatch(path) for pattern in patterns) for path in code) else "may use"


def eased_cases(before: Snapshot, now: Snapshot) -> Iterator[tuple[Case, Case | None]]:
    """Yield the base's cases that the change removes, edits or excuses, each with what is left of it."""
    for old in before.cases.values():
        was = before.strictness(old)
        if was.cannot_fail or was.quarantined:
            continue
        new = now.counterpart(old)
        if (
            new is None
            or (new.definition, new.helpers) != (old.definition, old.helpers)
            or now.strictness(new).quarantined
            or (was.hard and not now.strictness(new).hard)
            or _moved_to_looser_gate(before, old, now, new)
        ):
            yield old, new


def weakening_notes(before: Snapshot, now: Snapshot) -> Iterator[Note]:
    """Yield a note on each way in which the change makes the prompt's gate or its cases easier to pass."""
    if before.subject.settings.gate != now.subject.settings.gate:
        yield from loosened(before.project.gate(before.subject), now.project.gate(now.subject), "")
    ids_by_way: dict[str, list[str]] = {}
    for new in now.cases.values():
        old = before.counterpart(new)
        if old is None:
            continue
        ways = weakened(before.strictness(old), now.strictness(new))
        if _moved_to_looser_gate(before, old, now, new):
            ways.append("moved to a category with a looser gate")
        for way in ways:
            ids_by_way.setdefault(way, []).append(new.id)
    for way, ids in ids_by_way.items():
        who = "This case" if len(ids) == 1 else f"This case, like {len(ids) - 1} more,"
        yield Note(level="review", kind="coverage", case=ids[0], text=f"{who} {way}.")


def _moved_to_looser_gate(before: Snapshot, old: Case, now: Snapshot, new: Case) -> bool:
    if old.spec.category == new.spec.category:
        return False
    return bool(loosened(before.project.gate(before.subject, old), now.project.gate(now.subject, new), ""))
