"""A consolidation: plans all tables from what is pending, and commits them at once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import polars as pl

from stocktake.config.graph import BEGIN, COMMIT, graph, update_step
from stocktake.config.model import Reference, Table
from stocktake.core import parallel, warnings
from stocktake.core.collections import logged
from stocktake.core.hearing import Hearing
from stocktake.core.lookups import Lookups
from stocktake.core.matching.ids import survivors
from stocktake.core.plan import Edit, Part, Plan, tally
from stocktake.core.records import Records
from stocktake.engine.advice import rival_keys
from stocktake.engine.basis import Basis
from stocktake.engine.hanging.collected import Collected
from stocktake.engine.hanging.related import related
from stocktake.engine.jobs import Job
from stocktake.engine.looked_up import LookedUp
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
    return _Consolidation(register, job, request, commit, changed or expired.height > 0).run()


def with_rows_of(pins: pl.DataFrame, register: Register, request: Request) -> Request:
    """The request, and also that the pinned rows be worked out again."""
    revalue = dict(request.revalue)
    for name, table in register.tables.items():
        if (rows := pins.filter(table=name)["row"]).len():
            rows = rows if table.is_lookup else survivors(rows, register.store.read(register.part("merged", table)))
            revalue[name] = row_ids(rows, revalue.get(name))
    return replace(request, revalue=revalue)


def apply_plan(register: Register, job: Job, plan: Plan, commit: int, *, changed: bool) -> None:
    _write_edits(register, plan, commit)
    _log(register, plan.all_changes(), commit)
    register.store.set_counters(plan.counters)
    changed |= any(part != "tokens" for part, _ in plan.edits) or bool(plan.written)
    register.store.record_commit(commit, job.id, CONSOLIDATION, changed=changed)


def _write_edits(
    register: Register, plan: Plan, commit: int, only: Callable[[Part, Table], bool] = lambda *_: True
) -> None:
    for (part, name), edit in plan.edits.items():
        if (part, name) not in plan.applied and only(part, register.all_tables[name]):
            register.store.write(register.part(part, register.all_tables[name]), edit, commit)
            plan.applied.add((part, name))


def _log(register: Register, changes: pl.DataFrame, commit: int) -> None:
    unlogged = [name for name, table in register.all_tables.items() if not table.log_changes]
    changes = changes.remove(pl.col("table").is_in(unlogged)) if unlogged else changes
    register.store.append(schema.CHANGES, changes.with_columns(commit=pl.lit(commit, pl.Int64)))


class _Consolidation:
    """The steps of the graph from `begin` to `commit`. Each update computes its part of the one plan."""

    def __init__(self, register: Register, job: Job, request: Request, commit: int, changed: bool) -> None:
        self.register, self.job, self.request, self.commit, self.changed = register, job, request, commit, changed
        self.basis, self.plan = Basis.of(register, request.ignoring), Plan()
        self.hears_all = self.basis.rules_changed or request.withdrawal

    def run(self) -> Plan:
        steps = {update_step(name): partial(self._update, name) for name in self.register.tables}
        work: dict[str, Callable[[], int]] = {BEGIN: self._begin, **steps, COMMIT: self._commit}
        flows = graph(self.register.declared)
        total = len(self.job.steps) + len(work)

        def do(name: str) -> bool:
            with self.job.step(name, total) as step:
                step.rows = work[name]()
            return True

        with ThreadPoolExecutor(1) as self.aside:
            parallel.flow({name: flows[name] for name in work}, do, pl.thread_pool_size())
        return self.plan

    def _begin(self) -> int:
        register, given = self.register, (self.request, self.basis)
        tables = register.tables.values()
        self.looked_up = {table.name: LookedUp(register, table, *given) for table in tables if table.is_lookup}
        self.matched = {
            table.name: Matched(register, table, *given)
            for table in tables
            if not table.is_lookup and register.feeds_of(table)
        }
        self.lookups = Lookups({name: each.lookup for name, each in self.looked_up.items()}, register.decisions)
        self.hearings: list[Hearing] = []
        self.heard: dict[Matched, list[Hearing]] = {}
        for fed in self.looked_up.values():
            fed.listen(self.lookups)
            self.hearings += fed.hearings
        return sum(map(self._listen, self.matched.values()))

    def _listen(self, matched: Matched) -> int:
        # What is taken back was never said, so its going corrects nothing.
        arrived, before = (
            matched.arrived,
            Records.concat(matched.table, []) if self.request.withdrawal else matched.before,
        )
        matched.match_ahead(self.plan, self.aside)
        records = arrived if self.hears_all else arrived.take(arrived.index["fresh"].to_numpy())

        def hearing(reference: Reference) -> Hearing:
            return Hearing(self.lookups, records, before, reference, records.saying(reference.fields))

        self.heard[matched] = list(parallel.each(hearing, matched.table.references, rows=len(records)).values())
        self.hearings += self.heard[matched]
        self.plan.warnings += warnings.about_values(records)
        return len(records)

    def _update(self, name: str) -> int:
        if name in self.looked_up:
            self.looked_up[name].update(self.plan, self.lookups, self.hearings)
        elif name in self.matched:
            for hearing in self.heard.pop(self.matched[name]):
                hearing.forget()
            self.matched[name].plan(self.plan, self.lookups)
        edit = self.plan.edits.get(("rows", name))
        return edit.new.height if edit else 0

    def _commit(self) -> int:
        register, job, plan = self.register, self.job, self.plan
        for name in self.matched:
            self.matched[name].plan_reviews(plan)
        job.warnings += _located(
            register, [*plan.warnings, *(found for each in self.hearings for found in each.warnings)]
        )
        del self.matched, self.hearings  # Writing needs memory of its own.
        if hanging := [table for table in register.collections.values() if register.feeds_of(table)]:
            self._plan_lookups()
            _write_edits(register, plan, self.commit, lambda part, table: part == "members" or not table.is_lookup)
            for table in hanging:
                with job.step(update_step(table.name), len(job.steps) + 2) as step:
                    step.rows = self._hang(table)
        if self.hears_all:
            self.lookups.drop_unused({name: each.doubted for name, each in self.looked_up.items()})
        self._plan_lookups()
        del self.looked_up, self.lookups
        register.store.write(schema.BASIS, self.basis.edit, self.commit)
        apply_plan(register, job, plan, self.commit, changed=self.changed)
        asked = [name for (part, name), edit in plan.edits.items() if part == "reviews" and edit.new.height]
        job.warnings += [rival_keys(register, register.tables[name]) for name in asked]
        return sum(edit.new.height for edit in plan.edits.values())

    def _plan_lookups(self) -> None:
        for looked_up in self.looked_up.values():
            looked_up.plan(self.plan, self.lookups)

    def _hang(self, table: Table) -> int:
        """Derives and writes a collection or the relationships. Returns the rows written."""
        register, plan, whole = self.register, self.plan, self.request.full or bool(self.basis.changed)
        if table.belongs_to:
            collected = Collected(register, table, plan, self.lookups, whole=whole)
            written = sum(self._write_rows(table, edit) for edit in collected.edits())
            self.job.warnings += collected.warnings
            return written
        rows, members = related(register, table, plan, whole=whole) or (None, None)
        if members:
            plan.edits["members", table.name] = members
        return self._write_rows(table, rows) if rows else 0

    def _write_rows(self, table: Table, edit: Edit) -> int:
        if edit:
            register = self.register
            changes = logged(table, edit, {number: source.owner for number, source in register.sources.items()})
            register.store.write(register.part("rows", table), edit, self.commit)
            _log(register, changes, self.commit)
            self.plan.written.append(tally(changes))
            self.plan.previewed += [changes] * (not self.job.id)
        return edit.new.height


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
