"""The one noun for what runs. A variant is a prompt, an endpoint or an app, in some state and on some model."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from msgspec import Struct

from promptreg.core.case import Case
from promptreg.core.data import as_text, fingerprint
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.formats.baseline import Baseline, PromptText
from promptreg.core.message import Message
from promptreg.core.schema import CONFIG_NAME, App
from promptreg.project.apps import AppSubject
from promptreg.project.footprint import edited_files
from promptreg.project.project import Project
from promptreg.project.prompts import Prompt
from promptreg.project.subject import Subject
from promptreg.prompts.pictures import with_pictures
from promptreg.prompts.template import Places, Template
from promptreg.targets.change import Change
from promptreg.targets.file_changes import FileChange, file_changes, files_to_write, with_file_changes
from promptreg.targets.text_changes import text_changes, with_text_changes
from promptreg.targets.write_back import files_with_text

Files = dict[str, bytes | None]  # contents by their paths in the tree; None stands for a deleted file


class Script(Struct, frozen=True, omit_defaults=True):
    """What a variant sends first for a case: its opening messages, and those of each follow-up.

    `app` is the fingerprint of an app. Seeds are derived from scripts, so the fields keep their names and order.
    """

    openings: list[list[Message]]
    params: dict[str, Any]
    app: str = ""


_MOST_SCRIPTS = 2000  # a larger run renders a case again rather than keep it
_scripts: "dict[tuple[Variant, str], Script]" = {}


@dataclass(frozen=True, eq=False, kw_only=True)
class Variant(ABC):
    """Something that can be run on a case: today's prompt or app, an earlier one, or one with part of an edit.

    `project` has its code and the config of its `model`. `today` is the variant that it was derived from, if any.
    """

    name: str
    project: Project
    model: str
    today: "Variant | None" = None

    @property
    @abstractmethod
    def stored(self) -> PromptText:
        """The variant as a baseline stores it."""

    @abstractmethod
    def _script(self, case: Case) -> Script: ...

    @abstractmethod
    def at(self, place: "Project | Version") -> "Variant":
        """Return it as it was at a commit or in a blessed version. Raises ProjectError if that cannot be had.

        An earlier text runs on today's model. Code runs as it was, with the config of its commit.
        """

    @abstractmethod
    def hunks_since(self, older: "Variant") -> list[Change]:
        """Return what was edited since an older variant, in its text, code and settings, as separate hunks."""

    @abstractmethod
    def with_hunks(self, older: "Variant", hunks: Sequence[Change]) -> "Variant | None":
        """Return it with only some of its hunks since an older variant, or None if that does not load."""

    @abstractmethod
    def write_back(self) -> Files:
        """Return the files to write so that today's variant becomes this one. Raises ProjectError if none do."""

    @property
    def runs_code(self) -> bool:
        """True if the project's own code answers, which can be run as it was at any commit."""
        return False

    @property
    def models(self) -> list[str]:
        """All the entries of the config's `models` that get its calls. `model` is the first."""
        return [self.model]

    @property
    def is_remote(self) -> bool:
        """True if a server answers that promptreg does not start. It always serves today's code and data."""
        return False

    def code_files(self) -> dict[str, bytes]:
        """Return the project's files that decide its answers besides its text, by their paths in the tree."""
        return {}

    def script(self, case: Case) -> Script:
        """Return what it sends first for a case. Raises ProjectError if the case's variables do not fit."""
        key = (self, case.definition)
        script = _scripts.get(key)
        if script is None:
            try:
                script = self._script(case)
            except ProjectError as error:
                raise ProjectError(f'{error} (For the case "{case.id}" at {case.path}:{case.line}.)') from None
            if len(_scripts) > _MOST_SCRIPTS:
                _scripts.clear()
            _scripts[key] = script
        return script

    def sends_the_same_as(self, other: "Variant", case: Case) -> bool:
        """True if both have one script for a case. Unlike `==`, this minds the order of keys, as a model does."""
        return fingerprint(self.script(case)) == fingerprint(other.script(case))

    def can_run(self, case: Case) -> bool:
        try:
            self.script(case)
        except ProjectError:
            return False
        return True

    def derived_from(self, other: "Variant") -> Self:
        return replace(self, today=other.today or other)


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
        return replace(self, template=Template(text, Places("")), today=self.today or self)

    def at(self, place: "Project | Version") -> Variant:
        text = place.baseline.prompt if isinstance(place, Version) else place.prompt(self.name).stored
        if text.is_app:
            raise ProjectError(f"{self.name} was an app then, which has no text to send.")
        return self.with_text(text)

    def hunks_since(self, older: Variant) -> list[Change]:
        return text_changes(older.stored, self.template)

    def with_hunks(self, older: Variant, hunks: Sequence[Change]) -> Variant | None:
        text = with_text_changes(older.stored, self.stored, hunks)
        return self.with_text(text) if text else None

    def write_back(self) -> Files:
        today = self.today or self
        return files_with_text(today.project, today.name, today.model, self.stored)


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

    def at(self, place: "Project | Version") -> Variant:
        return _code_at(self, place) if self.runs_code else super().at(place)

    def hunks_since(self, older: Variant) -> list[Change]:
        return [*super().hunks_since(older), *_code_hunks(older, self)]

    def with_hunks(self, older: Variant, hunks: Sequence[Change]) -> Variant | None:
        with_text = super().with_hunks(older, hunks)
        project = _project_with(older, hunks)
        if with_text is None or project is None:
            return None
        return replace(with_text, project=project, model=older.model)

    def write_back(self) -> Files:
        return _code_to_write(self) | super().write_back()


