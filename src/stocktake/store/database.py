"""The little that the store needs of a database."""

from contextlib import AbstractContextManager
from typing import Protocol

import polars as pl


class Database(Protocol):
    """In SQL, `$name` is a parameter. A parameter that is a frame stands, without the `$`, as a table."""

    def query(self, sql: str, /, **parameters: object) -> pl.DataFrame: ...

    def execute(self, sql: str, /, **parameters: object) -> None: ...

    def append(self, table: str, rows: pl.DataFrame) -> None:
        """Adds rows in bulk. Columns that the frame lacks are null."""

    def transaction(self) -> AbstractContextManager[None]:
        """Commits whole or not at all, while other threads wait. One inside another is part of the outer one."""

    def rehearsal(self) -> AbstractContextManager[None]:
        """A transaction that all threads share, and that is never committed."""

    def read_only_query(self, sql: str, views: dict[str, str]) -> pl.DataFrame:
        """Runs a user's single SELECT over the named views."""

    def close(self) -> None: ...


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


_SQL_TYPES: dict[pl.DataType, str] = {
    pl.String(): "text",
    pl.List(pl.String): "text[]",
    pl.Boolean(): "boolean",
    pl.Int8(): "smallint",
    pl.Int32(): "integer",
    pl.Int64(): "bigint",
    pl.Float64(): "double precision",
    pl.Decimal(18, 4): "decimal(18, 4)",
    pl.Date(): "date",
    pl.Datetime("us", "UTC"): "timestamptz",
}


def sql_type(dtype: pl.DataType) -> str:
    return _SQL_TYPES[dtype]
