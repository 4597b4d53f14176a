"""A run: loads sources, consolidates, and sums up."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from stocktake.config.model import MANUAL
from stocktake.core import parallel
from stocktake.core.plan import Plan
from stocktake.core.records import GONE
from stocktake.engine.consolidating import consolidate, is_behind
from stocktake.engine.jobs import Job, Load
from stocktake.engine.loading import load_source
from stocktake.engine.register import Register
from stocktake.engine.request import Request
from stocktake.errors import SourceError
from stocktake.store import current


def load_sources(
    register: Register, job: Job, names: Sequence[str], folder: Path, *, accept_drop: bool, full: bool
) -> None:
    """A source that fails loads nothing, and the others go on."""
    loads: dict[str, Load] = {}

    def load(name: str) -> None:
        job.observer.progress(f"Loading {name}", len(loads), len(names))
        try:
            source = register.declared.sources[name]
            loads[name] = load_source(register, job, source, folder, accept_drop=accept_drop, full=full)
        except SourceError as error:
            loads[name] = Load(name, "failed")
            job.summary.errors.append(f"{name}: {error} Nothing was loaded from this source.")
            job.observer.note(job.summary.errors[-1])

    parallel.each(load, names)
    job.summary.sources += [loads[name] for name in names]


def catch_up(register: Register, job: Job, *, full: bool = False) -> None:
    """Consolidates whatever is pending, and completes the job's summary."""
    for name, feed in register.feeds.items():
        if feed.layout and name != MANUAL and name not in register.declared.sources:
            job.note(
                f"{name} is no longer in the project file. What it said stays until `stocktake source forget {name}`."
            )
    _count_pending(register, job)
    plan = Plan()
    if full or is_behind(register):
        with register.store.database.transaction():
            plan = consolidate(register, job, Request(full=full))
    sum_up(register, job, plan)
    _count_unplaced(register, job)


def sum_up(register: Register, job: Job, plan: Plan | None = None) -> None:
    summary, changes = job.summary, (plan or Plan()).all_changes()
    if summary.job is None:
        summary.preview = _preview(register.again(), plan or Plan())
    counts = changes.group_by("table", "action").agg(entries=pl.len(), rows=pl.col("row_id").n_unique())
    for name, action, entries, rows in counts.sort("table", "action").iter_rows():
        figure = {"insert": "inserted", "update": "updated", "merge": "merged", "remove": "removed"}[action]
        summary.tables.setdefault(name, {})[figure] = rows
        if name == register.main.name:
            setattr(summary, figure, rows)
            summary.changes += entries if action == "update" else 0
    asked = (register.part("reviews", table) for table in register.tables.values() if not table.is_lookup)
    summary.reviews = sum(register.store.read(reviews, ["id"])["id"].n_unique() for reviews in asked)


def _count_pending(register: Register, job: Job) -> None:
    """Rows that an earlier job staged belong to the summary of the one that consolidates them."""
    counted = {load.source for load in job.summary.sources}
    for name, feed in register.feeds.items():
        if name not in counted and feed.since > register.through:
            rows = register.store.count(feed.said, f"since > {register.through} and not gone")
            job.summary.sources.append(Load(name, "pending", read=rows, accepted=rows))


def _count_unplaced(register: Register, job: Job) -> None:
    """A row that could not be given a place turns out to be an exception."""
    for load in job.summary.sources:
        if feed := register.feeds.get(load.source):
            members = register.part("members", register.tables[feed.source.settings.table])
            unplaced = register.store.read(
                members, ["record"], where=f'"row" is null and source = {feed.number} and state <> {GONE}'
            )
            since = register.store.history(feed.said, ["since"], only={"record": unplaced["record"]}, where=current())[
                "since"
            ]
            staged = min(load.accepted, int((since > register.through).sum()))
            earlier = min(load.unchanged, len(since) - staged)
            load.accepted, load.unchanged = load.accepted - staged, load.unchanged - earlier
            load.exceptions += staged + earlier


def _preview(register: Register, plan: Plan) -> dict[str, pl.DataFrame]:
    table = register.main
    schema = {"source": pl.String, "key": pl.String, "asset_id": pl.Int64, "was": pl.Int64, "outcome": pl.String}
    matches, changes = [pl.DataFrame(schema=schema)], plan.all_changes()
    if edit := plan.edits.get(("members", table.name)):
        moves = edit.new.join(edit.old.select("record", was="row"), on="record", how="left")
        moves = moves.filter(pl.col("row").ne_missing(pl.col("was")))
        ids = {
            action: changes.filter(table=table.name, action=action)["row_id"].implode()
            for action in ("insert", "merge")
        }
        is_new, was = pl.col("row").is_in(ids["insert"]), pl.col("was")
        outcome = (
            pl.when(was.is_null(), is_new).then(pl.lit("new asset"))
            .when(was.is_null()).then(pl.lit("matches"))
            .when(was.is_in(ids["merge"])).then(pl.lit("merges"))
            .when(is_new).then(pl.lit("splits off"))
            .otherwise(pl.lit("moves"))
        )  # fmt: skip
        for feed in register.feeds_of(table):
            keys = register.store.read(
                feed.said, ["record", "key"], only={"record": moves.filter(source=feed.number)["record"]}
            )
            named = moves.join(keys, on="record")
            matches.append(
                named.select(source=pl.lit(feed.source.name), key="key", asset_id="row", was="was", outcome=outcome)
            )
    return {"matches": pl.concat(matches).sort("asset_id", "source", "key"), "changes": changes}
