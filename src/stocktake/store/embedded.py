"""The embedded database: one DuckDB file beside the project."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from threading import RLock

import duckdb
import polars as pl
from filelock import FileLock, Timeout

from stocktake.errors import StoreError, UsageError
from stocktake.store.database import quoted

_ROW_GROUP = 122_880
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    # DuckDB would otherwise fetch extensions from the network, and read Python's variables as tables.
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "enable_external_access": False,
    # Polars' own layout for text, which saves a copy.
    "produce_arrow_string_view": True,
    "arrow_output_version": "1.4",
}


class _Batches:
    """A frame in pieces, which DuckDB writes in parallel and without needing PyArrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        pieces = [piece.rechunk() for piece in frame.iter_slices(_ROW_GROUP)] or [frame]
        self._rows = pl.concat(pieces).to_struct()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.__arrow_c_stream__(requested_schema)


class Embedded:
    def __init__(self, file: Path, schema: str, on_wait: Callable[[], None]) -> None:
        self._file, self._in_transaction, self._turn = file, False, RLock()
        # DuckDB admits one process to a file and refuses the next, so a lock makes the next one wait.
        self._lock = FileLock(file.with_suffix(".lock"))
        try:
            file.parent.mkdir(mode=0o700, exist_ok=True)
            try:
                self._lock.acquire(timeout=0.2)
            except Timeout:
                on_wait()
                self._lock.acquire()
            self._connection = duckdb.connect(file, config=_SETTINGS)
        except (OSError, duckdb.Error) as error:
            self._lock.release()
            raise StoreError(f"The store {file} cannot be opened: {error}") from None
        self.execute(f"set timezone = 'UTC'; create schema if not exists {quoted(schema)}; use {quoted(schema)}")

    @contextmanager
    def _bound(self, parameters: dict[str, object]) -> Iterator[dict[str, object]]:
        frames = {name: value for name, value in parameters.items() if isinstance(value, pl.DataFrame)}
        try:
            for name, frame in frames.items():
                self._connection.register(name, _Batches(frame))
            yield {name: value for name, value in parameters.items() if name not in frames}
            for name in frames:
                self._connection.unregister(name)
        except (duckdb.IOException, duckdb.OutOfMemoryException, duckdb.TransactionException) as error:
            raise StoreError(f"The store {self._file} failed: {error}") from None

    def query(self, sql: str, /, **parameters: object) -> pl.DataFrame:
        with self._turn, self._bound(parameters) as values:
            return pl.DataFrame(self._connection.sql(sql, params=values or None))

    def execute(self, sql: str, /, **parameters: object) -> None:
        with self._turn, self._bound(parameters) as values:
            self._connection.execute(sql, values or None)

    def append(self, table: str, rows: pl.DataFrame) -> None:
        columns = ", ".join(map(quoted, rows.columns))
        self.execute(f"insert into {quoted(table)} ({columns}) select * from appended", appended=rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._turn, self._ended_by("commit"):
            yield

    def rehearsal(self) -> AbstractContextManager[None]:
        return self._ended_by("rollback")

    @contextmanager
    def _ended_by(self, success: str) -> Iterator[None]:
        if self._in_transaction:
            yield
            return
        self.execute("begin")
        self._in_transaction, ending = True, "rollback"
        try:
            yield
            ending = success
        finally:
            self._in_transaction = False
            self.execute(ending)

    def read_only_query(self, sql: str, views: dict[str, str]) -> pl.DataFrame:
        try:
            statements = self._connection.extract_statements(sql)
            if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                raise UsageError(
                    "Only one SELECT can be run. Changes are made with commands such as `set` and `merge`."
                )
            with self._turn, self.rehearsal():
                for name, view in views.items():
                    self._connection.execute(f"create temporary view {quoted(name)} as {view}")
                result = self._connection.sql(sql)
                # Polars has nothing to hold an interval, a union and the like, so they come as text.
                columns = (
                    f"#{number}{'::text' if _is_exotic(str(kind)) else ''} as {quoted(name)}"
                    for number, (name, kind) in enumerate(zip(_distinct(result.columns), result.types, strict=True), 1)
                )
                return pl.DataFrame(result.select(", ".join(columns)))
        except (duckdb.Error, pl.exceptions.ComputeError) as error:
            raise UsageError(f"The query failed. {error}") from None

    def close(self) -> None:
        self._connection.close()
        self._lock.release()


def _is_exotic(kind: str) -> bool:
    return any(
        word in kind for word in ("INTERVAL", "UNION", "BIT", "BIGNUM", "VARIANT", "UHUGEINT", "TIME WITH", "NULL")
    )


def _distinct(names: list[str]) -> list[str]:
    return [f"{name}_{names[:at].count(name) + 1}" if name in names[:at] else name for at, name in enumerate(names)]
