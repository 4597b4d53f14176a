"""One value for each field of a row, from the records that make it up."""

from functools import cached_property

import numpy as np
import polars as pl

from stocktake.config.model import Field, Reference, Table, Trust
from stocktake.core import parallel
from stocktake.core.arrays import NONE, Bools, Ints, best, gather, least, marked, positions
from stocktake.core.keys import any_given, is_complete, key_texts, reference_texts
from stocktake.core.lookups import Lookups
from stocktake.core.pins import pinned, with_defaults, with_limits, with_pins
from stocktake.core.ranking import Ranking
from stocktake.core.records import STATES, Records
from stocktake.parsing.types import DTYPES


def row_schema(table: Table) -> pl.Schema:
    """A row's columns, and behind them what the next run needs to know of it."""
    shown = {"id": pl.Int64(), **{name: DTYPES[kind] for name, kind in table.columns.items()}}
    if table.hangs:
        # `_from`: its record. `_item`: what that said. `_shared`: others say it too. `_token`: a hash of its key.
        behind = {
            "_source": pl.Int32(),
            "_from": pl.Int64(),
            "_item": pl.Int64(),
            "_shared": pl.Boolean(),
            "_token": pl.Int32(),
        }
        return pl.Schema(shown | (behind if table.belongs_to else {"_source": pl.Int32()}))
    if table.is_lookup:
        held = [*table.own_fields, *(name for reference in table.references for name in reference.ids)]
        return pl.Schema(shown | {f"_by_{name}": pl.Int32() for name in held})
    origins = [*table.own_fields, *(reference.name for reference in table.references)]
    # `_timed`: a newer observation alone could change it. `_waiting`: a new row in a lookup table could.
    flags = {"_timed": pl.Boolean(), "_waiting": pl.Boolean()}
    return pl.Schema(shown | {f"_from_{name}": pl.Int64() for name in origins} | flags)


