"""Which sources know which assets."""

import polars as pl

from stocktake.core.records import GONE, LIVE, QUIET
from stocktake.engine.register import Feed
from stocktake.errors import UsageError
from stocktake.reports.scope import ABOUT, Report, Scope
from stocktake.store import current
from stocktake.store.sql import literal

_OUTCOMES = ("covered", "missing", "quiet", "ambiguous", "exempt")


def coverage(scope: Scope) -> Report:
    if len(scope.sources) not in (1, 2):
        names = ", ".join(feed.source.name for feed in scope.feeds)
        raise UsageError(
            f"Name source B, or sources A and B, to see what is in A (or any) and not in B. There are {names}."
        )
    *listing, target = map(scope.feed, scope.sources)
    found = scope.query(_coverage_sql(scope, listing[0] if listing else None, target))
    counts = dict(found["coverage"].value_counts().iter_rows())
    totals = pl.DataFrame({"coverage": _OUTCOMES, "assets": [counts.get(outcome, 0) for outcome in _OUTCOMES]})
    totals = totals.with_columns(percent=(100 * pl.col("assets") / max(found.height, 1)).round(1))
    gaps = found.filter(pl.col("coverage") != "covered").sort(pl.col("coverage").cast(pl.Enum(_OUTCOMES)), "id")
    where = listing[0].source.name if listing else "any source"
    return Report(f"In {where}, and not live in {target.source.name}", gaps, totals, scope.ages())


def _coverage_sql(scope: Scope, listing: Feed | None, target: Feed) -> str:
    register = scope.register
    members, reviews, merged = (register.part(part, register.main).name for part in ("members", "reviews", "merged"))
    in_listing = f"source = {listing.number}" if listing else "true"
    return f"""
        with held as (
            select "row", min(state) as state from {members}
            where {current()} and source = {target.number} group by "row"
        ), asked as (
            select id, "row" from {reviews} where {current()}
        ), doubted as (
            -- The target may well have it, in a record that a review keeps in another asset.
            select "row", min(id) as review from asked
            where id in (select id from asked join held using ("row") where state <> {GONE}) group by "row"
        ), exempted as (
            select distinct on (1) coalesce(survivor, row_id) as "row", why, expires_at
            from decisions left join {merged} as merged on merged."row" = row_id and {current(None, "merged")}
            where kind = 'exempt' and field = {literal(target.source.name)}
              and expires_at > '{register.now.isoformat()}'
            order by 1, expires_at desc
        )
        select
            case
                when held.state = {LIVE} then 'covered'
                when exempted."row" is not null then 'exempt'
                when held.state = {QUIET} then 'quiet'
                when doubted.review is not null then 'ambiguous'
                else 'missing'
            end as coverage,
            {ABOUT}, asset.presence, asset.last_seen,
            case when held.state = {GONE} then 'it was there, and is gone' end as note,
            case when held.state is distinct from {QUIET} then doubted.review end as review,
            exempted.why as exempt_because, exempted.expires_at as exempt_until
        from _scope as asset
        left join held on held."row" = asset.id
        left join doubted on doubted."row" = asset.id
        left join exempted on exempted."row" = asset.id
        where asset.id in (select "row" from _member where state <> {GONE} and {in_listing})
        """


def overlap(scope: Scope) -> Report:
    names = [feed.source.name for feed in scope.feeds]
    listed = [f"bool_or(source = {feed.number}) as in_{number}" for number, feed in enumerate(scope.feeds)]
    if not listed:
        return Report(
            "Assets by the sources that list them", pl.DataFrame(schema={"sources": pl.String, "assets": pl.Int64})
        )
    found = scope.query(
        f"""
        select {", ".join(f"in_{number}" for number in range(len(names)))}, count(*) as assets
        from (select {", ".join(listed)} from _member where state <> {GONE} group by "row") as each_asset
        group by {", ".join(str(number + 1) for number in range(len(names)))}
        """
    )
    flags = [pl.col(f"in_{number}") for number in range(len(names))]
    together = pl.concat_str(
        (pl.when(flag).then(pl.lit(name)) for flag, name in zip(flags, names, strict=True)),
        separator=" + ",
        ignore_nulls=True,
    )
    shared = [
        {"source": name}
        | {f"in {other}": found.filter(flag, its)["assets"].sum() for its, other in zip(flags, names, strict=True)}
        for flag, name in zip(flags, names, strict=True)
    ]
    rows = found.select(sources=together, assets="assets").sort("assets", "sources", descending=[True, False])
    return Report("Assets by the sources that list them", rows, pl.DataFrame(shared), scope.ages())
