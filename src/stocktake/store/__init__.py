"""Versioned tables over a database, in SQL that DuckDB and PostgreSQL share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime

import polars as pl

from stocktake.core.plan import Edit
from stocktake.errors import MovedError, StoreError, UsageError
from stocktake.store import schema as declared
from stocktake.store.database import Database
from stocktake.store.schema import COMMITS, COUNTERS, FIXED, MOVED, Stored, is_ours
from stocktake.store.shipping import OUTBOX
from stocktake.store.sql import dtype_of, quoted, sql_type
from stocktake.store.upkeep import ERASED, FORMAT_COUNTER, HORIZON

_VERSION = {"since": pl.Int64(), "until": pl.Int64()}
_FEW = 32
_CONSOLIDATION = "consolidation"


def current(as_of: int | None = None, alias: str = "") -> str:
    """The condition for the versions in force, now or just after a commit."""
    of = f"{alias}." if alias else ""
    if as_of is None:
        return f"{of}until is null"
    return f"{of}since <= {as_of:d} and coalesce({of}until > {as_of:d}, true)"


def among(column: str, values: pl.Series, frames: dict[str, object]) -> str:
    """The condition that a column has one of the values, which are added to the query's `frames` if need be."""
    if values.dtype.is_integer() and len(values) <= _FEW:
        # Spelled out, a few ids let the database skip most of the table.
        ids = ", ".join(map(str, values.drop_nulls()))
        return ("false", f"{column} = {ids}", f"{column} in (select unnest(array[{ids}]))")[min(values.count(), 2)]
    name = f"wanted_{len(frames)}"
    frames[name] = values.to_frame("value")
    return f"{column} in (select value from {name})"


def check_format(found: int, what: str) -> None:
    if found > declared.FORMAT:
        raise StoreError(
            f"{what} has format {found}, which a newer Stocktake wrote. This one reads format {declared.FORMAT}, "
            "and has changed nothing. Upgrade Stocktake."
        )


