"""A project in a tree. Files are parsed only when they are asked for."""

import contextlib
import fnmatch
import functools
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from promptreg.core.message import PictureText
from promptreg.errors import MissingError, ProjectError, suggest
from promptreg.formats.fingerprints import model_fingerprint, scorer_fingerprint
from promptreg.project.config import CONFIG_NAME, is_partial, parse_config
from promptreg.project.documents import line_of
from promptreg.project.locations import Location, holders_of, in_config, in_folder
from promptreg.project.pictures import read_picture
from promptreg.project.tables import SHEETS, sheets_in
from promptreg.project.watched import Watched
from promptreg.repo.trees import Tree, glob_pattern, lfs_size
from promptreg.schema import DEFAULT_GATE, Category, Config, Gate
from promptreg.text import decode, listing

if TYPE_CHECKING:
    from promptreg.core.case import Case
    from promptreg.project.cases import CaseReader
    from promptreg.project.datasets import PromptInputs
    from promptreg.project.prompts import Prompt

DEFAULT_EMBEDDINGS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAFETY_SAMPLES = 10


class Project:
    """`prefix` is the project's folder in the tree. All other paths are relative to the project."""

    def __init__(self, tree: Tree, prefix: str, like: "Project | None" = None, *, strict: bool = True) -> None:
        """From a project that it is `like`, it takes over the config, the lists of files and what models watch.

        Only a `strict` one refuses YAML that a # may have cut. What is committed can no longer be mended.
        """
        self.strict = strict and not tree.commit
        self.tree = tree
        self.prefix = prefix
        self._parsed: tuple[Config, Any] = like._parsed if like else parse_config(self.text(CONFIG_NAME), CONFIG_NAME)
        self.config, self._document = self._parsed
        self._prompts: dict[tuple[str, str | None], Prompt] = {}
        self._cases: dict[tuple[str, PromptInputs], list[Case]] = {}
        self._imports: dict[str, dict[str, bytes]] = {}
        self._blessed: dict[str, set[bytes]] = {}
        self._pictures: dict[str, PictureText] = {}
        self._watch_fingerprints: dict[str, str | None] = like._watch_fingerprints if like else {}
        if like:
            self.files = like.files
            self.prompt_files = like.prompt_files
            self.case_files = like.case_files
            self.holders = like.holders

    @property
    def root(self) -> Path:
        """The project's folder in the working tree."""
        return self.tree.top / self.prefix

    def checkout(self) -> Path:
        """The project's folder with this tree's code in it."""
        return self.tree.checkout() / self.prefix

    def in_tree(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.prefix, path))

    def read(self, path: str) -> bytes | None:
        return self.tree.read(self.in_tree(path))

    def content(self, path: str) -> bytes:
        content = self.read(path)
        if content is None:
            raise MissingError(f"{path} does not exist. Paths start at the folder of {CONFIG_NAME}.")
        if lfs_size(content) is not None:
            raise ProjectError(f"{path} is a Git LFS pointer, not the file. Install Git LFS, and run `git lfs pull`.")
        return content

    def searchable(self, path: str) -> bytes:
        """A file's words, to look for the names of other files in. Those of a spreadsheet are packed."""
        if not path.lower().endswith(SHEETS):
            return self.read(path) or b""
        with contextlib.suppress(ProjectError):  # it is reported when its cases are read
            sheets = sheets_in(self.content(path), path).values()
            return "\n".join(cell for rows in sheets for row in rows for cell in row).encode()
        return b""

    def text(self, path: str) -> str:
        return decode(self.content(path), path)

    def picture(self, path: str) -> PictureText:
        if path not in self._pictures:
            self._pictures[path] = read_picture(self.content(path), path)
        return self._pictures[path]

    @functools.cached_property
    def files(self) -> dict[str, dict[str, str]]:
        """For "prompts", "cases" and "baselines": each file's name in that folder, and its real path in the tree."""
        folders = structs.asdict(self.config.paths)
        return {kind: dict(self.tree.walk(self.in_tree(folder))) for kind, folder in folders.items()}

    def path(self, kind: str, name: str) -> str:
        return posixpath.normpath(posixpath.join(getattr(self.config.paths, kind), name))

    @functools.cached_property
    def prompt_files(self) -> dict[str, Location]:
        """Each prompt's name, and where it is. A file that has an entry is no prompt under its own name too."""
        listed = in_config(self.config, self._document, self._matching)
        others = {
            *self.files["cases"].values(),
            *(self.in_tree(path) for path in (CONFIG_NAME, *(location.path for location in listed.values()))),
        }
        files = {file: self.path("prompts", file) for file, real in self.files["prompts"].items() if real not in others}
        tested = {posixpath.splitext(file)[0] for kind in ("cases", "baselines") for file in self.files[kind]}
        prompts = in_folder(files, tested)
        twice = min(prompts.keys() & listed.keys(), default=None)
        if twice:
            where = f"{CONFIG_NAME}:{line_of(listed[twice].written)}"
            raise ProjectError(f'{where}: {prompts[twice].path} is the prompt "{twice}" already. Rename one.')
        return prompts | listed

    def _matching(self, pattern: str) -> list[str]:
        folder = posixpath.dirname(pattern.partition("*")[0])
        matches = glob_pattern(pattern).fullmatch
        return [path for file in self.listed(folder) if matches(path := posixpath.join(folder, file))]

    def listed(self, folder: str) -> list[str]:
        """The files that git sees in a folder and below it."""
        start = posixpath.join(self.tree.resolve(self.in_tree(folder)), "")
        seen = self.tree.tracked() if self.tree.repo else [start + file for file, _ in self.tree.walk(start or ".")]
        return [path.removeprefix(start) for path in seen if path.startswith(start) and self.tree.has(path)]

    def prompt_name(self, given: str) -> str:
        """A prompt's name from what a person types, which may be its file's path."""
        in_file = [name for name, location in self.prompt_files.items() if location.path == posixpath.normpath(given)]
        if in_file[1:]:
            raise ProjectError(f"{given} holds several prompts. Name one of them: {listing(in_file)}.")
        name = next(iter(in_file), given)
        if name not in self.prompt_files:
            raise ProjectError(f'unknown prompt "{given}". {suggest(given, self.prompt_files)}')
        return name

    def prompt(self, name: str, model: str | None = None) -> "Prompt":
        from promptreg.project.prompts import Surroundings, read_prompt  # Jinja is slow to import

        if (name, model) not in self._prompts and name in self.config.apps:
            from promptreg.project.apps import app_prompt

            written = self._document["apps"][name]
            self._prompts[name, model] = app_prompt(name, self.config, written, self.watched.app_files(name), model)
        if (name, model) not in self._prompts:
            around = Surroundings(self.config, self._document, self._includable, self.text, self.listed, self.strict)
            self._prompts[name, model] = read_prompt(name, self.prompt_files[name], around, model)
        return self._prompts[name, model]

    @functools.cached_property
    def _includable(self) -> dict[str, str]:
        return {file: self.path("prompts", file) for file in self.files["prompts"]}

    @functools.cached_property
    def case_files(self) -> dict[str | None, list[str]]:
        """Each prompt's case files. Those that belong to no prompt are under None."""
        from promptreg.project.casefiles import SUFFIXES

        owned: dict[str | None, list[str]] = {}
        links = {posixpath.normpath(path): patterns for path, patterns in self.config.links.items()}
        for file in self.files["cases"]:
            owner, suffix = posixpath.splitext(file)
            is_exported = suffix.lower() in SHEETS and any(
                owner + end in self.files["cases"] for end in (".csv", ".tsv")
            )
            if suffix.lower() in SUFFIXES and not is_partial(file) and not is_exported:
                while owner and owner not in self.prompt_files:
                    owner = posixpath.dirname(owner)
                if owner or self.path("cases", file) not in links:
                    owned.setdefault(owner or None, []).append(self.path("cases", file))
        for path, patterns in links.items():
            names: list[str | None] = [
                name for pattern in patterns for name in fnmatch.filter(self.prompt_files, pattern)
            ]
            if self.read(path) is None:
                raise ProjectError(
                    f"{CONFIG_NAME}:{line_of(self._document, 'links')}: {path} does not exist. Mend or remove the link."
                )
            for name in names or [None]:
                if path not in owned.setdefault(name, []):
                    owned[name].append(path)
        return owned

    @functools.cached_property
    def case_reader(self) -> "CaseReader":
        from promptreg.project.cases import CaseReader

        return CaseReader(self, self._document)

    def cases(self, name: str) -> "dict[str, Case]":
        cases: dict[str, Case] = {}
        for case in self._every_case(name):
            first = cases.setdefault(case.id, case)
            if first is not case:
                what = f'the id "{case.id}"' if case.spec.id else "the same input"
                raise ProjectError(
                    f"{case.path}:{case.line}: {what} is already at {first.path}:{first.line}. "
                    "Give each case its own id."
                )
        return cases

    def _every_case(self, name: str) -> "Iterator[Case]":
        from promptreg.project.datasets import PromptInputs, inputs_of

        location = self.prompt_files.get(name)
        if location and location.source.dialect:
            yield from (self.case_reader.case(document, location.path) for document in self.prompt(name).cases)
        inputs = PromptInputs()
        if location and name in self.case_files:
            with contextlib.suppress(ProjectError):  # the cases of a prompt that does not load can still be listed
                inputs = inputs_of(self.prompt(name), self.config)
        for path in self.case_files.get(name, []):
            if (path, inputs) not in self._cases:
                self._cases[path, inputs] = self.case_reader.cases(path, inputs)
            yield from self._cases[path, inputs]

    def is_blessed(self, case: "Case", *, by_id: bool) -> bool:
        """Whether a baseline has its fingerprint or, `by_id`, the id that was made from its inputs."""
        path = case.path
        if path not in self._blessed:
            content = b"".join(self.tree.read(baseline) or b"" for baseline in self.holders.get(path, []))
            self._blessed[path] = set(re.findall(rb'(?<=["-])[0-9a-f]{6,}(?=")', content))
        own = [case.fingerprint, *([case.id.rpartition("-")[2]] if by_id and not case.spec.id else [])]
        return any(mark.encode() in self._blessed[path] for mark in own)

    @functools.cached_property
    def holders(self) -> dict[str, list[str]]:
        return holders_of(self.case_files, self.prompt_files, self.files["baselines"])

    def gate(self, prompt: "Prompt", case: "Case | None" = None) -> Gate:
        whole = prompt.settings.gate.over(self.config.gate.over(DEFAULT_GATE))
        return self.category(case).gate.over(whole) if case else whole

    def category(self, case: "Case") -> Category:
        return self.config.categories.get(case.spec.category or "") or Category()

    def samples(self, prompt: "Prompt", case: "Case") -> int:
        general = prompt.settings.samples or self.config.samples
        own = case.spec.samples or self.category(case).samples
        return own or (max(general, SAFETY_SAMPLES) if case.spec.kind == "safety" else general)

    @property
    def watched(self) -> Watched:
        """Not kept, since a cycle would keep the tree's checkout on disk after the project is gone."""
        return Watched(self, self._document, self._imports, self._watch_fingerprints)

    def model_fingerprint(self, model: str) -> str:
        return model_fingerprint(self.config.model(model), self.watched.fingerprint(model))

    def scorer_fingerprint(self, need: str) -> str:
        name = self.config.judge if need == "judge" else self.config.embeddings or DEFAULT_EMBEDDINGS
        if name not in self.config.models:
            return str(name)
        return scorer_fingerprint(self.model_fingerprint(name), self.config.model(name).params)
