"""Plans the rows of the model's tables: their values, their pins, and the log of what changes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from stocktake.config.model import Table
from stocktake.core.arrays import gather, least, positions
from stocktake.core.disputes import disputes
from stocktake.core.lookup import Lookup
from stocktake.core.lookups import Lookups
from stocktake.core.matching.ids import survivors
from stocktake.core.plan import Edit, Plan, changes
from stocktake.core.records import Records
from stocktake.core.values import Resolver, row_schema

PINNED = "(pin)"
"""Stands in the change log where a source would."""


@dataclass(frozen=True)
class StoredRows:
    rows: pl.DataFrame
    unpinned: pl.DataFrame
    """Those rows that have a pin, as they would be without."""

    @property
    def as_derived(self) -> pl.DataFrame:
        if not self.unpinned.height:
            return self.rows
        return pl.concat([self.rows.join(self.unpinned, on="id", how="anti"), self.unpinned])


def plan_matched(
    plan: Plan,
    records: Records,
    row: pl.Series,
    stored: StoredRows,
    former: pl.DataFrame,
    merged: pl.DataFrame,
    lookups: Lookups,
    silent: frozenset[str],
) -> pl.DataFrame:
    """Replaces the stored rows by those that the records make, and returns what is disputed in them.

    `former` is where values are carried over from.
    """
    table, resolver = records.table, Resolver(records, row, former, lookups, silent)
    pins = lookups.decisions.of("pin", table.name)
    pins = pins.with_columns(row=survivors(pins["row"], merged))
    derived = resolver.rows()
    rows = resolver.with_pins(derived, pins)
    lookups.mark_used(table, derived)
    lookups.mark_used(table, rows)
    names = {number: source.name for number, source in records.sources.items()}
    sources = pl.Series([names.get(number) for number in range(max(names, default=0) + 1)], dtype=pl.String)
    sources = sources.gather(records.source)

    def source_of(column: str, some: pl.DataFrame) -> pl.Series:
        if column in ("id", "presence"):
            first = least(resolver.ranking.row, np.arange(len(records)), len(resolver.ids))
            at = first[positions(resolver.ids.to_numpy(), some["id"])]
            return gather(sources, at if column == "id" else np.full(some.height, -1))
        reference = next((each for each in table.references if column in (*each.fields, *each.ids)), None)
        named = gather(sources, records.positions(some[f"_from_{reference.name if reference else column}"]))
        return _or_pinned(named, some, pins, reference.fields if reference else (column,))

    edit = _edit_rows(plan, table, stored, derived, rows, pins)
    plan.changes[table.name] = changes(table, edit, source_of, merged)
    return disputes(records, resolver.ranking.row, derived)


def plan_lookup(plan: Plan, lookups: Lookups, name: str, stored: StoredRows, keys: pl.DataFrame) -> None:
    """Plans the rows that were touched, and those that show the name of one that changed. It may be done again."""
    lookup, pins = lookups.tables[name], lookups.decisions.of("pin", name)
    table, rows = lookup.table, lookup.rows
    linked = [
        rows["id"].filter(rows[column].is_in(ids.implode())) for column, ids in changed_links(plan, table).items()
    ]
    if ids := [*lookup.touched, *linked]:
        touched = pl.concat(ids).unique()
        is_touched, columns = pl.col("id").is_in(touched.implode()), row_schema(table).names()
        before = StoredRows(stored.rows.filter(is_touched), stored.unpinned.filter(is_touched))
        derived, shown = rows.filter(is_touched).select(columns), lookups.shown(name, touched).select(columns)
        edit = _edit_rows(plan, table, before, derived, shown, pins)
        plan.changes[name] = changes(table, edit, partial(_source_in_lookup, lookup, pins))
    if lookup.keys is not keys:
        plan.edit("keys", name, keys, lookup.keys)
    plan.counters[name] = lookup.next_id


def changed_links(plan: Plan, table: Table) -> dict[str, pl.Series]:
    """For each id column of a table, the rows that it may point to and that the plan changes."""
    links = ((level, name) for each in table.references for level, name in zip(each.levels, each.ids, strict=True))
    edits = ((name, plan.edits.get(("rows", level))) for level, name in links)
    return {name: edit.old["id"] for name, edit in edits if edit and edit.old.height}


def _source_in_lookup(lookup: Lookup, pins: pl.DataFrame, column: str, rows: pl.DataFrame) -> pl.Series:
    names = {number: source.name for number, source in lookup.sources.items()}
    held = [f"_by_{part}" for part in ((*lookup.table.unique, *lookup.table.key) if column == "id" else (column,))]
    by = pl.coalesce(*(each for each in held if each in rows.columns), pl.lit(None, pl.Int32))
    named = rows.with_columns(_name=by.replace_strict(names, default=None, return_dtype=pl.String))["_name"]
    return _or_pinned(named, rows, pins, (column,))


def _edit_rows(
    plan: Plan, table: Table, stored: StoredRows, derived: pl.DataFrame, rows: pl.DataFrame, pins: pl.DataFrame
) -> Edit:
    beneath = derived.filter(pl.col("id").is_in(pins["row"].implode()))
    plan.edit("unpinned", table.name, stored.unpinned, beneath)
    return plan.edit("rows", table.name, stored.rows, rows)


def _or_pinned(sources: pl.Series, rows: pl.DataFrame, pins: pl.DataFrame, fields: tuple[str, ...]) -> pl.Series:
    is_pinned = rows["id"].is_in(pins.filter(pl.col("field").is_in(fields))["row"].implode())
    return sources.set(is_pinned, PINNED) if is_pinned.any() else sources
