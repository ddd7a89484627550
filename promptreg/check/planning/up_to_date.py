"""Knowing which prompts still match their baselines, without parsing them again.

While a prompt is parsed, every lookup in the tree is noted, such as a file's content or whether a file exists. A match
is stored with a digest of the results, and counts for as long as the same lookups give the same results. This relies
on no clock and on no commit, so it holds for ignored files, in any worktree and after any checkout.

The matches are kept in a file under git's directory. If that is lost or damaged, the prompts are parsed once more.
"""

import contextlib
import functools
import hashlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

import promptreg
from promptreg.baselines.files import read_baseline
from promptreg.baselines.staleness import stale_cases, stale_prompt
from promptreg.checks import is_built_in
from promptreg.core.case import Case
from promptreg.core.data import digest
from promptreg.core.errors import ProjectError
from promptreg.core.formats.identity import Models
from promptreg.core.schema import CONFIG_NAME
from promptreg.git.noting_tree import Lookup, NotingTree
from promptreg.git.trees import WorkTree
from promptreg.git.write import write_files
from promptreg.project.config import is_partial
from promptreg.project.project import Project


class BaselineMatch(msgspec.Struct, frozen=True):
    """The fact that a prompt matched its baseline.

    `model` names the model that it runs on, and `blessed` has the models of its baseline. `lookups` are those that
    parsing it made, and `digest` covers their results and all else that the match depends on.
    """

    model: str
    blessed: Models
    lookups: list[Lookup]
    digest: bytes = b""


class UpToDate:
    """The prompts of a project that are known to match their baselines."""

    def __init__(self, project: Project) -> None:
        assert project.tree.repo
        self._project = project
        project_id = digest(ascii(project.prefix))[:8].hex()
        self._file = project.tree.repo.common_dir / "promptreg" / f"up-to-date-{project_id}"
        self._results_today: dict[Lookup, bytes] = {}
        self._has_new_matches = False

    def match(self, name: str) -> BaselineMatch | None:
        """Return a prompt's match, or None if it is stale. One that does not load gives None too: planning says why."""
        stored = self._matches.get(name)
        if stored:
            results = [self._result_today(lookup) for lookup in stored.lookups]
            if stored.digest == self._digest(name, stored, results):
                return stored
        try:
            return self._parse(name)
        except ProjectError:
            return None

    def save(self) -> None:
        """Store the matches for the next command, if any are new and the file can be written."""
        if not self._has_new_matches:
            return
        matches = {name: match for name, match in self._matches.items() if name in self._project.prompt_files}
        with contextlib.suppress(ProjectError, OSError, UnicodeError):
            write_files({self._file: msgspec.json.encode(matches)})

    @functools.cached_property
    def _matches(self) -> dict[str, BaselineMatch]:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=dict[str, BaselineMatch])
        except (OSError, ValueError, msgspec.DecodeError):
            return {}

    def _parse(self, name: str) -> BaselineMatch | None:
        """Parse a prompt, its cases and its baseline. If they match, return the match and remember it."""
        tree = NotingTree(self._project.tree)
        project = Project(tree, self._project.prefix, like=self._project)
        baseline = read_baseline(project, name)
        if not baseline:
            return None
        prompt = project.prompt(name)
        if stale_prompt(baseline, project, prompt):
            return None
        cases = project.cases(name)
        if stale_cases(baseline, cases):
            return None
        match = BaselineMatch(prompt.model, baseline.models, list(tree.digests))
        if _uses_a_plugin_check(cases.values()):
            return match  # not remembered: the plugin's code takes part in parsing, and is not in the tree
        with contextlib.suppress(UnicodeError):  # a file name that is not text cannot be stored
            match_digest = self._digest(name, match, list(tree.digests.values()))
            self._matches[name] = msgspec.structs.replace(match, digest=match_digest)
            self._has_new_matches = True
        return match

    def _digest(self, name: str, match: BaselineMatch, results: list[bytes]) -> bytes:
        """Return a digest of all that a match depends on. `results` has a digest for each of its lookups."""
        project = self._project
        location = project.prompt_files[name]
        case_files = {path: project.holders[path] for path in project.case_files.get(name, [])}
        files = ascii((name, location.path, bool(location.dialect), case_files))
        return digest(
            _own_code_digest(), self._project_digest, files, match.model, match.blessed, match.lookups, results
        )

    def _result_today(self, lookup: Lookup) -> bytes:
        """Return the digest of what a lookup gives now. Many prompts share a lookup, so each is made once."""
        if lookup not in self._results_today:
            tree = NotingTree(self._project.tree)
            with contextlib.suppress(ProjectError, OSError):
                tree.look_up(*lookup)
            self._results_today[lookup] = tree.digests.get(lookup, b"")
        return self._results_today[lookup]

    @functools.cached_property
    def _project_digest(self) -> bytes:
        """A digest of what `_parse` takes over from the project without a lookup, such as the config."""
        project = self._project
        watched = []
        for model in project.config.models:
            with contextlib.suppress(ProjectError):
                watched.append((model, project.watched.fingerprint(model)))
        # A template may compute the name of a partial. Any other file is included by its name, which is a lookup.
        partials = [name for name in project.files["prompts"] if is_partial(name)]
        return digest(project.config, project.read(CONFIG_NAME), ascii(partials), watched)


def note_blessed(head: Project, names: Iterable[str]) -> None:
    """Store the matches of prompts whose baselines were just written, so that the next command need not parse them."""
    with contextlib.suppress(ProjectError):
        project = Project(WorkTree(head.tree.top, head.tree.repo), head.prefix)
        up_to_date = UpToDate(project)
        for name in project.prompt_files.keys() & names:
            up_to_date.match(name)
        up_to_date.save()


def _uses_a_plugin_check(cases: Iterable[Case]) -> bool:
    return not all(is_built_in(check) for case in cases for check in case.spec.all_checks)


@functools.cache
def _own_code_digest() -> bytes:
    """Return a digest of promptreg's own code, since another build may parse the same files differently."""
    package = Path(promptreg.__file__).parent
    files = sorted(package.rglob("*.py"), key=str)
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()
