"""What is particular to the DuckDB file."""

from contextlib import closing

import duckdb
import polars as pl
import pyarrow as pa
import pytest

from stocktake.store.compacting import compact
from stocktake.store.connections.duck import Batches, open_store
from stocktake.store.schema import Stored


def test_the_store_reads_no_file_but_its_own(tmp_path):
    (other := tmp_path / "other.csv").write_text("a\n1\n")
    with closing(open_store(tmp_path / "it's here.duckdb")) as store, pytest.raises(duckdb.PermissionException):
        store.execute("select * from read_csv(?)", [str(other)])


def test_a_frame_with_a_literal_still_travels_in_pieces():
    rows = pl.DataFrame({"id": range(100_000)}).with_columns(since=1)
    sizes = [len(batch) for batch in pa.RecordBatchReader.from_stream(Batches(rows))]
    assert len(sizes) > 1
    assert sum(sizes) == rows.height


def test_the_cache_is_dropped_only_by_a_sole_connection_and_the_limit_is_as_it_was(bench):
    def cached(database):
        return database.query("select memory_usage_bytes from duckdb_memory() where tag = 'BASE_TABLE'").item()

    limit = "select current_setting('memory_limit')"
    with bench.site().opened() as store:
        database, usual = store.database, store.database.query(limit).item()
        database.execute("create table _many as select hash(range) as number from range(10_000_000)")
        total = database.query("select bit_xor(number) from _many").item()
        with bench.site().opened():
            database.drop_cache()
            assert cached(database) > 70e6
        with database.transaction():
            database.execute("insert into _many values (0)")
            database.drop_cache()
            assert cached(database) < 40e6
        assert database.query(limit).item() == usual
        assert database.query("select bit_xor(number), count(*) from _many").row(0) == (total, 10_000_001)


def test_a_run_that_saves_memory_gives_the_same_register(bench, monkeypatch):
    bench.run(agent="key,serial,hostname,os | a,AAA111,kiln.corp.example,Debian GNU/Linux 13 | b,BBB222,,")
    for module in ("register", "matched"):
        monkeypatch.setattr(f"stocktake.engine.{module}.MANY_RECORDS", 0)
    bench.run(books="key,serial,cost | k,aaa111,12.50")
    assert bench.groups() == {"agent/a books/k", "agent/b"}
    assert bench.project.run(full=True).updated == 0
    monkeypatch.undo()
    assert bench.project.verify() == []


def test_compacting_keeps_the_row_groups_small_and_every_row_readable(bench):
    groups = "select count(distinct row_group_id) from pragma_storage_info('_many')"
    tables = [Stored(name, {"number": pl.Int64()}) for name in ("_many", "_one", "_none")]
    with bench.site().opened() as store:
        store.ensure(tables)
        for table, rows in zip(tables, (120_000, 1, 0), strict=True):
            store.append(table, pl.DataFrame({"number": range(rows)}))
        before = store.database.query(groups).item()
    assert compact(bench.site().address)
    with bench.site().opened() as store:
        assert store.database.query(groups).item() == before > 1
        assert [store.read(table).height for table in tables] == [120_000, 1, 0]
