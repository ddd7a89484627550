"""The SHA-256 of a weights file, remembered so that a large file is read once."""

import contextlib
import glob
import hashlib
import os
import re
from pathlib import Path

from promptreg.core.data import fingerprint
from promptreg.core.errors import FatalError, ProjectError
from promptreg.core.formats.identity import Identity
from promptreg.git.write import write_files


def user_cache() -> Path:
    """Return promptreg's folder in the user's cache, which all repositories share."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "promptreg")


def file_sha256(path: Path) -> str:
    """Return the file's hash. It is worked out once for each size and modification time."""
    stat = path.stat()
    memo = user_cache() / "hashes" / fingerprint(os.fsencode(path.resolve()), stat.st_size, stat.st_mtime_ns)
    with contextlib.suppress(OSError, ValueError):
        remembered = memo.read_text()
        if re.fullmatch("[0-9a-f]{64}", remembered):
            return remembered
    with open(path, "rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    with contextlib.suppress(ProjectError):  # without a writable cache the file is simply hashed again
        write_files({memo: sha256.encode()})
    return sha256


def with_weights(known: Identity, path: Path, source: str) -> Identity:
    """Return the identity with the name and hash of this weights file, unless it has a hash already."""
    if known.sha256:
        return known
    try:
        sha256 = file_sha256(path)
        other_parts = {part.name: file_sha256(part) for part in _other_parts(path)}
    except OSError as error:
        raise FatalError(f"the weights file {path} cannot be read: {error.strerror}. Check the path.") from None
    return known.learn(source, file=path.name, sha256=sha256, other_parts=other_parts)


def _other_parts(first: Path) -> list[Path]:
    """Return the later files of a split model, whose first is named like NAME-00001-of-00003.gguf."""
    name, is_split, ending = first.name.partition("-00001-of-")
    if not is_split:
        return []
    parts = first.parent.glob(f"{glob.escape(name)}-?????-of-{glob.escape(ending)}")
    return sorted(part for part in parts if part != first)
