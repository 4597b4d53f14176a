"""All lookup tables together: following references into them, and showing their rows."""

from dataclasses import dataclass
from threading import Lock

import numpy as np
import polars as pl

from stocktake.config.model import Reference, Table
from stocktake.core.arrays import NONE, first_occurrences, gather, positions
from stocktake.core.decisions import Decisions
from stocktake.core.keys import is_complete
from stocktake.core.lookup import Lookup
from stocktake.core.pins import with_defaults, with_pins
from stocktake.parsing.types import DTYPES


@dataclass
class Lookups:
    tables: dict[str, Lookup]
    decisions: Decisions

    def __post_init__(self) -> None:
        self.used: dict[str, list[pl.Series]] = {name: [] for name in self.tables}
        self.adding = Lock()
        """Held while a pin or a default adds a row, which two tables that are resolved side by side both might."""

    def follow(self, reference: Reference, keys: pl.DataFrame) -> pl.DataFrame:
        """The end of a `Trail`, all at once."""
        trail = Trail(self, reference, keys)
        for _ in reference.levels:
            trail.advance()
        return trail.end()

    def shown(self, name: str, ids: pl.Series | None = None) -> pl.DataFrame:
        """Rows as people see them: with defaults, pins and the names of the rows that they refer to."""
        table, rows = self.tables[name].table, self.tables[name].rows
        rows = rows if ids is None else rows.filter(pl.col("id").is_in(ids.implode()))
        rows = with_pins(with_defaults(rows, table), table, self.decisions.of("pin", name))
        for reference in table.references:
            rows = self.with_names(
                rows.with_columns(pl.lit(None, DTYPES["text"]).alias(text) for text in reference.fields), reference
            )
        return rows

    def with_names(self, rows: pl.DataFrame, reference: Reference) -> pl.DataFrame:
        """Wherever a row is linked, its text is that of the row that it is linked to."""
        for number, (level, id_field) in enumerate(zip(reference.levels, reference.ids, strict=True)):
            if rows[id_field].count():
                is_most = rows.height > self.tables[level].rows.height
                target = self.shown(level, None if is_most else rows[id_field].unique())
                at = positions(target["id"].to_numpy(), rows[id_field])
                rows = rows.with_columns(
                    pl.when(pl.col(id_field).is_null()).then(name).otherwise(gather(target[name], at)).alias(name)
                    for name in (reference.fields[number : number + 1] if reference.is_place else reference.fields)
                )
        return rows

    def drop_unused(self, doubted: dict[str, pl.Series]) -> None:
        """Drops those of the doubted rows to which nothing leads. Only right after every record has been heard."""
        for name, lookup in reversed(self.tables.items()):
            used = pl.concat([pl.Series([], dtype=pl.Int64), *self.used[name]]).drop_nulls().unique()
            lookup.drop(doubted[name].filter(~doubted[name].is_in(used.implode())))
            self.mark_used(lookup.table, lookup.rows)

    def mark_used(self, table: Table, rows: pl.DataFrame) -> None:
        for reference in table.references:
            for level, id_field in zip(reference.levels, reference.ids, strict=True):
                self.used[level].append(rows[id_field])


class Trail:
    """Follows key texts down a reference, a level at a time, each distinct one once.

    Keys that come with a `_source` column may add and update rows. A null source is a person.
    """

    def __init__(self, lookups: Lookups, reference: Reference, keys: pl.DataFrame) -> None:
        self._lookups, self._reference, self._level = lookups, reference, 0
        given = [column.name for column in keys if column.count()]
        first = first_occurrences(keys.select(given or keys.columns))
        distinct = first == np.arange(len(first))
        self._keys = keys.filter(distinct).with_columns(_waiting=False)
        self._line = (np.cumsum(distinct) - 1)[first]

    def end(self) -> pl.DataFrame:
        """The ids that each key leads to, and whether it is `_waiting` for a row."""
        return self._keys.select(*self._reference.ids, "_waiting").gather(self._line)

    def advance(self) -> None:
        reference, keys = self._reference, self._keys
        lookup, id_field = self._lookups.tables[reference.levels[self._level]], reference.ids[self._level]
        self._level += 1
        if reference.is_place:
            asks = keys[lookup.table.key[0]].is_not_null() & ~keys["_waiting"]
        else:
            asks = keys.select(is_complete(reference, lookup.table)).to_series()
        if not asks.any():
            self._keys = keys.with_columns(pl.lit(None, pl.Int64).alias(id_field))
            return
        claims = lookup.with_keys(keys.filter(asks))
        if "_source" in claims.columns:
            lookup.admit(lookup.allowed(claims if reference.is_place else self._with_inner_ids(claims, lookup.table)))
        found, at = lookup.find(claims), np.where(asks.to_numpy(), np.cumsum(asks.to_numpy()) - 1, NONE)
        self._lookups.used[lookup.table.name].append(found["row"])
        waiting = pl.col("_waiting") | gather(found["waiting"], at).fill_null(False)
        self._keys = keys.with_columns(gather(found["row"], at).alias(id_field), _waiting=waiting)

    def _with_inner_ids(self, claims: pl.DataFrame, table: Table) -> pl.DataFrame:
        """A borrowed part of a key, such as a contact's organization, has been heard by its own table already."""
        for inner in table.references:
            if set(inner.fields) <= set(claims.columns):
                ids = self._lookups.follow(inner, claims.select(inner.fields)).drop("_waiting")
                corrects = zip(inner.fields, inner.ids, strict=False)
                claims = claims.hstack(ids).rename(
                    {f"_corrects_{text}": f"_corrects_{name}" for text, name in corrects}, strict=False
                )
        return claims
