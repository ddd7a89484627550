"""An edit of an app's files as separate hunks, any subset of which can be applied to the blessed app."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from promptreg.formats.run import Hunk
from promptreg.planning.workspace import at_commit
from promptreg.project.variant import Variant
from promptreg.redact import scrub
from promptreg.text import clip, line_matcher


class CodeEdit:
    def __init__(self, blessed: Variant, today: Variant, old: dict[str, bytes], new: dict[str, bytes]) -> None:
        self._blessed = blessed
        self._old = old
        self._new = new
        self._variants: dict[tuple[int, ...], Variant | None] = {(): blessed}
        self.hunks: list[Hunk] = []
        self._splices: list[tuple[str, int, int, list[bytes]]] = []
        for path in sorted({*old, *new}):
            a, b = (side.get(path, b"").replace(b"\r\n", b"\n").splitlines(keepends=True) for side in (old, new))
            for start, end, new_start, new_end in _blocks(a, b):
                removed, added = (
                    [scrub(clip(line.decode(errors="replace").rstrip("\n"), 300)) for line in lines[:40]]
                    for lines in (a[start:end], b[new_start:new_end])
                )
                self.hunks.append(
                    Hunk(
                        path=posixpath.relpath(path, today.project.prefix or "."),
                        line=new_start + 1,
                        removed=removed,
                        added=added,
                    )
                )
                self._splices.append((path, start, end, b[new_start:new_end]))

    def variant(self, chosen: tuple[int, ...]) -> Variant | None:
        key = tuple(sorted(chosen))
        if key not in self._variants:
            files: dict[str, list[bytes]] = {}
            for path, start, end, lines in (self._splices[index] for index in reversed(key)):
                files.setdefault(path, self._old.get(path, b"").splitlines(keepends=True))[start:end] = lines
            edited = {path: b"".join(lines) if lines or path in self._new else None for path, lines in files.items()}
            project = at_commit(self._blessed.project, self._blessed.project.tree.commit, edited)
            self._variants[key] = replace(self._blessed, project=project) if project else None
        return self._variants[key]


def _blocks(old: list[bytes], new: list[bytes]) -> Iterator[tuple[int, int, int, int]]:
    """Line by line where lines were changed one for one."""
    for action, a, a_end, b, b_end in line_matcher(old, new).get_opcodes():
        if action == "replace" and a_end - a == b_end - b:
            yield from ((a + step, a + step + 1, b + step, b + step + 1) for step in range(a_end - a))
        elif action != "equal":
            yield a, a_end, b, b_end
