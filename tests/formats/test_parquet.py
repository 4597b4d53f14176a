import io
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import polars as pl
import pytest

from stocktake.errors import SourceError

AN_ID = "ab3952a4-de0b-4e5b-8c3f-9004011b6fe5"


def parquet(**columns):
    output = io.BytesIO()
    pl.DataFrame(columns).write_parquet(output)
    return output.getvalue()


@pytest.mark.parametrize(
    ("value", "text", "numeric_text"),
    [
        (" 00\x007 ", "007", None),
        (2**62 + 1, "4611686018427387905", None),
        (742.0, "742", None),
        (1.249, "1.249", "1.249E0"),
        (4.51e17, "4.51E+17", None),
        (float("nan"), None, None),
        (Decimal("1.250"), "1.250", "1.250E0"),
        (Decimal("742.00"), "742", None),
        (True, "true", None),
        (date(2025, 1, 2), "2025-01-02", None),
        (time(3, 4), "03:04:00", None),
        (datetime(2025, 1, 2, 3, 4, 5), "2025-01-02T03:04:05", None),
        (datetime(2025, 1, 2, 3, 4, 5, tzinfo=UTC), "2025-01-02T03:04:05+00:00", None),
        ([["a ", None], [], ["", "b"]], "a, b", None),
        ({"a": 1}, '{"a":1}', None),
        (UUID(AN_ID).bytes, AN_ID, None),
        (b"text", "text", None),
        (None, None, None),
    ],
)
def test_values_become_text(read, value, text, numeric_text):
    content = parquet(id=[1], Value=[value])
    assert read("a.parquet", content, "value") == [(1, None, text)]
    assert read("a.parquet", content, "value", numeric=True) == [(1, None, numeric_text or text)]


def test_only_wholly_empty_rows_are_left_out(read):
    content = parquet(id=[None, None, "c"], note=[None, "b", None])
    assert read("a.parquet", content, "id") == [(2, None, None), (3, None, "c")]
    assert read("a.parquet", content, "id", "note") == [(2, None, None, "b"), (3, None, "c", None)]


def test_a_missing_column_or_a_damaged_file_is_refused(read):
    with pytest.raises(SourceError, match='no column "n"'):
        read("a.parquet", parquet(id=[1]), "n")
    with pytest.raises(SourceError, match="cannot be read as Parquet"):
        read("a.parquet", parquet(id=[1])[:-9], "id")
