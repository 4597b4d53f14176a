"""Records as the core takes them: one narrow index, and for each field what was said."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from stocktake.config.model import Source, Table
from stocktake.core import parallel
from stocktake.core.arrays import Bools, Ints, filtered, gather, nulls, positions
from stocktake.parsing.types import DTYPES

LIVE, QUIET, GONE = range(3)
STATES = ("live", "quiet", "gone")

INDEX = pl.Schema(
    {
        "record": pl.Int64(),
        "source": pl.Int32(),
        "state": pl.Int8(),
        "observed_at": DTYPES["time"],
        "fresh": pl.Boolean(),  # What it says has not been consolidated before.
    }
)


def newest(observed_at: pl.Series, now: datetime) -> datetime | None:
    """A source's latest observation. A wrong clock must not make all other records look quiet."""
    latest = observed_at.filter(observed_at <= now).max()
    return latest if isinstance(latest, datetime) else None


def state(gone: pl.Expr, observed_at: pl.Expr, quiet_before: datetime | None) -> pl.Expr:
    # Measured against the source, not the clock: an old export must not silence a whole fleet.
    quiet = observed_at < quiet_before if quiet_before else pl.lit(False)
    return pl.when(gone).then(GONE).when(quiet).then(QUIET).otherwise(LIVE).cast(pl.Int8)


@dataclass(frozen=True)
class Records:
    """Records of one table in the order of (source rank, key). Everything else refers to them by position."""

    table: Table
    sources: dict[int, Source]
    index: pl.DataFrame
    statements: dict[str, pl.DataFrame]
    """For each field, rows of `at`, `value` and, for identifiers, `form`, in the order of `at`.

    A set has a row for each member. A null value is a blank that clears, and a null form marks a
    doubtful value, such as a malformed UUID.
    """

    @classmethod
    def concat(cls, table: Table, parts: Iterable[Self]) -> Self:
        sources: dict[int, Source] = {}
        indexes, offset = [pl.DataFrame(schema=INDEX)], 0
        statements: dict[str, list[pl.DataFrame]] = {}
        for part in parts:
            sources |= part.sources
            indexes.append(part.index)
            for name, said in part.statements.items():
                statements.setdefault(name, []).append(_renumbered(said, said["at"].to_numpy() + offset))
            offset += len(part)
        # Popped, so that only the fields in hand are held twice.
        joined = parallel.each(lambda name: pl.concat(statements.pop(name), rechunk=True), statements, rows=offset)
        return cls(table, sources, pl.concat(indexes, rechunk=True), joined)

    def __len__(self) -> int:
        return self.index.height

    @cached_property
    def ids(self) -> Ints:
        return self.index["record"].to_numpy()

    @cached_property
    def state(self) -> Ints:
        return self.index["state"].to_numpy()

    @cached_property
    def source(self) -> Ints:
        return self.index["source"].to_numpy()

    def by_source(self, of: Callable[[Source], int]) -> Ints:
        """A property of each record's source."""
        known = np.zeros(max(self.sources, default=0) + 1, np.int32)
        known[list(self.sources)] = [of(source) for source in self.sources.values()]
        return known[self.source]

    def where_source(self, holds: Callable[[Source], bool]) -> Bools:
        return self.by_source(holds).astype(bool)

    def said(self, name: str) -> pl.DataFrame:
        if name in self.statements:
            return self.statements[name]
        field = self.table.field_or_clue(name)
        schema = {"at": pl.Int64(), "value": DTYPES["text" if field.type == "set" else field.type]}
        return pl.DataFrame(schema=schema)

    def forms(self, name: str) -> pl.DataFrame:
        """Rows of `at` and `form` for the values of a field that can be compared."""
        said = self.said(name)
        form = said["form"] if "form" in said.columns else said["value"].cast(pl.String).str.to_lowercase()
        forms = pl.DataFrame({"at": said["at"], "form": form})
        return forms.drop_nulls() if form.has_nulls() else forms

    def values(self, name: str, at: Ints, *, sound: bool = False) -> pl.Series:
        """What the records at these positions say; with `sound`, leaving out doubtful values."""
        said, kind = self.said(name), self.table.field_or_clue(name).type
        if said.is_empty():
            return nulls(pl.Series(name, dtype=DTYPES[kind]), len(at))
        if "form" in said.columns and (sound or kind == "set") and said["form"].has_nulls():
            said = said.drop_nulls("form")
        if kind == "set":
            said = said.drop_nulls("value").group_by("at").agg(pl.col("value").sort())
        return gather(said["value"], positions(said["at"].to_numpy(), pl.Series(at))).alias(name)

    def saying(self, names: Iterable[str]) -> Ints:
        """The positions of the records that say something in any of the fields."""
        says = np.zeros(len(self), bool)
        for name in names:
            says[self.said(name)["at"].to_numpy()] = True
        return np.flatnonzero(says)

    def positions(self, ids: pl.Series) -> Ints:
        """Where each record id stands, or NONE."""
        return positions(self.ids, ids)

    def take(self, keep: Bools) -> Self:
        if keep.all():
            return self
        position = np.cumsum(keep) - 1
        statements = {}
        for name, said in self.statements.items():
            at = said["at"].to_numpy()
            statements[name] = _renumbered(filtered(said, keep[at]), position[at[keep[at]]])
        return type(self)(self.table, self.sources, filtered(self.index, keep), statements)


def _renumbered(said: pl.DataFrame, at: Ints) -> pl.DataFrame:
    return said.clone().replace_column(said.get_column_index("at"), pl.Series("at", at))
