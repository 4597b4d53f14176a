"""Applies a source's mapping to its raw text. The same code reads a new delivery and a stored record."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from stocktake.config.mappings import Lookup, Mapping
from stocktake.config.model import Field, Table
from stocktake.config.syntax import SourceSection
from stocktake.core import parallel
from stocktake.core.cleaning import aliased, clean, members
from stocktake.errors import SourceError
from stocktake.parsing.dates import is_no_date, parse_epochs
from stocktake.parsing.moments import is_count
from stocktake.parsing.numbers import parse_currencies
from stocktake.parsing.types import DTYPES, from_text, parse
from stocktake.parsing.units import scale_of
from stocktake.sources.conventions import SETTING, Written
from stocktake.sources.layout import Cell, Layout, cells_of, expression
from stocktake.sources.lookups import entries, read_entries
from stocktake.sources.rewriting import rewritten, unfound

_AND = " and "


@dataclass(frozen=True)
class Mapper:
    cells: pl.DataFrame
    layout: Layout
    settings: SourceSection
    """The settings in force, which for a stored record may be newer than those of its layout."""

    def cell(self, cell: Cell, owner: str = "", *, compact: bool = False) -> pl.Series:
        """With `compact`, a column that was read as categories may stay so."""
        texts: pl.Series = self.cells.get_column(self.layout.slot(cell, owner) or "")
        if blanks := [value.strip().lower() for value in self.settings.null_values]:
            texts = texts.cast(pl.String)
            return texts.set(texts.str.to_lowercase().is_in(blanks).fill_null(False), None)
        return texts if compact and texts.dtype == pl.Categorical else texts.cast(pl.String)

    def convention(self, kind: str, column: str) -> str | None:
        if kind not in SETTING:
            return None
        return getattr(self.settings, SETTING[kind]) or self.layout.conventions.get(f"{SETTING[kind]}:{column}")

    def holds(self, sql: str) -> pl.Series:
        cells, marks, orders = self._operands(sql, "")
        return expression(sql).holds(cells, self.cells.height, marks=marks, orders=orders)

    def _operands(
        self, sql: str, owner: str
    ) -> tuple[dict[str, pl.Series], dict[str, str | None], dict[str, str | None]]:
        cells = {cell.column: self.cell(cell, owner) for cell in cells_of(Mapping(sql=sql), "text")}
        marks, orders = ({column: self.convention(kind, column) for column in cells} for kind in ("decimal", "date"))
        return cells, marks, orders

    def texts(self, mapping: Mapping, field: Field) -> dict[str, pl.Series]:
        """The text that each of the mapping's columns, or its expression, gives once it is rewritten."""
        given = self._given(mapping, field)
        if not mapping.rewrites:
            return given
        return {column: rewritten(texts, mapping, field.type, self._entries) for column, texts in given.items()}

    def _entries(self, lookup: Lookup) -> pl.DataFrame:
        return entries(lookup, self.settings)

    def _given(self, mapping: Mapping, field: Field) -> dict[str, pl.Series]:
        if mapping.value is not None:
            return {"": pl.repeat(mapping.value.strip() or None, self.cells.height, dtype=pl.String, eager=True)}
        if mapping.sql is None:
            compact = field.type in ("date", "time") and not (mapping.rewrites or mapping.epoch)
            return {cell.column: self.cell(cell, field.name, compact=compact) for cell in cells_of(mapping, field.type)}
        cells, marks, orders = self._operands(mapping.sql, field.name)
        numeric = field.type in ("integer", "decimal") and not mapping.rewrites
        return {
            mapping.sql: expression(mapping.sql).text(
                cells, self.cells.height, marks=marks, orders=orders, numeric=numeric
            )
        }

    def parsed(self, texts: pl.Series, mapping: Mapping, field: Field, column: str) -> pl.Series:
        if not column:
            return from_text(texts, field.type)
        convention = (
            self._convention_in(mapping.lookup[-1], field) if mapping.lookup else self.convention(field.type, column)
        )
        zone = self.settings.timezone
        if mapping.epoch and field.type in ("date", "time"):
            instants = parse_epochs(texts, mapping.epoch)
            counted = instants if field.type == "time" else instants.dt.convert_time_zone(zone).dt.date()
            return counted.fill_null(parse(texts.set(is_count(texts), None), field.type, convention, zone))
        if (scale := scale_of(field.name, field.type)) and not mapping.misfit(field.name, field.type):
            numbers, units = scale.split(texts)
            if scale.converts(units, mapping.unit):
                return scale.converted(numbers, units, mapping.unit, convention, DTYPES[field.type])
        return parse(texts, field.type, convention, zone)

    def _convention_in(self, lookup: Lookup, field: Field) -> str | None:
        """Another file may be written in another way than the source's own."""
        if field.type not in SETTING:
            return None
        declared: str | None = getattr(lookup, SETTING[field.type])
        declared = declared or (None if lookup.path else getattr(self.settings, SETTING[field.type]))
        values = self._entries(lookup)["number"]
        kind = "decimal" if (scale := scale_of(field.name, field.type)) else field.type
        proofs = Written("", kind, "", scale.split(values)[0] if scale else values).evidence().proofs
        return declared or (next(iter(proofs)) if len(proofs) == 1 else None)

    def written(self, mapping: Mapping, field: Field, purpose: str) -> Iterator[Written]:
        """The columns that the mapping reads as dates or numbers; for an expression, its operands."""
        self._require_usable(mapping, field)
        if mapping.sql:
            sql = expression(mapping.sql)
            for cell in cells_of(mapping, field.type):
                if cell.numeric or cell.column in sql.date_columns:
                    yield Written(
                        cell.column, "decimal" if cell.numeric else "date", purpose, self.cell(cell, field.name)
                    )
        elif mapping.column:
            yield from self.results(mapping, field, purpose)

    def _require_usable(self, mapping: Mapping, field: Field) -> None:
        """Only a load asks what is `written`, and only a load may fail."""
        if misfit := mapping.misfit(field.name, field.type):
            raise SourceError(f"the mapping of {field.name} {misfit}")
        for lookup in mapping.lookup:
            try:
                read_entries(lookup, self.settings)
            except SourceError as error:
                raise SourceError(f"in the look-up for {field.name}, {error}") from None

    def results(self, mapping: Mapping, field: Field, purpose: str) -> Iterator[Written]:
        for column, texts in self.texts(mapping, field).items() if field.type in SETTING and not mapping.lookup else ():
            if scale := scale_of(field.name, field.type):
                numbers, units = scale.split(texts)
                yield Written(
                    column, "decimal" if scale.converts(units, mapping.unit) else field.type, purpose, numbers
                )
            else:
                yield Written(column, field.type, purpose, texts)

    def values(self, mapping: Mapping, field: Field) -> tuple[pl.Series, list[pl.DataFrame]]:
        """One value for each row, and warnings with `at` for the text that is left out."""
        values, warnings = [], []
        for column, texts in self.texts(mapping, field).items():
            values.append(texts if field.type in ("text", "set") else self.parsed(texts, mapping, field, column))
            warnings += _unreadable(texts, values[-1], field.type, column)
        for column, texts in (
            self._given(mapping, field).items() if mapping.lookup and mapping.otherwise is None else ()
        ):
            missed = _numbered(unfound(texts, mapping, field.type, self._entries))
            warnings.append(missed.with_columns(column=pl.lit(column), kind=pl.lit("unlinked")))
        if mapping.sql:
            for each in self.written(mapping, field, ""):
                operand = parse(each.texts, each.kind, self.convention(each.kind, each.column))
                warnings += _unreadable(each.texts, operand, each.kind, each.column)
            mixed = _numbered(self._currencies(mapping, field)).filter(pl.col("value").str.contains(_AND, literal=True))
            warnings.append(mixed.with_columns(column=pl.lit(mapping.sql), kind=pl.lit("currencies")))
        value = pl.select(pl.coalesce(values)).to_series() if len(values) > 1 else values[0]
        return value, [each.with_columns(field=pl.lit(field.name)) for each in warnings]

    def _currencies(self, mapping: Mapping, field: Field) -> pl.Series:
        """The currency that each amount is written in. Where an expression computes with several, all of them."""
        if mapping.sql is None:
            return parse_currencies(pl.select(pl.coalesce(*self.texts(mapping, field).values())).to_series())
        cells = cells_of(mapping, field.type) if field.currency else []
        signs = [parse_currencies(self.cell(cell, field.name)) for cell in cells if cell.numeric]
        if not signs:
            return pl.repeat(None, self.cells.height, dtype=pl.String, eager=True)
        return (
            pl.select(pl.concat_list(signs).list.drop_nulls().list.unique().list.sort().list.join(_AND))
            .to_series()
            .replace("", None)
        )

    def statements(self, mappings: dict[str, Mapping], table: Table) -> dict[str, pl.DataFrame]:
        """What each row says in each field, as `Records` holds it."""
        said = parallel.each(
            lambda name: self.statement(mappings[name], table.fields[name]), mappings, rows=self.cells.height
        )
        for name, mapping in mappings.items():
            if currency := (field := table.fields[name]).currency:
                signs = self._currencies(mapping, field)
                if mapping.sql:  # An amount that is only passed on, as by COALESCE, still has its own sign.
                    signs = parse_currencies(self.texts(mapping, field)[mapping.sql]).fill_null(signs)
                if signs.count():
                    mixed = signs.str.contains(_AND, literal=True).fill_null(False)
                    said[name] = said[name].filter(~mixed.gather(said[name]["at"]))
                    said[currency] = _with_signs(said.get(currency), _numbered(signs.set(mixed, None)))
        return said

    def statement(self, mapping: Mapping, field: Field) -> pl.DataFrame:
        texts = self.texts(mapping, field)
        if field.type in ("text", "set"):
            parts = [_cleaned(_numbered(each), field) for each in texts.values()]
        else:
            parts = [_numbered(self.parsed(each, mapping, field, column)) for column, each in texts.items()]
        if mapping.blank == "clear":
            blank = pl.select(pl.coalesce(*texts.values()).is_null().arg_true().cast(pl.Int64).alias("at"))
            parts.append(blank)
        if len(parts) == 1:
            return parts[0]
        said = pl.concat(parts, how="diagonal")
        said = said.sort("at", pl.col("form" if "form" in said.columns else "value").is_null(), maintain_order=True)
        return said if field.type == "set" else said.unique("at", keep="first", maintain_order=True)


