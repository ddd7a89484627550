"""The edits of code and config between two variants of an app or an endpoint."""

from collections.abc import Sequence

from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME
from promptreg.project.footprint import edited_files
from promptreg.project.project import Project
from promptreg.targets.hunks.change import Change
from promptreg.targets.hunks.file_changes import FileChange, file_changes, files_to_write, with_file_changes
from promptreg.targets.variant.base import Files, Variant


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


def code_hunks(older: Variant, newer: Variant) -> list[FileChange]:
    """Return the edits of code and config between two variants."""
    if older.project is newer.project:
        return []
    others = other_edits(older, newer)
    return file_changes(older.project, _files_of(older, newer), newer.project, _files_of(newer, older), others)


def project_with(older: Variant, hunks: Sequence[Change]) -> Project | None:
    """Return the older variant's project with the hunks that edit files, or None if its config then does not load."""
    files = with_file_changes(hunks)
    if not files:
        return older.project
    try:
        return Project(older.project.tree.with_files(files), older.project.prefix, models_of=older.project.models_of)
    except ProjectError:
        return None


def code_to_write(variant: Variant) -> Files:
    """Return the files to write so that today's code and config become the variant's."""
    today = variant.today or variant
    return files_to_write(code_hunks(variant, today), variant.project, today.project)
