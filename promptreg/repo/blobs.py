"""Reading thousands of versions of a file, one at a time."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence

from promptreg.errors import ProjectError
from promptreg.repo.git import Repo

# Left alone, git keeps 96 MB of unpacked versions, and all of each pack that it has touched.
_FRUGAL = ("-c", "core.deltaBaseCacheLimit=16m", "-c", "core.packedGitWindowSize=8m", "-c", "core.packedGitLimit=32m")
_PIPE = 1 << 19  # with the usual 64 kB, the two processes wait on each other at every file


def read_blobs(repo: Repo, object_ids: Sequence[str]) -> Iterator[bytes]:
    """Git is given the whole list, so that it unpacks the next while the caller works on this one."""
    with tempfile.TemporaryFile() as wanted:
        wanted.write("".join(f"{object_id}\n" for object_id in object_ids).encode())
        wanted.seek(0)
        command = ["git", *_FRUGAL, "cat-file", "--batch", "--buffer"]
        with subprocess.Popen(
            command, cwd=repo.top, stdin=wanted, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, pipesize=_PIPE
        ) as git:
            assert git.stdout
            for object_id in object_ids:
                header = git.stdout.readline().split()
                if len(header) != 3:
                    raise ProjectError(f"git cannot read the object {object_id}. Try `git fetch`.")
                yield git.stdout.read(int(header[2]))
                git.stdout.read(1)