def _numbered(values: pl.Series) -> pl.DataFrame:
    numbered = pl.DataFrame({"at": pl.int_range(len(values), eager=True), "value": values})
    return numbered.drop_nulls() if values.has_nulls() else numbered


def _unreadable(texts: pl.Series, values: pl.Series, kind: str, column: str) -> list[pl.DataFrame]:
    if values.null_count() == texts.null_count():
        return []
    failed = _numbered(texts.cast(pl.String).set(values.is_not_null(), None))
    failed = failed.filter(~is_no_date(failed["value"])) if kind in ("date", "time") else failed
    return [failed.with_columns(column=pl.lit(column), kind=pl.lit("unreadable"))]


def _cleaned(said: pl.DataFrame, field: Field) -> pl.DataFrame:
    if field.type == "set" and said["value"].str.contains(r"[\s,;]").any():
        said = said.with_columns(value=members(said["value"], field)).explode("value").drop_nulls()
    if field.aliases:
        said = said.with_columns(value=aliased(pl.col("value"), field))
    if field.compare or field.placeholders:
        form, placeholder = clean(said["value"], field)
        said = said.with_columns(form=form)
        return said.filter(~placeholder) if placeholder.any() else said
    return said


def _with_signs(mapped: pl.DataFrame | None, signs: pl.DataFrame) -> pl.DataFrame:
    """A currency that an amount spells beyond doubt beats the mapped one, which beats a sign such as "$"."""
    certain = pl.col("value").str.contains("^[A-Z]{3}$")
    parts = [signs.filter(certain), *([] if mapped is None else [mapped]), signs.remove(certain)]
    return pl.concat(parts, how="diagonal").unique("at", keep="first").sort("at")
