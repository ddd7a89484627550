"""Keeping one copy of equal values. A large run holds the same checks and results many thousand times."""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

T = TypeVar("T")
S = TypeVar("S", bound=Struct)
_MOST_KEPT = 2000  # values that never come again must not pile up
_kept: dict[tuple[type, bytes], Any] = {}


def one_copy(value: T) -> T:
    """Return an earlier value that is the same, if there is one. Nobody may change it afterwards."""
    if len(_kept) > _MOST_KEPT:
        _kept.clear()
    try:
        encoded = msgspec.msgpack.encode(value, enc_hook=repr)
    except (OverflowError, UnicodeError):
        return value
    earlier: T = _kept.setdefault((type(value), encoded), value)
    # The encoding tells 1 from 1.0 and minds the order of keys. Only equality tells a tuple from a list.
    return earlier if earlier == value else value


def with_one_copy(struct: S, *fields: str) -> S:
    """Return a struct in which each of these fields holds the one copy of its value."""
    return structs.replace(struct, **{field: one_copy(getattr(struct, field)) for field in fields})
