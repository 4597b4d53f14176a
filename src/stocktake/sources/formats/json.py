"""JSON: a top-level object is one row, and an array one row an element."""

from collections.abc import Iterator, Sequence

import polars as pl

from stocktake.errors import SourceError
from stocktake.sources.formats.decoding import as_utf8
from stocktake.sources.formats.documents import Document, parse, to_frames
from stocktake.sources.formats.request import Column, Files, ReadOptions


def read(files: Files, columns: Sequence[Column], options: ReadOptions) -> Iterator[pl.DataFrame]:
    """The rows of all the files, in batches."""
    return to_frames(_documents(files, options.encoding), columns)


def _documents(files: Files, encoding: str | None) -> Iterator[Document]:
    for name, content in files:
        text = as_utf8(name, content, encoding)
        try:
            value = parse(text) if text.strip() else []
        except ValueError as error:
            has_many = str(error).startswith("Extra data")
            advice = 'If it holds an object a line, set `format` to "jsonl".' if has_many else "Export it again."
            raise SourceError(f"{name} is not valid JSON ({error}). {advice}") from None
        for row, element in enumerate(value if isinstance(value, list) else [value], start=1):
            yield Document(name, row, element)
