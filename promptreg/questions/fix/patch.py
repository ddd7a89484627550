"""A patch: some files as they are and as they should be, as text for `git apply` or written to the working tree."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from promptreg.core.errors import ProjectError
from promptreg.core.text import listing
from promptreg.git.trees import Tree, WorkTree
from promptreg.git.write import write_together
from promptreg.targets.variant.base import Files

_NO_FILE = "/dev/null"
_NO_NEWLINE = "\n\\ No newline at end of file\n"


@dataclass(frozen=True)
class Patch:
    """The files that change, by their real paths in a working `tree`. None stands for a file that is not there."""

    tree: Tree
    before: Files
    after: Files

    @classmethod
    def of(cls, tree: Tree, files: Files) -> "Patch":
        """Return the patch that gives a tree these files. The edit of a link goes to the file behind it."""
        real = {tree.resolve(path): content for path, content in files.items()}
        after = {path: real[path] for path in sorted(real) if real[path] != tree.read(path)}
        return cls(tree, {path: tree.read(path) for path in after}, after)

    def text(self) -> str:
        """Return the patch as git writes one. Raises ProjectError if a file is no text."""
        return "".join(line for path in self.after for line in _diff(path, self.before[path], self.after[path]))

    def write(self) -> None:
        """Write all the files, or none if one has changed since the tree's ids were first read."""
        top = self.tree.top
        now = WorkTree(top, self.tree.repo)
        differing = self.tree.differing(now)
        changed = [path for path, content in self.before.items() if path in differing or now.read(path) != content]
        if changed:
            raise ProjectError(f"{listing(changed)} changed while `fix` ran, so nothing was written. Run it again.")
        files = {top / path: content for path, content in self.after.items() if content is not None}
        write_together(files, obsolete=[top / path for path, content in self.after.items() if content is None])


def _diff(path: str, before: bytes | None, after: bytes | None) -> Iterator[str]:
    old_name = _quoted(f"a/{path}")
    new_name = _quoted(f"b/{path}")
    yield f"diff --git {old_name} {new_name}\n"
    if before is None:
        yield "new file mode 100644\n"
        old_name = _NO_FILE
    if after is None:
        yield "deleted file mode 100644\n"
        new_name = _NO_FILE
    for line in difflib.unified_diff(_lines(path, before), _lines(path, after), old_name, new_name):
        yield line if line.endswith("\n") else line + _NO_NEWLINE


def _lines(path: str, content: bytes | None) -> list[str]:
    """Return a file's lines with their endings. As for git, only a line feed ends one."""
    problem = ProjectError(f"{path} is not UTF-8 text, so no patch can hold it. Restore it with git.")
    try:
        text = (content or b"").decode()
    except UnicodeDecodeError:
        raise problem from None
    if "\0" in text:
        raise problem
    return re.findall(r".*\n|.+", text)


def _quoted(name: str) -> str:
    """Return a file's name for a patch's header, in quotes if git could not read it otherwise."""
    escaped = re.sub(r'["\\\x00-\x1f]', lambda match: f"\\{ord(match[0]):03o}", name)
    return name if escaped == name and " " not in name else f'"{escaped}"'
