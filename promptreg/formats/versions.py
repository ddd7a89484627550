"""A prompt's `version:` line."""

import re

_NUMBER = r"(?:0|[1-9][0-9]*)"
_LABEL = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
VERSION = rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_LABEL}(?:\.{_LABEL})*)?(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"


def with_version(content: bytes, line: int, old: str, new: str) -> bytes:
    """The file with another version, and no other byte changed."""
    start = sum(map(len, content.splitlines(keepends=True)[: line - 1]))
    written = rb"""(version["']?\s*:\s*["']?)""" + re.escape(old.encode())
    return content[:start] + re.sub(written, lambda match: match[1] + new.encode(), content[start:], count=1)


def without_version(content: bytes) -> bytes:
    return re.sub(rb"""(version["']?\s*:\s*["']?)""" + VERSION.encode(), rb"\1", content, count=1)


def split_version(name: str) -> tuple[str, str | None]:
    """`order@1.2.0` as its two parts."""
    prompt, _, version = name.rpartition("@")
    return (prompt, version) if prompt and re.fullmatch(VERSION, version) else (name, None)
