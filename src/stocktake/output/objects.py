"""A frame as JSON objects, one a row."""

from collections.abc import Iterator
from io import BytesIO
from itertools import groupby

import polars as pl

from stocktake.output.columns import DataType, json_pair, simplified

ROWS_PER_CHUNK = 25_000


def jsonl_chunks(frame: pl.DataFrame, *, after_each: str = "\n") -> Iterator[bytes]:
    """One object a line."""
    simple = simplified(frame)
    pieces = _pieces(frame.columns, simple.schema)
    for rows in simple.iter_slices(ROWS_PER_CHUNK):
        buffer = BytesIO()
        # Unquoted, the CSV writer does nothing but put commas between the pieces.
        rows.select(pieces).write_csv(buffer, include_header=False, quote_style="never", line_terminator=after_each)
        yield buffer.getvalue()


def json_chunks(frame: pl.DataFrame) -> Iterator[bytes]:
    """One array, with an object a line."""
    yield b"[\n"
    yield from jsonl_chunks(frame.head(-1), after_each=",\n")
    yield from jsonl_chunks(frame.tail(1))
    yield b"]\n"


def _pieces(names: list[str], schema: pl.Schema) -> list[pl.Expr]:
    """A row's object in pieces: Polars encodes each run of columns at once, between those that it cannot."""
    pieces: list[pl.Expr] = []
    columns = zip(names, map(pl.col, schema.names()), schema.dtypes(), strict=True)
    for apart, run in groupby(columns, key=lambda column: _may_hold_decimals(column[2])):
        if apart:
            pieces += [json_pair(*column) for column in run]
        else:
            encoded = pl.struct(column.alias(name) for name, column, _ in run).struct.json_encode()
            pieces.append(encoded.str.strip_prefix("{").str.strip_suffix("}"))
    if pieces:
        pieces[0] = "{" + pieces[0]
        pieces[-1] += "}"
    return [piece.alias(str(index)) for index, piece in enumerate(pieces)]


def _may_hold_decimals(dtype: DataType) -> bool:
    if isinstance(dtype, pl.List):
        return _may_hold_decimals(dtype.inner)
    return isinstance(dtype, pl.Decimal | pl.Struct)
