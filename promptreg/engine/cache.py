"""Answers, votes and vectors, in SQLite. The cache only saves calls: when it breaks, the run goes on without it."""

import contextlib
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from promptreg.core.redact import concealed, revealed

T = TypeVar("T")
_SETUP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB, checksum INTEGER, expires REAL);
CREATE INDEX IF NOT EXISTS expiry ON entries (expires) WHERE expires IS NOT NULL;
"""


class Cache:
    """A store of items by key, shared by all runs in a clone.

    With `fresh`, given for all items or for one, only what was stored since this run began is read back.
    An item without `keep` is held in memory, for this run only. `problem` says why the file could not be used.
    The file holds no secret, and an item that had one comes back whole.
    """

    def __init__(self, folder: Path, *, fresh: bool = False) -> None:
        self.problem: str | None = None
        self._path = folder / "cache-1.sqlite"
        self._lock = threading.Lock()
        self._making: dict[bytes, threading.Lock] = {}
        self._memory: dict[bytes, bytes] = {}
        self._fresh = fresh
        self._last_old_row = 0
        self._database = self._open() or self._open()  # a corrupt file is removed by the first try

    def _open(self) -> sqlite3.Connection | None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            database = sqlite3.connect(self._path, timeout=10, isolation_level=None, check_same_thread=False)
            database.executescript(_SETUP)
            database.execute("DELETE FROM entries WHERE expires < ?", (time.time(),))
            self._last_old_row = database.execute("SELECT max(rowid) FROM entries").fetchone()[0] or 0
        except (sqlite3.Error, OSError) as error:
            self._give_up(error)
            return None
        self.problem = None
        return database

    def _give_up(self, error: Exception) -> None:
        self.problem = f"The cache could not be used ({error}), so calls may be repeated."
        self._database = None
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            for suffix in ("", "-wal", "-shm"):
                with contextlib.suppress(OSError):
                    Path(f"{self._path}{suffix}").unlink()

    def _execute(self, statement: str, *values: object) -> list[tuple[bytes, int]] | None:
        """Return a statement's rows, or None if the database cannot be used."""
        with self._lock:
            try:
                return self._database.execute(statement, values).fetchall() if self._database else None
            except sqlite3.Error as error:
                self._give_up(error)
                return None

    def get(self, key: bytes, kind: type[T], *, keep: bool = True, fresh: bool = False) -> T | None:
        value = self._memory.get(key)
        if value is None and keep:
            value = self._stored(key, fresh=fresh or self._fresh)
        if value is None:
            return None
        try:
            return msgspec.json.decode(value, type=kind)
        except msgspec.DecodeError:
            return None

    def _stored(self, key: bytes, *, fresh: bool) -> bytes | None:
        """Return what the file holds under a key, unless it has expired or is damaged."""
        live = "SELECT value, checksum FROM entries WHERE key = ? AND coalesce(expires >= ?, 1) AND rowid > ?"
        rows = self._execute(live, key, time.time(), self._last_old_row if fresh else 0)
        if not rows:
            return None
        value, checksum = rows[0]
        if not isinstance(value, bytes) or zlib.crc32(value) != checksum:
            return None
        text = revealed(value.decode(errors="replace"))
        return text.encode() if text else None

    def put(self, key: bytes, item: object, lifetime: float | None, *, keep: bool = True) -> None:
        """Store an item for `lifetime` seconds, or with None for good."""
        value = msgspec.json.encode(item)
        stored = concealed(value.decode()).encode()
        expires = lifetime and time.time() + lifetime
        insert = "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)"
        is_stored = keep and self._execute(insert, key, stored, zlib.crc32(stored), expires) is not None
        if not is_stored:
            self._memory[key] = value

    def once(
        self,
        key: bytes,
        kind: type[T],
        make: Callable[[], T],
        lifetime: float | None,
        *,
        keep: bool = True,
        fresh: bool = False,
        store_if: Callable[[T], bool] = bool,
    ) -> tuple[T, bool]:
        """Return the item, and whether it was there already. Threads that want the same one share one `make`."""
        with self._making.setdefault(key, threading.Lock()):
            try:
                item = self.get(key, kind, keep=keep, fresh=fresh)
                if item is not None:
                    return item, True
                item = make()
                if store_if(item):
                    self.put(key, item, lifetime, keep=keep)
                return item, False
            finally:
                self._making.pop(key, None)

    def close(self) -> None:
        with self._lock, contextlib.suppress(sqlite3.Error):
            database = self._database
            self._database = None
            if database:
                database.close()
