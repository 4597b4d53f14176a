"""PostgreSQL. Rows move as Arrow, by binary COPY."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from itertools import product
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import adbc_driver_manager as adbc
import adbc_driver_postgresql
import polars as pl

from stocktake.errors import ConnectionLostError, StoreError
from stocktake.store.sql import literal, quoted, sql_type

if TYPE_CHECKING:
    import psycopg

_CHANNEL = "stocktake"
_SOME_ROWS, _MANY_ROWS = 30, 10_000
_ABORTED = "25P02"
_SESSION = (
    "timezone = 'UTC'",
    "standard_conforming_strings = on",
    "client_encoding = 'UTF8'",
    "client_min_messages = warning",
    "work_mem = '128MB'",  # A consolidation's joins are of whole tables.
    "maintenance_work_mem = '256MB'",
    "default_statistics_target = 10",  # A small sample says enough about ids and commit numbers.
    "jit = off",  # Compiling a view's many branches takes longer than running them.
    "random_page_cost = 1.1",  # The default is for spinning disks, and prefers scanning millions to finding thousands.
)


@cache
def _database(url: str) -> adbc.AdbcDatabase:
    """Holds no connection. It is kept because the driver reads every column of every tenant to make one."""
    database: adbc.AdbcDatabase = adbc_driver_postgresql.connect(url)
    return database


class Postgres:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._place = f"{parts.netloc.rpartition('@')[2]}{parts.path}"
        self._url = (
            url if "connect_timeout=" in parts.query else f"{url}{'&' if parts.query else '?'}connect_timeout=10"
        )
        self._listener: psycopg.Connection | None = None
        self._last_reason = ""
        with self._reported("cannot be reached"):
            self._connection = adbc.AdbcConnection(_database(self._url))
        for setting in _SESSION:
            self.execute(f"set {setting}", {})

    @contextmanager
    def _reported(self, trouble: str = "failed", caught: type[Exception] = adbc.Error) -> Iterator[None]:
        try:
            yield
        except caught as error:
            # Only the server's own words: the driver's would repeat the statement, or part of the URL.
            said = re.search(r"(?:ERROR|FATAL): +(.*)", str(error)) or re.search(
                r".*: (?=\w)(.*)", str(error).splitlines()[0]
            )
            reason = re.sub(r"\.? *SQLSTATE.*", "", said[1]) if said else "the connection was lost"
            state = getattr(error, "sqlstate", None) or "08"
            # Threads share a transaction, and the first to be heard may be one that only found it aborted.
            self._last_reason = reason = (state == _ABORTED and self._last_reason) or reason
            kind = ConnectionLostError if state.startswith(("08", "57P", "25P03")) else StoreError
            raise kind(f"The store at {self._place} {trouble}: {reason.rstrip('.')}.") from None

    @contextmanager
    def _statement(self, sql: str | None, parameters: Mapping[str, object]) -> Iterator[adbc.AdbcStatement]:
        with self._reported(), adbc.AdbcStatement(self._connection) as statement:
            if sql:
                statement.set_sql_query(_spelled_out(sql, parameters))
            yield statement

    def query(self, sql: str, parameters: Mapping[str, object], latest: bool = False) -> pl.DataFrame:
        with self._statement(sql, parameters) as statement, self._reported(caught=pl.exceptions.PolarsError):
            rows = pl.DataFrame(statement.execute_query()[0])
        # Exact numbers come as text.
        return rows.with_columns(
            column.ext.storage().cast(pl.Decimal(18, 4)) for column in rows if isinstance(column.dtype, pl.Extension)
        )

    def execute(self, sql: str, parameters: Mapping[str, object]) -> None:
        with self._statement(sql, parameters) as statement:
            statement.execute_update()

    def append(self, table: str, rows: pl.DataFrame, indexes: tuple[str, ...]) -> None:
        with self._statement(None, {}) as statement:
            statement.set_options(**{"adbc.ingest.target_table": table, "adbc.ingest.mode": "adbc.ingest.mode.append"})
            statement.bind_stream(rows.__arrow_c_stream__())
            statement.execute_update()
        if rows.height >= _SOME_ROWS and rows.height > self._known_size(table) / 5:
            is_large = rows.height >= _MANY_ROWS
            # Built after the first large load, an index costs a fraction of being kept up during it.
            for column in indexes if is_large else ():
                self._index(table, column)
            # Without statistics the planner expects one current row, and its loops take a minute over 4,000.
            self.execute(f"analyze (skip_locked {not is_large}) {quoted(table)}", {})

    def is_surely_empty(self, table: str) -> bool:
        return False

    def drop_cache(self) -> None:
        """The cache is the server's."""

    def _index(self, table: str, column: str) -> None:
        on = f"{quoted(table)} ({quoted(column)}) where {quoted(column)} is not null"
        self.execute(f"create index if not exists {quoted(_index_name(table, column))} on {on}", {})

    def index(self, tables: tuple[str, ...], columns: tuple[str, ...]) -> None:
        # Asked first, since even "if not exists" would wait for the table's writers.
        ours = "relnamespace = to_regnamespace(quote_ident(current_schema()))"
        listing = f"select cast(relname as text), reltuples from pg_class where {ours}"
        sizes = dict(self.query(listing, {}).iter_rows())
        for table, column in product(tables, columns):
            if sizes.get(table, 0) >= _MANY_ROWS and _index_name(table, column) not in sizes:
                self._index(table, column)

    def _known_size(self, table: str) -> float:
        return float(
            self.query("select reltuples from pg_class where oid = to_regclass($name)", {"name": quoted(table)}).item()
        )

    def begin(self, lock: str | None) -> None:
        self.execute(f"begin isolation level {'read committed' if lock else 'repeatable read'}", {})
        if lock:
            self._lock(lock)

    def _lock(self, name: str) -> None:
        self.execute("select pg_advisory_xact_lock(hashtextextended($name, 0))", {"name": name})

    def lock_briefly(self, name: str) -> None:
        # If this process freezes now, the server lets go of the lock for it.
        self.execute("set local idle_in_transaction_session_timeout = '30s'", {})
        self._lock(name)

    def try_lock(self, name: str) -> bool:
        self.execute("set tcp_keepalives_idle = 30", {})  # Or a machine that has lost power would hold it for hours.
        return bool(self.query("select pg_try_advisory_lock(hashtextextended($name, 0))", {"name": name}).item())

    def unlock(self, name: str) -> None:
        self.execute("select pg_advisory_unlock(hashtextextended($name, 0))", {"name": name})

    def end(self, commit: bool) -> None:
        self.execute("commit" if commit else "rollback", {})

    def use(self, schema: str) -> None:
        self.execute(f"set search_path = {quoted(schema)}", {})

    def signal(self, message: str) -> None:
        self.execute("select pg_notify($channel, $message)", {"channel": _CHANNEL, "message": message})

    def wait(self, seconds: float) -> list[str]:
        import psycopg  # The Arrow driver cannot listen, and only workers do.

        with self._reported(caught=psycopg.Error):
            if self._listener is None:
                self._listener = psycopg.connect(self._url, autocommit=True)
                self._listener.execute(f"listen {_CHANNEL}")
            return [notice.payload for notice in self._listener.notifies(timeout=seconds, stop_after=1)]

    def label(self, label: str) -> None:
        self.execute(f"set application_name = {literal(label)}", {})

    def evict(self, label: str) -> None:
        self.execute(
            "select pg_terminate_backend(pid) from pg_stat_activity"
            " where application_name = $label and datname = current_database() and usename = session_user",
            {"label": label},
        )

    def close(self) -> None:
        with suppress(adbc.Error):
            self._connection.close()
        if self._listener:
            self._listener.close()


