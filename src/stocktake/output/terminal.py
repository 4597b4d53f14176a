"""Values as text for standard output and standard error.

Nothing here is markup: print it with `click.echo`, or give it to Rich as `Text`. Polars is imported
only once there is a frame, so that an error message does not wait for it.
"""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Mapping, Set
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import TYPE_CHECKING

import orjson

from stocktake.output.layout import Column, laid_out

if TYPE_CHECKING:
    import polars as pl

# Controls, marks that reorder or hide text, and the surrogates that stand for a file name's undecodable bytes.
_UNSAFE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]"
)


def plain_lines(text: object) -> str:
    """The text with all that a terminal would act on spelled out, as in `\\x1b`, except its newlines."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def plain(text: object) -> str:
    """The text on one line, with all that a terminal would act on spelled out."""
    return plain_lines(text).replace("\n", r"\n")


def shown(value: object) -> str:
    """One value for people to read, safe to print. Times are in UTC."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case Decimal():
            return _decimal_text(value)
        case datetime():
            in_utc = value.astimezone(UTC) if value.tzinfo else value
            return in_utc.replace(tzinfo=None).isoformat(" ", "seconds")
        case Mapping():
            return ", ".join(f"{shown(key)}: {shown(member)}" for key, member in value.items())
        case Set():
            return shown(sorted(value, key=str))
        case list() | tuple():
            return ", ".join(shown(member) for member in value if member is not None)
    return plain(value)


def table(frame: pl.DataFrame, *, width: int | None, limit: int | None = None) -> str:
    """The first `limit` rows as an aligned table that fits `width`, with no newline at the end."""
    from stocktake.output.columns import simplified

    rows = simplified(frame if limit is None else frame.head(limit))
    columns = [
        Column(
            header=plain(name),
            cells=[shown(value) for value in values.to_list()],
            numeric=values.dtype.is_numeric(),
            breakable=not (values.dtype.is_numeric() or values.dtype.is_temporal()),
        )
        for name, values in zip(frame.columns, rows, strict=True)
    ]
    lines = laid_out(columns, width)
    if rows.height < frame.height:
        lines.append(f"… and {frame.height - rows.height:,} more")
    return "\n".join(lines)


def json_text(value: object) -> str:
    """The value as indented JSON. A frame is a list of objects, as in an export."""
    encoded = orjson.dumps(value, default=_for_json, option=orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS)
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded.decode())


def _for_json(value: object) -> object:
    match value:
        case Decimal():
            return orjson.Fragment(_decimal_text(value)) if value.is_finite() else None
        case Mapping():
            return dict(value)
        case Set():
            return sorted(value, key=str)
        case tuple():
            return list(value)
        case timedelta():
            return value.total_seconds()
        case PurePath():
            return str(value)

    import polars as pl

    from stocktake.output.objects import jsonl_chunks

    if isinstance(value, pl.DataFrame):
        return [orjson.Fragment(line) for chunk in jsonl_chunks(value) for line in chunk.splitlines()]
    raise TypeError


def _decimal_text(value: Decimal) -> str:
    whole, _, places = f"{value:f}".partition(".")
    return f"{whole}.{places.rstrip('0'):0<2}" if value.is_finite() else whole


def tidy_table(rows: pl.DataFrame, limit: int | None = None, *, indent: str = "", keep_empty: bool = False) -> str:
    """A table without its empty columns, fitted to the terminal if there is one."""
    filled = rows.select(column for column in rows if column.count() or keep_empty or not rows.height)
    width = shutil.get_terminal_size().columns - len(indent) if sys.stdout.isatty() else None
    return "\n".join(indent + line for line in table(filled, width=width, limit=limit).splitlines())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
