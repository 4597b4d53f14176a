"""The project file and the data model, typed and validated."""

import re
from pathlib import Path

from pydantic import ValidationError

from stocktake.config.model import MANUAL, Model, Source, Table
from stocktake.config.reading import Location, Problems, explain, read_project_file
from stocktake.config.syntax import Mapping, SourceSection
from stocktake.config.tables import DERIVED_FIELDS, build_tables, known
from stocktake.errors import UsageError


def load_model(path: Path) -> Model:
    """The model that a project file describes. Raises one `ConfigError` that lists every fault."""
    problems = Problems()
    file = read_project_file(path, problems)
    tables = build_tables(file, problems)
    for name, settings in file.sources.items():
        _check_source(name, settings, tables, problems)
    for table in tables.values():
        _check_defaults(table, problems)
    problems.raise_if_any(path.name)
    sources = {name: Source(name, rank, settings) for rank, (name, settings) in enumerate(file.sources.items())}
    return Model(tables, sources, file.warning_level, tuple(file.reports.retired_statuses))


def reading_settings(given: dict[str, str | None]) -> SourceSection:
    """Settings of a source that come from a call, not from the project file."""
    try:
        return SourceSection.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise UsageError("; ".join(f"{fault['loc'][0]}: {explain(fault)}" for fault in error.errors())) from None


def _check_source(name: str, settings: SourceSection, tables: dict[str, Table], problems: Problems) -> None:
    at = ("sources", name)
    if name in (MANUAL, "newest"):
        problems.add(at, "this name is taken.")
    elif not re.fullmatch(r"\w[\w .-]*", name):
        problems.add(at, "a source's name is made of letters, digits, spaces, dots, dashes and underscores.")
    if settings.path is None and not problems.has((*at, "path")):
        problems.add((*at, "path"), "is missing; name a file or a glob.")
    if settings.row_per_adapter and settings.distinct:
        problems.add((*at, "distinct"), "cannot be true together with row_per_adapter.")
    _check_sql(settings.where, (*at, "where"), problems)
    mappings: dict[Location, Mapping | None] = {(*at, "fields", field): each for field, each in settings.fields.items()}
    for location, mapping in (mappings | {(*at, "observed_at"): settings.observed_at}).items():
        _check_sql(mapping.sql if mapping else None, location, problems)
    if not known("table", settings.table, tables, (*at, "table"), problems):
        return
    table = tables[settings.table]
    for field in settings.fields:
        if field in DERIVED_FIELDS or field in table.columns.keys() - table.fields.keys():
            hint = " Map the source's observed_at instead." if field == "last_seen" else ""
            problems.add((*at, "fields", field), f"Stocktake fills this field itself.{hint}")
        else:
            known(f"field of {table.name} named", field, table.fields, (*at, "fields", field), problems)
    if problems.has((*at, "fields")) or problems.has((*at, "key")):
        return
    if not settings.fields:
        problems.add((*at, "fields"), 'is missing; map at least one field, as in serial = "Serial No".')
    elif not settings.key and not key_fields(table, settings):
        problems.add((*at, "key"), "is missing, and no identifier is mapped that could stand in for it.")


def key_fields(table: Table, settings: SourceSection) -> list[str]:
    """The fields that together are a record's key where the source names none."""
    levels = [name for reference in table.references if reference.is_place and table.above for name in reference.fields]
    in_rules = [name for rule in table.rules for name in rule.fields]
    identifiers = [name for name, field in table.own_fields.items() if field.identifies and not table.is_lookup]
    candidates = dict.fromkeys([*identifiers, *in_rules, *table.unique[:1], *levels, *table.key])
    return [name for name in candidates if name in settings.fields]


def _check_sql(sql: str | None, location: Location, problems: Problems) -> None:
    if sql:
        from stocktake.parsing.expressions import Expression  # Slow to import, and most projects have no SQL.

        try:
            Expression(sql)
        except UsageError as error:
            problems.add(location, str(error))


def _check_defaults(table: Table, problems: Problems) -> None:
    for field in table.fields.values():
        if field.default is not None and field.type not in ("text", "set"):
            from stocktake.parsing.types import parse_literal

            try:
                parse_literal(field.default, field.type)
            except UsageError as error:
                problems.add(("tables", table.name, "fields", field.name, "default"), str(error))
