"""The public Python API: the one door that the command line uses too."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import polars as pl

from stocktake import reports
from stocktake.config import load_model, reading_settings
from stocktake.engine import deciding, exporting, running, undoing
from stocktake.engine.consolidating import is_behind
from stocktake.engine.deciding import Ruling
from stocktake.engine.editing import Sheet
from stocktake.engine.exporting import When
from stocktake.engine.finding import find
from stocktake.engine.jobs import Job, Observer, Summary, current_user, logged
from stocktake.engine.register import Register
from stocktake.errors import UsageError, suggestion
from stocktake.explain import explaining, reviews, showing
from stocktake.explain.explaining import Explanation
from stocktake.explain.joins import Comparison
from stocktake.explain.reviews import Answer, Review, Selection
from stocktake.explain.showing import Shown
from stocktake.reports import Report
from stocktake.store import Store, schema
from stocktake.store.embedded import Embedded

__all__ = [
    "Answer",
    "Comparison",
    "Explanation",
    "Observer",
    "Project",
    "Ref",
    "Report",
    "Review",
    "Shown",
    "Summary",
    "When",
]

Ref = str | int
"""`source/key`, an asset's id, an identifier's value, or `table/name` for a row of another table."""


class Project:
    """A project file and its register.

    Each call opens the store, waits for any other process that holds it, and closes it again. Inside
    `with Project(...) as project:` the store stays open, which makes many small calls faster.
    """

    def __init__(
        self, path: str | Path = "stocktake.toml", *, who: str | None = None, observer: Observer | None = None
    ):
        """`path` is the project file or its folder. `who` is named in jobs and decisions; by default, the login."""
        self.path = Path(path) / "stocktake.toml" if Path(path).is_dir() else Path(path)
        self.model = load_model(self.path)
        self.folder = self.path.absolute().parent
        self._who, self._observer = who or current_user(), observer or Observer()
        self._store: Store | None = None
        self._holders = 0

    def __enter__(self) -> Self:
        if self._store is None:
            self._store = self._open()
        self._holders += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._holders -= 1
        if self._store and not self._holders:
            self._store.database.close()
            self._store = None

    def _open(self) -> Store:
        def on_wait() -> None:
            self._observer.note("Waiting for another Stocktake command to finish…")

        # Named after the project file, so that two in one folder never share a register.
        return Store(Embedded(self.folder / ".stocktake" / f"{self.path.stem}.duckdb", "register", on_wait))

    @contextmanager
    def _register(self) -> Iterator[Register]:
        with self:
            assert self._store
            self._store.ensure(
                stored for table in self.model.tables.values() for stored in schema.parts(table).values()
            )
            yield Register(self._store, self.model, datetime.now(UTC))

    @contextmanager
    def _job(self, register: Register, kind: str, detail: str = "", *, dry_run: bool = False) -> Iterator[Job]:
        with register.store.rehearsal(dry_run), logged(register, kind, detail, self._who, self._observer) as job:
            job.summary.job = None if dry_run else job.id
            yield job

    def _source_names(self, sources: Sequence[str]) -> list[str]:
        asked = [sources] if isinstance(sources, str) else sources
        for name in asked:
            if name not in self.model.sources:
                raise UsageError(f'{self.path.name} has no source "{name}".{suggestion(name, self.model.sources)}')
        return [name for name in self.model.sources if name in asked or not asked]

    def run(
        self, sources: Sequence[str] = (), *, dry_run: bool = False, accept_drop: bool = False, full: bool = False
    ) -> Summary:
        """Loads the sources (by default all) and consolidates. A source that fails is named in `errors`."""
        names = self._source_names(sources)
        with self._register() as register, self._job(register, "run", " ".join(names), dry_run=dry_run) as job:
            running.load_sources(register, job, names, self.folder, accept_drop=accept_drop, full=full)
            running.catch_up(register.again(), job, full=full)
        return job.summary

    def load(self, sources: Sequence[str] = (), *, accept_drop: bool = False, full: bool = False) -> Summary:
        """Stages what has changed in the sources, and leaves the register as it is."""
        names = self._source_names(sources)
        with self._register() as register, self._job(register, "load", " ".join(names)) as job:
            running.load_sources(register, job, names, self.folder, accept_drop=accept_drop, full=full)
            running.sum_up(register, job)
        return job.summary

    def consolidate(self, *, dry_run: bool = False, full: bool = False) -> Summary:
        """Takes all staged rows that are not yet consolidated, and any change of the rules, into the register."""
        with self._register() as register, self._job(register, "consolidate", dry_run=dry_run) as job:
            running.catch_up(register, job, full=full)
        return job.summary

    def export(
        self,
        table: str,
        *,
        columns: Sequence[str] = (),
        where: str | None = None,
        as_of: When | None = None,
        since: When | None = None,
    ) -> pl.DataFrame:
        """A table of the model, or another view. `where` is a SQL condition; `since` applies to `changes`."""
        with self._register() as register:
            return exporting.export(register, table, columns=columns, where=where, as_of=as_of, since=since)

    def sql(self, query: str) -> pl.DataFrame:
        """Runs one read-only SELECT over the views that `export` has."""
        with self._register() as register:
            return exporting.query(register, query)

    def report(self, name: str, *sources: str, where: str | None = None, days: int = 90) -> Report:
        """A report by name. `where` is a SQL condition on assets, and `days` how far ahead warranties are looked at."""
        with self._register() as register:
            return reports.report(name, reports.Scope(register, sources, where, days))

    def show(self, ref: Ref) -> Shown:
        """A row's values, its records, and the decisions and reviews about it."""
        with self._register() as register:
            return showing.show(register, find(register, ref))

    def history(self, ref: Ref) -> pl.DataFrame:
        """All that happened to a row, and to those that were merged into it."""
        with self._register() as register:
            return showing.history(register, find(register, ref))

    def explain(self, ref: Ref, field: str | None = None) -> Explanation:
        """What joined a row's records, which value won each field, and which identifiers were ignored."""
        with self._register() as register:
            return explaining.explain(register, find(register, ref), field)

    def compare(self, one: Ref, other: Ref) -> Comparison:
        """Why two assets are not one."""
        with self._register() as register:
            return explaining.compare(register, find(register, one), find(register, other))

    def reviews(
        self, *ids: int, kind: str | None = None, rule: str | None = None, limit: int | None = None
    ) -> list[Review]:
        """The open questions, with their evidence."""
        with self._register() as register:
            return reviews.reviews(register, Selection(ids, kind, rule), limit)

    def answer(
        self, answer: Answer, *ids: int, kind: str | None = None, rule: str | None = None, why: str | None = None
    ) -> Summary:
        """Answers reviews by their ids, or all of a kind or a rule: "merge", keep "apart", or "ignore" the value."""
        detail, selection = " ".join(map(str, filter(None, [answer, *ids, kind, rule]))), Selection(ids, kind, rule)
        return self._decide("answer", detail, lambda now: reviews.answer(now, selection, answer), why)

    def _caught_up(self, register: Register) -> Register:
        """Pending work gets a job of its own, so that rolling a decision back does not take it along."""
        if not is_behind(register):
            return register
        job = self.consolidate().job
        self._observer.note(f"Job {job} first consolidated what was pending.")
        return register.again()

    def _decide(
        self,
        kind: str,
        detail: str,
        rule: Callable[[Register], Ruling],
        why: str | None,
        until: When | None = None,
        *,
        dry_run: bool = False,
    ) -> Summary:
        with self._register() as register, register.store.rehearsal(dry_run):
            expires_at = None if until is None else exporting.expiry(until, register.now)
            ruling = rule(register)  # A wrong call must change nothing, not even what is pending.
            if (later := self._caught_up(register)) is not register:
                ruling = rule(later)
            with self._job(later, kind, detail, dry_run=dry_run) as job:
                deciding.decide(later, job, ruling, why, expires_at)
        return job.summary

    def merge(self, one: Ref, other: Ref, *, why: str | None = None) -> Summary:
        """Makes two assets one, for good."""
        both = f"{one} {other}"
        return self._decide("merge", both, lambda now: deciding.merge(now, find(now, one), find(now, other), both), why)

    def split(self, record: Ref, *, why: str | None = None) -> Summary:
        """Parts a record from all others that are now in its asset, for good."""
        return self._decide("split", str(record), lambda now: deciding.split(now, find(now, record)), why)

    def set(self, ref: Ref, field: str, value: object, *, why: str | None = None, until: When | None = None) -> Summary:
        """Pins a field to a value, or with None to empty. `until` is a time, or a length of time such as "30d"."""
        return self._decide(
            "set", f"{ref} {field}", lambda now: deciding.pin(now, find(now, ref), field, value), why, until
        )

    def unset(self, ref: Ref, field: str) -> Summary:
        """Lifts a pin."""
        return self._decide("unset", f"{ref} {field}", lambda now: deciding.unpin(now, find(now, ref), field), None)

    def rename(self, ref: Ref, name: str, *, why: str | None = None) -> Summary:
        """Gives an asset or a referenced row the organisation's own name, while the sources keep theirs."""
        return self._decide("rename", str(ref), lambda now: deciding.rename(now, find(now, ref), name), why)

    def edit(
        self,
        sheet: str | Path,
        table: str = "assets",
        *,
        as_of: When | None = None,
        why: str | None = None,
        until: When | None = None,
        dry_run: bool = False,
        **reading: str | None,
    ) -> Summary:
        """Pins the cells that were edited in an exported sheet. `reading`: date_order, decimal_mark, encoding."""

        def ruling(register: Register) -> Ruling:
            if table not in register.tables:
                raise UsageError(f'There is no table "{table}".{suggestion(table, register.tables)}')
            commit = None if as_of is None else exporting.commit_at(register, as_of)
            return Sheet(Path(sheet), register.tables[table], reading_settings(reading), commit).ruling(register)

        return self._decide("edit", str(sheet), ruling, why, until, dry_run=dry_run)

    def alias(self, field: str, spelling: str, name: str, *, why: str | None = None) -> Summary:
        """From now on, and in all that is stored, `spelling` in a field stands for `name`."""
        return self._decide("alias", f"{field} {spelling}", lambda now: deciding.alias(now, field, spelling, name), why)

    def exempt(self, ref: Ref, source: str, *, why: str, until: When) -> Summary:
        """Says that an asset need not be in a source, so that coverage does not count it as missing."""
        return self._decide(
            "exempt", f"{ref} {source}", lambda now: deciding.exempt(now, find(now, ref), source), why, until
        )

    def revoke(self, *decisions: int) -> Summary:
        """Ends decisions of any kind, and undoes what they did."""
        return self._decide("revoke", " ".join(map(str, decisions)), lambda now: deciding.revoke(now, decisions), None)

    def add(self, values: Mapping[str, object]) -> Summary:
        """Adds an asset by hand, as a record of the source `manual`, which is matched like any other."""
        with self._register() as register:
            texts = deciding.manual_values(register.main, values)
            register = self._caught_up(register)
            with self._job(register, "add", " ".join(texts)) as job:
                record = deciding.add(register, job, texts)
                job.note(f"{record} is in {find(register.again(), record).label}.")
        return job.summary

    def rollback(self, job: int | str = "last", *, dry_run: bool = False) -> Summary:
        """Undoes a job, and keeps the work of later ones. `last` is the latest job that changed anything."""
        with self._register() as register, register.store.rehearsal(dry_run):
            rollback = undoing.Rollback.of(register, job)
            if rollback.derives_again:
                rollback = undoing.Rollback(self._caught_up(register), rollback.target)
            with self._job(rollback.register, undoing.ROLLBACK, str(rollback.target), dry_run=dry_run) as undoer:
                rollback.carry_out(undoer)
        return undoer.summary

    def forget(self, source: str, *, dry_run: bool = False) -> Summary:
        """Takes out of the register all that a source ever said."""
        with self._register() as register, register.store.rehearsal(dry_run):
            undoing.feed_to_forget(register, source)
            register = self._caught_up(register)
            with self._job(register, "forget", source, dry_run=dry_run) as job:
                undoing.forget(register, job, register.feeds[source])
        return job.summary
