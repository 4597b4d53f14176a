"""Rolls a job back, or takes out a whole source. Both are jobs, and can be rolled back in turn."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from stocktake.config.model import Table
from stocktake.core.lookup_values import attributes
from stocktake.core.plan import Edit, Plan, changes
from stocktake.core.records import newest
from stocktake.core.undo import past_before, replayed, replayed_records, sightings_without, without_changes
from stocktake.engine.consolidating import apply_plan, consolidate
from stocktake.engine.jobs import Job
from stocktake.engine.register import CONSOLIDATION, Feed, Register
from stocktake.engine.request import Request
from stocktake.engine.running import sum_up
from stocktake.errors import UsageError, suggestion
from stocktake.store import schema
from stocktake.store.schema import Stored

ROLLBACK = "rollback"
_SAID_BY_FEEDS = (schema.FEEDS, schema.DELIVERED, schema.EXCEPTIONS)


def _job_to_undo(register: Register, job: int | str) -> int:
    changing = register.commits.filter("changed")["job"]
    if job == "last":
        if changing.is_empty():
            raise UsageError("No job has changed anything yet.")
        return changing[-1]  # type: ignore[no-any-return]
    if not str(job).isdecimal() or len(str(job)) > 18 or register.store.count(schema.JOBS, f"id = {int(job)}") == 0:
        raise UsageError(f'There is no job "{job}". Name a number from `stocktake jobs list`, or "last".')
    if int(job) not in changing:
        raise UsageError(f"Job {job} changed nothing, so there is nothing to roll back.")
    return int(job)


@dataclass(frozen=True)
class Rollback:
    register: Register
    target: int

    @classmethod
    def of(cls, register: Register, job: int | str) -> "Rollback":
        rollback = cls(register, _job_to_undo(register, job))
        if not rollback.toggled or rollback.own.is_in(register.store.read(schema.UNDONE)["commit"].implode()).all():
            raise UsageError(f"Job {rollback.target} is rolled back already.")
        return rollback

    @property
    def derives_again(self) -> bool:
        return self.taken_in is not None and not self.is_latest

    @cached_property
    def own(self) -> pl.Series:
        return self.register.commits.filter(job=self.target)["number"]

    @cached_property
    def taken_in(self) -> int | None:
        """The consolidation that brought the job's work into the register, unless that is still pending."""
        later = self.register.commits.filter(pl.col("number") >= self.own[-1], kind=CONSOLIDATION)
        return later["number"].first()  # type: ignore[return-value]

    @cached_property
    def is_latest(self) -> bool:
        """Whether the register can simply be put back as it was, because nothing has changed it since."""
        return (
            self.taken_in == self.own[-1]
            and not self.register.commits.filter(pl.col("number") > self.own[-1])["changed"].any()
        )

    @cached_property
    def scope(self) -> pl.Series:
        """The job's commits, the loads that it consolidated, and, for the latest, the idle commits after it."""
        commits, number = self.register.commits, pl.col("number")
        consolidated = pl.lit(False)
        if self.taken_in == self.own[-1]:
            previous = commits.filter(number < self.taken_in, kind=CONSOLIDATION).select(number.max()).item() or 0
            consolidated = (number > previous) & ((number <= self.taken_in) | self.is_latest)
        return commits.filter(consolidated | (pl.col("job") == self.target))["number"]

    @cached_property
    def originals(self) -> pl.Series:
        """The commits that said something, as opposed to taking it back."""
        rollbacks = self.register.store.read(schema.JOBS, ["id"], where=f"kind = '{ROLLBACK}'")["id"]
        return self.register.commits.remove(pl.col("job").is_in(rollbacks.implode()))["number"]

    @cached_property
    def toggled(self) -> Edit:
        """The commits that count again (`old`), and those that no longer do (`new`)."""
        history, own = self.register.store.history(schema.UNDONE), self.own.implode()
        undone = history.filter(pl.col("until").is_null()).select("commit")
        scope = self.scope.filter(self.scope.is_in(self.originals.implode())).to_frame("commit")
        redo = undone.join(history.filter(pl.col("since").is_in(own)), on="commit", how="semi")
        undo = pl.concat([scope, history.filter(pl.col("until").is_in(own)).select("commit")]).unique()
        return Edit(redo, undo.join(undone, on="commit", how="anti"))

    def carry_out(self, job: Job) -> None:
        register, store, plan = self.register, self.register.store, Plan()
        job.undoes = self.target
        with store.database.transaction():
            commit, request = (
                store.next_commit(),
                self._request(self.taken_in) if self.taken_in and not self.is_latest else None,
            )
            self._replay(commit)
            if self.is_latest:
                plan = self._restoration(commit)
                apply_plan(register, job, plan, commit, changed=True)
            elif request is None:
                store.record_commit(commit, job.id, ROLLBACK, changed=True)
            else:
                plan = consolidate(register.again(), job, request, changed=True)
        sum_up(register, job, plan)

    def _replay(self, commit: int) -> None:
        """Rewrites what sources said and people decided, from the commits that count from now on."""
        store, toggled = self.register.store, self.toggled
        store.write(schema.UNDONE, toggled, commit)
        counting = self.originals.filter(~self.originals.is_in(store.read(schema.UNDONE)["commit"].implode()))
        numbers = ", ".join(map(str, [*toggled.old["commit"], *toggled.new["commit"]]))
        touched = f"(since in ({numbers}) or until in ({numbers}))"
        for table in (*_SAID_BY_FEEDS, schema.DECISIONS, schema.CONCERNED):
            versions = store.history(table).join(
                store.history(table, table.key, where=touched), on=table.key, how="semi"
            )
            self._rewrite(table, versions, replayed(versions, table.key, counting), commit)
        for feed in self.register.feeds.values():
            versions = store.history(
                feed.said, only={"record": store.history(feed.said, ["record"], where=touched)["record"].unique()}
            )
            if versions.height:
                wanted = replayed_records(versions, feed.slots, counting)
                # A digest that no longer fits its text would hide the next change; a blank one is worked out again.
                wanted = wanted.with_columns(
                    digest=pl.when(pl.col("carried").is_null(), ~pl.col("gone")).then("digest").otherwise(0)
                )
                self._rewrite(feed.said, versions, wanted, commit)
            if self._step_back(feed, commit) or versions.height:
                self._renew(feed, commit)

    def _rewrite(self, table: Stored, versions: pl.DataFrame, wanted: pl.DataFrame, commit: int) -> None:
        self.register.store.write(
            table, Edit.between(versions.filter(pl.col("until").is_null()), wanted.select(*table.columns)), commit
        )

    def _step_back(self, feed: Feed, commit: int) -> bool:
        table, store = schema.sightings(feed.number), self.register.store
        toggled = ", ".join(map(str, [*self.toggled.old["commit"], *self.toggled.new["commit"]]))
        touched = store.read(table, where=f"(observed_in in ({toggled}) or earlier_in in ({toggled}))")
        moved = sightings_without(touched, store.read(schema.UNDONE)["commit"], commit)
        if moved.height:
            store.replace(table, moved, by="record")
        return moved.height > 0

    def _renew(self, feed: Feed, commit: int) -> None:
        """Marks the source as having something pending, with its newest observation as it is now."""
        store = self.register.store
        listed = store.read(feed.said, ["record"], where="not gone")
        observed_at = store.read(schema.sightings(feed.number)).join(listed, on="record", how="semi")["observed_at"]
        state = store.read(schema.FEEDS, only={"source": pl.Series([feed.number])})
        latest = pl.lit(newest(observed_at, self.register.now), observed_at.dtype)
        store.write(schema.FEEDS, Edit(state, state if self.is_latest else state.with_columns(newest=latest)), commit)

    def _restoration(self, commit: int) -> Plan:
        """The plan that puts everything derived back as it was before the job's consolidation."""
        store, plan, start = self.register.store, Plan(), self.own[-1]

        def back(table: Stored) -> Edit:
            then = store.history(table, list(table.columns), where=f"since < {start} and until >= {start}")
            return Edit.between(store.read(table, where=f"since >= {start}"), then)

        store.write(schema.BASIS, back(schema.BASIS), commit)
        for name, table in self.register.tables.items():
            plan.edits |= {(part, name): edit for part, stored in schema.parts(table).items() if (edit := back(stored))}
            if rows := plan.edits.get(("rows", name)):
                merged = plan.edits.get(("merged", name))
                plan.changes[name] = changes(table, rows, merged=merged.new if merged else None)
        return plan

    def _request(self, commit: int) -> Request:
        """Asks for everything to be derived again, from a past in which the consolidation `commit` did not happen."""
        register, store = self.register, self.register.store
        past, keys, doubted = {}, {}, {}
        for name, table in register.tables.items():
            if table.is_lookup:
                added = store.read(register.part("keys", table), where=f"since = {commit}")
                older = store.read(register.part("rows", table), ["id"], as_of=commit - 1)["id"]
                doubted[name] = added["row"].filter(~added["row"].is_in(older.implode())).drop_nulls()
                keys[name] = added.filter(pl.col("row").is_in(older.implode()))["key"]
            else:
                members = register.part("members", table)
                past[name] = past_before(
                    *(store.read(members, ["record", "row"], as_of=at) for at in (None, commit - 1, commit))
                )

        def amend(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
            stored = register.part("rows", table)
            changed = {"id": store.history(stored, ["id"], where=f"until = {commit}")["id"]}
            before, after = (register.stored_rows(table, changed, as_of=at).as_derived for at in (commit - 1, commit))
            return without_changes(rows, before, after, _units(table))

        return Request(past=past, full=True, withdrawal=True, amend=amend, doubted=doubted, forgotten_keys=keys)


def _units(table: Table) -> list[list[str]]:
    if table.is_lookup:
        return [[name, f"_by_{name}"] for name in attributes(table)]
    references = [[*each.fields, *each.ids, f"_from_{each.name}"] for each in table.references]
    return [*([name, f"_from_{name}"] for name in table.own_fields), *references]


def feed_to_forget(register: Register, name: str) -> Feed:
    held = [each for each, feed in register.feeds.items() if feed.layout]
    if name not in held:
        raise UsageError(f'The register holds nothing from "{name}".{suggestion(name, held)}')
    return register.feeds[name]


def forget(register: Register, job: Job, feed: Feed) -> None:
    store, table = register.store, register.tables[feed.source.settings.table]
    mine = {"source": pl.Series([feed.number])}
    # What only this source held together must not be held by the past instead.
    members = store.read(register.part("members", table), ["record", "source", "row"])
    loosened = members.filter((pl.col("source") == feed.number).any().over("row")).select("record", loosened=True)

    doubted = {
        name: store.read(
            register.part("rows", each),
            ["id"],
            where=f"{feed.number} in ({', '.join(f'_by_{part}' for part in attributes(each))})",
        )["id"]
        for name, each in register.tables.items()
        if each.is_lookup
    }

    def amend(its_table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        units = _units(its_table) if its_table.is_lookup else []
        others = {by: pl.col(by).ne_missing(feed.number) for _, by in units}
        return rows.with_columns(pl.when(others[by]).then(column) for name, by in units for column in (name, by))

    with store.database.transaction():
        commit = store.next_commit()
        store.write(feed.said, Edit(store.read(feed.said, ["record"]), feed.said.empty()), commit)
        for each in _SAID_BY_FEEDS:
            store.write(each, Edit(store.read(each, only=mine), each.empty()), commit)
        request = Request(past={table.name: loosened}, full=True, withdrawal=True, amend=amend, doubted=doubted)
        plan = consolidate(register.again(), job, request, changed=True)
    sum_up(register, job, plan)
    if feed.source.name in register.declared.sources:
        job.note(f"{feed.source.name} is still in the project file, so the next run loads it again.")
