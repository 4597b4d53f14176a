"""A connection to one schema, with transactions, which the threads of one job share."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import RLock, Timer

import polars as pl

from stocktake.errors import StoreError, needs_extra
from stocktake.store.connections import Connection
from stocktake.store.connections.embedded import Embedded, hold


@dataclass(frozen=True)
class Address:
    """Where a register is: at a PostgreSQL URL, or else in a file."""

    file: Path
    schema: str
    url: str | None = field(default=None, repr=False)

    def open(self, on_wait: Callable[[], None] = lambda: None) -> Database:
        connection = self._connect(on_wait)
        connection.use(self.schema)
        return Database(connection, self, on_wait)

    def _connect(self, on_wait: Callable[[], None]) -> Connection:
        if self.url:
            with needs_extra("postgres"):
                from stocktake.store.connections.postgres import Postgres
            return Postgres(self.url)
        tries = 0
        while not (connection := hold(self.file) or self._through_holder()):
            time.sleep(0.05)
            if (tries := tries + 1) == 4:
                on_wait()
        return connection

    def _through_holder(self) -> Connection | None:
        from stocktake.store.connections.relay import reach_holder

        return reach_holder(self.file)


class Database:
    """In SQL, `$name` is a parameter. A parameter that is a frame stands, without the `$`, after `from`."""

    def __init__(self, connection: Connection, address: Address, on_wait: Callable[[], None]) -> None:
        self.connection, self.address, self._on_wait = connection, address, on_wait
        self._statement, self._writer = RLock(), RLock()
        self.in_transaction = False

    def query(self, sql: str, /, **parameters: object) -> pl.DataFrame:
        with self._statement:
            return self.connection.query(sql, parameters)

    def latest(self, sql: str) -> pl.DataFrame:
        """A query that sees what others have committed since this transaction began."""
        with self._statement:
            return self.connection.query(sql, {}, latest=True)

    def execute(self, sql: str, /, **parameters: object) -> None:
        with self._statement:
            self.connection.execute(sql, parameters)

    def append(self, table: str, rows: pl.DataFrame, indexes: tuple[str, ...] = ()) -> None:
        with self._statement:
            self.connection.append(table, rows, indexes)

    def is_surely_empty(self, table: str) -> bool:
        with self._statement:
            return self.connection.is_surely_empty(table)

    def drop_cache(self) -> None:
        with self._statement:
            self.connection.drop_cache()

    def index(self, tables: tuple[str, ...], columns: tuple[str, ...]) -> None:
        with self._statement:
            self.connection.index(tables, columns)

    def lock_briefly(self, name: str) -> None:
        with self._statement:
            self.connection.lock_briefly(name)

    def try_lock(self, name: str) -> bool:
        with self._statement:
            return self.connection.try_lock(name)

    @contextmanager
    def alone(self, name: str) -> Iterator[bool]:
        """Whether this connection has the lock, which it never waits for. A process that dies lets go of it."""
        taken = self.try_lock(name)
        try:
            yield taken
        finally:
            if taken:
                with self._statement, suppress(StoreError):
                    self.connection.unlock(name)

    def label(self, label: str) -> None:
        with self._statement:
            self.connection.label(label)

    def evict(self, label: str) -> None:
        with self._statement:
            self.connection.evict(label)

    def signal(self, message: str) -> None:
        with self._statement:
            self.connection.signal(message)

    @contextmanager
    def transaction(self, lock: str | None = None) -> Iterator[None]:
        """Commits whole or not at all, under a lock: by default the schema's. One inside another is part of it."""
        with self._writer, self._transaction(lock or self.address.schema, commit=True):
            yield

    def rehearsal(self) -> AbstractContextManager[None]:
        """A transaction that takes in those of all threads, and is never committed."""
        return self._transaction(self.address.schema, commit=False)

    def snapshot(self) -> AbstractContextManager[None]:
        """Reads that agree with each other, whatever commits meanwhile. They wait for no one."""
        return self._transaction(None, commit=False)

    @contextmanager
    def _transaction(self, lock: str | None, *, commit: bool) -> Iterator[None]:
        if self.in_transaction:
            yield
            return
        self.in_transaction = True
        try:
            self._begin(lock)
            yield
        except BaseException:
            with suppress(StoreError):  # The first error is the one to tell.
                self._end(commit=False)
            raise
        self._end(commit=commit)

    def _begin(self, lock: str | None) -> None:
        slow = Timer(1, self._on_wait)
        slow.start()
        try:
            with self._statement:
                self.connection.begin(lock)
        finally:
            slow.cancel()

    def _end(self, *, commit: bool) -> None:
        with self._statement:
            self.in_transaction = False
            self.connection.end(commit)

    def shared(self, *, patient: bool = False) -> AbstractContextManager[None]:
        """Lets other processes in while this one holds an embedded file. If patient, it waits for them to finish."""
        from stocktake.store.connections.relay import serving

        return serving(self.address.file, patient) if isinstance(self.connection, Embedded) else nullcontext()

    def close(self) -> None:
        with self._statement:
            self.connection.close()
