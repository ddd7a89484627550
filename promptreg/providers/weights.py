"""The SHA-256 of a weights file, remembered so that a large file is read once."""

import contextlib
import hashlib
import os
import re
from pathlib import Path

from promptreg.data import fingerprint
from promptreg.errors import FatalError, ProjectError
from promptreg.formats.identity import Identity
from promptreg.repo.write import write_files


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "promptreg")


def file_sha256(path: Path) -> str:
    stat = path.stat()
    memo = user_cache() / "hashes" / fingerprint(os.fsencode(path.resolve()), stat.st_size, stat.st_mtime_ns)
    with contextlib.suppress(OSError, ValueError):
        if re.fullmatch("[0-9a-f]{64}", remembered := memo.read_text()):
            return remembered
    with open(path, "rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    with contextlib.suppress(ProjectError):  # without a writable cache the file is simply hashed again
        write_files({memo: sha256.encode()})
    return sha256


def with_weights(known: Identity, path: Path, source: str) -> Identity:
    if known.sha256:
        return known
    try:
        known = known.learn(source, file=path.name, sha256=file_sha256(path))
        stem, split, rest = path.name.partition("-00001-of-")
        parts = sorted(part for part in path.parent.glob(f"*-of-{rest}") if part.name.startswith(stem)) if split else []
        return known.learn(source, other_parts={part.name: file_sha256(part) for part in parts if part != path})
    except OSError as error:
        raise FatalError(f"the weights file {path} cannot be read: {error.strerror}. Check the path.") from None
