"""Versions as text: in a prompt's `version:` line, and after a prompt's name."""

import re

from promptreg.core.text import conflict_sides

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


def versions_in_conflict(content: bytes) -> dict[str, bytes]:
    """Return both sides of a prompt's file by their versions, if its merge conflict is about nothing else."""
    # Latin-1 maps bytes to characters one to one, so no other byte changes.
    sides = [side.encode("latin-1") for side in conflict_sides(content.decode("latin-1"))]
    if len(set(sides)) < 2 or len(set(map(without_version, sides))) > 1:
        return {}
    matches = [re.search(_VERSION_KEY + f"({VERSION})".encode(), side) for side in sides]
    return {match[2].decode(): side for match, side in zip(matches, sides, strict=True) if match}


def split_version(name: str) -> tuple[str, str | None]:
    """Split "order@1.2.0" into the prompt's name and the version. The version is None if the name has none."""
    prompt, _, version = name.rpartition("@")
    if prompt and re.fullmatch(VERSION, version):
        return prompt, version
    return name, None
