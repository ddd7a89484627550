"""Facts that a clone remembers, each as an empty file under git's directory. A lost one only costs a run."""

import contextlib

from promptreg.git.trees import Tree


class Mark:
    """One fact of some `kind`, about what the `key` is a fingerprint of. All worktrees of the clone share it."""

    def __init__(self, tree: Tree, kind: str, key: str) -> None:
        assert tree.repo
        self._file = tree.repo.common_dir / "promptreg" / kind / key

    def exists(self) -> bool:
        return self._file.exists()

    def leave(self) -> None:
        """Remember the fact, if the directory can be written."""
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.touch()
