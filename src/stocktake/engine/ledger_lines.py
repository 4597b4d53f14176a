"""What the ledger holds of one source."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import orjson
import polars as pl

from stocktake.engine.loader import Loader
from stocktake.sources.files import File
from stocktake.store.schema import DELIVERED

TOGETHER = "*"
"""Begins the name of a snapshot, whose files are one delivery."""

Stamps = dict[str, list[int]]


class Line(NamedTuple):
    """A file of a delta, or a snapshot, as it was last loaded."""

    digest: str
    reading: str
    stamps: Stamps


def stamps_of(files: list[File]) -> Stamps:
    return {file.name: list(file.stamp) for file in files}


class Lines:
    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self.stored = loader.store.history(DELIVERED, only=loader.mine, where="until is null").sort("since", "file")
        self.in_force = {
            name: Line(content, reading, orjson.loads(stamps))
            for name, content, reading, stamps in self.stored.select("file", "digest", "reading", "stamps").iter_rows()
        }
        """The latest last."""

    @cached_property
    def undone(self) -> dict[str, str]:
        """The digests of the lines whose last load was rolled back."""
        if self._loader.register.undone.is_empty():
            return {}
        narrow = replace(DELIVERED, columns={name: DELIVERED.columns[name] for name in ("file", "digest")})
        latest = self._loader.history_of(narrow).filter("original").sort("since").unique("file", keep="last")
        return dict(latest.filter(pl.col("undone")).select("file", "digest").iter_rows())

    def has(self, file: File) -> bool:
        """Whether this very file is loaded, and not just another of its name and content."""
        return (file.name, *file.stamp) in self._files

    @cached_property
    def _files(self) -> set[tuple[object, ...]]:
        return {(name, *stamp) for line in self.in_force.values() for name, stamp in line.stamps.items()}
