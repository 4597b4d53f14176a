"""A consolidation: plans all tables from what is pending, and commits them at once."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from stocktake.config.model import Table
from stocktake.core import warnings
from stocktake.core.arrays import gather, positions
from stocktake.core.lookup import Lookup
from stocktake.core.lookups import Lookups
from stocktake.core.matching.ids import survivors
from stocktake.core.plan import MEMBER, Edit, Plan
from stocktake.core.records import Records
from stocktake.core.rows import StoredRows, plan_lookups
from stocktake.engine.advice import rival_keys
from stocktake.engine.basis import Basis
from stocktake.engine.jobs import Job
from stocktake.engine.matched import Matched
from stocktake.engine.register import CONSOLIDATION, Register
from stocktake.engine.request import Request, row_ids
from stocktake.sources.layout import cells_of
from stocktake.store import schema


def is_behind(register: Register) -> bool:
    """Whether staged rows, changed rules or expired pins wait for a consolidation."""
    pending = register.commits.filter(pl.col("number") > register.through).height > 0
    return pending or bool(Basis.of(register).changed) or _expired(register).height > 0


def _expired(register: Register) -> pl.DataFrame:
    return register.decisions.made.filter(pl.col("expires_at") <= register.now)


def consolidate(register: Register, job: Job, request: Request, *, changed: bool = False) -> Plan:
    """Call it inside a transaction. `changed` says that a decision or a rollback shares the commit."""
    store, commit, expired = register.store, register.store.next_commit(), _expired(register)
    if expired.height:
        store.write(schema.DECISIONS, Edit(expired, expired.clear()), commit)
        register, request = register.again(), with_rows_of(expired.filter(kind="pin"), register, request)
    basis = Basis.of(register)
    plan = _Consolidation(register, job, request, basis).plan()
    job.warnings += _located(register, plan.warnings)
    job.observer.progress("Writing", 3, 4)
    store.write(schema.BASIS, basis.edit, commit)
    apply_plan(register, job, plan, commit, changed=changed or expired.height > 0)
    asked = [name for (part, name), edit in plan.edits.items() if part == "reviews" and edit.new.height]
    job.warnings += [rival_keys(register, register.tables[name]) for name in asked]
    return plan


def with_rows_of(pins: pl.DataFrame, register: Register, request: Request) -> Request:
    """The request, and also that the pinned rows be worked out again."""
    revalue = dict(request.revalue)
    for name, table in register.tables.items():
        if (rows := pins.filter(table=name)["row"]).len():
            rows = rows if table.is_lookup else survivors(rows, register.store.read(register.part("merged", table)))
            revalue[name] = row_ids(rows, revalue.get(name))
    return replace(request, revalue=revalue)


def apply_plan(register: Register, job: Job, plan: Plan, commit: int, *, changed: bool) -> None:
    store = register.store
    for (part, name), edit in plan.edits.items():
        store.write(register.part(part, register.tables[name]), edit, commit)
    logged = [name for name, table in register.tables.items() if table.log_changes]
    changes = plan.all_changes().filter(pl.col("table").is_in(logged))
    store.append(schema.CHANGES, changes.with_columns(commit=pl.lit(commit, pl.Int64)))
    store.set_counters(plan.counters)
    changed |= any(part != "tokens" for part, _ in plan.edits)
    store.record_commit(commit, job.id, CONSOLIDATION, changed=changed)


class _Consolidation:
    def __init__(self, register: Register, job: Job, request: Request, basis: Basis) -> None:
        self.register, self.store, self.job, self.request, self.basis = register, register.store, job, request, basis
        self.hears_all = basis.rules_changed or request.withdrawal
        self.stored: dict[str, StoredRows] = {}
        self.keys: dict[str, pl.DataFrame] = {}

    def plan(self) -> Plan:
        register, plan, progress = self.register, Plan(), self.job.observer.progress
        progress("Settling references", 0, 4)
        lookups = Lookups(dict(self._lookups()), register.decisions)
        for name, lookup in lookups.tables.items():
            if name in self.request.revalue:
                lookup.learn(lookups.shown(name, self.request.revalue[name]))
            self._feed(plan, lookups, register.tables[name])
        tables = [table for table in register.tables.values() if not table.is_lookup and register.feeds_of(table)]
        matched = [Matched(register, table, self.request, self.basis) for table in tables]
        for each in matched:
            records = each.arrived if self.hears_all else each.arrived.take(each.arrived.index["fresh"].to_numpy())
            lookups.hear(records, each.before)
            plan.warnings += warnings.about_values(records)

        progress("Matching", 1, 4)
        settled = Plan()
        if not all(each.whole for each in matched):
            plan_lookups(settled, lookups, self.stored, self.keys)
        for each in matched:
            each.plan(plan, lookups, settled)
        progress("Comparing", 2, 4)
        if self.hears_all:
            lookups.keep_used()
        plan_lookups(plan, lookups, self.stored, self.keys)
        plan.warnings += lookups.warnings
        return plan

    def _lookups(self) -> Iterator[tuple[str, Lookup]]:
        register, counters = self.register, self.store.counters()
        for name, table in register.tables.items():
            if table.is_lookup:
                self.stored[name] = register.stored_rows(table)
                self.keys[name] = keys = self.store.read(register.part("keys", table))
                if name in self.request.forgotten_keys:
                    keys = keys.remove(pl.col("key").is_in(self.request.forgotten_keys[name].implode()))
                derived = self.request.amend(table, self.stored[name].as_derived)
                lookup = Lookup(table, derived, keys, counters.get(name, 1), register.sources)
                if self.request.full or name in self.request.revalue:
                    lookup.touched.append(derived["id"] if self.request.full else self.request.revalue[name])
                if self.basis.rules_changed:
                    lookup.reopen()
                yield name, lookup

    def _feed(self, plan: Plan, lookups: Lookups, table: Table) -> None:
        """Takes the sources that feed a lookup table directly. Their rows without a place are tried again."""
        register, feeds = self.register, self.register.feeds_of(table)
        if not feeds:
            return
        members = self.store.read(register.part("members", table))
        if not (self.hears_all or members["row"].has_nulls() or any(feed.since > register.through for feed in feeds)):
            return
        records: Records = register.records(table)
        at = positions(members["record"].to_numpy(), records.index["record"])
        row = gather(members["row"], at)
        heard = (records.index["fresh"] | row.is_null() | self.hears_all).to_numpy()
        if heard.any():
            # A row that several records share is not any one's to rename.
            alone = gather(members.select(pl.when(pl.struct("source", "row").is_unique()).then("row")).to_series(), at)
            some = records.take(heard)
            row = row.scatter(heard.nonzero()[0], lookups.feed(some, alone.filter(heard)))
            plan.warnings += warnings.about_values(some)
        placed = records.index.select("record", "source", "state", row=row)
        plan.edit("members", table.name, members, placed.match_to_schema(MEMBER, missing_columns="insert"))


def _located(register: Register, found: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Gives warnings about records their source, file, row and column."""
    if not any(each.height for each in found):
        return []
    together, located = pl.concat(found), []
    for name, feed in register.feeds.items():
        places = register.store.read(feed.said, ["record", "file", "row"], only={"record": together["record"].unique()})
        mappings = feed.source.settings.fields
        columns = {
            field: ", ".join(cell.column for cell in cells_of(mapping, "text")) for field, mapping in mappings.items()
        }
        column = pl.col("field").replace_strict(columns, default=None, return_dtype=pl.String)
        located.append(
            together.join(places, on="record").drop("record").with_columns(source=pl.lit(name), column=column)
        )
    return located
