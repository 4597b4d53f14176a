"""A frame as CSV."""

from collections.abc import Iterator
from io import BytesIO

import polars as pl

from stocktake.output.columns import ISO_TIME, as_text, simplified
from stocktake.output.guard import guarded, looks_like_formula

ROWS_PER_CHUNK = 100_000


def csv_chunks(frame: pl.DataFrame) -> Iterator[bytes]:
    """UTF-8 with no byte order mark: a script would read one as part of the first header, and Excel has xlsx."""
    if not frame.columns:
        return
    headers = pl.DataFrame({"name": frame.columns})
    yield _lines(headers.select(guarded(pl.col("name"))).transpose())
    for rows in simplified(frame).iter_slices(ROWS_PER_CHUNK):
        yield _lines(_cells(rows))


def _cells(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(
        as_text(pl.col(name), dtype).alias(name)
        for name, dtype in rows.schema.items()
        if dtype.is_nested() or dtype.is_decimal()
    )
    # Few columns ever hold a formula, and looking costs less than rewriting.
    suspects = rows.select(looks_like_formula(pl.col(pl.String)).any())
    return rows.with_columns(guarded(pl.col(column.name)) for column in suspects if column.item())


def _lines(rows: pl.DataFrame) -> bytes:
    buffer = BytesIO()
    rows.write_csv(buffer, include_header=False, datetime_format=ISO_TIME)
    return buffer.getvalue()
