import csv
import io
import itertools
import json
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow.parquet
import pytest
from polars.testing import assert_frame_equal

from stocktake.errors import UsageError
from stocktake.output import delimited, objects
from stocktake.output.files import FORMATS, format_of, unguarded, write


def written(frame: pl.DataFrame, format: str) -> bytes:
    stream = io.BytesIO()
    write(frame, format, stream, title="assets")
    return stream.getvalue()


def csv_rows(frame: pl.DataFrame) -> list[list[str]]:
    return list(csv.reader(io.StringIO(written(frame, "csv").decode(), newline="")))


def test_csv_spells_each_type_plainly(assets):
    assert written(assets, "csv").decode().splitlines() == [
        "id,serial,cost,virtual,share,bought,seen,ip,merged",
        '7,00123,1299.50,true,-0.25,2024-02-29,2025-03-01T09:30:05+00:00,"192.0.2.1, 192.0.2.2","3, 4"',
        ",,,,,,,,",
    ]


def test_json_has_numbers_and_arrays(assets):
    full, blank = written(assets, "jsonl").decode().splitlines()
    assert full == (
        '{"id":7,"serial":"00123","cost":1299.50,"virtual":true,"share":-0.25,"bought":"2024-02-29",'
        '"seen":"2025-03-01T09:30:05+00:00","ip":["192.0.2.1","192.0.2.2"],"merged":[3,4]}'
    )
    assert json.loads(blank) == dict.fromkeys(assets.columns)
    assert json.loads(written(assets, "json")) == [json.loads(full), json.loads(blank)]


def test_parquet_keeps_types(assets):
    assert_frame_equal(pl.read_parquet(written(assets, "parquet")), assets)


def test_another_library_reads_the_same_from_parquet(assets):
    assert pyarrow.parquet.read_table(pyarrow.BufferReader(written(assets, "parquet"))).to_pylist() == assets.to_dicts()


@pytest.mark.parametrize(
    ("amount", "scale", "text"),
    [
        ("99999999999999.1234", 4, "99999999999999.1234"),
        ("100", 4, "100.00"),
        ("-0.125", 4, "-0.125"),
        ("0", 4, "0.00"),
        ("1.5", 1, "1.50"),
        ("10", 2, "10.00"),
    ],
)
def test_decimals_are_exact_with_at_least_two_places(amount, scale, text):
    frame = pl.DataFrame({"cost": [Decimal(amount)]}, schema={"cost": pl.Decimal(18, scale)})
    assert csv_rows(frame)[1] == [text]
    assert written(frame, "jsonl").decode() == f'{{"cost":{text}}}\n'


def test_times_are_in_utc_and_keep_their_fractions():
    paris = datetime(2025, 7, 1, 12, 0, 0, 250, tzinfo=ZoneInfo("Europe/Paris"))
    frame = pl.DataFrame({"zoned": [paris], "naive": [datetime(2025, 7, 1, 12)]})
    times = ["2025-07-01T10:00:00.000250+00:00", "2025-07-01T12:00:00+00:00"]
    assert csv_rows(frame)[1] == list(json.loads(written(frame, "jsonl")).values()) == times


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", " =1", "-"])
def test_no_formula_comes_alive_in_a_csv(text):
    assert csv_rows(pl.DataFrame({text: [text], "list": [[text, "b"]]})) == [
        [f"'{text}", "list"],
        [f"'{text}", f"'{text}, b"],
    ]


def test_negative_numbers_and_harmless_text_are_left_alone():
    frame = pl.DataFrame({"count": [-3], "old": ["-12.50"], "name": ["'t Hooft"], "note": ["a=b"]})
    assert csv_rows(frame)[1] == ["-3", "-12.50", "'t Hooft", "a=b"]


def test_the_guard_is_undone_exactly():
    texts = ["".join(letters) for size in range(1, 5) for letters in itertools.product("'=-1a \t\r\n", repeat=size)]
    frame = pl.DataFrame({"text": texts})
    read_back = pl.DataFrame({"text": [text for (text,) in csv_rows(frame)[1:]]})
    assert_frame_equal(read_back.select(unguarded(pl.col("text"))), frame)


def test_awkward_text_survives_json():
    text = '{"a",\n\\ é}'
    frame = pl.DataFrame({text: [Decimal("1.5")], "note": [text], "cost": [Decimal("2.5")]})
    assert json.loads(written(frame, "json")) == [{text: 1.5, "note": text, "cost": 2.5}]


def test_a_csv_file_starts_with_its_first_header(tmp_path):
    write(pl.DataFrame({"name": ["Zoë"]}), "csv", tmp_path / "out.csv", title="people")
    assert (tmp_path / "out.csv").read_bytes() == "name\nZoë\n".encode()


def test_rows_keep_their_order_across_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "ROWS_PER_CHUNK", 2)
    monkeypatch.setattr(objects, "ROWS_PER_CHUNK", 2)
    frame = pl.DataFrame({"text": ["a", "b", "c", "=d", "e"]})
    assert csv_rows(frame) == [["text"], ["a"], ["b"], ["c"], ["'=d"], ["e"]]
    assert json.loads(written(frame, "json")) == frame.to_dicts()


def test_an_empty_table_is_a_valid_file(assets):
    assert csv_rows(assets.clear()) == [assets.columns]
    assert json.loads(written(assets.clear(), "json")) == []
    assert written(assets.clear(), "jsonl") == b""


@pytest.mark.parametrize("format", FORMATS)
def test_any_query_result_can_be_written(query_result, format):
    assert written(query_result, format)
    written(query_result.clear(), format)
    written(query_result.clear(2), format)
    written(pl.DataFrame(), format)


def test_unusual_types_keep_their_values(query_result):
    assert json.loads(written(query_result, "jsonl")) == {
        "total": 2,
        "blob": "ff",
        "struct": {"net": 1.5, "raw": "61"},
        "nested": [[1], [2, 3]],
        "amounts": [1.5, None],
        "map": [{"key": "a", "value": 1}],
        "pair": [1, 2],
        "nan": None,
        "never": "9999-12-31",
        "forever": "9999-12-31T23:59:59.999999+00:00",
        "choice": "=a",
        "*": 1,
        "^.*$": 2,
        "age": "P1D",
        "at": "09:30:00",
        "nothing": None,
    }
    cells = dict(zip(*csv_rows(query_result), strict=True))
    assert [cells[name] for name in ("total", "nested", "amounts", "choice")] == ["2", "[[1],[2,3]]", "1.50", "'=a"]


def test_the_extension_names_the_format():
    names = ["a.CSV", "a.b.xlsx", "a.ndjson", "a.txt", "csv"]
    assert [format_of(Path(name)) for name in names] == ["csv", "xlsx", "jsonl", None, None]


def test_an_unknown_format_gets_a_suggestion(assets):
    with pytest.raises(UsageError, match='Did you mean "xlsx"'):
        written(assets, "xls")
