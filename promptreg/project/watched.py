"""The files that decide the answers of a model or an app: those that it watches, and those that its code imports."""

import re
from typing import TYPE_CHECKING, Any

from msgspec import structs

from promptreg.core.code import JAVASCRIPT
from promptreg.errors import ProjectError
from promptreg.formats.fingerprints import watched_files_fingerprint
from promptreg.formats.versions import without_version
from promptreg.project.config import CONFIG_NAME
from promptreg.project.documents import line_of
from promptreg.project.imports import import_roots, imported_files
from promptreg.repo.trees import glob_pattern
from promptreg.schema import App, Model, split_target

if TYPE_CHECKING:
    from promptreg.project.project import Project


class Watched:
    """`document` is the config as it was written. The project keeps the `imports` and `fingerprints` that are found."""

    def __init__(
        self,
        project: "Project",
        document: Any,
        imports: dict[str, dict[str, bytes]],
        fingerprints: dict[str, str | None],
    ) -> None:
        self._project = project
        self._tree = project.tree
        self._config = project.config
        self._document = document
        self._imports = imports
        self._fingerprints = fingerprints

    def patterns(self, settings: Model | App) -> dict[str, re.Pattern[str]]:
        """By glob. A function's own file is watched too, and a leading slash starts at the repository's top."""
        globs = [*settings.watch, *([split_target(settings.function)[0]] if settings.function else [])]
        return {glob: glob_pattern(self._project.in_tree(glob).lstrip("/") or ".") for glob in globs}

    def app_files(self, name: str) -> dict[str, bytes]:
        """Those that it watches or that its command names, and the project's modules which those import."""
        app = self._config.apps[name]
        tracked = set(self._tree.tracked())
        named = [word for word in app.command if self._project.in_tree(word) in tracked]
        files = self._files(structs.replace(app, watch=[*app.watch, *named]), self._document["apps"][name])
        for path in filter(
            lambda path: path.endswith((".py", *JAVASCRIPT)), [*named, split_target(app.function or "")[0]]
        ):
            imported = imported_files(
                self._tree, self._project.in_tree(path), [self._project.prefix, self._project.in_tree("src")]
            )
            files = {path: code for path, code in imported.items() if path in tracked} | files
        ours = (self._project.in_tree(CONFIG_NAME), *self._project.files["cases"].values())
        return {path: content for path, content in sorted(files.items()) if path not in ours}

    def model_files(self, model: str) -> dict[str, bytes]:
        return self._files(self._config.model(model), self._document["models"][model.partition(":")[0]])

    def _files(self, settings: Model | App, written: Any) -> dict[str, bytes]:
        """The application's files, by their paths in the tree, without what `bless` changes in them."""
        baselines = glob_pattern(self._project.in_tree(self._config.paths.baselines))
        tracked = [path for path in self._tree.tracked() if not baselines.fullmatch(path) and ".pyc" not in path]
        paths: set[str] = set()
        for glob, pattern in self.patterns(settings).items():
            matching = set(filter(pattern.fullmatch, tracked))
            if not matching:
                key = "watch" if glob in settings.watch else "function"
                line = line_of(written, key)
                raise ProjectError(f'{CONFIG_NAME}:{line}: "{glob}" names no file that git sees. Mend the path.')
            paths |= matching
        prompts = set(self._project.files["prompts"].values())
        contents = {path: content for path in sorted(paths) if (content := self._tree.read(path)) is not None}
        return {path: without_version(content) if path in prompts else content for path, content in contents.items()}

    def fingerprint(self, model: str) -> str | None:
        if model not in self._fingerprints and self.patterns(self._config.model(model)):
            self._fingerprints[model] = watched_files_fingerprint(self.model_files(model).items())
        return self._fingerprints.get(model)

    def imports(self, function: str) -> dict[str, bytes]:
        """The repository's other files that a function's file imports, by their paths in the tree."""
        path = self._project.in_tree(split_target(function)[0])
        if path not in self._imports:
            self._imports[path] = imported_files(self._tree, path, import_roots(self._tree, self._project.prefix))
        return self._imports[path]

    def unwatched_imports(self, model: str) -> dict[str, bytes]:
        """They decide a Python application's answers too, though no baseline knows of them."""
        function = self._config.model(model).function
        patterns = self.patterns(self._config.model(model)).values()
        imports = self.imports(function) if function else {}
        return {
            path: code for path, code in imports.items() if not any(pattern.fullmatch(path) for pattern in patterns)
        }

    def weights_path(self, model: str) -> str:
        """Where in the tree a model's weights would be; they are too large to fingerprint like other files."""
        settings = self._config.model(model)
        named = settings.model_file or (settings.provider == "local" and settings.model)
        return self._project.in_tree(named) if named else ""
