import json
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from rich.cells import cell_len

from stocktake.output.terminal import json_text, plain, plain_lines, shown, table

HOSTILE = "\x1b[2Ja\r\n\x9b\u202eb"


def test_what_a_terminal_would_act_on_is_spelled_out():
    assert plain(HOSTILE) == r"\x1b[2Ja\r\n\x9b\u202eb"
    assert plain_lines("a\n\x07b") == "a\n\\x07b"


def test_ordinary_text_is_unchanged():
    assert plain(r"Zoë 東京 [red] CORP\zoe") == r"Zoë 東京 [red] CORP\zoe"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, ""),
        (False, "no"),
        (0, "0"),
        (["a", None, "\x1b"], r"a, \x1b"),
        (Decimal("1299.5000"), "1299.50"),
        (Decimal("-0.1250"), "-0.125"),
        (Decimal("1E+3"), "1000.00"),
        (date(2024, 2, 29), "2024-02-29"),
        (datetime(2025, 3, 1, 9, 30, 5, 999, timezone(timedelta(hours=2))), "2025-03-01 07:30:05"),
    ],
)
def test_a_value_is_shown_for_people(value, text):
    assert shown(value) == text


def test_columns_line_up_whatever_the_width_of_their_characters():
    frame = pl.DataFrame({"site": ["東京", "Leeds", None], "assets": [5, 120, 3]})
    assert table(frame, width=None).splitlines() == [
        "site   assets",
        "─────  ──────",
        "東京        5",
        "Leeds     120",
        "            3",
    ]


def test_the_widest_text_wraps_and_then_is_elided():
    frame = pl.DataFrame({"id": [1, 2], "name": ["web-01", "db-01"], "note": ["moved to rack four", "x" * 100]})
    assert table(frame, width=22).splitlines()[2:] == [
        " 1  web-01  moved to",
        "            rack four",
        " 2  db-01   xxxxxxxxxx",
        "            xxxxxxxxxx",
        "            xxxxxxxxxx",
        "            xxxxxxxxx…",
    ]
    assert "x" * 100 in table(frame, width=None)


@pytest.mark.parametrize("width", [10, 25, 40, 80, 200])
def test_a_table_never_overflows(assets, query_result, width):
    for frame in assets, query_result, pl.DataFrame({"a": ["東京" * 40], "b": ["é" * 90]}):
        assert max(map(cell_len, table(frame, width=width).splitlines())) <= width


def test_columns_with_no_room_are_named(assets):
    assert table(assets, width=60).splitlines()[-1] == "No room for seen, ip, merged"


def test_rows_past_the_limit_are_counted():
    frame = pl.DataFrame({"id": range(1203)})
    assert table(frame, width=80, limit=2).splitlines()[2:] == [" 0", " 1", "… and 1,201 more"]
    assert "more" not in table(frame.head(2), width=80, limit=2)


def test_an_empty_table_shows_its_headers():
    assert table(pl.DataFrame(schema={"id": pl.Int64}), width=80) == "id\n──"
    assert table(pl.DataFrame(), width=80) == ""


def test_a_table_holds_no_escapes():
    assert table(pl.DataFrame({HOSTILE: [HOSTILE]}), width=None).splitlines()[::2] == [plain(HOSTILE)] * 2


def test_json_holds_exact_numbers_dates_and_frames(assets):
    @dataclass
    class Summary:
        cost: Decimal
        at: datetime
        file: Path
        sources: frozenset[str]
        rows: pl.DataFrame

    cost, at = Decimal("99999999999999.1234"), datetime(2025, 3, 1, tzinfo=UTC)
    summary = Summary(cost, at, Path("a.csv"), frozenset("ba"), assets.select("id", "cost"))
    assert json.loads(json_text({1: summary}), parse_float=Decimal) == {
        "1": {
            "cost": cost,
            "at": "2025-03-01T00:00:00+00:00",
            "file": "a.csv",
            "sources": ["a", "b"],
            "rows": [{"id": 7, "cost": Decimal("1299.50")}, {"id": None, "cost": None}],
        }
    }


def test_json_is_safe_to_print_and_loses_nothing():
    text = json_text(HOSTILE)
    assert text.isprintable()
    assert json.loads(text) == HOSTILE


def test_a_message_does_not_wait_for_heavy_imports():
    script = "import sys, stocktake.output.terminal; print({'polars', 'xlsxwriter'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
