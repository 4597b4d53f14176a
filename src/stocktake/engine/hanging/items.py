"""Stored items as values, and the rows that lists hang on."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from stocktake.config.model import MEASUREMENTS, Table
from stocktake.core.records import INDEX, LIVE, Records
from stocktake.store import current
from stocktake.store.schema import parts

if TYPE_CHECKING:
    from stocktake.engine.register import Feed, Register


def item_values(
    register: Register, feed: Feed, table: Table, items: pl.DataFrame, names: Iterable[str]
) -> tuple[Records, pl.DataFrame]:
    """The items as records, which are numbered by their position, and their values in the named fields."""
    everyone = np.arange(items.height)
    index = pl.DataFrame(
        {"record": everyone, "source": feed.number, "state": LIVE, "observed_at": None, "fresh": False}
    )
    statements = register.statements(feed, table, items) if items.height else {}
    records = Records(table, {feed.number: feed.source}, index.head(items.height).cast(INDEX), statements)
    return records, pl.DataFrame([records.values(name, everyone) for name in names])


def anchors(register: Register, feed: Feed, as_of: int | None = None, also: Iterable[str] = ()) -> str:
    """A query for each list's `record`, `key` and `gone`, and the `owner` and `state` of its parent, if it has one."""
    key = feed.said.physical("parent" if feed.source.settings.table == MEASUREMENTS else "key")
    columns = ", ".join(["record", f"{key} as key", "gone", *also])
    lists = f"(select {columns} from {feed.said.name} where {current(as_of)}) as list"
    parent = register.parent_of(feed)
    if parent is None:
        return f"select *, cast(null as bigint) as owner, cast(null as smallint) as state from {lists}"
    members = parts(register.table_of(parent))["members"].name
    return f"""
        select list.*, member."row" as owner, member.state from {lists}
        left join {parent.said.name} as parent on parent.key = list.key and {current(as_of, "parent")}
        left join {members} as member on member.record = parent.record and {current(as_of, "member")}
        """
