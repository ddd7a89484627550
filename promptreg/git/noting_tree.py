"""A tree that notes what is looked up in it, so that one can tell later whether any of that has changed."""

import contextlib
import hashlib
from collections.abc import Iterator
from typing import Any, NoReturn

from promptreg.core.errors import ProjectError
from promptreg.git.trees import Tree

Lookup = tuple[str, ...]  # the name of a tree's method, and its path if it takes one

_METHODS = ("read", "has", "resolve", "walk", "tracked")
# These stand in for the digest of a result.
_FAILED = b"an error"
_INCONSISTENT = b"two results"


class NotingTree(Tree):
    """A tree that passes each lookup on to another tree, and keeps a digest of the result in `digests`."""

    def __init__(self, tree: Tree) -> None:
        super().__init__(tree.top, tree.repo)
        self.commit = tree.commit
        self.digests: dict[Lookup, bytes] = {}
        self._tree = tree

    def look_up(self, *lookup: str) -> Any:
        """Call a method of the other tree, note a digest of its result, and return the result."""
        if not lookup or lookup[0] not in _METHODS:
            raise ProjectError("not a lookup")  # it was read from a damaged file
        method, *arguments = lookup
        earlier = self.digests.setdefault(lookup, _FAILED)  # this stays if the method raises
        result = getattr(self._tree, method)(*arguments)
        if isinstance(result, Iterator):
            result = list(result)
        digest = _digest(result)
        # A file that changed between two readings has no one content. No later digest is equal to this mark.
        self.digests[lookup] = digest if earlier in (_FAILED, digest) else _INCONSISTENT
        return result

    def files_read(self) -> set[str]:
        """Return each path that was read, and where its links lead. One that leaves the repository is left out."""
        paths = set()
        for method, *arguments in self.digests:
            if method == "read":
                with contextlib.suppress(ProjectError):
                    paths |= {*arguments, self._tree.resolve(*arguments)}
        return paths

    def read(self, path: str) -> Any:
        return self.look_up("read", path)

    def has(self, path: str) -> Any:
        return self.look_up("has", path)

    def resolve(self, path: str) -> Any:
        return self.look_up("resolve", path)

    def walk(self, folder: str) -> Any:
        return iter(self.look_up("walk", folder))

    def tracked(self) -> Any:
        return self.look_up("tracked")

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise NotImplementedError("This use of a tree cannot be noted.")

    _entries = _link = _read = _write_to = checkout = object_ids = _refuse


def _digest(result: object) -> bytes:
    # The "=" keeps a file whose content is "None" apart from a missing file.
    encoded = b"=" + result if isinstance(result, bytes) else ascii(result).encode()
    return hashlib.sha256(encoded).digest()
