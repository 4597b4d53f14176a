"""What measurements say is not needed. What was not measured is never called idle or unused."""

import polars as pl

from stocktake.config.model import MEASUREMENTS
from stocktake.errors import UsageError
from stocktake.reports.scope import ABOUT, Report, Scope, tally
from stocktake.reports.software import in_use, is_wanted
from stocktake.store.sql import literal

IDLE_SHARE = 0.05


def _query_days(scope: Scope, metric: str, further_tables: str, select: str) -> pl.DataFrame:
    """A query over `days`, the metric's roll-ups in the last days that have any. An old export is judged as of then."""
    its = f"from {MEASUREMENTS}_daily where asset_id is not null and lower(metric) = lower({literal(metric)})"
    past = f'"time" <= {scope.today}'
    start = f"""(select max("time") from rolled_up where {past}) - interval '{scope.days:d} days'"""
    days = f'rolled_up as materialized (select * {its}), days as (select * from rolled_up where "time" > {start})'
    rows = scope.query(f"with {days}, {further_tables} {select}")
    if rows.is_empty() and scope.query(f"select 1 as found {its} and {past} limit 1").is_empty():
        raise UsageError(f'No asset has samples of "{metric}". Name another with --metric.')
    return rows


def idle(scope: Scope) -> Report:
    metric = scope.metric or "cpu_util"
    rows = _query_days(
        scope,
        metric,
        """
        resources as (
            select asset_id, sum(average * seconds) / sum(seconds) as average, max(average) as busiest_day,
                max(highest) as highest, count(*) as days
            from days group by asset_id, resource
        ), judged as (
            select asset_id, max(average) as average, max(busiest_day) as busiest_day,
                max(highest) as highest, max(days) as days
            from resources group by asset_id
        )
        """,
        f"""
        select {ABOUT}, asset.owner_email, average, busiest_day, highest, days
        from judged join {in_use(scope)} on asset.id = asset_id
        """,
    )
    # Utilisation comes as a share or in per cent. Values that never pass 1 may be either, and are taken for shares.
    below = scope.below if scope.below is not None else IDLE_SHARE * (100 if (rows["highest"] > 1.5).any() else 1)
    rows = rows.filter(rows["busiest_day"] < below).sort("average", "id")
    return Report(f"No day's {metric} has reached {below:g} in {scope.days} days", rows)


def unused(scope: Scope) -> Report:
    metric = scope.metric or "software_use"
    rows = _query_days(
        scope,
        metric,
        "metered as (select asset_id, lower(resource) as named, max(highest) as most from days group by 1, 2)",
        f"""
        select {ABOUT}, asset.owner_email, product, version, installed_on
        from software join {in_use(scope)} on asset.id = software.asset_id
        where {is_wanted(scope, "product")} and lower(product) in (select named from metered)
        and asset.id in (select asset_id from metered)
        and not exists (select 1 from metered where asset_id = asset.id and named = lower(product) and most > 0)
        """,
    )
    totals = tally(rows.unique(["id", "product"]), "product")
    return Report(f"Installed, and no {metric} in {scope.days} days", rows.sort("product", "id"), totals)
