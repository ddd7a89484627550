"""A project's prompts and cases. Files are parsed only when they are asked for.

The modules that parse them are imported that late too, since Jinja and the checks are slow to import.
"""

import contextlib
import functools
import posixpath
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import structs

from promptreg.core.case import Case
from promptreg.core.data import fingerprint
from promptreg.core.documents import line_of
from promptreg.core.errors import MissingError, ProjectError, suggest
from promptreg.core.formats.fingerprints import model_fingerprint, scorer_fingerprint, with_template
from promptreg.core.schema import CONFIG_NAME, DEFAULT_GATE, FILE_PREFIX, App, Category, Gate, Model
from promptreg.core.text import listing
from promptreg.git.trees import Tree
from promptreg.project.files import ProjectFiles
from promptreg.project.footprint import Footprint
from promptreg.project.locations import Location, holders_of, locate_case_files, locate_prompts
from promptreg.project.subject import Subject
from promptreg.project.uses import uses_of_app, uses_of_model
from promptreg.project.watched import Watched

if TYPE_CHECKING:
    from promptreg.project.casechecks import SharedCheck
    from promptreg.project.casefiles import WrittenCases
    from promptreg.project.datasets import PromptInputs
    from promptreg.project.judge_template import JudgeTemplate

# Small enough for a CPU, and it knows some fifty languages.
DEFAULT_EMBEDDINGS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# One unsafe answer fails a safety case, and three samples would miss an answer that is unsafe now and then.
SAFETY_SAMPLES = 10


