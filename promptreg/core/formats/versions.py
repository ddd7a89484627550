"""Versions as text: in a prompt's `version:` line, and after a prompt's name."""

import re

# A semantic version: three numbers, and optionally a pre-release after "-" and build metadata after "+".
_NUMBER = r"(?:0|[1-9][0-9]*)"
_LABEL = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
VERSION = rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_LABEL}(?:\.{_LABEL})*)?(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
_VERSION_KEY = rb"""(version["']?\s*:\s*["']?)"""  # up to the value, in YAML or JSON


def with_version(content: bytes, line: int, old: str, new: str) -> bytes:
    """Return a prompt's file with the version at this line replaced, and no other byte changed."""
    lines = content.splitlines(keepends=True)
    before = b"".join(lines[: line - 1])
    rest = b"".join(lines[line - 1 :])
    old_version = _VERSION_KEY + re.escape(old.encode())
    return before + re.sub(old_version, lambda match: match[1] + new.encode(), rest, count=1)


def without_version(content: bytes) -> bytes:
    """Return a prompt's file with the value of its `version:` left out."""
    return re.sub(_VERSION_KEY + VERSION.encode(), rb"\1", content, count=1)


def split_version(name: str) -> tuple[str, str | None]:
    """Split "order@1.2.0" into the prompt's name and the version. The version is None if the name has none."""
    prompt, _, version = name.rpartition("@")
    if prompt and re.fullmatch(VERSION, version):
        return prompt, version
    return name, None
