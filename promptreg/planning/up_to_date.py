"""Which prompts still match their baselines, without parsing them again.

Parsing a prompt notes every question that it asks of the tree, such as a file's content or whether one exists. The
finding is kept with a digest of the answers, and counts for as long as the same questions get the same answers. It
relies on no clock and on no commit, so it holds for ignored files, in any worktree and after any checkout.
"""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

import msgspec

from promptreg.baselines.files import read_baseline
from promptreg.baselines.staleness import stale_cases, stale_prompt
from promptreg.checks import CHECKS
from promptreg.data import digest
from promptreg.errors import ProjectError
from promptreg.formats.identity import Models
from promptreg.project.config import CONFIG_NAME, is_partial
from promptreg.project.project import Project
from promptreg.repo.memo import Memo
from promptreg.repo.trees import Tree, WorkTree

Question = tuple[str, ...]  # a method of the tree, and its path if it takes one


class Match(msgspec.Struct, frozen=True):
    """A prompt that matched its baseline. It runs on `model`, and was `blessed` on those."""

    model: str
    blessed: Models
    questions: list[Question]
    answers: bytes


class UpToDate:
    def __init__(self, project: Project) -> None:
        assert project.tree.repo
        self._project = project
        self._memo = Memo(project.tree.repo, "up-to-date", project.prefix, Match)
        self._answers: dict[Question, bytes] = {}
        self._has_news = False

    def match(self, name: str) -> Match | None:
        """None also for a prompt that does not load: planning it says why."""
        known = self._known.get(name)
        if known and known.answers == self._digest(name, known, self._answer):
            return known
        with contextlib.suppress(ProjectError):
            return self._parse(name)
        return None

    def save(self) -> None:
        if self._has_news:
            self._memo.write({name: match for name, match in self._known.items() if name in self._project.prompt_files})

    @functools.cached_property
    def _known(self) -> dict[str, Match]:
        return self._memo.read()

    def _parse(self, name: str) -> Match | None:
        tree = _NotingTree(self._project.tree)
        project = Project(tree, self._project.prefix, like=self._project)
        baseline = read_baseline(project, name)
        if not baseline or stale_prompt(baseline, project, prompt := project.prompt(name)):
            return None
        if stale_cases(baseline, cases := project.cases(name)):
            return None
        match = Match(prompt.model, baseline.models, list(tree.answers), b"")
        kinds = {check.type.removeprefix("not-") for case in cases.values() for check in case.spec.all_checks}
        if kinds <= CHECKS.built_in.keys():  # a plugin's code takes part in reading its checks, and is not in the tree
            with contextlib.suppress(UnicodeError):  # a file's name that is no text cannot be stored
                answers = self._digest(name, match, tree.answers.__getitem__)
                self._known[name] = msgspec.structs.replace(match, answers=answers)
                self._has_news = True
        return match

    def _digest(self, name: str, match: Match, answer: Callable[[Question], bytes]) -> bytes:
        project = self._project
        location = self._project.prompt_files[name]
        cases = {path: project.holders[path] for path in project.case_files.get(name, [])}
        where = (location.path, bool(location.source.dialect), cases)
        facts = (match.model, match.blessed, match.questions, list(map(answer, match.questions)))
        return digest(self._shared, ascii((name, where)), facts)

    def _answer(self, question: Question) -> bytes:
        if question not in self._answers:
            tree = _NotingTree(self._project.tree)
            with contextlib.suppress(ProjectError, OSError):
                tree.ask(*question)
            self._answers[question] = tree.answers.get(question, b"")
        return self._answers[question]

    @functools.cached_property
    def _shared(self) -> bytes:
        """All that a project takes over from the one that it is `like`."""
        project = self._project
        watched = []
        for model in project.config.models:
            with contextlib.suppress(ProjectError):
                watched.append((model, project.watched.fingerprint(model)))
        partials = list(filter(is_partial, project.files["prompts"]))  # any other file is included only by its name
        return digest(project.config, project.read(CONFIG_NAME), ascii(partials), watched)


def note_blessed(head: Project, names: Iterable[str]) -> None:
    """Once their baselines are written, so that the next command need not parse them."""
    with contextlib.suppress(ProjectError):
        up_to_date = UpToDate(project := Project(WorkTree(head.tree.top, head.tree.repo), head.prefix))
        for name in project.prompt_files.keys() & names:
            up_to_date.match(name)
        up_to_date.save()


class _NotingTree(Tree):
    """Passes questions on to a tree, and keeps a digest of each answer."""

    def __init__(self, tree: Tree) -> None:
        super().__init__(tree.top, tree.repo)
        self.commit = tree.commit
        self.answers: dict[Question, bytes] = {}
        self._tree = tree

    def ask(self, *question: str) -> Any:
        if question[:1] not in (("read",), ("has",), ("resolve",), ("walk",), ("tracked",)):
            raise ProjectError("not a question")  # from a damaged file
        self.answers.setdefault(question, b"an error")
        answer = getattr(self._tree, question[0])(*question[1:])
        answer = list(answer) if isinstance(answer, Iterator) else answer
        seen = hashlib.sha256(b"=" + answer if isinstance(answer, bytes) else ascii(answer).encode()).digest()
        # A file that changed between two readings has no one answer, so what was found from it never counts.
        self.answers[question] = seen if self.answers[question] in (b"an error", seen) else b"two answers"
        return answer

    def read(self, path: str) -> Any:
        return self.ask("read", path)

    def has(self, path: str) -> Any:
        return self.ask("has", path)

    def resolve(self, path: str) -> Any:
        return self.ask("resolve", path)

    def walk(self, folder: str, _above: tuple[str, ...] = ()) -> Any:
        return iter(self.ask("walk", folder))

    def tracked(self) -> Any:
        return self.ask("tracked")

    def _unnoted(self, *_: object, **__: object) -> NoReturn:
        raise NotImplementedError("Parsing a prompt may ask a tree only what is noted here.")

    _entries = _link = _read = checkout = _unnoted
