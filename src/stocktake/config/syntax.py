"""The shape of a project file: which keys exist, and what each may hold."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from stocktake.config.operation import (
    ClusterSection,
    JobsSection,
    NotifySection,
    Schedule,
    ScheduleSection,
    StoreSection,
)
from stocktake.config.values import Duration, Encoding, Section, Share, Text, Texts, Word, Words, Zone, under

FieldType = Literal["text", "set", "integer", "decimal", "boolean", "date", "time"]
Comparison = Literal["code", "tag", "serial", "uuid", "mac", "hostname", "ip", "label"]
Blank = Literal["keep", "withdraw", "clear"]


class Mapping(Section):
    column: Words = []
    sql: Word | None = None
    value: Text | None = None
    blank: Blank | None = None

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if bool(self.column) + (self.sql is not None) + (self.value is not None) != 1:
            raise ValueError('needs exactly one of "column", "sql" and "value"')
        return self


Mapped = Annotated[Mapping, under("column")]


class SourceSection(Section):
    path: Word | None = None
    format: Literal["csv", "tsv", "xlsx", "json", "jsonl", "parquet"] | None = None
    files: Literal["all", "newest"] = "all"
    sheet: str | None = None
    encoding: Encoding | None = None
    separator: Annotated[str, Field(pattern=r"^[\t -~]$")] | None = None
    table: str = "assets"
    catalog: str = ""
    mode: Literal["snapshot", "delta"] = "snapshot"
    key: Words = []
    where: Word | None = None
    observed_at: Mapped | None = None
    timezone: Zone = "UTC"
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal_mark: Literal[".", ","] | None = None
    null_values: Texts = []
    quiet_after: Duration = timedelta(days=30)
    max_drop: Share = 0.1
    observes: bool | None = None
    row_per_adapter: bool = False
    distinct: bool = False
    add_hardware: bool = True
    add_software: bool = True
    fields: dict[str, Mapped] = {}
    # These say when it is loaded, not how it is read, so they are left out of what is stored and compared.
    enabled: bool = Field(default=True, exclude=True)
    after: Words = Field(default=[], exclude=True)
    schedule: Schedule | None = Field(default=None, exclude=True)
    overdue_after: Duration | None = Field(default=None, exclude=True)


class RuleSection(Section):
    fields: Annotated[Words, Field(min_length=1)]
    sources: Words = []
    one_side: dict[str, Text] = {}


class IdentitySection(Section):
    strong: list[Annotated[RuleSection, under("fields")]] = []
    weak: list[Annotated[RuleSection, under("fields")]] = []


class TrustSection(Section):
    prefer: Words = []
    authority: str | None = None


class FieldSection(Section):
    type: FieldType = "text"
    compare: Comparison | None = None
    default: Text | None = None
    max_length: Annotated[int, Field(gt=0)] | None = None
    currency: str | None = None
    aliases: dict[str, Words] = {}


class TableSection(Section):
    insert: bool = True
    update: bool = True
    log_changes: bool = True
    id_field: str | None = None
    name_field: str | None = None
    unique: Words = []
    key: Words = []
    within: str | None = None
    references: Words = []
    after: Words = []
    added_by: Literal["add_hardware", "add_software"] | None = None
    fields: dict[str, FieldSection] = {}


class PlaceholderSection(Section):
    add: Texts = []
    remove: Texts = []


class ReportsSection(Section):
    retired_statuses: Words = ["Retired", "Disposed", "Decommissioned", "Archived", "Lost", "Stolen", "Sold"]


class ProjectFile(Section):
    warning_level: Annotated[int, Field(ge=1, le=4)] = 4
    sources: dict[str, SourceSection] = {}
    identity: dict[str, IdentitySection] = {}
    trust: dict[str, dict[str, TrustSection]] = {}
    tables: dict[str, TableSection] = {}
    placeholders: dict[str, PlaceholderSection] = {}
    reports: ReportsSection = ReportsSection.model_construct()
    schedule: Schedule | None = None
    notify: NotifySection = NotifySection.model_construct()
    store: StoreSection = StoreSection.model_construct()
    cluster: ClusterSection = ClusterSection.model_construct()
    jobs: JobsSection = JobsSection.model_construct()


def keys_allowed_at(location: tuple[Any, ...]) -> list[str]:
    """The keys that the table at this place in a project file may have."""
    section: type[Section]
    match location:
        case (*_, "schedule"):
            section = ScheduleSection
        case ("notify" | "store" | "cluster" | "jobs" | "reports" as name,):
            section = type(ProjectFile.model_fields[name].default)
        case ("sources", _):
            section = SourceSection
        case ("sources", *_):
            section = Mapping
        case ("identity", _):
            section = IdentitySection
        case ("identity", *_):
            section = RuleSection
        case ("trust", *_):
            section = TrustSection
        case ("tables", _):
            section = TableSection
        case ("tables", *_):
            section = FieldSection
        case ("placeholders", *_):
            section = PlaceholderSection
        case _:
            section = ProjectFile
    return [field.alias or name for name, field in section.model_fields.items()]
