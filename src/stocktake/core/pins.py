"""What lies over the values that records give: defaults, length limits and people's pins."""

import polars as pl

from stocktake.config.model import Field, Table
from stocktake.core.arrays import NONE, gather, positions
from stocktake.core.cleaning import aliased
from stocktake.parsing.types import from_text, parse_literal


def with_defaults(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    defaults = {name: field for name, field in table.own_fields.items() if field.default is not None}
    if not defaults:
        return rows
    return rows.with_columns(
        pl.coalesce(name, pl.lit(parse_literal(field.default or "", field.type)).first())
        for name, field in defaults.items()
    )


def with_limits(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    limits = {name: field.max_length for name, field in table.fields.items() if field.max_length}
    return rows.with_columns(pl.col(name).str.head(limit) for name, limit in limits.items())


def pinned(rows: pl.DataFrame, pins: pl.DataFrame, field: Field) -> tuple[pl.Series, pl.Series]:
    """For each row, whether the field is pinned, and to which text. Of several pins, the latest holds."""
    pins = pins.filter(field=field.name).with_columns(value=aliased(pl.col("value"), field)).unique("row", keep="last")
    at = positions(pins["row"].to_numpy(), rows["id"])
    return pl.Series(at != NONE), gather(pins["value"], at)


def with_pins(rows: pl.DataFrame, table: Table, pins: pl.DataFrame) -> pl.DataFrame:
    for name in table.own_fields.keys() & set(pins["field"]):
        is_pinned, text = pinned(rows, pins, table.fields[name])
        value = from_text(text, table.fields[name].type)
        rows = rows.with_columns(pl.when(is_pinned).then(value).otherwise(name).alias(name))
    return rows
