"""Keeping one copy of equal values. A large run holds the same checks, results and names many thousand times."""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

T = TypeVar("T")
S = TypeVar("S", bound=Struct)
_MOST = 2000  # values that never come again must not pile up
_encode = msgspec.msgpack.Encoder(enc_hook=repr).encode
_seen: dict[bytes | str, Any] = {}


def shared(value: T) -> T:
    """An earlier value that is the same, if there is one. Nobody may change it afterwards."""
    if value is None:
        return value
    if len(_seen) > _MOST:
        _seen.clear()
    if isinstance(value, str) and type(value) is str:
        text: T = _seen.setdefault(value, value)
        return text
    try:
        earlier: T = _seen.setdefault(_encode((type(value).__name__, value)), value)
    except (OverflowError, UnicodeError):
        return value
    # Each test misses something: 1 equals 1.0 and mappings are equal in any order, and a tuple is encoded as a list.
    return earlier if earlier == value else value


def sharing(struct: S, *fields: str) -> S:
    return structs.replace(struct, **{field: shared(getattr(struct, field)) for field in fields})
