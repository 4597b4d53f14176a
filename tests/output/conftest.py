from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import polars as pl
import pytest


@pytest.fixture
def assets() -> pl.DataFrame:
    """One column of each type that the register holds: a full row and a blank one."""
    columns = {
        "id": (7, pl.Int64),
        "serial": ("00123", pl.String),
        "cost": (Decimal("1299.5"), pl.Decimal(18, 4)),
        "virtual": (True, pl.Boolean),
        "share": (-0.25, pl.Float64),
        "bought": (date(2024, 2, 29), pl.Date),
        "seen": (datetime(2025, 3, 1, 9, 30, 5, tzinfo=UTC), pl.Datetime("us", "UTC")),
        "ip": (["192.0.2.1", "192.0.2.2"], pl.List(pl.String)),
        "merged": ([3, 4], pl.List(pl.Int64)),
    }
    return pl.DataFrame([pl.Series(name, [value, None], dtype) for name, (value, dtype) in columns.items()])


@pytest.fixture
def query_result() -> pl.DataFrame:
    """One row of the types and headers that only a user's query brings."""
    query = """
        SELECT sum(2) AS total, '\\xFF'::BLOB AS blob, {'net': 1.5, 'raw': 'a'::BLOB} AS struct,
            [[1], [2, 3]] AS nested, [1.5, NULL] AS amounts, MAP {'a': 1} AS map, [1, 2]::INT[2] AS pair,
            'nan'::DOUBLE AS nan, 'infinity'::DATE AS never, 'infinity'::TIMESTAMP AS forever,
            '=a'::ENUM('=a') AS choice, 1 AS "*", 2 AS "^.*$"
    """
    return pl.DataFrame(duckdb.sql(query)).hstack(
        pl.DataFrame({"age": [timedelta(days=1)], "at": [time(9, 30)], "nothing": [None]})
    )
