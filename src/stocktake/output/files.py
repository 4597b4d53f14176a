"""Writes a frame in any of the export formats."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import polars as pl

from stocktake.errors import UsageError, suggestion
from stocktake.output.delimited import csv_chunks
from stocktake.output.destination import opened
from stocktake.output.guard import unguarded
from stocktake.output.objects import json_chunks, jsonl_chunks

__all__ = ["FORMATS", "format_of", "unguarded", "write"]

FORMATS = ("csv", "json", "jsonl", "xlsx", "parquet")


def format_of(path: Path) -> str | None:
    """The format that a file's extension names, if it names one."""
    extension = path.suffix.lower().removeprefix(".").replace("ndjson", "jsonl")
    return extension if extension in FORMATS else None


def write(frame: pl.DataFrame, format: str, target: Path | BinaryIO, *, title: str) -> None:
    """Write `frame` to a file, whole or not at all, or to a stream, which stays open. `title` names a sheet."""
    chunks = _encoded(frame, format, title)
    if isinstance(target, Path):
        with opened(target) as stream:
            stream.writelines(chunks)
    else:
        target.writelines(chunks)
        target.flush()


def _encoded(frame: pl.DataFrame, format: str, title: str) -> Iterable[bytes]:
    # Python does the writing: Polars would report a closed pipe or a full disk without its errno.
    match format:
        case "csv":
            return csv_chunks(frame)
        case "json":
            return json_chunks(frame)
        case "jsonl":
            return jsonl_chunks(frame)
        case "xlsx":
            from stocktake.output.workbook import workbook_bytes

            return [workbook_bytes(frame, title)]
        case "parquet":
            buffer = BytesIO()
            frame.write_parquet(buffer)
            return [buffer.getvalue()]
    raise UsageError(f'There is no format "{format}": choose from {", ".join(FORMATS)}.{suggestion(format, FORMATS)}')
