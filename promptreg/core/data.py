"""Values read from users' files, and their fingerprints."""

import hashlib
import json
from collections.abc import Callable
from typing import Any, Self

import msgspec
from msgspec import Struct


class SpelledFloat(float):
    """A number such as 1.10, which prints as it was written."""

    spelling: str

    def __new__(cls, spelling: str) -> Self:
        number = super().__new__(cls, spelling)
        number.spelling = spelling
        return number

    def __repr__(self) -> str:
        return self.spelling


class SpelledBool(int):
    """True or FALSE, which prints as it was written."""

    spelling: str

    def __new__(cls, spelling: str) -> Self:
        flag = super().__new__(cls, spelling.lower() == "true")
        flag.spelling = spelling
        return flag

    def __repr__(self) -> str:
        return self.spelling


def plain(value: Any, *, keep_spelling: bool = False) -> Any:
    """The value as JSON's own types. With `keep_spelling`, a number such as 1.10 still prints as it was written."""
    if isinstance(value, dict):
        return {key: plain(item, keep_spelling=keep_spelling) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, keep_spelling=keep_spelling) for item in value]
    if isinstance(value, SpelledFloat) and not keep_spelling:
        return float(value)
    return bool(value) if isinstance(value, SpelledBool) else value


def as_text(value: Any) -> str:
    """A value as a person would have typed it."""
    if isinstance(value, str | SpelledFloat | SpelledBool):
        return str(value)
    return json.dumps(plain(value), ensure_ascii=False, default=str)


_ENCODER = msgspec.json.Encoder(enc_hook=repr)


def fingerprint(*parts: Any) -> str:
    """A hash of 64 bits, in hex. Key order counts, since it reaches the model in schemas and variables.

    Baselines store these, so the encoding is part of their format.
    """
    return digest(*parts)[:8].hex()


def digest(*parts: Any) -> bytes:
    """The SHA-256 of the parts as JSON."""
    return hashlib.sha256(_ENCODER.encode(parts)).digest()


def seed_for(*parts: object) -> int:
    """A seed that is the same for the same parts. It has 31 bits, to fit a signed 32-bit integer."""
    return int.from_bytes(digest(*parts)[:4]) >> 1


def sorted_keys(mapping: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(mapping.items()))


class Sparse(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A record whose fields are left out of JSON while they are at their default."""


def map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """Return JSON data with each text in it changed. Keys stay as they are."""
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
