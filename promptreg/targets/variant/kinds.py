"""The three kinds of variant, and how to get one from a project or a blessed version."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from promptreg.core.case import Case
from promptreg.core.data import as_text, fingerprint
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.formats.baseline import PromptText
from promptreg.core.message import Message
from promptreg.core.schema import App
from promptreg.project.apps import AppSubject
from promptreg.project.project import Project
from promptreg.project.prompts import Prompt
from promptreg.project.subject import Subject
from promptreg.prompts.pictures import with_pictures
from promptreg.prompts.template import Places, Template
from promptreg.targets.hunks.change import Change
from promptreg.targets.hunks.text_changes import text_changes, with_text_changes
from promptreg.targets.hunks.write_back import files_with_text
from promptreg.targets.variant.base import BlessedVersion, Files, Script, Variant
from promptreg.targets.variant.code_edits import code_hunks, code_to_write, project_with


@dataclass(frozen=True, eq=False, kw_only=True)
class PromptVariant(Variant):
    """A prompt's text, sent to a model."""

    template: Template

    @property
    def stored(self) -> PromptText:
        return self.template.text

    def _script(self, case: Case) -> Script:
        openings = [self.template.render(variables, case.history) for variables in (case.vars, *case.follow_ups)]
        return Script(openings, self.stored.params)

    def with_text(self, text: PromptText) -> Self:
        return self.with_template(Template(text, Places("")))

    def with_template(self, template: Template) -> Self:
        return replace(self, template=template, today=self.today or self)

    def at(self, place: Project | BlessedVersion) -> Variant:
        text = place.baseline.prompt if isinstance(place, BlessedVersion) else place.prompt(self.name).stored
        if text.is_app:
            raise ProjectError(f"{self.name} was an app then, which has no text to send.")
        return self.with_text(text)

    def hunks_since(self, older: Variant) -> list[Change]:
        return text_changes(older.stored, self.template)

    def with_hunks(self, older: Variant, hunks: Sequence[Change]) -> Variant | None:
        text = with_text_changes(older.stored, self.stored, hunks)
        return self.with_text(text) if text else None

    def write_back(self, earlier: Sequence[Project] = ()) -> Files:
        today = self.today or self
        return files_with_text(today.project, today.name, today.model, self.stored, earlier)


@dataclass(frozen=True, eq=False, kw_only=True)
class EndpointVariant(PromptVariant):
    """A prompt's text, sent to an application that stands in a model's place: a function, a command or an address.

    An address always serves today's code, so only the text of such a variant has a past.
    """

    @property
    def runs_code(self) -> bool:
        return self.project.config.model(self.model).runs_code

    @property
    def is_remote(self) -> bool:
        return bool(self.project.config.model(self.model).url)

    def code_files(self) -> dict[str, bytes]:
        watched = self.project.watched
        return watched.unwatched_imports(self.model) | watched.model_files(self.model)

    def at(self, place: Project | BlessedVersion) -> Variant:
        return _code_at(self, place) if self.runs_code else super().at(place)

    def hunks_since(self, older: Variant) -> list[Change]:
        return [*super().hunks_since(older), *code_hunks(older, self)]

    def with_hunks(self, older: Variant, hunks: Sequence[Change]) -> Variant | None:
        with_text = super().with_hunks(older, hunks)
        project = project_with(older, hunks)
        if with_text is None or project is None:
            return None
        return replace(with_text, project=project, model=older.model)

    def write_back(self, earlier: Sequence[Project] = ()) -> Files:
        return code_to_write(self) | super().write_back(earlier)


