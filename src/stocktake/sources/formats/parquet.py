"""Parquet."""

from collections.abc import Iterator, Sequence
from io import BytesIO

import polars as pl

from stocktake.errors import SourceError
from stocktake.sources.formats.cells import LIST_SEPARATOR, float_text, tidied, trimmed
from stocktake.sources.formats.grid import cell, numbered, take_columns
from stocktake.sources.formats.headers import Heading
from stocktake.sources.formats.request import Column, Files, ReadOptions

_UUID_BYTES = 16


def read(files: Files, columns: Sequence[Column], _: ReadOptions) -> Iterator[pl.DataFrame]:
    """A frame for each file."""
    for name, content in files:
        try:
            yield _read(name, content, columns)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            reason = str(error).partition("\n")[0]
            raise SourceError(
                f"{name} cannot be read as Parquet ({reason}). Export it again, or name its real `format`."
            ) from None


def _read(name: str, content: bytes, columns: Sequence[Column]) -> pl.DataFrame:
    heading = Heading([list(pl.read_parquet_schema(BytesIO(content)))], columns)
    heading.require_columns(name)
    wanted = {heading.headers[position]: str(position) for column in columns for position in heading.positions(column)}
    grid = numbered(pl.read_parquet(BytesIO(content), columns=list(wanted)).rename(wanted), first_row=1)

    def text(position: int, column: Column) -> pl.Expr:
        values = grid[str(position)]
        if values.dtype == pl.Binary and (values.bin.size().drop_nulls() == _UUID_BYTES).all():
            return cell(position).bin.encode("hex").str.replace(r"(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
        return _text(cell(position), values.dtype, numeric=column.numeric)

    rows = take_columns(name, grid, heading, text)
    is_blank = rows.select(pl.all_horizontal(True, pl.exclude("file", "row", "fault").is_null())).to_series()
    if is_blank.any():
        # Only now is it worth reading the other columns, to tell an empty row from one that lacks the wanted cells.
        others = pl.read_parquet(BytesIO(content)).drop(wanted)
        is_filled = pl.any_horizontal(False, pl.all().is_not_null())
        rows = rows.filter(~is_blank | others.select(is_filled).to_series())
    return rows


def _text(value: pl.Expr, dtype: pl.DataType, *, numeric: bool) -> pl.Expr:
    if isinstance(dtype, pl.List | pl.Array):
        members = value.arr.to_list() if isinstance(dtype, pl.Array) else value
        member = trimmed(_text(pl.element(), pl.Series(dtype=dtype.inner).dtype, numeric=numeric))
        return members.list.eval(member).list.join(LIST_SEPARATOR, ignore_nulls=True)
    if isinstance(dtype, pl.Struct):
        return pl.when(value.is_not_null()).then(value.struct.json_encode())
    if isinstance(dtype, pl.Datetime):
        return value.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
    if dtype.is_temporal():
        return value.dt.to_string("iso")
    if dtype.is_float():
        return float_text(value, numeric=numeric)
    if dtype.is_decimal():
        digits = value.cast(pl.String).str.replace(r"\.0+$", "")
        return digits.str.replace(r"(\.\d+)$", "${1}E0") if numeric else digits
    return tidied(value.cast(pl.String))
