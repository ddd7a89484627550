"""An edit of an application's files as separate hunks, any of which can be applied to the older files."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from promptreg.core.formats.run import Hunk
from promptreg.core.redact import scrub
from promptreg.core.text import clip, line_matcher
from promptreg.project.imports import read_if_possible, real_path
from promptreg.project.project import Project
from promptreg.targets.change import Change

_MOST_LINES_SHOWN = 40
_LONGEST_LINE_SHOWN = 300


@dataclass(frozen=True, eq=False)
class FileChange(Change):
    """A hunk that puts `lines` in the place of `old_lines[start:end]`, in the file at a `path` of the tree."""

    path: str
    old_lines: list[bytes]
    start: int
    end: int
    lines: list[bytes]
    deletes_file: bool


def file_changes(
    older: Project, old_files: dict[str, bytes], newer: Project, new_files: dict[str, bytes], others: list[str]
) -> list[FileChange]:
    """Return the hunks between two sets of files. A file that only one side uses is read from the other's tree.

    `others` are further paths, which are read from both trees.
    """
    changes = []
    paths = {*old_files, *new_files, *others}
    for path in sorted(paths):
        target = real_path(newer.tree, path)
        if target != path and target in paths and target == real_path(older.tree, path):
            continue  # a link to a file that has hunks of its own
        old = old_files[path] if path in old_files else read_if_possible(older.tree, path)
        new = new_files[path] if path in new_files else read_if_possible(newer.tree, path)
        old_lines = _lines(old)
        new_lines = _lines(new)
        for start, end, new_start, new_end in _blocks(old_lines, new_lines):
            lines = new_lines[new_start:new_end]
            shown = Hunk(
                path=posixpath.relpath(path, newer.prefix or "."),
                line=new_start + 1,
                removed=_shown(old_lines[start:end]),
                added=_shown(lines),
            )
            changes.append(FileChange(shown, path, old_lines, start, end, lines, deletes_file=new is None))
    return changes


def with_file_changes(changes: Sequence[Change]) -> dict[str, bytes | None]:
    """Return the older files that these hunks edit, with the hunks applied. None stands for a deleted file."""
    of_files = [change for change in changes if isinstance(change, FileChange)]
    edited: dict[str, list[bytes]] = {}
    for change in sorted(of_files, key=lambda change: change.start, reverse=True):  # so earlier positions still hold
        lines = edited.setdefault(change.path, list(change.old_lines))
        lines[change.start : change.end] = change.lines
    deleted = {change.path for change in of_files if change.deletes_file}
    return {path: None if path in deleted else b"".join(lines) for path, lines in edited.items()}


def files_to_write(changes: Sequence[FileChange], wanted: Project, today: Project) -> dict[str, bytes | None]:
    """Return the files that these hunks touch as the `wanted` project has them, with today's line endings."""
    files = {}
    for path in dict.fromkeys(change.path for change in changes):
        content = wanted.tree.read(path)
        if content is not None and b"\0" not in content and b"\r\n" in (today.tree.read(path) or b""):
            content = b"".join(_lines(content)).replace(b"\n", b"\r\n")
        files[path] = content
    return files


def _lines(content: bytes | None) -> list[bytes]:
    if content and b"\0" in content:
        return [content]  # a file that is no text changes as a whole
    return (content or b"").replace(b"\r\n", b"\n").splitlines(keepends=True)


def _shown(lines: list[bytes]) -> list[str]:
    if lines and b"\0" in lines[0]:
        return [f"({len(lines[0]):,} bytes that are no text)"]
    texts = [line.decode(errors="replace").rstrip("\n") for line in lines[:_MOST_LINES_SHOWN]]
    return [scrub(clip(text, _LONGEST_LINE_SHOWN)) for text in texts]


def _blocks(old: list[bytes], new: list[bytes]) -> Iterator[tuple[int, int, int, int]]:
    """Yield the start and end of each changed block, in the old lines and in the new.

    Lines that were changed one for one are a block each.
    """
    for action, old_start, old_end, new_start, new_end in line_matcher(old, new).get_opcodes():
        if action == "replace" and old_end - old_start == new_end - new_start:
            for old_line, new_line in zip(range(old_start, old_end), range(new_start, new_end), strict=True):
                yield old_line, old_line + 1, new_line, new_line + 1
        elif action != "equal":
            yield old_start, old_end, new_start, new_end
