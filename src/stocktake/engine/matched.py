"""Consolidates one table whose rows are made by matching records. It loads only what the changes can reach."""

from concurrent.futures import Executor, Future
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from stocktake.config.model import Table
from stocktake.core.arrays import NONE, gather, positions
from stocktake.core.lookups import Lookups
from stocktake.core.matching import place
from stocktake.core.matching.evidence import Evidence
from stocktake.core.matching.identifiers import Identifiers, tokens_of_rows
from stocktake.core.plan import Part, Plan
from stocktake.core.records import Records
from stocktake.core.rows import changed_links, plan_matched
from stocktake.engine.basis import Basis
from stocktake.engine.hanging.lending import relisted
from stocktake.engine.register import MANY_RECORDS, RECORDS, Register
from stocktake.engine.request import PAST, Request, row_ids
from stocktake.store import reach

WHOLE_TABLE_SHARE = 0.3
"""When more than this share of the records has changed, finding out what they reach costs more than it saves."""


class _Clues(NamedTuple):
    evidence: Evidence
    tokens: pl.DataFrame


class _Placed(NamedTuple):
    records: Records
    was: pl.Series
    """Each record's row until now."""
    row: pl.Series
    merged: pl.DataFrame


class Matched:
    def __init__(self, register: Register, table: Table, request: Request, basis: Basis) -> None:
        self.register, self.store, self.table, self.request, self.basis = (
            register,
            register.store,
            table,
            request,
            basis,
        )
        through, feeds = register.through, register.feeds_of(table)
        self.loaded = [feed for feed in feeds if feed.since > through]
        pending = sum(self.store.count(feed.said, f"since > {through}") for feed in self.loaded)
        self.whole = request.full or bool(basis.changed)
        self.whole |= pending > WHOLE_TABLE_SHARE * register.counters.get(RECORDS, 0)
        self.relisted = relisted(register, table)
        self.idle = not (self.whole or self.loaded or self.relisted)
        self._reviews: tuple[pl.DataFrame, pl.DataFrame] | None = None
        self._ahead: Future[_Placed | None] | None = None
        self.ignored = register.decisions.ignored(table.name)

    def _versions(self, where: str, as_of: int | None = None) -> Records:
        if self.idle:
            return Records.concat(self.table, [])
        return self.register.records(self.table, where=where, lent_as_of=as_of)

    @cached_property
    def arrived(self) -> Records:
        """The pending records, or, when the whole table is taken, all."""
        pending = "" if self.whole else f" and (since > {self.register.through} or {self.relisted or False})"
        return self._versions(f"until is null{pending}")

    @cached_property
    def before(self) -> Records:
        """What the pending records, and those that are taken out, said at the last consolidation."""
        through = self.register.through
        return self._versions(
            f"since <= {through} and (until > {through} or until is null and {self.relisted or False})", through
        )

    @cached_property
    def _unplaced(self) -> pl.DataFrame:
        return self.register.unplaced(self.table)

    def _read(self, part: Part, rows: pl.Series | None) -> pl.DataFrame:
        return self.store.read(self.register.part(part, self.table), only=None if rows is None else {"row": rows})

    def match_ahead(self, plan: Plan, aside: Executor) -> None:
        """Matching the whole table needs nothing from the lookup tables, and leaves a core free for them."""
        if self.whole:
            if len(self.arrived) >= MANY_RECORDS:
                self.store.database.drop_cache()  # Or all that was said is held twice.
            # The evidence keeps all cores busy by itself, so it is gathered before they begin.
            self._ahead = aside.submit(self._placed, plan, None, None, self._clues(self.arrived))

    def _clues(self, records: Records) -> _Clues:
        identifiers = Identifiers.of(records, self.ignored)
        return _Clues(Evidence.of(identifiers), identifiers.tokens())

    def _placed(
        self, plan: Plan, rematch: pl.Series | None, revalue: pl.Series | None, clues: _Clues | None = None
    ) -> _Placed | None:
        members, records = self._load(rematch, revalue)
        if not (members.height or len(records)):
            return None
        was = gather(members["row"], positions(members["record"].to_numpy(), records.index["record"]))
        in_reach = (
            np.ones(len(records), bool) if rematch is None else was.is_in(rematch.implode()).fill_null(True).to_numpy()
        )
        clues = clues or self._clues(records.take(in_reach))
        placed, merged = self._match(plan, clues, was.filter(in_reach), members, rematch)
        row = was.clone().scatter(np.flatnonzero(in_reach), placed["row"]) if not in_reach.all() else placed["row"]
        return _Placed(records, was, row, merged)

    def plan(self, plan: Plan, lookups: Lookups) -> None:
        """The plan has what the pending records do to the lookup tables already."""
        rematch, revalue = (None, None) if self.whole else self._scope(plan, lookups)
        placed = self._ahead.result() if self._ahead else self._placed(plan, rematch, revalue)
        if placed is None:
            return
        records, was, row, merged = placed
        dirty = None
        if revalue is not None:
            moves = plan.edits.get(("members", self.table.name))
            dirty = row_ids(
                revalue,
                row.filter(was.is_in(revalue.implode())),
                *([moves.old["row"], moves.new["row"]] if moves else []),
            )
        keep = (row.is_not_null() if dirty is None else row.is_in(dirty.implode()).fill_null(False)).to_numpy()
        stored = self.register.stored_rows(self.table, None if dirty is None else {"id": dirty})
        former = self.request.amend(self.table, stored.as_derived)
        silent = self.register.silent
        disputes = plan_matched(plan, records.take(keep), row.filter(keep), stored, former, merged, lookups, silent)
        plan.edit("disputes", self.table.name, self._read("disputes", dirty), disputes)

    @cached_property
    def _changes(self) -> pl.DataFrame:
        now = self.arrived.take(self.before.positions(self.arrived.index["record"]) != NONE)
        self._now_and_before = Identifiers.of(now, self.ignored), Identifiers.of(self.before, self.ignored)
        return self._now_and_before[0].changes_since(self._now_and_before[1])

    def _scope(self, plan: Plan, lookups: Lookups) -> tuple[pl.Series | None, pl.Series | None]:
        """The rows to match again (None: all), and the rows whose values may have changed."""
        store, table, name, arrived = self.store, self.table, self.table.name, self.arrived
        members = self.register.part("members", table)
        touched = store.read(
            members, only={"record": pl.concat([arrived.index["record"], self.before.index["record"]])}
        )
        known = arrived.index.join(touched, on=["record", "state"], how="semi")["record"]
        same = self._changes.filter(~pl.col("changed"), pl.col("record").is_in(known.implode()))["record"]
        same = same.filter(~same.is_in(self._now_and_before[0].respelled_since(self._now_and_before[1]).implode()))
        unplaced = self.register.records(table, self._unplaced)
        seekers = [arrived.take(~arrived.index["record"].is_in(same.implode()).to_numpy()), unplaced]
        tokens = pl.concat(Identifiers.of(each, self.ignored).tokens()["token"] for each in seekers)
        # Judged by its layouts, since a source that has lost its observed_at changes presence too.
        dated = {
            feed.number: feed.quiet_before
            for feed in self.loaded
            if any(each.settings.observed_at for each in feed.layouts.values())
        }
        seeds = row_ids(
            touched.remove(pl.col("record").is_in(same.implode()))["row"],
            self.request.rematch.get(name),
            self._awaiting(arrived.index["record"].filter(~arrived.index["record"].is_in(touched["record"].implode()))),
            reach.restated(store, table, dated) if dated else None,
        )
        revalue = row_ids(
            seeds,
            touched["row"],
            self.request.revalue.get(name),
            reach.timed_rows(store, table, list(dated), self.register.through) if dated else None,
            *self._linked_to_changes(plan, lookups),
        )
        return reach.rows_in_reach(store, table, seeds, tokens), revalue

    def _awaiting(self, new: pl.Series) -> pl.Series:
        """The rows that a person linked these records to before they came."""
        concerned = self.register.decisions.concerned
        fellows = concerned.filter(pl.col("record").is_in(new.implode()).any().over("decision"))["record"]
        return self.store.read(self.register.part("members", self.table), ["row"], only={"record": fellows})["row"]

    def _linked_to_changes(self, plan: Plan, lookups: Lookups) -> list[pl.Series]:
        rows, links = self.register.part("rows", self.table), changed_links(plan, self.table)
        found = []
        for reference in self.table.references:
            for level, column in zip(reference.levels, reference.ids, strict=True):
                targets = row_ids(links.get(column), pl.Series(lookups.tables[level].reassigned, dtype=pl.Int64))
                found.append(self.store.read(rows, ["id"], only={column: targets})["id"])
        if any(part == "keys" for part, _ in list(plan.edits)):
            found.append(self.store.read(rows, ["id"], where="_waiting")["id"])
        return found

    def _load(self, rematch: pl.Series | None, revalue: pl.Series | None) -> tuple[pl.DataFrame, Records]:
        if rematch is None:
            return self._read("members", None), self.arrived if self.whole else self.register.records(self.table)
        members = pl.concat([self._read("members", row_ids(rematch, revalue)), self._unplaced])
        wanted = pl.concat([each.select("record", "source") for each in (members, self.arrived.index)]).unique()
        return members, self.register.records(self.table, wanted)

    def _match(
        self, plan: Plan, clues: _Clues, former: pl.Series, members: pl.DataFrame, rows: pl.Series | None
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Plans membership, tokens, merged ids and reviews. Returns the members, and where merged ids lead."""
        name, merged = self.table.name, self._read("merged", None)
        records, tokens = clues.evidence.records, clues.tokens
        members = members if rows is None else members.filter(pl.col("row").is_in(rows.implode()).fill_null(True))
        if not (len(records) or members.height):
            return members, merged
        old_tokens = self._read("tokens", rows)
        history = self._history(records, former, members, tokens, old_tokens)
        decided = self.register.decisions.made.filter(pl.col("kind").is_in(["pin", "exempt"]), table=name)["row"]
        lost = reach.lost_ids(self.store, self.table, decided.unique())
        next_id = self.register.counters.get(name, 1)
        placed = place(clues.evidence, history, lost, merged, self.register.decisions, next_id)
        plan.counters[name] = placed.next_id
        plan.edit("members", name, members, placed.members)
        plan.edit("merged", name, merged, placed.merged)
        plan.edit("tokens", name, old_tokens, tokens_of_rows(tokens, placed.members["row"]))

        self._reviews = self._read("reviews", rows), placed.reviews
        return placed.members, placed.merged

    def plan_reviews(self, plan: Plan) -> None:
        """Apart from `plan`, because all tables number their reviews from one counter."""
        if self._reviews:
            asked, reviews = self._reviews
            first = plan.counters.get("(reviews)") or self.register.counters.get("(reviews)", 1)
            reviews = reviews.join(
                asked.select("subject", "id").unique(), on="subject", how="left", maintain_order="left"
            )
            is_new = (reviews["id"].is_null() & reviews["subject"].is_first_distinct()).cast(pl.Int64)
            plan.counters["(reviews)"] = first + int(is_new.sum())
            plan.edit(
                "reviews",
                self.table.name,
                asked,
                reviews.with_columns(pl.col("id").fill_null(is_new.cum_sum() + (first - 1))),
            )

    def _history(
        self, records: Records, former: pl.Series, members: pl.DataFrame, tokens: pl.DataFrame, old_tokens: pl.DataFrame
    ) -> pl.DataFrame:
        loosened = pl.lit(self.basis.touches("identity", self.table.name))
        if (self.basis.rules_changed or self.table.name in self.request.ignoring) and self.basis.tokens_hold:
            # A value that a changed mapping or placeholder list took away must not hold its row together any more.
            before = Identifiers.of(self.before, self.ignored).tokens()
            rows_before = gather(members["row"], positions(members["record"].to_numpy(), self.before.index["record"]))
            remaining = pl.concat([tokens_of_rows(tokens, former), tokens_of_rows(before, rows_before)])
            loosened |= pl.col("former").is_in(
                old_tokens.join(remaining, on=["row", "token"], how="anti")["row"].implode()
            )
        record = records.index["record"]
        at = positions(self._changes["record"].to_numpy(), record)
        history = pl.DataFrame(
            [record, former.alias("former"), *(gather(flag, at) for flag in self._changes.drop("record"))]
        )
        history = history.with_columns(was="former", senior=False, loosened=loosened.fill_null(False))
        corrections = self.request.past.get(self.table.name, pl.DataFrame(schema=PAST))
        return history.update(corrections, on="record", maintain_order="left") if corrections.height else history
