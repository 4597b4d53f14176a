"""Turns JSON documents into rows, in a few large frames however many files they came from."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from math import isfinite
from typing import NamedTuple

import orjson
import polars as pl

from stocktake.errors import SourceError
from stocktake.sources.formats.cells import BLANKS, LIST_SEPARATOR, tidied, trimmed
from stocktake.sources.formats.headers import listed
from stocktake.sources.formats.paths import Finder, PathError, finder, syntax_error
from stocktake.sources.formats.request import Column, result_schema

_BATCH_ROWS = 50_000
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_BEYOND_64_BITS = b"0" * 19
_TOO_DEEP = "it is nested too deeply"
_NO_OBJECT = "it is not a JSON object"


class Document(NamedTuple):
    """The value that makes one row."""

    file: str
    row: int
    value: object
    fault: str | None = None


def parse(text: bytes) -> object:
    """The JSON value, or a ValueError that says what is wrong."""
    # orjson is the faster, but rounds integers beyond 64 bits and refuses the NaN that Python's programs write.
    if _BEYOND_64_BITS not in text.translate(_DIGITS_TO_ZERO):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(text)
    try:
        return json.loads(text.decode(), strict=False)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def to_frames(documents: Iterable[Document], columns: Sequence[Column]) -> Iterator[pl.DataFrame]:
    """A row for each document that is not empty."""
    filled = (document for document in documents if document.fault or document.value not in (None, {}, []))
    if (first := next(filled, None)) is None:
        return
    finders = [(finder(column.name), column.numeric) for column in columns]
    rows = (_row(document, finders) for document in chain([first], filled))
    unfound = list(columns)
    while batch := list(islice(rows, _BATCH_ROWS)):
        frame = pl.DataFrame(list(zip(*batch, strict=True)), schema=result_schema(columns), orient="col")
        frame = frame.with_columns(trimmed(tidied(pl.col(column.slot))).alias(column.slot) for column in columns)
        unfound = [column for column in unfound if frame[column.slot].null_count() == frame.height]
        yield frame
    _require_sense(first, columns, unfound)


def _require_sense(first: Document, columns: Sequence[Column], unfound: list[Column]) -> None:
    """A path that finds nothing is blank, but not one that is mistyped, nor all of them at once."""
    for column in unfound:
        if "[" in column.name and (error := syntax_error(column.name)):
            raise SourceError(
                f'"{column.name}" ({column.purpose}) is neither a key in {first.file} nor a JMESPath ({error}). '
                "Correct it in the project file."
            )
    if columns and len(unfound) == len(columns):
        found = (
            f"The keys of its first row are {listed(first.value)}."
            if isinstance(first.value, dict)
            else f"Row {first.row} is at fault: {first.fault or _NO_OBJECT}."
        )
        raise SourceError(
            f"No row of {first.file} has a value for any of {listed(column.name for column in columns)}. {found} "
            "A row is a top-level object, an element of a top-level array, or in JSON Lines a line."
        )


def _row(document: Document, finders: list[tuple[Finder, bool]]) -> list[object]:
    fault = document.fault
    cells: list[str | None] = []
    for find, numeric in finders:
        try:
            cells.append(_text(find(document.value), numeric))
        except (PathError, RecursionError) as error:
            fault = str(error) if isinstance(error, PathError) else _TOO_DEEP
            cells.append(None)
    if not isinstance(document.value, dict) and not any(cells):
        fault = fault or _NO_OBJECT
    return [document.file, document.row, fault, *cells]


def _text(value: object, numeric: bool) -> str:
    if isinstance(value, str):
        # An escape can spell half of a surrogate pair, which no frame can hold.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if value is None or value == {}:
        return ""
    if type(value) is int:
        return str(value)
    if isinstance(value, list):
        members = (_text(member, numeric).replace("\0", "").strip(BLANKS) for member in value)
        return LIST_SEPARATOR.join(filter(None, members))
    if isinstance(value, float):
        digits = repr(value).removesuffix(".0").upper() if isfinite(value) else ""
        return digits + "E0" if numeric and "." in digits and "E" not in digits else digits
    return _text(json.dumps(value, ensure_ascii=False, separators=(",", ":")), numeric)