@dataclass(frozen=True, eq=False, kw_only=True)
class AppVariant(Variant):
    """An entry under `apps`. Its own code builds the messages, so its script holds only the case's question.

    `omitted` are sentences and examples that are deleted from what it sends, on their way to the model.
    """

    subject: AppSubject
    omitted: tuple[str, ...] = ()

    def omitting(self, instructions: Sequence[str]) -> Self:
        return replace(self, omitted=tuple(instructions), today=self.today or self)

    @property
    def app(self) -> App:
        return self.subject.app

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys([self.model, *self.subject.other_models]))

    @property
    def stored(self) -> PromptText:
        return self.subject.stored

    @property
    def runs_code(self) -> bool:
        return not self.is_remote

    @property
    def is_remote(self) -> bool:
        return self.app.is_remote

    def code_files(self) -> dict[str, bytes]:
        return self.project.watched.app_files(self.name)

    def _script(self, case: Case) -> Script:
        openings = []
        for variables in (case.vars, *case.follow_ups):
            question = Message("user", [as_text(variables.get("input", variables))])
            openings.append([*case.history, *with_pictures([question], variables)])
        return Script(openings, self.stored.params, self.subject.fingerprint)

    def at(self, place: Project | BlessedVersion) -> Variant:
        older = None if self.is_remote else _code_at(self, place)
        if older is None or older.is_remote:
            raise ProjectError(f"{self.name} has a `url` and no `start`, so its old code cannot be run.")
        return older

    def hunks_since(self, older: Variant) -> list[Change]:
        return list(code_hunks(older, self))

    def with_hunks(self, older: Variant, hunks: Sequence[Change]) -> Variant | None:
        project = project_with(older, hunks)
        if project is None:
            return None
        name = older.name if older.name in project.prompt_files else self.name
        try:
            return variant_of(project, name, older.model).derived_from(self)
        except ProjectError:
            return None

    def write_back(self, earlier: Sequence[Project] = ()) -> Files:
        return code_to_write(self)


def variant_of(project: Project, name: str, model: str | None = None) -> Variant:
    """Return a project's prompt or app as its files define it, on its own model or on the one named."""
    if name not in project.prompt_files:
        raise ProjectError(f'unknown prompt "{name}". {suggest(name, project.prompt_files)}')
    return variant_for(project, project.prompt(name, model))


def variant_for(project: Project, subject: Subject) -> Variant:
    """Return the variant that runs a prompt or app which was read from a project."""
    if isinstance(subject, Prompt):
        return _text_variant(project, subject.name, subject.model, subject.template)
    assert isinstance(subject, AppSubject)
    return AppVariant(name=subject.name, project=project, model=subject.model, subject=subject)


def _text_variant(project: Project, name: str, model: str, template: Template) -> PromptVariant:
    kind = EndpointVariant if project.config.model(model).is_application else PromptVariant
    return kind(name=name, project=project, model=model, template=template)


def blessed_variants(version: BlessedVersion) -> Iterator[Variant]:
    """Yield a version, on its blessed model, from each tree that has it as it was blessed, then from the stand-in."""
    for project in version.projects():
        try:
            variant = _blessed_variant_in(project, version)
        except ProjectError:
            continue
        if variant:
            yield variant
    if version.stand_in:
        with contextlib.suppress(ProjectError):
            yield variant_of(version.stand_in, version.name, version.baseline.model.name)


def _blessed_variant_in(project: Project, version: BlessedVersion) -> Variant | None:
    baseline = version.baseline
    text = baseline.prompt
    model = baseline.model.name
    if text.is_app:
        variant = variant_of(project, version.name, model)
        return variant if fingerprint(variant.stored) == fingerprint(text) else None
    if project.config.has_model(model) and project.model_fingerprint(model) == baseline.model_fingerprint:
        return _text_variant(project, version.name, model, Template(text, Places("")))
    return None


def _code_at(today: Variant, place: Project | BlessedVersion) -> Variant:
    """Return an app or endpoint with the code and config of an earlier tree, on today's entry of `models`."""
    entry = today.model.partition(":")[0]
    if isinstance(place, Project):
        _require_model(place, entry)
        return variant_of(place, today.name, entry).derived_from(today)
    blessed = next(blessed_variants(place), None)
    if blessed is None:
        version = f"{today.name} {place.baseline.version}"
        raise ProjectError(f"the code of {version} is not committed as it was blessed, so it cannot be run.")
    _require_model(blessed.project, entry)
    if isinstance(blessed, PromptVariant):
        return _text_variant(blessed.project, blessed.name, today.model, blessed.template).derived_from(today)
    return variant_of(blessed.project, blessed.name, entry).derived_from(today)


def _require_model(project: Project, entry: str) -> None:
    if not project.config.has_model(entry):
        raise ProjectError(f'the config had no model "{entry}" then. {suggest(entry, project.config.models)}')
