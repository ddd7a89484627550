"""What every variant can do, and the blessed version that it can be taken back to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from msgspec import Struct

from promptreg.core.case import Case
from promptreg.core.data import fingerprint
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import Baseline, PromptText
from promptreg.core.message import Message
from promptreg.project.project import Project
from promptreg.targets.hunks.change import Change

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
    def at(self, place: "Project | BlessedVersion") -> "Variant":
        """Return the variant as it was at a commit or in a blessed version. Raises ProjectError if it is lost.

        An earlier text runs on today's model. Code runs as it was, with the config of its commit.
        """

    @abstractmethod
    def hunks_since(self, older: "Variant") -> list[Change]:
        """Return what was edited since an older variant, in its text, code and settings, as separate hunks."""

    @abstractmethod
    def with_hunks(self, older: "Variant", hunks: Sequence[Change]) -> "Variant | None":
        """Return the variant with only some of its hunks since an older one, or None if that does not load."""

    @abstractmethod
    def write_back(self, earlier: Sequence[Project] = ()) -> Files:
        """Return the files to write so that today's variant becomes this one. Raises ProjectError if none do.

        A prompt's text is written as the `earlier` projects' files have it, where they do.
        """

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
        """True if the case has the variables that it needs."""
        try:
            self.script(case)
        except ProjectError:
            return False
        return True

    def derived_from(self, other: "Variant") -> Self:
        """Return the variant with its `today` set, which marks it as an earlier or partial form of the other."""
        return replace(self, today=other.today or other)


@dataclass(frozen=True, eq=False)
class BlessedVersion:
    """A blessed version of a prompt or app.

    A baseline holds a prompt's whole text, but only fingerprints of code and of the model's settings.
    `projects` gives the trees in which those may still be found, the likeliest first. A refactor of an app is not
    blessed, so its code may be in none of them. `stand_in` is then a tree with such a refactor.
    """

    name: str
    baseline: Baseline
    projects: Callable[[], Iterable[Project]]
    stand_in: Project | None = None
