"""The files whose change makes an app run, or the prompts of a model that is an application.

A baseline's fingerprint covers only those that `watched.py` lists. All others are compared between two trees.
"""

import contextlib
import functools
import posixpath
import re
from collections.abc import Callable, Sequence

import msgspec

from promptreg.core.code import CODE_SUFFIX
from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME, App, Model
from promptreg.git.trees import Tree, glob_pattern
from promptreg.project import imports
from promptreg.project.config import expand
from promptreg.project.files import ProjectFiles
from promptreg.project.imports import read_if_possible, real_path
from promptreg.project.watched import fixed_part, watch_globs
from promptreg.worker.observation import Observation

_WORD = re.compile(r"[\w.-]+")


class Footprint:
    """The tracked files that may decide the answers of one app or model, by their paths in the tree.

    With no `watch`, they are all but promptreg's own. Either way they include what its code imports, what it names,
    and what it was seen to use when it was blessed. `read_uses` gives the last. `observation` sees what it uses today.
    """

    def __init__(self, project: ProjectFiles, settings: App | Model, read_uses: Callable[[], list[str]]) -> None:
        self.observation = Observation()
        self._project = project
        self._tree = project.tree
        self._settings = settings
        self._read_uses = read_uses
        self._is_code = isinstance(settings, App) or settings.runs_code

    def has(self, path: str) -> bool:
        if self._is_never_used(path):
            return False
        return self.is_evident(path) or self.was_seen(path) or self._leads_to_its_files(path)

    def is_evident(self, path: str) -> bool:
        """True if the config and the code show that a file counts, so that no run has to."""
        if (self._takes_all or self._is_watched(path)) and not self._is_ours(path):
            return True
        return self._is_code and (self._is_named(path) or self._is_imported(path))

    def was_seen(self, path: str) -> bool:
        """True if a baseline says that it read this file, or listed its folder."""
        return path in self.uses or f"{posixpath.dirname(path)}/" in self.uses

    @functools.cached_property
    def uses(self) -> set[str]:
        """The files that it was seen to use when it was blessed. A folder ends with a slash."""
        in_tree = self._project.in_tree
        return {f"{in_tree(path)}/" if path.endswith("/") else in_tree(path) for path in self._read_uses()}

    def unforeseen(self) -> list[str]:
        """Return what it has used in this run beyond what is evident, as `uses` has it."""
        if not self.observation.started:
            return []
        opened = self.observation.opened(self._tree.checkout())
        prefix = f"{self._project.prefix}/"
        folders = {folder for folder in opened.listed if not prefix.startswith(f"{folder}/")}  # too much lies there
        used = set()
        for path in self._tree.object_ids():
            folder = posixpath.dirname(path)
            is_listed = folder in folders
            if (is_listed or path in opened.read) and not (self._is_never_used(path) or self.is_evident(path)):
                used.add(f"{folder}/" if is_listed else path)
        return sorted(used)

    def object_ids(self) -> dict[str, str]:
        return {path: object_id for path, object_id in sorted(self._tree.object_ids().items()) if self.has(path)}

    @property
    def _takes_all(self) -> bool:
        return self._is_code and not self._settings.watch

    def _is_never_used(self, path: str) -> bool:
        is_baseline = bool(self._baselines.fullmatch(path)) and path.endswith(".json")
        return is_baseline or path.endswith(".pyc") or path == self._project.in_tree(CONFIG_NAME)

    @functools.cached_property
    def _baselines(self) -> re.Pattern[str]:
        return glob_pattern(self._project.in_tree(self._project.config.paths.baselines))

    def _is_ours(self, path: str) -> bool:
        """True for a file of cases or a prompt, which counts only if the code is known to read it."""
        return not re.search(rf"{CODE_SUFFIX}$", path) and any(pattern.fullmatch(path) for pattern in self._ours)

    @functools.cached_property
    def _ours(self) -> list[re.Pattern[str]]:
        config = self._project.config
        globs = [config.paths.cases, *config.links]
        if self._takes_all and not self._may_read_prompts():
            globs.append(config.paths.prompts)
        if self._takes_all and isinstance(self._settings, Model):
            globs += [entry.file for entry in config.prompts.values()]
        return [glob_pattern(self._project.in_tree(glob)) for glob in globs]

    def _may_read_prompts(self) -> bool:
        """True if its code names the prompts folder, or if none of its code is known."""
        folder = posixpath.basename(self._project.path("prompts", ""))
        return folder in self._names or not self._own_files

    def _is_watched(self, path: str) -> bool:
        return any(pattern.fullmatch(path) for pattern in self._watched)

    @functools.cached_property
    def _watched(self) -> list[re.Pattern[str]]:
        """The patterns of the files that it watches or that its commands name, and of where their links lead."""
        named = [self._project.in_tree(word) for word in self._words]
        waiting = list(watch_globs(self._project, self._settings).values())
        waiting += [path for path in named if self._tree.has(real_path(self._tree, path))]
        patterns = {}
        while waiting:
            glob = waiting.pop()
            if glob in patterns:
                continue
            patterns[glob] = glob_pattern(glob)
            start = fixed_part(glob)
            waiting.append(real_path(self._tree, start) + glob.removeprefix(start))
            links = filter(self._tree.leads_on, filter(patterns[glob].fullmatch, self._tree.object_ids()))
            waiting += [real_path(self._tree, link) or "." for link in links]
        return list(patterns.values())

    @property
    def _words(self) -> list[str]:
        """The words of its commands."""
        settings = self._settings
        if isinstance(settings, App):
            return settings.command_words
        return (settings.model or "").removeprefix("exec:").split() if settings.runs_code else []

    @functools.cached_property
    def _own_files(self) -> list[str]:
        """The files at which the search for imports and names begins."""
        return list(filter(self._is_watched, self._tree.object_ids()))

    def _is_named(self, path: str) -> bool:
        name = posixpath.basename(path)
        return "." in name and name in self._names

    def _is_imported(self, path: str) -> bool:
        if path in self._javascript_imports:
            return True
        return path.endswith(".py") and path in self._python_imports  # Python is slow to parse

    @functools.cached_property
    def _javascript_imports(self) -> set[str]:
        return {real_path(self._tree, path) for path in imports.reached_by_javascript(self._tree, self._own_files)}

    @functools.cached_property
    def _python_imports(self) -> set[str]:
        env = self._settings.env if isinstance(self._settings, App) else {}
        python_path = ""
        with contextlib.suppress(ProjectError):  # running it says which variable is missing
            python_path = expand(env.get("PYTHONPATH", ""))
        roots = imports.import_roots(self._tree, self._project.prefix, python_path)
        roots += imports.package_roots(self._tree)
        return {real_path(self._tree, path) for path in imports.reached_by_python(self._tree, self._own_files, roots)}

    @functools.cached_property
    def _names(self) -> set[str]:
        """The words of its settings and its own files, which may name a file that it reads, in any language."""
        settings = self._settings
        values = list(settings.env.values()) if isinstance(settings, App) else [settings.config]
        texts = [msgspec.json.encode([values, self._words], enc_hook=repr)]
        for path in self._own_files:
            content = read_if_possible(self._tree, path) or b""
            if b"\0" not in content and not path.endswith(".md"):
                texts.append(content)
        return set(_WORD.findall(b" ".join(texts).decode(errors="replace")))

    def _leads_to_its_files(self, path: str) -> bool:
        """True for a link through which it may reach one of its files."""
        if not self._tree.leads_on(path):
            return False
        target = f"{real_path(self._tree, path)}/"
        behind = [file for file in self._tree.object_ids() if f"{file}/".startswith(target)]
        return any(self.is_evident(file) or self.was_seen(file) for file in behind)


def edited_files(older: Tree, newer: Tree, footprints: Sequence[Footprint]) -> list[str]:
    """Return the files of any of the footprints that differ between two trees, beyond their line endings."""
    if not footprints:
        return []
    paths = [path for path in older.differing(newer) if any(footprint.has(path) for footprint in footprints)]
    return sorted(path for path in paths if not _reads_the_same(older, newer, path))


def _reads_the_same(older: Tree, newer: Tree, path: str) -> bool:
    old = read_if_possible(older, path)
    new = read_if_possible(newer, path)
    if old is None or new is None:
        return False
    return old.replace(b"\r\n", b"\n") == new.replace(b"\r\n", b"\n")
