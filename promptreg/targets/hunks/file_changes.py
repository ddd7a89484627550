"""An edit of an application's files as separate hunks, any of which can be applied to the older files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from promptreg.core.formats.run import Hunk
from promptreg.core.redact import scrub
from promptreg.core.text import clip
from promptreg.project.imports import read_if_possible, real_path
from promptreg.project.project import Project
from promptreg.targets.hunks.change import Change
from promptreg.targets.hunks.line_blocks import Block, changed_blocks, line_by_line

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

    def parts(self) -> list[Change]:
        if self.deletes_file or not self.old_lines:
            return [self]  # a file comes and goes as a whole
        whole = Block(self.start, self.end, 0, len(self.lines))
        return [self._part(block) for block in line_by_line(_texts(self.old_lines), _texts(self.lines), whole)]

    def only_adding(self) -> Change:
        return replace(self, start=self.end)

    def _part(self, block: Block) -> "FileChange":
        """Return the hunk for a block, whose new lines count from the start of this hunk."""
        lines = self.lines[block.new_start : block.new_end]
        removed = _shown(self.old_lines[block.start : block.end])
        shown = Hunk(path=self.shown.path, line=self.shown.line + block.new_start, removed=removed, added=_shown(lines))
        return replace(self, shown=shown, start=block.start, end=block.end, lines=lines)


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
                path=newer.in_project(path),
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
    of_files.sort(key=lambda change: (change.start, change.end, change.shown.line))
    for change in reversed(of_files):  # from the end, so that earlier positions still hold
        lines = edited.setdefault(change.path, list(change.old_lines))
        lines[change.start : change.end] = change.lines
    deleted = {change.path for change in of_files if change.deletes_file}
    return {path: None if path in deleted else _joined(lines) for path, lines in edited.items()}


def files_to_write(changes: Sequence[FileChange], wanted: Project, today: Project) -> dict[str, bytes | None]:
    """Return the files that these hunks touch as the `wanted` project has them, with today's line endings."""
    files = {}
    for path in dict.fromkeys(change.path for change in changes):
        content = wanted.tree.read(path)
        written = today.tree.read(path) or b""
        if content is not None and b"\0" not in content + written and b"\r\n" in written:
            content = _with_endings_of(written, content)
        files[path] = content
    return files


def _with_endings_of(written: bytes, content: bytes) -> bytes:
    """Return a content with CRLF, but for the lines that a written file has too, which end as they do there."""
    lines = written.splitlines(keepends=True)
    wanted = _lines(content)
    for start, end, new_start, new_end in reversed(changed_blocks(_lines(written), wanted)):
        lines[start:end] = [line.replace(b"\n", b"\r\n") for line in wanted[new_start:new_end]]
    return b"".join(lines)


def _joined(lines: list[bytes]) -> bytes:
    """Return a file's content. What was once its last line may lack an ending, and have lines after it now."""
    ended = [line if line.endswith((b"\n", b"\r")) else line + b"\n" for line in lines[:-1]]
    return b"".join(ended + lines[-1:])


def _texts(lines: list[bytes]) -> list[str]:
    return [line.decode(errors="replace") for line in lines]


def _lines(content: bytes | None) -> list[bytes]:
    if content and b"\0" in content:
        return [content]  # a file that is no text changes as a whole
    return (content or b"").replace(b"\r\n", b"\n").splitlines(keepends=True)


def _shown(lines: list[bytes]) -> list[str]:
    if lines and b"\0" in lines[0]:
        return [f"({len(lines[0]):,} bytes that are no text)"]
    texts = [line.decode(errors="replace").rstrip("\n") for line in lines[:_MOST_LINES_SHOWN]]
    return [clip(scrub(text), _LONGEST_LINE_SHOWN) for text in texts]


def _blocks(old: list[bytes], new: list[bytes]) -> Iterator[Block]:
    """Yield each changed block. Lines that were changed one for one are a block each."""
    old_texts = _texts(old)
    new_texts = _texts(new)
    for block in changed_blocks(old, new):
        if block.end - block.start == block.new_end - block.new_start:
            yield from line_by_line(old_texts, new_texts, block)
        else:
            yield block
