"""JSON Lines: each line is one row."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from json import JSONDecodeError

import polars as pl

from stocktake.sources.formats.decoding import as_utf8
from stocktake.sources.formats.documents import Document, parse, to_frames
from stocktake.sources.formats.request import Column, Files, ReadOptions


def read(files: Files, columns: Sequence[Column], options: ReadOptions) -> Iterator[pl.DataFrame]:
    """The rows of all the files, in batches."""
    return to_frames(_documents(files, options.encoding), columns)


def _documents(files: Files, encoding: str | None) -> Iterator[Document]:
    for name, content in files:
        for row, line in enumerate(as_utf8(name, content, encoding).splitlines(), start=1):
            # Files that were joined end to end keep their byte-order marks.
            if text := line.removeprefix(BOM_UTF8).strip():
                try:
                    yield Document(name, row, parse(text))
                except ValueError as error:
                    reason = f"{error.msg}: column {error.colno}" if isinstance(error, JSONDecodeError) else error
                    yield Document(name, row, None, f"it is not valid JSON ({reason})")
