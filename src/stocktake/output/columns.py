"""How a column of any type is written: as one of the few types that all formats share, or as text."""

import json
from datetime import UTC, date, datetime

import polars as pl
from polars.datatypes import DataTypeClass

DataType = pl.DataType | DataTypeClass

ISO_TIME = "%Y-%m-%dT%H:%M:%S%.f+00:00"
LIST_SEPARATOR = ", "


def simplified(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame as text, numbers, booleans, dates, UTC times, and lists and structs of those.

    A user's query can return any type. The columns are named by position, so that a header such as
    `*` or `^a$` cannot be taken for a pattern: callers keep `frame.columns`.
    """
    return frame.select(_simple(pl.nth(index), dtype).alias(str(index)) for index, dtype in enumerate(frame.dtypes))


def as_text(column: pl.Expr, dtype: DataType) -> pl.Expr:
    """A simplified column as the text of one cell."""
    match dtype:
        case pl.Decimal():
            return _decimal_text(column, dtype.scale)
        case pl.Datetime():
            return column.dt.to_string(ISO_TIME)
        case pl.List(inner=pl.String()):
            return column.list.join(LIST_SEPARATOR)
        case pl.List() if not dtype.inner.is_nested():
            return column.list.eval(as_text(pl.element(), dtype.inner)).list.join(LIST_SEPARATOR)
        case pl.List() | pl.Struct():
            return pl.when(column.is_not_null()).then(as_json(column, dtype))
    return column.cast(pl.String)


def as_json(column: pl.Expr, dtype: DataType) -> pl.Expr:
    """A simplified column as JSON text. Polars' own encoder would put decimals in quotes."""
    match dtype:
        case pl.Decimal():
            encoded = _decimal_text(column, dtype.scale)
        case pl.List():
            members = column.list.eval(as_json(pl.element(), dtype.inner)).list.join(",")
            encoded = pl.concat_str(pl.lit("["), members, pl.lit("]"))
        case pl.Struct():
            pairs = [json_pair(field.name, column.struct[at], field.dtype) for at, field in enumerate(dtype.fields)]
            braced = pl.concat_str(pl.lit("{"), pl.concat_str(pairs, separator=","), pl.lit("}"))
            encoded = pl.when(column.is_not_null()).then(braced)
        case _:
            encoded = pl.struct(v=column).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    return encoded.fill_null("null")


def json_pair(name: str, column: pl.Expr, dtype: DataType) -> pl.Expr:
    """One member of a JSON object."""
    return pl.concat_str(pl.lit(json.dumps(name, ensure_ascii=False) + ":"), as_json(column, dtype))


def _simple(column: pl.Expr, dtype: DataType) -> pl.Expr:
    match dtype:
        case pl.String() | pl.Boolean() | pl.List(inner=pl.String()):
            return column
        case pl.Decimal(scale=0):
            # What DuckDB makes of a sum of integers: a count, not an amount.
            return column.cast(pl.Int128)
        case pl.Date():
            # SQL's "infinity" lies beyond the calendar of every writer.
            return column.clip(date.min, date.max)
        case pl.Datetime():
            in_utc = column.cast(pl.Datetime("us", "UTC"))
            return in_utc.clip(datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))
        case pl.Duration():
            return column.dt.to_string("iso")
        case pl.Binary():
            return column.bin.encode("hex")
        case pl.List() | pl.Array():
            return column.cast(pl.List(dtype.inner)).list.eval(_simple(pl.element(), dtype.inner))
        case pl.Map():
            return _simple(column.map.entries(), pl.List(pl.Struct({"key": dtype.key, "value": dtype.value})))
        case pl.Struct():
            fields = [
                _simple(column.struct[at], field.dtype).alias(field.name) for at, field in enumerate(dtype.fields)
            ]
            return pl.when(column.is_not_null()).then(pl.struct(fields))
        case pl.BaseExtension():
            return _simple(column.ext.storage(), dtype.ext_storage())
    return column if dtype.is_numeric() else column.cast(pl.String)


def _decimal_text(column: pl.Expr, scale: int) -> pl.Expr:
    """Every digit, with at least two places and no further trailing zeros."""
    text = column.cast(pl.String)
    if scale <= 2:
        return text + "0" * (2 - scale)
    return text.str.head(2 - scale) + text.str.tail(scale - 2).str.strip_chars_end("0")
