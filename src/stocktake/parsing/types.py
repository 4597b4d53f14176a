"""The types of fields: how each is held, read from text and written back."""

import polars as pl

from stocktake.errors import UsageError
from stocktake.parsing.dates import parse_dates, parse_times
from stocktake.parsing.numbers import parse_booleans, parse_decimals, parse_integers

DTYPES: dict[str, pl.DataType] = {
    "text": pl.String(),
    "set": pl.List(pl.String),
    "integer": pl.Int64(),
    "decimal": pl.Decimal(18, 4),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "time": pl.Datetime("us", "UTC"),
}
_EXAMPLES = {
    "integer": "16384",
    "decimal": "1249.50",
    "boolean": "true",
    "date": "2026-03-31",
    "time": "2026-03-31 14:00",
}


def parse(texts: pl.Series, kind: str, convention: str | None = None, timezone: str = "UTC") -> pl.Series:
    """Values of the type, and null for what does not parse. The convention is a date order or a decimal mark."""
    match kind:
        case "integer":
            return parse_integers(texts, convention)
        case "decimal":
            return parse_decimals(texts, convention)
        case "boolean":
            return parse_booleans(texts)
        case "date":
            return parse_dates(texts, convention)
        case "time":
            return parse_times(texts, convention, timezone)
        case "set":
            return texts.str.extract_all(r"[^\s,;]+").list.unique().list.sort()
        case _:
            return texts


def parse_literal(text: str, kind: str) -> pl.Series:
    """One value that a person typed, as a series of one. Refuses what is unreadable or could be read in two ways."""
    value = parse(pl.Series([text.strip()]), kind)
    if value.has_nulls():
        raise UsageError(f'"{text}" cannot be read as one certain {kind}. Write it like {_EXAMPLES[kind]}.')
    return value


def as_text(value: pl.Expr, kind: str) -> pl.Expr:
    """The spelling of a value in logs and decisions, which `parse` reads back with a dot as the decimal mark."""
    match kind:
        case "set":
            return value.list.join(", ")
        case "decimal":
            return value.cast(pl.String).str.replace(r"(\.\d\d\d*?)0*$", "$1")
        case "time":
            return value.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        case _:
            return value.cast(pl.String)


def from_text(texts: pl.Series, kind: str) -> pl.Series:
    return parse(texts, kind, "." if kind in ("decimal", "integer") else None)
