"""The files of a model or an app that its fingerprint covers. They are part of the baseline's format."""

import posixpath
import re
from typing import Any

from msgspec import structs

from promptreg.core.code import JAVASCRIPT
from promptreg.core.documents import line_of
from promptreg.core.errors import ProjectError
from promptreg.core.formats.fingerprints import watched_files_fingerprint
from promptreg.core.formats.versions import without_version
from promptreg.core.schema import CONFIG_NAME, App, Model, split_target
from promptreg.git.trees import glob_pattern
from promptreg.project.files import ProjectFiles
from promptreg.project.imports import import_roots, imported_files


def watch_globs(project: ProjectFiles, settings: Model | App) -> dict[str, str]:
    """The globs under `watch` and a function's own file, each with its form in the tree. A leading slash is the top."""
    globs = list(settings.watch)
    if settings.function:
        globs.append(split_target(settings.function)[0])
    return {glob: project.in_tree(glob).lstrip("/") or "." for glob in globs}


def fixed_part(glob: str) -> str:
    """The file that a glob names, or the folder in which its wildcards begin."""
    before_wildcard, *rest = re.split(r"[*?]", glob)
    return posixpath.dirname(before_wildcard) if rest else glob


class Watched:
    """The watched files of a project's models and apps. All are given by their paths in the tree.

    `imports` and `fingerprints` are caches, which the project keeps.
    """

    def __init__(
        self, project: ProjectFiles, imports: dict[str, dict[str, bytes]], fingerprints: dict[str, str | None]
    ) -> None:
        self._project = project
        self._tree = project.tree
        self._config = project.config
        self._imports = imports
        self._fingerprints = fingerprints

    def patterns(self, settings: Model | App) -> dict[str, re.Pattern[str]]:
        """The pattern of each glob under `watch`, and of a function's own file."""
        return {written: glob_pattern(glob) for written, glob in watch_globs(self._project, settings).items()}

    def app_files(self, name: str) -> dict[str, bytes]:
        """The files that an app watches or that its command names, and the project's modules which those import."""
        project = self._project
        app = self._config.apps[name]
        tracked = set(self._tree.tracked())
        named = [word for word in app.command_words if project.in_tree(word) in tracked]
        with_named = structs.replace(app, watch=[*app.watch, *named])
        files = self._files(with_named, project.config_document["apps"][name])
        roots = [project.prefix, project.in_tree("src")]
        for script in [*named, split_target(app.function or "")[0]]:
            if script.endswith((".py", *JAVASCRIPT)):
                imported = imported_files(self._tree, project.in_tree(script), roots)
                files = {path: code for path, code in imported.items() if path in tracked} | files
        ours = {project.in_tree(CONFIG_NAME), *project.files["cases"].values()}
        return {path: content for path, content in sorted(files.items()) if path not in ours}

    def model_files(self, model: str) -> dict[str, bytes]:
        """The files that a model watches."""
        entry = model.partition(":")[0]
        if entry not in self._config.models:  # it is behind a remote app, whose own entry has the `watch`
            return {}
        return self._files(self._config.model(model), self._project.config_document["models"][entry])

    def _files(self, settings: Model | App, written: Any) -> dict[str, bytes]:
        """The files that a model's or an app's patterns match, without what `bless` changes in them."""
        baselines = glob_pattern(self._project.in_tree(self._config.paths.baselines))
        tracked = [path for path in self._tree.tracked() if not baselines.fullmatch(path) and ".pyc" not in path]
        paths: set[str] = set()
        for glob, in_tree in watch_globs(self._project, settings).items():
            matching = set(filter(glob_pattern(in_tree).fullmatch, tracked))
            if not matching and not self._lies_behind(tracked, fixed_part(in_tree)):
                key = "watch" if glob in settings.watch else "function"
                line = line_of(written, key)
                raise ProjectError(f'{CONFIG_NAME}:{line}: "{glob}" names no file that git sees. Mend the path.')
            paths |= matching
        prompts = set(self._project.files["prompts"].values())
        files = {}
        for path in sorted(paths):
            content = self._tree.read(path)
            if content is not None:
                files[path] = without_version(content) if path in prompts else content
        return files

    def _lies_behind(self, tracked: list[str], path: str) -> bool:
        """True if a file or folder exists in a submodule or behind a link, where git lists nothing."""
        if not any(f"{path}/".startswith(f"{listed}/") for listed in tracked):
            return False
        return self._tree.has(self._tree.resolve(path)) or any(self._tree.walk(path))

    def fingerprint(self, model: str) -> str | None:
        """The fingerprint of a model's watched files, or None if it watches none."""
        if model not in self._fingerprints and self.patterns(self._config.model(model)):
            self._fingerprints[model] = watched_files_fingerprint(self.model_files(model).items())
        return self._fingerprints.get(model)

    def imports(self, function: str) -> dict[str, bytes]:
        """The repository's other files that a function's file imports."""
        path = self._project.in_tree(split_target(function)[0])
        if path not in self._imports:
            self._imports[path] = imported_files(self._tree, path, import_roots(self._tree, self._project.prefix))
        return self._imports[path]

    def unwatched_imports(self, model: str) -> dict[str, bytes]:
        """The files that a model's function imports but does not watch. No baseline knows of them."""
        settings = self._config.model(model)
        if not settings.function:
            return {}
        patterns = self.patterns(settings).values()
        imports = self.imports(settings.function)
        return {
            path: code for path, code in imports.items() if not any(pattern.fullmatch(path) for pattern in patterns)
        }

    def weights_path(self, model: str) -> str:
        """Where in the tree a model's weights would be, or "". They are too large to fingerprint like other files."""
        settings = self._config.model(model)
        if settings.model_file:
            return self._project.in_tree(settings.model_file)
        if settings.provider == "local" and settings.model:
            return self._project.in_tree(settings.model)
        return ""
