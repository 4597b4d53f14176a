"""All lookup tables together: following references into them, and feeding them."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from stocktake.config.model import MANUAL, Reference, Table
from stocktake.core.arrays import NONE, Ints, gather, positions
from stocktake.core.decisions import Decisions
from stocktake.core.keys import any_given, blank_where_mapped, is_complete, key_texts, parent_ids, reference_texts
from stocktake.core.lookup import Lookup
from stocktake.core.pins import with_defaults, with_pins
from stocktake.core.records import Records
from stocktake.core.warnings import about_records
from stocktake.parsing.types import DTYPES


@dataclass
class Lookups:
    tables: dict[str, Lookup]
    decisions: Decisions

    def __post_init__(self) -> None:
        self.used: dict[str, list[pl.Series]] = defaultdict(list)
        self.warnings: list[pl.DataFrame] = []

    def follow(self, reference: Reference, keys: pl.DataFrame) -> pl.DataFrame:
        """The ids that key texts lead to, and whether each is `_waiting` for a row.

        Keys that come with a `_source` column may add and update rows. A null source is a person.
        """
        given = [column.name for column in keys if column.count()]
        first = keys.with_row_index("_line").with_columns(pl.min("_line").over(given or pl.lit(0)))["_line"].to_numpy()
        distinct = first == np.arange(len(first))
        found = keys.filter(distinct).with_columns(_waiting=False)
        for level, name in zip(reference.levels, reference.ids, strict=True):
            found = self._follow_one(self.tables[level], found, name)
        return found.select(*reference.ids, "_waiting").gather((np.cumsum(distinct) - 1)[first])

    def _follow_one(self, lookup: Lookup, keys: pl.DataFrame, id_field: str) -> pl.DataFrame:
        table = lookup.table
        if table.above:
            asks = keys[table.key[0]].is_not_null() & ~keys["_waiting"]
        else:
            asks = keys.select(is_complete(_plain(table), table)).to_series()
        if not asks.any():
            return keys.with_columns(pl.lit(None, pl.Int64).alias(id_field))
        claims = keys.filter(asks)
        if "_source" in claims.columns:
            for inner in table.references:
                if not table.above and set(inner.fields) <= set(claims.columns):
                    claims = self._with_inner_ids(claims, inner)
            lookup.admit(self._allowed(lookup, claims))
        found, at = lookup.find(claims), np.where(asks.to_numpy(), asks.cum_sum().to_numpy().astype(np.int64) - 1, NONE)
        self.used[table.name].append(found["row"])
        waiting = pl.col("_waiting") | gather(found["waiting"], at).fill_null(False)
        return keys.with_columns(gather(found["row"], at).alias(id_field), _waiting=waiting)

    def _with_inner_ids(self, claims: pl.DataFrame, inner: Reference) -> pl.DataFrame:
        ids = self.follow(inner, claims.select(*inner.fields, "_source")).drop("_waiting")
        corrects = {
            f"_corrects_{text}": f"_corrects_{name}" for text, name in zip(inner.fields, inner.ids, strict=False)
        }
        return claims.hstack(ids).rename(corrects, strict=False)

    @staticmethod
    def _allowed(lookup: Lookup, claims: pl.DataFrame) -> pl.DataFrame:
        gate, source = lookup.table.added_by, pl.col("_source")
        barred = [number for number, each in lookup.sources.items() if gate and not getattr(each.settings, gate)]
        by_hand = [number for number, each in lookup.sources.items() if each.name == MANUAL]
        may_insert = source.is_null() | source.is_in(by_hand) | lookup.table.insert
        return claims.remove(source.is_in(barred)).with_columns(may_insert=may_insert)

    def hear(self, records: Records, before: Records) -> None:
        """Lets records add and update the rows that their references name."""
        for reference in records.table.references:
            self._hear_one(records, before, reference, records.saying(reference.fields))

    def _hear_one(self, records: Records, before: Records, reference: Reference, at: Ints) -> pl.DataFrame:
        at = at[np.argsort(records.state[at], kind="stable")]
        texts, target = reference_texts(records, reference, at), self.tables[reference.levels[-1]].table
        keys = key_texts(records, reference, at, texts).with_columns(_source=records.source[at])
        if target.unique and len(before):
            was = reference_texts(before, reference, before.positions(pl.Series(records.ids[at])))
            same_row = texts[target.unique[0]].str.to_lowercase() == was[target.unique[0]].str.to_lowercase()
            keys = keys.with_columns(
                ((was[name] != texts[name]) & same_row).alias(f"_corrects_{name}") for name in was.columns
            )
        found = self.follow(reference, keys)
        complete = keys.select(is_complete(reference, target)).to_series()
        given = texts.select(any_given(reference.fields)).to_series()
        unlinked = found["_waiting"] if reference.is_place else complete & found[reference.ids[0]].is_null()
        for kind, which in (("partial", given & ~complete), ("unlinked", unlinked)):
            if which.any():
                value = texts.filter(which).select(pl.concat_str(pl.all(), separator=" / ", ignore_nulls=True))
                record = pl.Series(records.ids[at]).filter(which)
                self.warnings.append(about_records(kind, reference.ids[0], record, value.to_series()))
        return found.with_columns(at=at)

    def feed(self, records: Records, former: pl.Series) -> pl.Series:
        """Takes the records of sources that feed a lookup table directly, and returns the row of each, if any."""
        table, everyone = records.table, np.arange(len(records))
        lookup = self.tables[table.name]
        claims = pl.DataFrame([records.values(name, everyone, sound=True) for name in table.fields]).with_columns(
            _source=records.source, former=former, _at=everyone, _state=records.state
        )
        placeless = pl.repeat(False, len(records), eager=True)
        for reference in table.references:
            found = self._hear_one(records, Records.concat(table, []), reference, everyone).sort("at")
            claims = claims.hstack(found.select(reference.ids))
            if reference.levels == table.above:
                blanks = [blank_where_mapped(records, everyone, claims[name]) for name in reference.fields]
                placeless = found["_waiting"] | pl.Series(np.logical_or.reduce(blanks))
        if above := parent_ids(table):
            # The same record in another building is another room, not this one renamed.
            stays = lookup.rows.select(*above, former="id").with_columns(stays=True)
            claims = claims.join(stays, on=["former", *above], how="left", nulls_equal=True, maintain_order="left")
            claims = claims.with_columns(former=pl.when("stays").then("former"))
        claims = claims.filter(~placeless).sort("_state", maintain_order=True)
        allowed = self._allowed(lookup, claims)
        placed = allowed.select("_at", row=lookup.admit(allowed, direct=True))
        barred = claims.join(placed, on="_at", how="anti")
        placed = pl.concat([placed, barred.select("_at", row=lookup.find(barred)["row"])])
        self.used[table.name].append(placed["row"])
        return gather(placed["row"], positions(placed["_at"].to_numpy(), pl.Series(everyone)))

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
                target = self.shown(level, rows[id_field].unique())
                at = positions(target["id"].to_numpy(), rows[id_field])
                rows = rows.with_columns(
                    pl.when(pl.col(id_field).is_null()).then(name).otherwise(gather(target[name], at)).alias(name)
                    for name in (reference.fields[number : number + 1] if reference.is_place else reference.fields)
                )
        return rows

    def keep_used(self) -> None:
        """Drops the rows to which nothing leads any more. Only right after every record has been heard."""
        for name, lookup in reversed(self.tables.items()):
            used = pl.concat([pl.Series([], dtype=pl.Int64), *self.used[name]]).unique()
            lookup.keep(used)
            self.mark_used(lookup.table, lookup.rows)

    def mark_used(self, table: Table, rows: pl.DataFrame) -> None:
        for reference in table.references:
            for level, id_field in zip(reference.levels, reference.ids, strict=True):
                self.used[level].append(rows[id_field])


def _plain(table: Table) -> Reference:
    return Reference((table.name,), table.key, (table.id_field,))
