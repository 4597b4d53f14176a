"""The shape of a project file: which keys exist, and what each may hold."""

import codecs
import re
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

FieldType = Literal["text", "set", "integer", "decimal", "boolean", "date", "time"]
Comparison = Literal["code", "tag", "serial", "uuid", "mac", "hostname", "ip", "label"]
Blank = Literal["keep", "withdraw", "clear"]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_text(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date | datetime):
        return value.isoformat()
    return str(value) if isinstance(value, int | float) else value


def duration(value: object) -> timedelta:
    """The length of time that "14d", "12h" or "6w" stands for."""
    found = re.fullmatch(r"(\d{1,6}) ?([hdw])(?:ours?|ays?|eeks?)?", str(value).strip().lower())
    hours = int(found[1]) * {"h": 1, "d": 24, "w": 168}[found[2]] if found else None
    if hours is None or hours > 100 * 366 * 24:
        raise ValueError('should be a length of time such as "12h", "14d" or "6w", up to 100 years')
    return timedelta(hours=hours)


def _share(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)? ?%", value):
        value = float(value.rstrip("% ")) / 100
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise ValueError('should be a share such as "10%" or 0.1')
    return value


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError('is no time zone; write a name such as "Europe/Paris"') from None
    return name


def _encoding(name: str) -> str:
    try:
        codecs.lookup(name)
    except LookupError:
        raise ValueError('is no encoding; write a name such as "cp1252" or "mac_roman"') from None
    return name


def _under(key: str) -> BeforeValidator:
    """Lets a bare string or list stand for a table with that one key."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str | list) else value)


Word = Annotated[str, Field(min_length=1)]
Words = Annotated[list[Word], BeforeValidator(_listed)]
Text = Annotated[str, BeforeValidator(_as_text)]
Duration = Annotated[
    timedelta, BeforeValidator(duration), PlainSerializer(lambda length: f"{length // timedelta(hours=1)}h")
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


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


Mapped = Annotated[Mapping, _under("column")]


class SourceSection(Section):
    path: Word | None = None
    format: Literal["csv", "tsv", "xlsx", "json", "jsonl", "parquet"] | None = None
    files: Literal["all", "newest"] = "all"
    sheet: str | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    separator: Annotated[str, Field(pattern=r"^[\t -~]$")] | None = None
    table: str = "assets"
    catalog: str = ""
    mode: Literal["snapshot", "delta"] = "snapshot"
    key: Words = []
    where: Word | None = None
    observed_at: Mapped | None = None
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal_mark: Literal[".", ","] | None = None
    null_values: Annotated[list[Text], BeforeValidator(_listed)] = []
    quiet_after: Duration = timedelta(days=30)
    max_drop: Annotated[float, BeforeValidator(_share)] = 0.1
    observes: bool | None = None
    row_per_adapter: bool = False
    distinct: bool = False
    add_hardware: bool = True
    add_software: bool = True
    fields: dict[str, Mapped] = {}


class RuleSection(Section):
    fields: Annotated[Words, Field(min_length=1)]
    sources: Words = []
    one_side: dict[str, Text] = {}


class IdentitySection(Section):
    strong: list[Annotated[RuleSection, _under("fields")]] = []
    weak: list[Annotated[RuleSection, _under("fields")]] = []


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
    added_by: Literal["add_hardware", "add_software"] | None = None
    fields: dict[str, FieldSection] = {}


class PlaceholderSection(Section):
    add: Annotated[list[Text], BeforeValidator(_listed)] = []
    remove: Annotated[list[Text], BeforeValidator(_listed)] = []


class ReportsSection(Section):
    retired_statuses: Words = ["Retired", "Disposed", "Decommissioned", "Archived", "Lost", "Stolen", "Sold"]


class ProjectFile(Section):
    warning_level: Annotated[int, Field(ge=1, le=4)] = 4
    sources: dict[str, SourceSection] = {}
    identity: dict[str, IdentitySection] = {}
    trust: dict[str, dict[str, TrustSection]] = {}
    tables: dict[str, TableSection] = {}
    placeholders: dict[str, PlaceholderSection] = {}
    reports: ReportsSection = ReportsSection()


def keys_allowed_at(location: tuple[Any, ...]) -> list[str]:
    """The keys that the table at this place in a project file may have."""
    section: type[Section]
    match location:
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
        case ("reports",):
            section = ReportsSection
        case _:
            section = ProjectFile
    return list(section.model_fields)
