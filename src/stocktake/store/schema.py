"""What the store holds, under names that no table of a model can have.

A versioned table's rows also have `since` and `until`, which are commit numbers.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import get_args

import polars as pl

from stocktake.config.model import RELATIONSHIPS, Table
from stocktake.core.decisions import CONCERNED as CONCERNED_COLUMNS
from stocktake.core.decisions import DECISION
from stocktake.core.disputes import DISPUTE
from stocktake.core.keys import KEY
from stocktake.core.matching.reviews import REVIEW
from stocktake.core.plan import CHANGE, MEMBER, MERGED, TOKEN, Part
from stocktake.core.values import row_schema
from stocktake.core.warnings import WARNING
from stocktake.parsing.types import DTYPES

FORMAT = 1
MOVED = "(moved)"
"""The counter that marks a register whose copy elsewhere is now the real one."""

_NUMBER, _SMALL, _TEXT, _TIME = pl.Int64(), pl.Int32(), pl.String(), DTYPES["time"]


@dataclass(frozen=True)
class Stored:
    name: str
    columns: dict[str, pl.DataType]
    key: tuple[str, ...] = ()
    """What tells the current rows apart. A table with a key is versioned."""
    kept_as: dict[str, str] = field(default_factory=dict)
    indexes: tuple[str, ...] = ()
    """The columns by which a few rows are looked for among very many."""
    varied: tuple[str, ...] = ()
    """Texts that hardly repeat, such as serials. Compressing them is slow both ways, and saves little."""

    @property
    def physical_indexes(self) -> tuple[str, ...]:
        return tuple(map(self.physical, self.indexes))

    def physical(self, column: str) -> str:
        return self.kept_as.get(column, column)

    def empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.columns)


COUNTERS = Stored("_counters", {"name": _TEXT, "next": _NUMBER})
COMMITS = Stored("_commits", {"number": _NUMBER, "job": _NUMBER, "kind": _TEXT, "at": _TIME, "changed": pl.Boolean()})
FIGURES = (
    "read",
    "unchanged",
    "accepted",
    "filtered",
    "exceptions",
    "inserted",
    "updated",
    "changes",
    "warnings",
    "reviews",
)
JOBS = Stored(
    "_jobs",
    {
        "id": _NUMBER,
        "kind": _TEXT,
        "detail": _TEXT,
        "who": _TEXT,
        "state": _TEXT,
        "outcome": _TEXT,  # The state in which it ended, which NOTIFIED does not tell.
        "submitted_at": _TIME,
        "started_at": _TIME,
        "finished_at": _TIME,
        "seconds": pl.Float64(),
        **dict.fromkeys(FIGURES, _NUMBER),
        "errors": _TEXT,
        "undoes": _NUMBER,
        "attempt": _NUMBER,
        "worker": _TEXT,
        "queued": pl.Boolean(),
        "orders": _TEXT,
        "summary": _TEXT,
    },
)
LEASES = Stored("_leases", {"job": _NUMBER, "attempt": _NUMBER, "expires_at": _TIME})
"""Apart from the jobs, so that a heartbeat never conflicts with a job's commit."""
STEPS = Stored(
    "_steps",
    {
        "job": _NUMBER,
        "step": _TEXT,
        "status": _TEXT,
        "rows": _NUMBER,
        "started_at": _TIME,
        "seconds": pl.Float64(),
        "result": _TEXT,
    },
)
NOTICES = Stored(
    "_notices",
    {
        "id": _NUMBER,
        "job": _NUMBER,
        "alert": _TEXT,  # In place of a job: that a feed is overdue.
        "recipient": _TEXT,
        "attempts": _NUMBER,
        "due_at": _TIME,
        "delivered_at": _TIME,
        "error": _TEXT,
    },
)
SCHEDULES = Stored("_schedules", {"name": _TEXT, "definition": _TEXT, "due_at": _TIME})
CHANGES = Stored("_changes", {"commit": _NUMBER, **CHANGE})
WARNINGS = Stored("_warnings", {"job": _NUMBER, "level": _NUMBER, **WARNING})

LAYOUTS = Stored("_layouts", {"id": _SMALL, "source": _SMALL, "name": _TEXT, "layout": _TEXT})
FEEDS = Stored("_feeds", {"source": _SMALL, "layout": _SMALL, "delivered_at": _TIME, "newest": _TIME}, ("source",))
"""The sources that the register holds, as of their last delivery."""
DELIVERED = Stored(
    "_delivered",
    {
        "source": _SMALL,
        "file": _TEXT,
        "digest": _TEXT,
        "reading": _TEXT,
        "read": _NUMBER,
        "filtered": _NUMBER,
        "stamps": _TEXT,  # JSON: for each file's name, what the file system said of it.
    },
    ("source", "file"),
)
"""The ledger of a file source: each file of a delta, or a snapshot's files together, as last loaded."""
CURSORS = Stored("_cursors", {"source": _SMALL, "cursor": _TEXT, "reading": _TEXT, "digest": _NUMBER}, ("source",))
"""Where any other source goes on from, as JSON."""
EXCEPTIONS = Stored(
    "_exceptions",
    {"source": _SMALL, "file": _TEXT, "row": _NUMBER, "key": _TEXT, "reason": _TEXT, "text": _TEXT},
    ("source", "file", "row", "text"),
)
DECISIONS = Stored("_decisions", dict(DECISION), ("id",))
CONCERNED = Stored("_concerned", dict(CONCERNED_COLUMNS), ("decision", "record"))
BASIS = Stored("_basis", {"name": _TEXT, "digest": _TEXT}, ("name",))
"""Digests of the rules that the register was derived by."""

