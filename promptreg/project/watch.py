"""The application's files that a model watches, whose content is part of its identity."""

import re
from typing import TYPE_CHECKING, Any

from promptreg.data import digest, fingerprint
from promptreg.errors import ProjectError
from promptreg.project.config import CONFIG_NAME
from promptreg.project.documents import line_of
from promptreg.project.versions import without_version
from promptreg.schema import split_target

if TYPE_CHECKING:
    from promptreg.project.project import Project


def _pattern(glob: str) -> re.Pattern[str]:
    """`*` stays within a folder, `**` crosses folders, and a folder stands for all that is in it."""
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", "**" if glob == "." else glob)
    return re.compile("".join(wildcards.get(part, re.escape(part)) for part in parts) + "(?:/.*)?", re.DOTALL)


def watch_patterns(project: "Project", model: str) -> dict[str, re.Pattern[str]]:
    """By glob. A function's own file is watched too, and a leading slash starts at the repository's top."""
    settings = project.config.models[model]
    globs = [*settings.watch, *([split_target(settings.function)[0]] if settings.function else [])]
    return {glob: _pattern(project.in_tree(glob).lstrip("/") or ".") for glob in globs}


def watch_fingerprint(project: "Project", model: str, written: Any) -> str | None:
    """`written` is the model's part of the config, for its lines."""
    if not (patterns := watch_patterns(project, model)):
        return None
    baselines = _pattern(project.in_tree(project.config.paths.baselines))  # else blessing would make them stale
    tracked = [path for path in project.tree.tracked() if not baselines.fullmatch(path) and ".pyc" not in path]
    paths: set[str] = set()
    for glob, pattern in patterns.items():
        if not (found := set(filter(pattern.fullmatch, tracked))):
            line = line_of(written, "watch" if glob in project.config.models[model].watch else "function")
            raise ProjectError(f'{CONFIG_NAME}:{line}: "{glob}" names no file that git sees. Mend the path.')
        paths |= found
    contents = ((path, project.tree.read(path)) for path in sorted(paths))
    return fingerprint([(path, digest(_deciding(project, path, data))) for path, data in contents if data is not None])


def _deciding(project: "Project", path: str, content: bytes) -> bytes:
    """A file without what a checkout or `bless` changes in it: line ends, and a prompt's version."""
    content = content.replace(b"\r\n", b"\n")
    return without_version(content) if path in project.files["prompts"].values() else content
