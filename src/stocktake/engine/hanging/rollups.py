"""Samples and their sums by the hour and the day. A sample counts in each hour for as long as it lasts there."""

from datetime import datetime

from stocktake.engine.hanging.items import anchors
from stocktake.engine.register import Feed, Register
from stocktake.store import Store, current, schema
from stocktake.store.sql import literal

HOUR, DAY = 3_600_000, 86_400_000
_SUMS = "weighted, seconds, lowest, highest"
_ABOUT = '"table", row_id, asset_id, metric, resource'


def _pieces(samples: str, width: int, carried: str) -> str:
    """The part of each sample that lies in each period. One without a duration weighs as a second."""
    return f"""
        with spans as not materialized (
            select *, start - start % {width} as first, start + 1000 * greatest(coalesce(duration, 1), 1) as stop
            from {samples}
        ), pieces as (
            select {carried}, value, first as period, stop - start as length
            from spans where stop <= first + {width}
            union all
            select {carried}, value, period, least(stop, period + {width}) - greatest(start, period)
            from (select * from spans where stop > first + {width}) as long,
                generate_series(first, stop - 1, {width}) as periods(period)
        )
        select *, value * length / 1000 as weighted, cast(length as double precision) / 1000 as seconds,
            value as lowest, value as highest
        from pieces
        """


def retire(store: Store, source: int, retention: int, now: datetime) -> None:
    """Replaces the samples that are `retention` milliseconds behind the source's newest by their hours' sums."""
    samples, hours = schema.samples(source).name, schema.hours(source).name
    past = f"{current()} and start <= {int(now.timestamp() * 1000)}"
    newest = store.database.query(f"select max(start) as newest from {samples} where {past}").item()
    if newest is None:
        return
    cutoff = (newest - retention) // HOUR * HOUR
    expired = (
        f"(select *, start - start % {HOUR} as begun from {samples} where {current()} and start < {cutoff}) as expired"
    )
    store.database.execute(
        f"""
        insert into {hours} (record, hour, begun, said_in, since, {_SUMS})
        select record, period, begun, since, since, sum(weighted), sum(seconds), min(lowest), max(highest)
        from ({_pieces(expired, HOUR, "record, begun, since")}) as pieces group by record, period, begun, since
        """
    )
    store.database.execute(f"delete from {samples} where start < {cutoff}")


class MeasurementViews:
    def __init__(self, register: Register, feeds: list[Feed], as_of: int) -> None:
        self.register, self.feeds, self.as_of = register, feeds, as_of

    def _series(self) -> str:
        selects = []
        for feed in self.feeds:
            parent = self.register.parent_of(feed)
            table = parent.source.settings.table if parent else ""
            selects.append(
                f"""
                select record, {literal(table)} as "table", owner as row_id, metric, resource,
                    {"owner" if table == self.register.main.name else "cast(null as bigint)"} as asset_id,
                    {literal(feed.source.name)} as source, {feed.source.rank} as rank
                from ({anchors(self.register, feed, self.as_of, also=("metric", "resource"))}) as lists
                where owner is not null
                """
            )
        same = """partition by "table", row_id, lower(metric), lower(resource) order by rank, record desc"""
        return f"""
            select record, "table", row_id, asset_id, source, first_value(record) over same as line,
                row_number() over same as place, first_value(metric) over same as metric,
                first_value(resource) over same as resource
            from ({" union all ".join(selects)}) as named window same as ({same})
            """

    def _standing(self, tables: list[str], time: str) -> str:
        """Where several series measure one thing, the best source's sample stands for each time."""
        # The join implies `place > 1`, but only saying so lets the database skip the series that have no rival.
        stored = " union all ".join(f"select * from {name} where {current(self.as_of)}" for name in tables)
        return f"""(
            with stored as not materialized ({stored}), hidden as (
                select worse.record, stored.{time} from series as worse
                join series as better on better.line = worse.line and better.place < worse.place
                join stored on stored.record = better.record
                where worse.place > 1
            )
            select stored.*, line from stored join series using (record)
            where not exists (select 1 from hidden where record = stored.record and {time} = stored.{time})
        ) as standing"""

    def _samples(self) -> str:
        return self._standing([feed.items.name for feed in self.feeds], "start")

    def samples(self) -> str:
        return f"""
            with series as ({self._series()})
            select {_ABOUT}, to_timestamp(start / 1000.0), duration, value, source
            from {self._samples()} join series using (record)
            """

    def rolled_up(self, width: int) -> str:
        retired = self._standing([schema.hours(feed.number).name for feed in self.feeds], "begun")
        return f"""
            with series as ({self._series()}), sums as (
                select line as record, period, sum(weighted) / sum(seconds) as average, min(lowest) as lowest,
                    max(highest) as highest, sum(seconds) as seconds
                from (
                    select line, period, {_SUMS} from ({_pieces(self._samples(), width, "line")}) as recent
                    union all
                    select line, hour - hour % {width}, {_SUMS} from {retired}
                ) as parts group by line, period
            )
            select {_ABOUT}, to_timestamp(period / 1000.0), average, lowest, highest, seconds
            from sums join series using (record)
            """