EXPORTS = Stored("_exports", {"table": _TEXT, "commit": _NUMBER})
"""The states in which each table was exported. An edited sheet is of one of them."""
UNDONE = Stored("_undone", {"commit": _NUMBER}, ("commit",))
"""The commits that are rolled back."""

FIXED = (
    COUNTERS,
    COMMITS,
    UNDONE,
    EXPORTS,
    JOBS,
    LEASES,
    STEPS,
    NOTICES,
    SCHEDULES,
    CHANGES,
    WARNINGS,
    LAYOUTS,
    FEEDS,
    DELIVERED,
    CURSORS,
    EXCEPTIONS,
    DECISIONS,
    CONCERNED,
    BASIS,
)


@cache
def is_ours(name: str) -> bool:
    """Whether a table is the store's, in a schema that may hold somebody else's too."""
    kinds = ("said", "sightings", "warehouse", *get_args(Part))
    return name.startswith(tuple(f"_{kind}_" for kind in kinds)) or any(name == table.name for table in FIXED)


def said(source: int, slots: list[str]) -> Stored:
    """Everything that a source ever said. It is the staging table too: what no consolidation followed is pending."""
    columns = {
        "record": _NUMBER,
        "key": _TEXT,
        "gone": pl.Boolean(),
        "file": _TEXT,
        "row": _NUMBER,
        "layout": _SMALL,
        "digest": _NUMBER,
        "carried": _TEXT,
        "first_seen": _TIME,
        "listed_at": _TIME,
    }
    return Stored(
        f"_said_{source}", columns | dict.fromkeys(slots, _TEXT), ("record",), indexes=("record", "since", "until")
    )


SERIES = ["parent", "metric", "resource"]
"""The slots of a record of measurements."""


def items(source: int, slots: list[str]) -> Stored:
    """The rows of a source's lists. `said_in` is the commit that loaded one, whatever rollbacks have done since."""
    numbers = dict.fromkeys(("item", "record", "row", "digest", "said_in"), _NUMBER)
    columns = numbers | {"file": _TEXT, "layout": _SMALL} | dict.fromkeys(slots, _TEXT)
    return Stored(f"_said_{source}_items", columns, ("item",), indexes=("item", "record", "since", "until"))


def samples(source: int) -> Stored:
    """`start` counts milliseconds from 1970."""
    columns: dict[str, pl.DataType] = {"record": _NUMBER, "start": _NUMBER, "duration": _NUMBER, "value": pl.Float64()}
    return Stored(f"_said_{source}_samples", columns, ("record", "start"), indexes=("record",))


def hours(source: int) -> Stored:
    """What is kept of samples past their retention: their sums for each hour, by the hour in which they had `begun`."""
    key = ("record", "hour", "begun", "said_in")
    columns: dict[str, pl.DataType] = dict.fromkeys(key, _NUMBER)
    columns |= dict.fromkeys(("weighted", "seconds", "lowest", "highest"), pl.Float64())
    return Stored(f"_said_{source}_hours", columns, key, indexes=("record",))


def sightings(source: int) -> Stored:
    return Stored(f"_sightings_{source}", {"record": _NUMBER, "observed_at": _TIME, "since": _NUMBER})


def earlier_sightings(source: int) -> Stored:
    return Stored(f"_sightings_{source}_earlier", sightings(source).columns | {"until": _NUMBER})


_INDEXES = {
    "rows": ("id",),
    "members": ("record", "row"),
    "tokens": ("row", "token"),
    "reviews": ("row",),
    "disputes": ("row",),
}


def parts(table: Table) -> dict[Part, Stored]:
    # A field's type is in its column's name, so that changing the type leaves the history whole.
    kept_as = {name: f"{name}__{kind}" for name, kind in table.columns.items()}
    shapes: dict[Part, tuple[pl.Schema, tuple[str, ...]]] = {
        "rows": (row_schema(table), ("id",)),
        "unpinned": (row_schema(table), ("id",)),
        "members": (MEMBER, ("record",)),
    }
    indexes = _INDEXES | ({"rows": ("id", table.owner_id)} if table.belongs_to else {})
    varied = tuple(kept_as[name] for name, each in table.own_fields.items() if each.identifies and each.type == "text")
    if table.hangs:
        kept: tuple[Part, ...] = ("rows",) if table.belongs_to else ("rows", "members") * (table.name == RELATIONSHIPS)
        shapes = {part: shapes[part] for part in kept}
    elif table.is_lookup:
        shapes["keys"] = (KEY, ("key",))
    else:
        shapes["tokens"] = (TOKEN, ("row", "token"))
        shapes["disputes"] = (DISPUTE, ("record", "field"))
        shapes["merged"] = (MERGED, ("row",))
        shapes["reviews"] = (pl.Schema({"id": _NUMBER, **REVIEW}), ("id", "row"))
    return {
        part: Stored(
            f"_{part}_{table.name}",
            dict(columns),
            key,
            kept_as if part in ("rows", "unpinned") else {},
            indexes.get(part, ()),
            varied if part == "rows" else (),
        )
        for part, (columns, key) in shapes.items()
    }
