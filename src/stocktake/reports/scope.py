"""What every report starts from: the assets that it is about, and a way to query them."""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from stocktake.engine.register import Feed, Register
from stocktake.engine.views import views
from stocktake.errors import UsageError, suggestion
from stocktake.store import current
from stocktake.store.database import literal

ABOUT = "asset.id, asset.name, asset.hostname, asset.asset_tag, asset.serial, asset.model, asset.status"
"""The columns by which a person recognises an asset in a report."""


@dataclass(frozen=True)
class Report:
    title: str
    rows: pl.DataFrame
    """What is exported."""
    totals: pl.DataFrame = field(default_factory=pl.DataFrame)
    feeds: pl.DataFrame = field(default_factory=pl.DataFrame)
    """How old each source's data is, since a stale feed makes every gap look worse."""


@dataclass(frozen=True)
class Scope:
    register: Register
    sources: tuple[str, ...] = ()
    where: str | None = None
    days: int = 90

    @cached_property
    def feeds(self) -> list[Feed]:
        return [feed for feed in self.register.feeds_of(self.register.main) if feed.layout]

    def feed(self, name: str) -> Feed:
        loaded = {feed.source.name: feed for feed in self.feeds}
        if name in self.register.declared.sources.keys() - loaded.keys():
            raise UsageError(f"{name} has loaded no assets. Run it first.")
        if name not in loaded:
            raise UsageError(f'There is no source "{name}".{suggestion(name, loaded)}')
        return loaded[name]

    @property
    def today(self) -> str:
        return f"date '{self.register.now.date()}'"

    @property
    def has_retired_status(self) -> str:
        statuses = ", ".join(literal(status.lower()) for status in self.register.declared.retired_statuses)
        return f"coalesce(lower(asset.status) in ({statuses or 'null'}), false)"

    @property
    def is_retired(self) -> str:
        return f"({self.has_retired_status} or coalesce(asset.retired_on <= {self.today}, false))"

    def query(self, sql: str) -> pl.DataFrame:
        """Besides the usual views there are `_scope` (the assets meant) and `_member` (their records' states)."""
        members = self.register.part("members", self.register.main).name
        known = {name: view.sql for name, view in views(self.register).items()}
        known["_scope"] = f"select * from assets where (\n{self.where or 'true'}\n)"
        in_scope = '"row" in (select id from _scope)' if self.where else '"row" is not null'
        known["_member"] = f"select * from {members} where {current()} and {in_scope}"
        return self.register.store.database.read_only_query(sql, known)

    def ages(self) -> pl.DataFrame:
        feeds = self.query("select source, delivered_at, newest_observation from sources order by rank")
        latest = pl.coalesce("newest_observation", "delivered_at")
        return feeds.with_columns(age_days=(self.register.now - latest).dt.total_days())


def tally(rows: pl.DataFrame, *by: str) -> pl.DataFrame:
    return rows.group_by(by).agg(assets=pl.len().cast(pl.Int64)).sort(by)
