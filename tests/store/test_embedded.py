"""What is particular to the DuckDB file."""

from contextlib import closing

import duckdb
import polars as pl
import pyarrow as pa
import pytest

from stocktake.store.connections.duck import Batches, open_store


def test_the_store_reads_no_file_but_its_own(tmp_path):
    (other := tmp_path / "other.csv").write_text("a\n1\n")
    with closing(open_store(tmp_path / "it's here.duckdb")) as store, pytest.raises(duckdb.PermissionException):
        store.execute("select * from read_csv(?)", [str(other)])


def test_a_frame_with_a_literal_still_travels_in_pieces():
    rows = pl.DataFrame({"id": range(100_000)}).with_columns(since=1)
    sizes = [len(batch) for batch in pa.RecordBatchReader.from_stream(Batches(rows))]
    assert len(sizes) > 1
    assert sum(sizes) == rows.height
