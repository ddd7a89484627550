"""Files that the project's code writes while it runs, such as logs, and that nobody has told git to ignore.

Each run would change them, and so call for the next. They are therefore left out as if git ignored them, until
somebody adds them to git.
"""

import contextlib
import os
import re
from collections.abc import Iterable

from promptreg.core.errors import ProjectError
from promptreg.git.repo import Repo
from promptreg.git.write import write_files


def modified_since(repo: Repo, moment: int) -> list[str]:
    """Return the files that git sees as new or edited, and that were written after a moment in nanoseconds."""
    paths = []
    for path in sorted(set(repo.paths("ls-files", "--modified", "--others", "--exclude-standard", "-z"))):
        file = repo.top / path
        if file.is_file() and file.stat().st_mtime_ns > moment:
            paths.append(path)
    return paths


def leave_out(repo: Repo, paths: Iterable[str]) -> None:
    """Leave these files out from now on, if the list can be written."""
    known = _patterns(repo)
    patterns = known | {_pattern(path) for path in paths if "\n" not in path}
    if patterns != known:
        with contextlib.suppress(ProjectError):
            write_files({repo.left_out_file: b"\n".join(sorted(patterns)) + b"\n"})


def without_left_out(repo: Repo, paths: Iterable[str]) -> list[str]:
    known = _patterns(repo)
    return [path for path in paths if _pattern(path) not in known]


def _pattern(path: str) -> bytes:
    """Return the line of a .gitignore that matches this path alone."""
    return os.fsencode("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path))


def _patterns(repo: Repo) -> set[bytes]:
    try:
        return set(repo.left_out_file.read_bytes().splitlines())
    except OSError:
        return set()