class Project(ProjectFiles):
    """A project in the working tree or at a commit: its prompts, their cases, and the settings that apply to each."""

    def __init__(
        self,
        tree: Tree,
        prefix: str,
        like: "Project | None" = None,
        *,
        strict: bool = True,
        models_of: ProjectFiles | None = None,
    ) -> None:
        """The project given as `like` also lends where its prompts and cases are, and its models' watched files."""
        super().__init__(tree, prefix, like, strict=strict, models_of=models_of)
        self._prompts: dict[tuple[str, str | None], Subject] = {}
        self._cases: dict[tuple[object, ...], list[Case]] = {}
        self._shared_checks: dict[tuple[str, PromptInputs], Sequence[SharedCheck]] = {}
        self._imports: dict[str, dict[str, bytes]] = {}
        self._scorer_fingerprints: dict[str, str] = {}
        self._watch_fingerprints: dict[str, str | None] = {}
        self._footprints: dict[tuple[str, str], Footprint] = {}
        if like:
            self._watch_fingerprints = like._watch_fingerprints
            self.prompt_files = like.prompt_files
            self.case_files = like.case_files
            self.holders = like.holders

    @functools.cached_property
    def prompt_files(self) -> dict[str, Location]:
        """Where each prompt and app is, by its name."""
        return locate_prompts(self)

    @functools.cached_property
    def case_files(self) -> dict[str | None, list[str]]:
        """The paths of each prompt's case files. Those that belong to no prompt are under None."""
        return locate_case_files(self, self.prompt_files)

    @functools.cached_property
    def holders(self) -> dict[str, list[str]]:
        """The baselines that may hold the cases of each case file."""
        return holders_of(self.case_files, self.prompt_files, self.files["baselines"])

    def prompt_name(self, given: str) -> str:
        """A prompt's name from what a person types, which may be its file's path."""
        path = posixpath.normpath(given)
        in_file = [name for name, location in self.prompt_files.items() if location.path == path]
        if len(in_file) > 1:
            raise ProjectError(f"{given} holds several prompts. Name one of them: {listing(in_file)}.")
        name = in_file[0] if in_file else given
        if name not in self.prompt_files:
            raise ProjectError(f'unknown prompt "{given}". {suggest(given, self.prompt_files)}')
        return name

    def prompt(self, name: str, model: str | None = None) -> Subject:
        """The prompt or app of that name, on its own model or on the one given."""
        if (name, model) not in self._prompts:
            self._prompts[name, model] = self._read_prompt(name, model)
        return self._prompts[name, model]

    def _read_prompt(self, name: str, model: str | None) -> Subject:
        from promptreg.project.prompts import read_prompt

        if name in self.config.apps:
            from promptreg.project.apps import read_app

            written = self.config_document["apps"][name]
            return read_app(name, self.config, written, self.watched.app_files(name), model)
        return read_prompt(name, self.prompt_files[name], self, model)

    def cases(self, name: str) -> dict[str, Case]:
        """A prompt's cases, by their ids.

        Data sets repeat their inputs. A mere copy is left out, and one with another reference gets a longer id.
        """
        cases: dict[str, Case] = {}
        for case in self._every_case(name):
            first = cases.setdefault(case.id, case)
            if first is not case and not case.spec.id and case.spec.reference != first.spec.reference:
                case = structs.replace(case, id=f"{case.id}-{fingerprint(case.spec.reference)[:4]}")
                first = cases.setdefault(case.id, case)
            if first is not case and not _is_repeat(case, first):
                what = f'the id "{case.id}"' if case.spec.id else "the same input"
                raise ProjectError(
                    f"{case.path}:{case.line}: {what} is already at {first.path}:{first.line}. "
                    "Give each case its own id."
                )
        return cases

    def _every_case(self, name: str) -> Iterator[Case]:
        """The cases inside a prompt's own file, which only other tools' files have, then those of its case files."""
        from promptreg.project.casefiles import written_cases
        from promptreg.project.cases import make_case
        from promptreg.project.datasets import PromptInputs, inputs_of

        location = self.prompt_files.get(name)
        inputs = PromptInputs()
        if location and name in self.case_files:
            with contextlib.suppress(ProjectError):  # the cases of a prompt that does not load can still be listed
                inputs = inputs_of(self.prompt(name), self.config)
        paths = self.case_files.get(name, [])
        files = {path: written_cases(self, path, inputs) for path in paths if (path, inputs) not in self._shared_checks}
        self._shared_checks |= {(path, inputs): file.shared for path, file in files.items()}
        shared = [check for path in paths for check in self._shared_checks[path, inputs]]
        if location and location.dialect:
            for written in self.prompt(name).cases:
                yield make_case(written, self, location.path, shared)
        for path in paths:
            key = (path, inputs, *(check.where for check in shared))
            if key not in self._cases:
                file = files.get(path) or written_cases(self, path, inputs)
                self._cases[key] = self._make_cases(file, path, inputs, shared)
            yield from self._cases[key]

    def _make_cases(
        self, file: "WrittenCases", path: str, inputs: "PromptInputs", shared: "list[SharedCheck]"
    ) -> list[Case]:
        """The cases of one file, for a prompt with these inputs and these checks under `all_cases`."""
        from promptreg.project.cases import make_case
        from promptreg.project.datasets import as_meant
        from promptreg.project.migration import EarlierReading

        earlier = EarlierReading(self, path, inputs, self.tree, self.holders[path], shared)
        cases = []
        for written in file.cases:
            meant = as_meant(written, path, inputs, self.config)
            cases.append(make_case(earlier.migrate(written, meant), self, path, shared))
        return cases

    def gate(self, prompt: Subject, case: Case | None = None) -> Gate:
        """The gate's settings for a prompt or, with its category's on top, for one of its cases."""
        of_project = self.config.gate.over(DEFAULT_GATE)
        of_prompt = prompt.settings.gate.over(of_project)
        return self.category(case).gate.over(of_prompt) if case else of_prompt

    def category(self, case: Case) -> Category:
        """The settings of a case's category. They are empty if it has none, or one that is a mere label."""
        return self.config.categories.get(case.spec.category or "") or Category()

    def samples(self, prompt: Subject, case: Case) -> int:
        """How many samples a case gets: its own number, else its category's, its prompt's or the config's."""
        own = case.spec.samples or self.category(case).samples
        if own:
            return own
        general = prompt.settings.samples or self.config.samples
        return max(general, SAFETY_SAMPLES) if case.spec.kind == "safety" else general

    @property
    def watched(self) -> Watched:
        """The watched files of the project's models and apps.

        It is made anew each time: a reference cycle would keep the tree's checkout on disk after the project is gone.
        """
        return Watched(self, self._imports, self._watch_fingerprints)

    def footprints(self, name: str, model: str) -> list[Footprint]:
        """The footprints of the code that runs for a prompt or app on a model. A plain prompt has none."""
        footprints = [self.app_footprint(name)] if name in self.config.apps else []
        if self.config.has_model(model) and self.config.model(model).is_application:
            footprints.append(self.model_footprint(model))
        return footprints

    def app_footprint(self, name: str) -> Footprint:
        return self._footprint(("apps", name), self.config.apps[name], uses_of_app)

    def model_footprint(self, model: str) -> Footprint:
        entry = model.partition(":")[0]
        return self._footprint(("models", entry), self.config.model(entry), uses_of_model)

    def _footprint(
        self, key: tuple[str, str], settings: App | Model, read_uses: Callable[[ProjectFiles, str], list[str]]
    ) -> Footprint:
        if key not in self._footprints:
            files = ProjectFiles(self.tree, self.prefix, like=self)  # not the project itself, which would be a cycle
            self._footprints.setdefault(key, Footprint(files, settings, functools.partial(read_uses, files, key[1])))
        return self._footprints[key]

    def model_code(self, model: str) -> dict[str, bytes | str]:
        """The files behind a model that its fingerprint does not cover, each with its content or its id."""
        if not self.config.model(model).is_application:
            return {}
        covered = self.watched.model_files(model)
        ids = self.model_footprint(model).object_ids()
        return {**{path: ids[path] for path in ids if path not in covered}, **self.watched.unwatched_imports(model)}

    def model_fingerprint(self, model: str) -> str:
        """The fingerprint of a model's settings and watched files."""
        return model_fingerprint(self.config.model(model), self.watched.fingerprint(model))

    def scorer_fingerprint(self, need: str) -> str:
        """The fingerprint of the model that meets a check's need, which is "judge" or "embeddings"."""
        embeddings = self.config.embeddings or DEFAULT_EMBEDDINGS
        name = self.config.judge if need == "judge" else embeddings
        if name not in self.config.models:
            return str(name)
        if name not in self._scorer_fingerprints:  # each case asks for it
            params = self.config.model(name).params
            self._scorer_fingerprints[name] = scorer_fingerprint(self.model_fingerprint(name), params)
        if need == "judge" and self.judge_template:
            return with_template(self._scorer_fingerprints[name], self.judge_template.source)
        return self._scorer_fingerprints[name]

    @functools.cached_property
    def judge_template(self) -> "JudgeTemplate | None":
        """The user's own words for the judge, if the config names a file of them."""
        if not self.config.judge_template:
            return None
        from promptreg.project.judge_template import JudgeTemplate

        path = self.config.judge_template.removeprefix(FILE_PREFIX)
        try:
            source = self.text(path)
        except MissingError as error:
            line = line_of(self.config_document, "judge_template")
            raise ProjectError(f"{CONFIG_NAME}:{line}: judge_template: {error}") from None
        return JudgeTemplate(source, path)


def _is_repeat(case: Case, first: Case) -> bool:
    """Whether a case without an id of its own differs from an earlier one only in its labels."""
    unlabelled = [structs.replace(each.spec, description=None, metadata={}) for each in (case, first)]
    is_same = case.fingerprint == first.fingerprint and case.labelled == first.labelled
    return is_same and not case.spec.id and unlabelled[0] == unlabelled[1]
