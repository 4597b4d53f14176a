"""Turns the rows of a source's files into rows with a key and a time, and sets aside those that have a fault."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from stocktake.config.lookup_strings import rule_columns
from stocktake.config.mappings import Mapping
from stocktake.config.model import PARENT, Field, Table
from stocktake.config.sources import key_fields
from stocktake.errors import SourceError
from stocktake.parsing.types import DTYPES
from stocktake.sources.conventions import settle
from stocktake.sources.formats import Column, spelled_out
from stocktake.sources.layout import Cell, Layout, cells_of, kept_columns
from stocktake.sources.lookup_strings import rules_named
from stocktake.sources.mapping import Mapper

Use = tuple[Mapping, Field, str]
"""A mapping, the field that it fills, and what a message calls that."""

OBSERVED_AT = Field("observed_at", "time")
SAMPLE = Field("value", "decimal")
NO_PARENT = "it does not say what it belongs to"
_ANY_TEXT = Field("", "text")


@dataclass(frozen=True)
class Delivery:
    layout: Layout
    rows: pl.DataFrame
    """`file`, `row`, `key`, `observed_at`, the layout's slots, and `fault` for a row that is an exception."""
    filtered: pl.Series
    """The file of each row that `where` left out."""
    spared: pl.Series
    """The keys of faulty rows that it left out. Their cells may be shifted, so their records stay as they are."""
    warnings: list[pl.DataFrame]
    at: pl.Series
    """Where each row stood among those that were read."""
    excluded: pl.Series
    """The keys of all rows that `where` left out."""

    @property
    def may_drop(self) -> bool:
        """A window drops only the records whose rows have stopped meeting `where`."""
        return self.layout.is_whole or (self.layout.settings.mode == "snapshot" and len(self.excluded) > 0)

    def as_window(self) -> Delivery:
        return replace(self, layout=replace(self.layout, is_window=True))