@dataclass(frozen=True, eq=False, kw_only=True)
class AppVariant(Variant):
    """An entry under `apps`. Its own code builds the messages, so its script holds only the case's question."""

    subject: AppSubject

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

    def at(self, place: "Project | Version") -> Variant:
        older = None if self.is_remote else _code_at(self, place)
        if older is None or older.is_remote:
            raise ProjectError(f"{self.name} has a `url` and no `start`, so its old code cannot be run.")
        return older

    def hunks_since(self, older: Variant) -> list[Change]:
        return list(_code_hunks(older, self))

    def with_hunks(self, older: Variant, hunks: Sequence[Change]) -> Variant | None:
        project = _project_with(older, hunks)
        if project is None:
            return None
        name = older.name if older.name in project.prompt_files else self.name
        try:
            return variant_of(project, name, older.model).derived_from(self)
        except ProjectError:
            return None

    def write_back(self) -> Files:
        return _code_to_write(self)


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


@dataclass(frozen=True, eq=False)
class Version:
    """A blessed version of a prompt or app.

    A baseline holds a prompt's whole text, but only fingerprints of code and of the model's settings.
    `projects` gives the trees in which those may still be found, the likeliest first. A refactor of an app is not
    blessed, so its code may be in none of them. `stand_in` is then a tree with such a refactor.
    """

    name: str
    baseline: Baseline
    projects: Callable[[], Iterable[Project]]
    stand_in: Project | None = None

    def variants(self) -> Iterator[Variant]:
        """Yield the version, on its blessed model, from each tree that has it as it was blessed, then the stand-in."""
        for project in self.projects():
            try:
                variant = self._variant_in(project)
            except ProjectError:
                continue
            if variant:
                yield variant
        if self.stand_in:
            with contextlib.suppress(ProjectError):
                yield variant_of(self.stand_in, self.name, self.baseline.model.name)

    def _variant_in(self, project: Project) -> Variant | None:
        text = self.baseline.prompt
        model = self.baseline.model.name
        if text.is_app:
            variant = variant_of(project, self.name, model)
            return variant if fingerprint(variant.stored) == fingerprint(text) else None
        if project.config.has_model(model) and project.model_fingerprint(model) == self.baseline.model_fingerprint:
            return _text_variant(project, self.name, model, Template(text, Places("")))
        return None


def _code_at(today: Variant, place: Project | Version) -> Variant:
    """Return an app or endpoint with the code and config of an earlier tree, on today's entry of `models`."""
    entry = today.model.partition(":")[0]
    if isinstance(place, Project):
        _require_model(place, entry)
        return variant_of(place, today.name, entry).derived_from(today)
    blessed = next(place.variants(), None)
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


def other_edits(older: Variant, newer: Variant) -> list[str]:
    """Return the files besides their `code_files` that differ between two variants, and that either one may use."""
    footprints = older.project.footprints(older.name, older.model) + newer.project.footprints(newer.name, newer.model)
    edited = edited_files(older.project.tree, newer.project.tree, footprints)
    known = older.code_files() | newer.code_files() if edited else {}
    return [path for path in edited if path not in known]


def _files_of(variant: Variant, other: Variant) -> dict[str, bytes]:
    """Return a variant's code, with the config if the two variants are set up differently there."""
    files = variant.code_files()
    if _settings_of(variant) != _settings_of(other):
        files = files | {variant.project.in_tree(CONFIG_NAME): variant.project.content(CONFIG_NAME)}
    return files


def _settings_of(variant: Variant) -> object:
    config = variant.project.config
    return config.apps.get(variant.name), [config.model(name) for name in variant.models]


def _code_hunks(older: Variant, newer: Variant) -> list[FileChange]:
    if older.project is newer.project:
        return []
    others = other_edits(older, newer)
    return file_changes(older.project, _files_of(older, newer), newer.project, _files_of(newer, older), others)


def _project_with(older: Variant, hunks: Sequence[Change]) -> Project | None:
    """Return the older variant's project with the hunks that edit files, or None if its config then does not load."""
    files = with_file_changes(hunks)
    if not files:
        return older.project
    try:
        return Project(older.project.tree.with_files(files), older.project.prefix)
    except ProjectError:
        return None


def _code_to_write(variant: Variant) -> Files:
    today = variant.today or variant
    return files_to_write(_code_hunks(variant, today), variant.project, today.project)