def _index_name(table: str, column: str) -> str:
    return f"_{hashlib.sha256(table.encode()).hexdigest()[:16]}_{column}"


def _spelled_out(sql: str, parameters: Mapping[str, object]) -> str:
    """The statement with its parameters in it, since COPY takes none. Text in quotes is left alone."""

    def spelled(found: re.Match[str]) -> str:
        if found[0] == "now()":
            return "statement_timestamp()"  # Here now() would be when the transaction began.
        name = found["value"] or found["frame"]
        if name not in parameters:
            return found[0]
        value = parameters[name]
        if isinstance(value, pl.DataFrame):
            return f"from unnest({', '.join(map(_array, value))}) as {name}({', '.join(map(quoted, value.columns))})"
        return (
            "null" if value is None else str(value).lower() if isinstance(value, int | float) else literal(str(value))
        )

    return re.sub(r"'[^']*'|\$(?P<value>\w+)|\bfrom (?P<frame>\w+)|\bnow\(\)", spelled, sql)


def _array(values: pl.Series) -> str:
    members = values.cast(pl.String)
    if not values.dtype.is_integer():
        members = '"' + members.str.replace_many(["\\", '"'], ["\\\\", '\\"']) + '"'
    listed = "{" + members.fill_null("NULL").str.join(",").item() + "}"
    return f"{literal(listed)}::{sql_type(values.dtype)}[]"