class Reader:
    """The columns that a source's settings ask for, and the rows that their text makes."""

    def __init__(self, layout: Layout, table: Table) -> None:
        """`layout` comes with the conventions that are remembered."""
        self.layout, self.table, self.settings = layout, table, layout.settings
        settings = layout.settings
        self.uses: list[Use] = [
            (mapping, table.fields[name], f"mapped to {name}") for name, mapping in settings.fields.items()
        ]
        self.uses += [(mapping, SAMPLE, f"the metric {name}") for name, mapping in settings.metrics.items()]
        self.uses += [(settings.observed_at, OBSERVED_AT, "observed_at")] if settings.observed_at else []
        controls = {
            "the key": settings.key and Mapping(column=settings.key),
            "in `where`": settings.where and Mapping(sql=settings.where),
            "in `expect`": settings.expect and Mapping(column=list(settings.expect)),
            "the lookups": kept_columns(settings) and Mapping(column=kept_columns(settings)),
        }
        self.controls: list[Use] = [(mapping, _ANY_TEXT, purpose) for purpose, mapping in controls.items() if mapping]

        self.slots, purposes, required = dict(layout.slots), dict[str, str](), set[str]()
        for mapping, field, purpose in [*self.uses, *self.controls]:
            for cell in cells_of(mapping, field.type):
                if cell._replace(owner=field.name) not in self.slots:
                    self.slots.setdefault(cell, f"x{len(self.slots)}")
                purposes.setdefault(cell.column, purpose)
                required.update([] if mapping.optional else [cell.column])
        required -= set(rule_columns(settings.lookups).values() if settings.lookups else ())
        self.columns = [
            Column(cell.column, slot, purposes[cell.column], cell.numeric) for cell, slot in self.slots.items()
        ]
        self.optional = purposes.keys() - required

    @property
    def varied_columns(self) -> list[str]:
        """Those of a hanging table whose values hardly repeat."""
        varied = (use for use in self.uses if self.table.hangs and (use[1].identifies or use[1].name == SAMPLE.name))
        return [cell.column for mapping, field, _ in varied for cell in cells_of(mapping, field.type)]

    def mapper(self, cells: pl.DataFrame, conventions: dict[str, str]) -> Mapper:
        return Mapper(cells, Layout(self.settings, self.slots, conventions), self.settings)

    def settled(self, cells: pl.DataFrame, needed: Sequence[Use], conventions: dict[str, str]) -> dict[str, str]:
        sound = cells.filter(pl.col("fault").is_null()) if cells["fault"].count() else cells
        written = [each for use in needed for each in self.mapper(sound, {}).written(*use)]
        conventions = settle(written, sound, self.settings, conventions)
        computed = [each for use in needed if use[0].sql for each in self.mapper(sound, conventions).results(*use)]
        return settle(computed, sound, self.settings, conventions)

    def unexpected(self, cells: pl.DataFrame) -> pl.Expr:
        """Why a row has a value that `expect` does not list, or null."""
        reasons = [pl.lit(None, pl.String)]
        for column, values in self.settings.expect.items():
            text = self.mapper(cells, {}).cell(Cell(column))
            is_other = ~text.str.to_lowercase().is_in([value.lower() for value in values])
            known = f'", and only {" or ".join(values)} is understood'
            reasons.append(pl.when(is_other).then(pl.concat_str(pl.lit(f'{column} is "'), text, pl.lit(known))))
        return pl.coalesce(reasons)

    def kept(self, cells: pl.DataFrame) -> tuple[pl.Series | None, dict[str, str]]:
        """Which rows `where` lets through (None: all), and the conventions so far."""
        conventions = self.layout.conventions
        if not self.settings.where:
            return None, conventions
        try:
            conventions = self.settled(cells, self.controls, conventions)
        except SourceError:
            # Another column may say how it is written.
            conventions = self.settled(cells, [*self.uses, *self.controls], conventions)
        holds = self.mapper(cells, conventions).holds(self.settings.where)
        return cells.select(holds | self.unexpected(cells).is_not_null()).to_series(), conventions

    def values(
        self, cells: pl.DataFrame, use: Use, conventions: dict[str, str]
    ) -> tuple[pl.Series, list[pl.DataFrame]]:
        values, unreadable = self.mapper(cells, conventions).values(*use[:2])
        return values, [
            failed.hstack(spelled_out(cells.select("file", "row").gather(failed["at"]))).drop("at")
            for failed in unreadable
        ]

    def deliver(self, cells: pl.DataFrame) -> Delivery:
        """`cells` has `file`, `row`, `fault` and the slots of `columns`."""
        settings, left_out, at = self.settings, cells.clear(), pl.int_range(cells.height, dtype=pl.UInt32, eager=True)
        kept, conventions = self.kept(cells)
        if kept is not None:
            cells, left_out, at = cells.filter(kept), cells.filter(~kept), at.filter(kept)
        conventions = self.settled(cells, self.uses, conventions)
        if settings.lookups:
            conventions |= rules_named(self.mapper(cells, conventions), settings.lookups)
        excluded = _keys(self.mapper(left_out, conventions), self.table).cast(pl.String)
        spared = excluded.filter(left_out["fault"].is_not_null())
        parsed = {
            use[1]: self.values(cells, use, conventions)
            for use in self.uses
            if use[0].sql or use[0].lookup or use[1].type not in ("text", "set")
        }
        observed_at = parsed[OBSERVED_AT][0] if settings.observed_at else pl.lit(None, DTYPES["time"])
        rows = cells.select("file", "row", "fault", *self.layout.slots.values()).with_columns(
            key=_keys(self.mapper(cells, conventions), self.table), observed_at=observed_at
        )
        if rows["key"].has_nulls():
            named = " and ".join(f'"{name}"' for name in settings.key or key_fields(self.table, settings))
            reason = NO_PARENT if PARENT in settings.key else f"it has no key: nothing in {named}"
            rows = rows.with_columns(fault=pl.coalesce("fault", pl.when(pl.col("key").is_null()).then(pl.lit(reason))))
        warnings = [found for _, unreadable in parsed.values() for found in unreadable]
        layout = replace(self.layout, conventions=conventions)
        return Delivery(layout, rows, left_out["file"], spared, warnings, at, excluded)


def _keys(mapper: Mapper, table: Table) -> pl.Series:
    settings = mapper.settings
    parts = [mapper.cell(Cell(column), compact=settings.key == [PARENT]) for column in settings.key]
    for name in [] if parts else key_fields(table, settings):
        said = mapper.statement(settings.fields[name], table.fields[name]).drop_nulls("value")
        said = said.select("at", pl.col("value").cast(pl.String))
        if table.fields[name].type == "set":
            said = said.group_by("at").agg(pl.col("value").unique().sort().str.join(" "))
        parts.append(
            pl.repeat(None, mapper.cells.height, dtype=pl.String, eager=True).scatter(said["at"], said["value"])
        )
    if len(parts) == 1:
        return parts[0]
    # Escaped, so that ("a|b", "c") and ("a", "b|c") stay two keys.
    escaped = [pl.lit(part).str.replace_many(["\\", "|"], ["\\\\", "\\|"]).fill_null("") for part in parts]
    key = pl.select(pl.concat_str(escaped, separator="|")).to_series()
    return key.set(key == "|" * (len(parts) - 1), None)
