"""The embedded database: one DuckDB file, which one process holds and all its threads share."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock, RLock

import duckdb
import polars as pl
from filelock import FileLock, Timeout

from stocktake.errors import ConnectionLostError, StoreError
from stocktake.store.connections.duck import STORE, Batches, open_store
from stocktake.store.sql import quoted

_held: dict[Path, _File] = {}
_holding = Lock()
_ADDS_NO_ROWS = re.compile(r'\s*select\b[^;]*$|create table "\w+" \([^;]*$')
_LEAST_CACHE = 32 << 20
_PLAIN = (pl.String, pl.Int32, pl.Int64, pl.Boolean, pl.Datetime("us", "UTC"))
"""One row of these goes as parameters, in half the time that it takes as Arrow."""


class _File:
    def __init__(self, path: Path, lock: FileLock) -> None:
        self.path, self.lock, self.root = path, lock, open_store(path)
        filled = self.root.execute("select table_name from duckdb_tables() where estimated_size > 0").fetchall()
        self.may_have_rows = {name for (name,) in filled}
        """The tables that had any, and every word of each statement since that could have added some."""
        self.connections: list[Embedded] = []
        self.locks: defaultdict[str, Lock] = defaultdict(Lock)

    def cursor(self) -> duckdb.DuckDBPyConnection:
        return self.root.cursor().execute(f"use {STORE}")


def hold(path: Path) -> Embedded | None:
    """A connection to the file, or None while another process holds it."""
    with _holding:
        if path not in _held:
            # DuckDB refuses a second process with an error like any other; this lock tells the two apart.
            lock = FileLock(path.with_suffix(".lock"), thread_local=False)
            try:
                path.parent.mkdir(mode=0o700, exist_ok=True)
                lock.acquire(blocking=False)
                _held[path] = _File(path, lock)
            except Timeout:
                return None
            except (OSError, duckdb.Error) as error:
                lock.release()
                raise StoreError(f"The store {path} cannot be opened: {error}") from None
        return Embedded(_held[path])


class Embedded:
    def __init__(self, file: _File) -> None:
        self._file, self._cursor = file, file.cursor()
        self._locks: list[Lock] = []
        self._lasting: set[str] = set()
        self._inbox: SimpleQueue[str] | None = None
        self._in_transaction = self._evicted = False
        self._label, self._busy = "", RLock()
        file.connections.append(self)

    @contextmanager
    def _bound(self, sql: str, parameters: Mapping[str, object]) -> Iterator[dict[str, object] | None]:
        if not _ADDS_NO_ROWS.match(sql):
            self._file.may_have_rows.update(re.findall(r"\w+", sql.lower()))
        frames = {name: Batches(value) for name, value in parameters.items() if isinstance(value, pl.DataFrame)}
        try:
            with self._busy:
                if self._evicted:
                    raise ConnectionLostError("The connection was ended, because its job was cancelled or taken over.")
                for name, frame in frames.items():
                    self._cursor.register(name, frame)
                yield {name: value for name, value in parameters.items() if name not in frames} or None
                for name, frame in frames.items():
                    self._cursor.unregister(name)
                    frame.release()
        except (duckdb.OperationalError, duckdb.FatalException) as error:
            raise StoreError(f"The store {self._file.path} failed: {error}") from None

    def query(self, sql: str, parameters: Mapping[str, object], latest: bool = False) -> pl.DataFrame:
        with (
            self._bound(sql, parameters) as values,
            self._file.cursor() if latest else contextlib.nullcontext(self._cursor) as cursor,
        ):
            return pl.DataFrame(cursor.sql(sql, params=values))

    def execute(self, sql: str, parameters: Mapping[str, object]) -> None:
        with self._bound(sql, parameters) as values:
            self._cursor.execute(sql, values)

    def append(self, table: str, rows: pl.DataFrame, indexes: tuple[str, ...]) -> None:
        insert = f"insert into {quoted(table)} ({', '.join(map(quoted, rows.columns))})"
        if rows.height == 1 and all(dtype in _PLAIN for dtype in rows.dtypes):
            values = {f"v{at}": value for at, value in enumerate(rows.row(0))}
            self.execute(f"{insert} values ({', '.join(f'${name}' for name in values)})", values)
        else:
            self.execute(f"{insert} select * from appended", {"appended": rows})

    def is_surely_empty(self, table: str) -> bool:
        return table.isidentifier() and table.islower() and table not in self._file.may_have_rows

    def drop_cache(self) -> None:
        """DuckDB evicts blocks only to get under its limit, which would fail the query of any other connection."""
        with _holding:
            if self._file.connections == [self]:
                needed = "select sum(memory_usage_bytes) from duckdb_memory() where tag <> 'BASE_TABLE'"
                limit = int(self._cursor.execute(needed).fetchall()[0][0]) + _LEAST_CACHE
                with self._file.cursor() as apart, contextlib.suppress(duckdb.OutOfMemoryException):
                    apart.execute(f"set memory_limit = '{limit}B'; reset memory_limit")

    def index(self, tables: tuple[str, ...], columns: tuple[str, ...]) -> None:
        """DuckDB skips what cannot match by each block's least and greatest value."""

    def begin(self, lock: str | None) -> None:
        if lock:
            self.lock_briefly(lock)
        self._in_transaction = True
        self.execute("begin", {})

    def lock_briefly(self, name: str) -> None:
        with _holding:
            lock = self._file.locks[name]
        if lock not in self._locks:
            lock.acquire()
            self._locks.append(lock)

    def try_lock(self, name: str) -> bool:
        with _holding:
            taken = self._file.locks[name].acquire(blocking=False)
        self._lasting |= {name} if taken else set()
        return taken

    def unlock(self, name: str) -> None:
        self._lasting.remove(name)
        self._file.locks[name].release()

    def end(self, commit: bool) -> None:
        try:
            self._in_transaction = False
            self.execute("commit" if commit else "rollback", {})
        finally:
            while self._locks:
                self._locks.pop().release()

    def use(self, schema: str) -> None:
        with _holding:
            self.execute(f"create schema if not exists {STORE}.{quoted(schema)}; use {STORE}.{quoted(schema)}", {})

    def signal(self, message: str) -> None:
        for connection in list(self._file.connections):
            if connection._inbox:
                connection._inbox.put(message)

    def wait(self, seconds: float) -> list[str]:
        self._inbox = self._inbox or SimpleQueue()
        try:
            return [self._inbox.get(timeout=seconds)]
        except Empty:
            return []

    def label(self, label: str) -> None:
        self._label = label

    def evict(self, label: str) -> None:
        for other in list(self._file.connections):
            if other._label == label and other is not self:
                with other._busy:
                    if other._in_transaction:
                        other.end(commit=False)
                    other._evicted = True

    def close(self) -> None:
        if self._in_transaction:
            with contextlib.suppress(StoreError):
                self.end(commit=False)
        for name in list(self._lasting):
            self.unlock(name)
        self._cursor.close()
        with _holding:
            self._file.connections.remove(self)
            if not self._file.connections:
                del _held[self._file.path]
                self._file.root.close()
                self._file.lock.release()
