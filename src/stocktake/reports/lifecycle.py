"""Assets that need somebody's attention."""

import polars as pl

from stocktake.config.model import MANUAL
from stocktake.core.records import GONE
from stocktake.errors import UsageError
from stocktake.reports.scope import ABOUT, Report, Scope, tally
from stocktake.store import current


def _assets(scope: Scope, columns: str, where: str, *order: str) -> pl.DataFrame:
    return scope.query(f"select {ABOUT}, {columns} from _scope as asset where {where}").sort(*order, "id")


def _by_presence(scope: Scope, presence: str, title: str) -> Report:
    columns = f"asset.owner_email, asset.site, asset.last_seen, {scope.today} - cast(asset.last_seen as date) as days"
    return Report(title, _assets(scope, columns, f"presence = '{presence}'", "last_seen"), feeds=scope.ages())


def quiet(scope: Scope) -> Report:
    return _by_presence(scope, "quiet", "Still listed, and not heard from lately")


def gone(scope: Scope) -> Report:
    return _by_presence(scope, "gone", "No longer listed by any source that sees machines")


def retired(scope: Scope) -> Report:
    # Without a date on either side, being live is all that can be known of "since".
    seen_since = "coalesce(cast(last_seen as date) > retired_on, presence = 'live')"
    rows = _assets(
        scope,
        "asset.retired_on, asset.last_seen, asset.presence, asset.owner_email",
        f"{scope.is_retired} and {seen_since}",
    )
    return Report("Retired, and seen since", rows)


def _in_a_ledger(scope: Scope) -> str:
    ledgers = [scope.feed(name) for name in scope.sources]
    ledgers = ledgers or [feed for feed in scope.feeds if not feed.source.observes and feed.source.name != MANUAL]
    if not ledgers:
        raise UsageError("No source is a ledger. Name one after the report, or give it observes = false.")
    numbers = ", ".join(str(feed.number) for feed in ledgers)
    return f'asset.id in (select "row" from _member where state <> {GONE} and source in ({numbers}))'


def unseen(scope: Scope) -> Report:
    others = " and ".join(f"source <> {scope.feed(name).number}" for name in scope.sources) or "true"
    observers = ", ".join([*(str(feed.number) for feed in scope.feeds if feed.source.observes), "0"])
    never_seen = f'asset.id not in (select "row" from _member where source in ({observers}) and {others})'
    rows = _assets(
        scope,
        "asset.purchased_on, asset.cost, asset.currency, asset.site",
        f"{_in_a_ledger(scope)} and {never_seen} and not {scope.is_retired}",
    )
    # Amounts in different currencies are never added up.
    totals = rows.group_by("currency").agg(assets=pl.len().cast(pl.Int64), cost=pl.col("cost").sum()).sort("currency")
    return Report("Bought, not retired, and never seen", rows, totals, scope.ages())


def unlisted(scope: Scope) -> Report:
    where = f"presence in ('live', 'quiet') and not {_in_a_ledger(scope)}"
    rows = _assets(scope, "asset.kind, asset.presence, asset.last_seen, asset.owner_email", where)
    return Report("Seen, and not in the ledger", rows, tally(rows, "kind"), scope.ages())


def owners(scope: Scope) -> Report:
    register = scope.register
    contacts = register.tables["contacts"]
    has_a_list = any(feed.layout for feed in register.feeds_of(contacts))
    rows = scope.query(
        f"""
        with listed as (
            select "row", min(state) as state from {register.part("members", contacts).name}
            where {current()} group by "row"
        ), judged as (
            select
                case
                    when coalesce(asset.owner_email, asset.owner_last_name, asset.owner_first_name) is null
                        then 'no owner'
                    when contact.left_on <= {scope.today} or listed.state = {GONE} then 'owner has left'
                    when {has_a_list} and listed.state is null then 'owner is not on the people list'
                end as problem,
                {ABOUT}, asset.owner_email, asset.owner_first_name, asset.owner_last_name, contact.left_on
            from _scope as asset
            left join contacts as contact on contact.id = asset.contact_id
            left join listed on listed."row" = asset.contact_id
            where asset.presence <> 'gone' and not {scope.is_retired}
        )
        select * from judged where problem is not null
        """
    ).sort("problem", "id", descending=[True, False])
    return Report("In use, with nobody to answer for it", rows, tally(rows, "problem"))


def warranties(scope: Scope) -> Report:
    left = f"warranty_ends_on - {scope.today}"
    where = f"{left} between 0 and {scope.days:d} and presence <> 'gone' and not {scope.is_retired}"
    rows = _assets(scope, f"warranty_ends_on, {left} as days_left, asset.owner_email, asset.site", where, "days_left")
    return Report(f"Warranties that end within {scope.days} days", rows)
