"""One connection to a database: the few things in which DuckDB and PostgreSQL differ."""

from collections.abc import Mapping
from typing import Protocol

import polars as pl


class Connection(Protocol):
    """Used by one thread at a time. In SQL, `$name` is a parameter; a frame stands, without `$`, after `from`."""

    def query(self, sql: str, parameters: Mapping[str, object], latest: bool = False) -> pl.DataFrame:
        """With `latest`, it sees what others have committed since this transaction began."""

    def execute(self, sql: str, parameters: Mapping[str, object]) -> None: ...

    def append(self, table: str, rows: pl.DataFrame, indexes: tuple[str, ...]) -> None:
        """Adds rows in bulk. A database that needs indexes makes sure of those on the named columns."""

    def is_surely_empty(self, table: str) -> bool:
        """Whether it is known, without asking the database, that the table has no rows."""

    def drop_cache(self) -> None:
        """Gives back the memory in which this process holds stored rows, if nobody else is using them."""

    def index(self, tables: tuple[str, ...], columns: tuple[str, ...]) -> None:
        """A database that needs indexes makes sure of these, on those of the tables that are large."""

    def begin(self, lock: str | None) -> None:
        """Begins a transaction: one that writes, once it has the named lock, or else one that reads a snapshot."""

    def lock_briefly(self, name: str) -> None:
        """Takes a further lock for the last moments of the transaction."""

    def try_lock(self, name: str) -> bool:
        """Takes a lock if it is free. It outlasts transactions, and ends with the connection at the latest."""

    def unlock(self, name: str) -> None: ...

    def end(self, commit: bool) -> None: ...

    def use(self, schema: str) -> None:
        """Says where tables are, whether or not the schema exists yet."""

    def signal(self, message: str) -> None:
        """Wakes every connection that waits."""

    def wait(self, seconds: float) -> list[str]:
        """The messages since the last call; sleeps until there is one. The first call begins to listen."""

    def label(self, label: str) -> None: ...

    def evict(self, label: str) -> None:
        """Ends the transactions of connections with this label, so that a frozen process holds no lock."""

    def close(self) -> None: ...