class Store:
    def __init__(self, database: Database, *, moved_is_fine: bool = False, older_is_fine: bool = False) -> None:
        self.database, self._moved_is_fine, self._older_is_fine = database, moved_is_fine, older_is_fine
        self.outbox_if: str | None = None
        """The condition under which a change of the register writes an entry to the outbox."""
        self.columns: dict[str, dict[str, pl.DataType]] = {}
        listing = self._listing()
        # Before anything else is read, since another format may hold anything.
        self._check(self.counters() if COUNTERS.name in listing["table_name"] else {})
        self.columns = _by_table(listing)

    def _check(self, counters: Mapping[str, int]) -> None:
        found = counters.get(FORMAT_COUNTER, declared.FORMAT)
        check_format(found, "The store")
        if MOVED in counters and not self._moved_is_fine:
            raise MovedError
        if found < declared.FORMAT and not self._older_is_fine:
            raise StoreError(
                f"The store has format {found}, and this Stocktake reads format {declared.FORMAT}. "
                "Stop the workers, and run `stocktake store migrate`, which takes a backup first."
            )

    def refresh(self) -> None:
        """Notes which tables and columns exist, which another process or a rolled-back transaction may have changed."""
        self.columns = _by_table(self._listing())

    def _listing(self) -> pl.DataFrame:
        listing = """
            select table_name, column_name, data_type from information_schema.columns
            where table_schema = $schema order by table_name, ordinal_position
            """
        return self.database.query(listing, schema=self.database.address.schema)

    @contextmanager
    def rehearsal(self, wanted: bool) -> Iterator[None]:
        """If wanted, nothing that is written inside is kept."""
        try:
            with self.database.rehearsal() if wanted else nullcontext():
                yield
        except BaseException:
            self.columns = {}
            raise
        if wanted:
            self.columns = {}

    def ensure(self, tables: Iterable[Stored]) -> None:
        """Adds the tables and columns that are missing. Nothing is ever dropped."""
        tables = [*FIXED, ERASED, *tables]
        if self._statements(tables) and not self.database.in_transaction:
            self.refresh()
        if self._statements(tables):
            with self.database.transaction():
                self.refresh()  # Another process may have made them while this one waited its turn.
                is_new = COUNTERS.name not in self.columns
                self.create(tables)
                self.set_counters({FORMAT_COUNTER: declared.FORMAT} if is_new else {})

    def create(self, tables: Sequence[Stored]) -> None:
        schema = self.database.address.schema
        # Asked first, since even "if not exists" needs a right that the owner of a schema can do without.
        found = "select 1 as found from pg_namespace where nspname = $schema"
        if not (self.columns or self.database.query(found, schema=schema).height):
            self.database.execute(f"create schema {quoted(schema)}")
        for statement in self._statements(tables):
            self.database.execute(statement)
        made = {table.name: self.columns.get(table.name, {}) for table in tables}
        for table in tables:
            made[table.name] = made[table.name] | _missing(table, made[table.name])
        self.columns = self.columns | made

    def _statements(self, tables: Iterable[Stored]) -> list[str]:
        statements = []
        for table in tables:
            present = self.columns.get(table.name, {})
            unpacked = () if present or self.database.address.url else table.varied
            missing = [
                f"{quoted(name)} {sql_type(dtype)}{' using compression uncompressed' * (name in unpacked)}"
                for name, dtype in _missing(table, present).items()
            ]
            if present:
                statements += [f"alter table {quoted(table.name)} add column {column}" for column in missing]
            else:
                statements.append(f"create table {quoted(table.name)} ({', '.join(missing)})")
        return statements

    def read(
        self,
        table: Stored,
        columns: Sequence[str] | None = None,
        *,
        only: Mapping[str, pl.Series] | None = None,
        where: str = "true",
        as_of: int | None = None,
    ) -> pl.DataFrame:
        """The rows in force whose columns have one of the values in `only`, and that meet `where`."""
        return self._read(
            table, columns or list(table.columns), only, f"{where} and {current(as_of)}" if table.key else where
        )

    def history(
        self,
        table: Stored,
        columns: Sequence[str] | None = None,
        *,
        only: Mapping[str, pl.Series] | None = None,
        where: str = "true",
    ) -> pl.DataFrame:
        """Every version, with `since` and `until`."""
        return self._read(table, columns or [*table.columns, *_VERSION], only, where)

    def _read(
        self, table: Stored, columns: Sequence[str], only: Mapping[str, pl.Series] | None, where: str
    ) -> pl.DataFrame:
        dtypes = _VERSION | table.columns
        schema = {name: dtypes[name] for name in columns}
        is_empty = table.name in self.columns and self.database.is_surely_empty(table.name)
        if is_empty or (only and any(values.is_empty() for values in only.values())):
            return pl.DataFrame(schema=schema)
        frames: dict[str, object] = {}
        conditions = [among(quoted(table.physical(name)), values, frames) for name, values in (only or {}).items()]
        selected = ", ".join(f"{quoted(table.physical(name))} as {quoted(name)}" for name in columns)
        sql = f"select {selected} from {quoted(table.name)} where {' and '.join([*conditions, where])}"
        return _cast(self.database.query(sql, **frames), schema)

    def count(self, table: Stored, where: str = "true") -> int:
        in_force = current() if table.key else "true"
        return int(
            self.database.query(f"select count(*) from {quoted(table.name)} where {in_force} and {where}").item()
        )

    def append(self, table: Stored, rows: pl.DataFrame, since: int | None = None) -> None:
        if rows.height:
            # Most of a wide row is empty, and need not travel.
            given = (column for column in rows if column.name in table.columns and column.count())
            stored = pl.DataFrame({table.physical(each.name): each.cast(table.columns[each.name]) for each in given})
            stored = stored if since is None else stored.with_columns(since=pl.lit(since, pl.Int64))
            self.database.append(table.name, stored, table.physical_indexes)

    def write(self, table: Stored, edit: Edit, commit: int) -> None:
        """Ends the old versions and begins the new ones."""
        if edit.old.height:
            frames: dict[str, object] = {}
            ended = edit.old.select(table.key)
            if len(table.key) == 1:
                condition = among(quoted(table.key[0]), ended.to_series(), frames)
            else:
                key, frames["ended"] = ", ".join(map(quoted, table.key)), ended
                # Found by a further index, a token that thousands share would be read again for each of them.
                sought = ", ".join(quoted(name) + " + 0" * (name in table.indexes[1:]) for name in table.key)
                condition = f"({sought}) in (select {key} from ended)"
            self.database.execute(
                f"update {quoted(table.name)} set until = {commit:d} where {current()} and {condition}", **frames
            )
        self.append(table, edit.new, since=commit)

    def overwrite(self, table: Stored, column: str, rows: pl.DataFrame) -> None:
        """Sets one column of current rows in place. Only for what is a cache, and so needs no version."""
        if rows.height:
            key, name = quoted(table.key[0]), quoted(table.name)
            self.database.execute(
                f"update {name} set {quoted(column)} = fresh.{quoted(column)} from fresh"
                f" where {name}.{key} = fresh.{key} and {current()}",
                fresh=rows,
            )

    def replace(self, table: Stored, rows: pl.DataFrame, by: str | None = None) -> None:
        """Replaces the rows of an unversioned table: those with the same value in `by`, or else all."""
        frames: dict[str, object] = {}
        condition = among(quoted(by), rows[by], frames) if by else "true"
        self.database.execute(f"delete from {quoted(table.name)} where {condition}", **frames)
        self.append(table, rows)

    def counter(self, name: str) -> int:
        return self.counters().get(name, 1)

    def counters(self) -> dict[str, int]:
        return dict(self.read(COUNTERS).iter_rows())

    def take(self, name: str, count: int = 1) -> int:
        """The first of the next `count` numbers of a counter, which never rewinds."""
        taken = self.database.query(
            f"update {COUNTERS.name} set next = next + {count:d} where name = $name returning next", name=name
        )
        if taken.is_empty() and count:
            self.append(COUNTERS, pl.DataFrame([(name, 1 + count)], COUNTERS.columns, orient="row"))
        return int(taken.item()) - count if taken.height else 1

    def set_counters(self, counters: Mapping[str, int]) -> None:
        if counters:
            self.replace(COUNTERS, pl.DataFrame(list(counters.items()), COUNTERS.columns, orient="row"), by="name")

    def horizon(self) -> int:
        """The oldest consolidation whose state can still be read, or 0 while all history is kept."""
        return self.counters().get(HORIZON, 0)

    def check_kept(self, commit: int, refusal: str) -> None:
        """Raises unless the state just after the commit can still be read."""
        if commit < (horizon := self.horizon()):
            job, at = self.read(COMMITS, ["job", "at"], where=f"number = {horizon:d}").row(0)
            raise UsageError(
                f"{refusal}: the history before job {job} ({at:%Y-%m-%d %H:%M:%S} UTC) is no longer kept. "
                "See keep_history in [store]."
            )

    def next_commit(self) -> int:
        self._check(self.counters())
        return int(self.database.query(f"select coalesce(max(number), 0) + 1 from {COMMITS.name}").item())

    def record_commit(self, number: int, job: int, kind: str, *, changed: bool) -> None:
        """Takes the number for good, provided that the surrounding transaction commits."""
        line = (number, job, kind, datetime.now(UTC), changed)
        self.append(COMMITS, pl.DataFrame([line], COMMITS.columns, orient="row"))
        if self.outbox_if and kind == _CONSOLIDATION:
            entry = f'insert into {OUTBOX.name} ("commit", "at") select {number:d}, now()'
            self.database.execute(f"{entry} where {self.outbox_if}")


def _missing(table: Stored, present: Mapping[str, pl.DataType]) -> dict[str, pl.DataType]:
    wanted = {table.physical(name): dtype for name, dtype in table.columns.items()} | (_VERSION if table.key else {})
    return {name: dtype for name, dtype in wanted.items() if name not in present}


def _cast(rows: pl.DataFrame, schema: dict[str, pl.DataType]) -> pl.DataFrame:
    return rows if rows.dtypes == list(schema.values()) else rows.cast(pl.Schema(schema))


def _by_table(listing: pl.DataFrame) -> dict[str, dict[str, pl.DataType]]:
    found: dict[str, dict[str, pl.DataType]] = {}
    for table, column, kind in listing.iter_rows():
        if is_ours(table) or table == ERASED.name:
            found.setdefault(table, {})[column] = dtype_of(kind)
    return found
