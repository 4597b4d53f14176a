"""Reads an exported sheet that a person has edited, and finds the cells that are to become pins."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from stocktake.config.model import Field, Table
from stocktake.config.syntax import SourceSection
from stocktake.core.cleaning import clean
from stocktake.core.matching.ids import survivors
from stocktake.engine.deciding import Ruling, checked_text, pin_all
from stocktake.engine.register import CONSOLIDATION, Register
from stocktake.errors import SourceError, UsageError
from stocktake.output.files import unguarded
from stocktake.parsing.types import as_text, parse
from stocktake.sources.conventions import SETTING, Written, settle
from stocktake.sources.files import File
from stocktake.sources.formats import Column, MissingColumnsError, ReadOptions, read_files

_ID = Field("id", "integer")


@dataclass(frozen=True)
class Sheet:
    path: Path
    table: Table
    settings: SourceSection
    as_of: int | None
    """The commit at which it was exported, if that is known."""

    def ruling(self, register: Register) -> Ruling:
        cells = self._values(self._cells())
        fields = [field for name, field in self.table.fields.items() if name in cells.columns]
        versions = register.store.history(
            register.part("rows", self.table),
            ["id", *(field.name for field in fields), "since", "until"],
            only={"id": cells["id"]},
        )
        if (unknown := cells.join(versions, on="id", how="anti")).height:
            raise UsageError(
                f"{self.path}, row {unknown['_row'][0]}: {self.table.name} never had the id {unknown['id'][0]}."
            )
        compared = versions.join(cells, on="id", suffix=":new")
        compared = compared.with_columns(
            _differs(compared[field.name], compared[f"{field.name}:new"], field).alias(f"{field.name}:edited")
            for field in fields
        )
        commit = self._exported_at(register, compared) if self.as_of is None else self.as_of
        then = compared.filter(_in_force(commit))
        if then.height < cells.height:
            raise UsageError(
                f"{self.path} has rows that did not exist at one time. Say when it was exported with --as-of."
            )
        edits = pl.concat(
            then.filter(f"{field.name}:edited").select(
                "_row", row="id", field=pl.lit(field.name), value=as_text(pl.col(f"{field.name}:new"), field.type)
            )
            for field in fields
        ).sort("_row", maintain_order=True)
        job = register.commits.filter(number=commit)["job"].item()
        notes = [
            f"{self.path} is read as the export after job {job}, and only what differs from that is pinned. "
            "If it is of another time, say so with --as-of."
        ]
        return replace(
            pin_all(register, self.table, self._checked(register, edits)),
            notes=tuple(notes * (commit != register.through)),
        )

    def _cells(self) -> pl.DataFrame:
        if self.path.suffix.lower() not in (".csv", ".tsv", ".txt", ".xlsx", ".xlsm"):
            raise UsageError(f"{self.path} is not named like a CSV file or a workbook.")
        fields = [_ID, *(self.table.own_fields if self.table.is_lookup else self.table.fields).values()]
        columns = [
            Column(field.name, f":{field.name}", "by which rows are found", field.type in ("integer", "decimal"))
            for field in fields
        ]
        files, options = (
            [(str(self.path), File(str(self.path), self.path).read())],
            ReadOptions(encoding=self.settings.encoding),
        )
        try:
            cells = read_files(files, columns, options)
        except MissingColumnsError as error:
            cells = read_files(
                files, [each for each in columns if each.name == "id" or each.name not in error.names], options
            )
        if cells.width < len(("file", "row", "fault", "id", "a field")):
            raise UsageError(f"{self.path} has no column that is named like a field of {self.table.name}.")
        return cells if self.path.suffix.lower().startswith(".xls") else cells.with_columns(unguarded(pl.col("^:.*$")))

    def _values(self, cells: pl.DataFrame) -> pl.DataFrame:
        fields = [field for field in (_ID, *self.table.fields.values()) if f":{field.name}" in cells.columns]
        written = [
            Written(field.name, field.type, "edited", cells[f":{field.name}"])
            for field in fields
            if field.type in SETTING
        ]
        conventions, values = settle(written, cells, self.settings, {}), [cells["row"].alias("_row")]
        faults = [
            pl.col("fault"),
            pl.when(pl.col(":id").is_null()).then(pl.lit("it has no id; to add an asset, use `stocktake add`")),
        ]
        for field in fields:
            setting, text = SETTING.get(field.type, ""), pl.col(f":{field.name}")
            convention = getattr(self.settings, setting, None) or conventions.get(f"{setting}:{field.name}")
            values.append(parse(cells[f":{field.name}"], field.type, convention).alias(field.name))
            faults.append(
                pl.when(values[-1].is_null()).then(pl.format(f'"{{}}" in {field.name} is no {field.type}', text))
            )
        faults.append(pl.when(values[1].is_duplicated()).then(pl.lit("another row has the same id")))
        if (faulty := cells.select("row", pl.coalesce(faults)).drop_nulls()).height:
            raise SourceError("{}, row {}: {}. Nothing was pinned.".format(self.path, *faulty.row(0)))
        return pl.DataFrame(values)

    def _exported_at(self, register: Register, compared: pl.DataFrame) -> int:
        """The consolidation that the sheet is nearest to, so that what has changed since does not count as edited."""
        distance = compared.group_by("since", "until").agg(rows=pl.len(), edits=pl.sum_horizontal("^.*:edited$").sum())
        commits = register.commits.filter(kind=CONSOLIDATION).select("number")
        fits = (
            commits.join(distance, how="cross")
            .filter(_in_force(pl.col("number")))
            .group_by("number")
            .agg(pl.sum("rows", "edits"))
        )
        nearest = fits.sort("rows", "edits", "number", descending=[True, False, True])["number"]
        return int(nearest[0]) if len(nearest) else register.through

    def _checked(self, register: Register, edits: pl.DataFrame) -> pl.DataFrame:
        """The edits as pins on the rows that hold those ids today."""
        if edits.is_empty():
            raise UsageError(f"{self.path} differs in no cell from an export, so there is nothing to pin.")
        store, table = register.store, self.table
        rows = edits["row"] if table.is_lookup else survivors(edits["row"], store.read(register.part("merged", table)))
        alive = store.read(register.part("rows", table), ["id"], only={"id": rows})["id"]
        if (ended := edits.filter(~rows.is_in(alive.implode()))).height:
            raise UsageError(f"{self.path}, row {ended['_row'][0]}: id {ended['row'][0]} is no longer in the register.")
        texts = [checked_text(table.fields[name], value) for name, value in edits.select("field", "value").iter_rows()]
        pins = edits.select("field", row=rows, value=pl.Series(texts, dtype=pl.String))
        return pins.unique(["row", "field"], keep="last", maintain_order=True)


def _in_force(commit: int | pl.Expr) -> pl.Expr:
    return (pl.col("since") <= commit) & (pl.col("until") > commit).fill_null(True)


def _differs(old: pl.Series, new: pl.Series, field: Field) -> pl.Series:
    """Whether a cell was edited, as opposed to being spelled in a spreadsheet's own way."""
    if field.type == "set":
        return old.list.sort().ne_missing(new)
    if field.type != "text":
        return old.ne_missing(new)
    old, new = (texts.str.replace_all("\r\n", "\n", literal=True).str.strip_chars() for texts in (old, new))
    # Opened in a spreadsheet, 000742 comes back as 742, 22.10 as 22.1, and a long number as 4.51E+17.
    was, now = (texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False) for texts in (old, new))
    mangled = clean(new, Field("", compare="label"))[0].is_null() & was.is_not_null() & now.is_not_null()
    shortened = (was == now) & ((new.str.len_bytes() < old.str.len_bytes()) | (old.str.len_bytes() > 15))
    return old.ne_missing(new) & ~(mangled | shortened).fill_null(False)
