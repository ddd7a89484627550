"""Trees: the files of a commit or of a folder, behind one interface that never leaves the repository.

Paths are POSIX and relative to the repository's top. A submodule is read like a folder.
"""

from promptreg.git.trees.base import MAX_FILE_BYTES, MAX_FILE_MB, Tree
from promptreg.git.trees.commit import CommitTree, lfs_size
from promptreg.git.trees.globs import glob_pattern
from promptreg.git.trees.working import WorkTree

__all__ = ["MAX_FILE_BYTES", "MAX_FILE_MB", "CommitTree", "Tree", "WorkTree", "glob_pattern", "lfs_size"]
