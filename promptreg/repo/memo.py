"""What took long to work out, kept under git's directory. Nothing is lost with it but time."""

import contextlib
import functools
import hashlib
import os
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from promptreg.data import digest
from promptreg.errors import ProjectError
from promptreg.repo.git import Repo
from promptreg.repo.write import write_files

T = TypeVar("T")


class Memo(Generic[T]):
    """Findings of one `kind` about one `subject`, by key. Those of any other build of promptreg do not count."""

    def __init__(self, repo: Repo, kind: str, subject: str, finding: type[T]) -> None:
        self._file = repo.common_dir / "promptreg" / f"{kind}-{digest(ascii(subject))[:8].hex()}"
        self._finding = finding

    def read(self) -> dict[str, T]:
        with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
            content = self._file.read_bytes()
            if content.startswith(build := _build()):
                return msgspec.json.decode(content[len(build) :], type=dict[str, self._finding])  # type: ignore[name-defined]
        return {}

    def write(self, findings: dict[str, T]) -> None:
        with contextlib.suppress(ProjectError, OSError, UnicodeError):
            write_files({self._file: _build() + msgspec.json.encode(findings)})


@functools.cache
def _build() -> bytes:
    package = Path(__file__).parent.parent
    files = [Path(folder, name) for folder, _, names in os.walk(package) for name in names if name.endswith(".py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files, key=str))).digest()