class Resolver:
    def __init__(
        self, records: Records, row: pl.Series, former: pl.DataFrame, lookups: Lookups, silent: frozenset[str]
    ):
        """`row` is each record's row id, and `former` has the unpinned rows that those records were in before."""
        self.records, self.table, self.former, self.lookups = records, records.table, former, lookups
        self.ids = pl.Series("id", np.flatnonzero(np.bincount(row.to_numpy())))
        self.ranking = Ranking(records, positions(self.ids.to_numpy(), row), len(self.ids), silent)
        self.timed = marked(self.ranking.row[self.ranking.tied], len(self.ids))

    def rows(self) -> pl.DataFrame:
        """The rows as the records give them, before any pin."""
        rows = pl.DataFrame([self.ids, self._presence()]).with_columns(_waiting=False)
        wanted: list[Field | Reference] = [*self._references, *self.table.own_fields.values()]
        units = parallel.each(self._resolved, wanted, rows=len(self.ids))
        for field in self.table.own_fields.values():
            rows = rows.hstack(units[field])
        for field in self.table.own_fields.values():
            if field.currency:
                rows = self._with_currency(rows, field, field.currency)
        for reference in self._references:
            linked = units.pop(reference)  # Its texts are about to be replaced.
            rows = rows.hstack(linked.drop("_waiting")).with_columns(pl.col("_waiting") | linked["_waiting"])
            rows = self.lookups.with_names(self._with_default_reference(rows, reference), reference)
        rows = with_limits(with_defaults(rows, self.table), self.table)
        return rows.with_columns(_timed=self.timed).select(row_schema(self.table).names())

    def with_pins(self, rows: pl.DataFrame, pins: pl.DataFrame) -> pl.DataFrame:
        rows = with_pins(rows, self.table, pins)
        for reference in self._references:
            if set(reference.fields) & set(pins["field"]):
                rows = self._with_pinned_reference(rows, reference, pins)
        return rows

    @cached_property
    def _references(self) -> list[Reference]:
        """Those that borrow from others come last."""
        return sorted(self.table.references, key=lambda reference: len(reference.borrowed))

    def _resolved(self, unit: Field | Reference) -> pl.DataFrame:
        if isinstance(unit, Reference):
            return self._reference(unit)
        return self._set(unit) if unit.type == "set" else self._scalar(unit)

    def _presence(self) -> pl.Series:
        observes = self.records.where_source(lambda source: source.observes)
        state = least(self.ranking.row[observes], self.records.state[observes], len(self.ids))
        return pl.Series("presence", [*STATES, "unseen"]).gather(state.clip(max=len(STATES)))

    def _winners(self, trust: Trust, at: Ints, doubtful: Bools | None = None) -> Ints:
        if trust.newest:
            self.timed[np.bincount(self.ranking.row[at], minlength=len(self.ids)) > 1] = True
        return self.ranking.winners(trust, at, doubtful)

    def _scalar(self, field: Field, without: str | None = None) -> pl.DataFrame:
        said = self.records.said(field.name)
        if without:
            said = said.join(self.records.said(without), on="at", how="anti")
        if not said.height:
            return self._unit(field.name, field.trust, [gather(said["value"], self._nobody)], self._nobody)
        doubtful = (said["form"].is_null() & said["value"].is_not_null()).to_numpy() if "form" in said else None
        winners = self._winners(field.trust, said["at"].to_numpy(), doubtful)
        return self._unit(field.name, field.trust, [self.records.values(field.name, winners)], winners)

    @cached_property
    def _nobody(self) -> Ints:
        return np.full(len(self.ids), NONE)

    def _set(self, field: Field) -> pl.DataFrame:
        said = self.records.said(field.name)
        said = said if "form" in said.columns else said.with_columns(form=pl.col("value").str.to_lowercase())
        said = said.filter(pl.col("form").is_not_null() | pl.col("value").is_null())
        at, row = said["at"].to_numpy(), self.ranking.row
        winners, merit = self._winners(field.trust, at), self.ranking.merit(field.trust)
        cleared = said["value"].is_null().to_numpy()
        above_a_clear = merit[at] < least(row[at[cleared]], merit[at[cleared]], len(self.ids))[row[at]]
        keep = self.ranking.level_with(field.trust, at, winners) & above_a_clear
        values = _unions(said.filter(keep), row[at[keep]], merit[at[keep]], len(self.ids))
        return self._unit(field.name, field.trust, [values], winners)

    def _unit(
        self, name: str, trust: Trust, values: list[pl.Series], winners: Ints, partial: Bools | None = None
    ) -> pl.DataFrame:
        """Columns that come from one record, which is noted beside them, or else are carried over."""
        origin = gather(self.records.index["record"], winners).alias(f"_from_{name}")
        unit = pl.DataFrame([values[0].alias(name), *values[1:], origin])
        keeps = self.ranking.governed(trust) & (winners == NONE) if trust.authority else np.zeros(len(winners), bool)
        if not self.table.update:
            keeps |= self.ids.is_in(self.former["id"].implode()).to_numpy()
        if not (keeps.any() or (partial is not None and partial.any())):
            return unit
        carried = self._carried(name)
        if partial is not None:
            links = [column for column in unit.columns if self.table.columns.get(column) == "integer"]
            had_link = self.former.select(any_given(tuple(links))).to_series()
            keeps |= partial & gather(had_link, carried).fill_null(False).to_numpy()
        return unit.with_columns(
            pl.when(pl.Series(keeps)).then(gather(self.former[column], carried)).otherwise(column).alias(column)
            for column in unit.columns
        )

    def _carried(self, name: str) -> Ints:
        """For each row, the former row whose value came from a record that is in it now; its own, if it can be."""
        at = self.records.positions(self.former[f"_from_{name}"])
        former = np.flatnonzero(at != NONE)
        row = self.ranking.row[at[former]]
        is_another = self.former["id"].to_numpy()[former] != self.ids.to_numpy()[row]
        return best(row, former, is_another.astype(np.int64) << 32 | at[former], len(self.ids))

    def _with_currency(self, rows: pl.DataFrame, amount: Field, name: str) -> pl.DataFrame:
        """An amount keeps the currency of its own record, and never takes that of another amount."""
        origin = rows[f"_from_{amount.name}"]
        if not (origin.count() and rows[name].count()):
            return rows
        at = self.records.positions(origin)
        own, still_said = self.records.values(name, at), self.records.values(amount.name, at) == rows[amount.name]
        own = own.zip_with(
            still_said.fill_null(False) & self.table.update, gather(self.former[name], self._carried(amount.name))
        )
        apart = self._scalar(self.table.fields[name], without=amount.name)
        choice = pl.when(rows[amount.name].is_null())
        return rows.with_columns(
            choice.then(column).otherwise(pl.when(own.is_not_null()).then(value).otherwise(apart[column])).alias(column)
            for column, value in ((name, own), (f"_from_{name}", origin))
        )

    def _reference(self, reference: Reference) -> pl.DataFrame:
        records, trust = self.records, self.table.fields[reference.name].trust
        at = records.saying(reference.fields)
        texts = reference_texts(records, reference, at)
        keys = key_texts(records, reference, at, texts)
        given = texts.select(any_given(reference.fields)).to_series().to_numpy()
        clears = [records.said(name).filter(pl.col("value").is_null())["at"].to_numpy() for name in reference.fields]
        heard = given | marked(np.concatenate(clears), len(records))[at]
        target = self.lookups.tables[reference.levels[-1]].table
        partial = given & ~keys.select(is_complete(reference, target)).to_series().to_numpy()
        winners = self._winners(trust, at[heard], partial[heard])
        line = np.full(len(records) + 1, NONE)
        line[at] = np.arange(len(at))
        if reference.is_place:
            winners = self._extended(trust, winners, at, keys, line)
        linked = self.lookups.follow(reference, pl.DataFrame([gather(key, line[winners]) for key in keys]))
        values = [*(gather(texts[name], line[winners]) for name in reference.fields), *linked.select(reference.ids)]
        unit = self._unit(reference.name, trust, values, winners, np.append(partial, False)[line[winners]])
        return unit.with_columns(linked["_waiting"])

    def _extended(self, trust: Trust, winners: Ints, at: Ints, path: pl.DataFrame, line: Ints) -> Ints:
        """A lower source may extend a place only where it agrees with every level above."""
        numbered = (pl.col(name).is_not_null() * (number + 1) for number, name in enumerate(path.columns))
        depth = np.pad(path.select(pl.max_horizontal(numbered)).to_series().to_numpy(), (0, 1))
        while True:
            held = line[winners[self.ranking.row[at]]]
            deeper = np.flatnonzero((depth[line[at]] > depth[held]) & (depth[held] > 0))
            agrees = np.ones(len(deeper), bool)
            for level in path:
                theirs, ours = (gather(level, lines[deeper]).str.to_lowercase() for lines in (line[at], held))
                agrees &= (ours.is_null() | ours.eq_missing(theirs)).to_numpy()
            further = self.ranking.winners(trust, at[deeper[agrees]])
            if (further == NONE).all():
                return winners
            winners = np.where(further == NONE, winners, further)

    def _with_default_reference(self, rows: pl.DataFrame, reference: Reference) -> pl.DataFrame:
        defaults = {name: self.table.fields[name].default for name in reference.fields}
        if not any(defaults.values()):
            return rows
        gaps = rows.filter(~any_given(reference.fields))
        return self._relinked(
            rows, reference, gaps.with_columns(pl.lit(text, pl.String).alias(name) for name, text in defaults.items())
        )

    def _with_pinned_reference(self, rows: pl.DataFrame, reference: Reference, pins: pl.DataFrame) -> pl.DataFrame:
        """A pin that names another row takes with it the parts that described the old one."""
        some = rows.filter(pl.col("id").is_in(pins.filter(pl.col("field").is_in(reference.fields))["row"].implode()))
        held = {name: pinned(some, pins, self.table.fields[name]) for name in reference.fields}
        moves = {
            name: is_pinned & text.str.to_lowercase().ne_missing(some[name].str.to_lowercase())
            for name, (is_pinned, text) in held.items()
        }
        parts = []
        for name, (is_pinned, text) in held.items():
            outdated = pl.any_horizontal(pl.lit(False), *(moves[cause] for cause in reference.outdated_by(name)))
            parts.append(pl.when(is_pinned).then(text).when(~outdated).then(name).alias(name))
        return self.lookups.with_names(self._relinked(rows, reference, some.with_columns(parts)), reference)

    def _relinked(self, rows: pl.DataFrame, reference: Reference, typed: pl.DataFrame) -> pl.DataFrame:
        """Puts text that a person wrote in the place of a reference, adding its row if need be."""
        keys = typed.select(*reference.fields, *reference.borrowed, _source=pl.lit(None, pl.Int32))
        with self.lookups.adding:
            ids = self.lookups.follow(reference, keys).select(reference.ids)
        linked = typed.select("id", *reference.fields).hstack(ids)
        return rows.update(linked, on="id", include_nulls=True, maintain_order="left")


def _unions(said: pl.DataFrame, row: Ints, merit: Ints, rows: int) -> pl.Series:
    """Each row's distinct members, in the best record's spelling and in a fixed order."""
    first = best(row, np.arange(len(row)), merit, rows)
    several = marked(row[(said["form"] != gather(said["form"], first[row])).to_numpy()], rows)
    single = gather(said["value"], np.where(several, NONE, first))
    unions = single.to_frame().select(pl.when(pl.first().is_not_null()).then(pl.concat_list(pl.first()))).to_series()
    if not several.any():
        return unions
    members = said.with_columns(row=row, merit=merit).filter(several[row]).sort("form", "merit", "value")
    joined = members.unique(["row", "form"], keep="first", maintain_order=True).group_by("row").agg("value")
    at = positions(joined["row"].to_numpy(), pl.Series(np.arange(rows)))
    return gather(joined["value"], at).zip_with(pl.Series(several), unions)
