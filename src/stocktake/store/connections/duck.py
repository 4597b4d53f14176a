"""What every use of DuckDB shares."""

from pathlib import Path

import duckdb
import polars as pl

from stocktake.store.sql import literal

STORE = "store"
"""The name under which the register's file is attached."""
_ROW_GROUP = 30_720
"""A quarter of the usual. One thread writes each group, and a query for a few rows unpacks all of theirs."""


def open_store(file: Path) -> duckdb.DuckDBPyConnection:
    connection = open_duckdb(":memory:", enable_external_access=True, temp_directory=f"{file}.tmp")
    attach_store(connection, file, STORE)
    connection.execute("set global enable_external_access = false")
    return connection


def attach_store(connection: duckdb.DuckDBPyConnection, file: Path, name: str) -> None:
    """The size of row groups can be given only when attaching."""
    connection.execute(f"attach {literal(str(file))} as {name} (type duckdb, row_group_size {_ROW_GROUP})")


def open_duckdb(file: Path | str, **otherwise: str | bool) -> duckdb.DuckDBPyConnection:
    settings: dict[str, str | bool | int | float | list[str]] = {
        # DuckDB would otherwise fetch extensions from the network, and read files and Python's variables as tables.
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "enable_external_access": False,
        # Polars' own layout for text, which saves a copy.
        "produce_arrow_string_view": True,
        "arrow_output_version": "1.4",
        # A large write goes to the file as it comes, instead of being held a second time.
        "write_buffer_row_group_count": 1,
    }
    connection = duckdb.connect(file, config=settings | otherwise)
    connection.execute("set global timezone = 'UTC'")
    return connection


class Batches:
    """A frame in pieces, which DuckDB reads in parallel and without needing PyArrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        # Joined last, or a column of one literal would make Polars copy all into one piece.
        self._rows = pl.concat([piece.rechunk().to_struct() for piece in [*frame.iter_slices(_ROW_GROUP)] or [frame]])

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.__arrow_c_stream__(requested_schema)

    def release(self) -> None:
        """DuckDB keeps what was registered in a transaction until that ends, even once it is unregistered."""
        self._rows = self._rows.clear()
