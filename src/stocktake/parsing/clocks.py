"""The time of day and the zone in a written time."""

import polars as pl

from stocktake.parsing.reading import TEXT

# Hours east of UTC. BST, CST and IST are missing because each names several zones.
_ZONES = {
    "z": 0,
    "ut": 0,
    "utc": 0,
    "gmt": 0,
    "wet": 0,
    "west": 1,
    "cet": 1,
    "cest": 2,
    "mez": 1,
    "mesz": 2,
    "eet": 2,
    "eest": 3,
    "sgt": 8,
    "hkt": 8,
    "jst": 9,
    "kst": 9,
    "aest": 10,
    "aedt": 11,
    "nzst": 12,
    "nzdt": 13,
    "est": -5,
    "edt": -4,
    "mst": -7,
    "mdt": -6,
    "pst": -8,
    "pdt": -7,
}
_CLOCK = (
    r"^(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9]|60)(?:[.,](?<fraction>[0-9]+))?)?"
    r" ?(?:(?<half>[ap])\.? ?m\.?|uhr)?"
    r" ?(?<zone>[a-z]{1,4})?"
    r" ?(?:(?<sign>[-+])(?:(?<zone_hours>[01]?[0-9]):(?<zone_minutes>[0-5][0-9])|(?<zone_digits>[0-9]{1,4}))"
    r"(?: [a-z]{3,4}| ?\([^()]*\)|\[[a-z_/]+\])?)?$"
)


def read_clocks(texts: pl.Series) -> pl.Series:
    """For lower-case times: a struct of `clock`, since midnight, and `offset` from UTC if one is written.

    The clock is null where any part of the text makes no sense.
    """
    parts = texts.to_frame("text").select(TEXT.str.extract_groups(_CLOCK)).unnest("text")
    hour, half = _number("hour"), pl.col("half")
    clock = pl.duration(
        hours=pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "p") * 12),
        minutes=_number("minute"),
        seconds=_number("second").fill_null(0).clip(0, 59),
        microseconds=pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0),
    )
    minutes = _minutes_east()
    hour_exists = hour <= pl.when(half.is_null()).then(23).otherwise(12)
    zone_exists = (pl.col("zone").is_null() & pl.col("sign").is_null()) | (minutes.abs() <= 14 * 60)
    return parts.select(
        pl.struct(clock=pl.when(hour_exists & zone_exists).then(clock), offset=pl.duration(minutes=minutes))
    ).to_series()


def _minutes_east() -> pl.Expr:
    named = pl.col("zone").replace_strict(_ZONES, default=None, return_dtype=pl.Int64) * 60
    digits, width = _number("zone_digits"), pl.col("zone_digits").str.len_bytes()
    written = (
        pl.when(width <= 2)
        .then(digits * 60)
        # WMI gives minutes in three digits, after six of fraction.
        .when((width == 3) & (pl.col("fraction").str.len_bytes() == 6))
        .then(digits)
        .when((width == 4) & (digits % 100 < 60))
        .then(digits // 100 * 60 + digits % 100)
        .otherwise(_number("zone_hours") * 60 + _number("zone_minutes"))
    )
    signed = pl.when(pl.col("sign") == "-").then(-written).otherwise(written)
    return pl.when(pl.col("sign").is_null()).then(named).when(pl.col("zone").is_null() | (named == 0)).then(signed)


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64)
