import random
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from stocktake.parsing.dates import date_evidence, is_no_date, parse_dates, parse_times
from stocktake.parsing.evidence import Evidence

ORDERS = [None, "dmy", "mdy", "ymd"]

FOURTH_OF_MARCH = [
    *("2025-03-04", "2025-3-4", "2025/03/04", "2025.03.04", "20250304", "2025-Mar-04", "2025年3月4日"),
    *("4 March 2025", "04-Mar-25", "04MAR2025", "Mar 4, 2025", "March 4th, 2025", "Tuesday, 4th of March 2025"),
    *("4. März 2025", "mardi 4 mars 2025", "4 de marzo de 2025", "4 mrt. 2025", "45720", "4.572E4", "45720,75"),
    *("2025-03-04T23:30:00-08:00", "2025-03-04T00:30:00+13:00", "4. März 2025 um 09:05 Uhr", "２０２５-０３-０４"),
]  # fmt: skip

ONE_INSTANT = [
    *("2025-03-04T21:05:12Z", "2025-03-04 21:05:12Z", "2025-03-04T21:05:12.000Z", "2025-03-04T21:05:12.0000000Z"),
    *("2025-03-04T21:05:12+00:00", "2025-03-05T02:35:12+05:30", "2025-03-04 16:05:12-05", "2025-03-04 21:05:12 UTC"),
    *("2025-03-04 22:05:12 +0100 CET", "2025-03-04 13:05:12 PST", "Tue, 04 Mar 2025 21:05:12 GMT"),
    *("Tue Mar  4 21:05:12 UTC 2025", "Tue Mar 04 2025 22:05:12 GMT+0100 (Central European Standard Time)"),
    *("20250304210512.0Z", "20250304T210512Z", "20250304220512.000000+060", "/Date(1741122312000)/"),
    *("\\/Date(1741122312000+0100)\\/", "1741122312", "1741122312000", "1741122312000000", "1.741122312E9"),
    *("133855959120000000", "2025-03-04 22:05:12", "2025-03-04T22:05:12", "20250304220512", "45720.9202777778"),
    *("3/4/2025 10:05:12 PM", "3/4/25, 10:05:12\u202fp.m.", "March 4, 2025 at 10:05:12pm"),
]  # fmt: skip

NEVER = [
    *("0001-01-01", "0001-01-01T00:00:00Z", "1601-01-01 00:00:00", "1/1/1601 1:00:00 AM", "12/31/1600 7:00:00 PM"),
    *("0000-00-00", "0000-00-00 00:00:00", "00.00.0000", "00/01/1900", "1899-12-30", "30/12/1899", "1900-01-01"),
    *("0", "0E0", "1970-01-01T00:00:00Z", "/Date(0)/", "/Date(-62135596800000)/", "9223372036854775807"),
    *("9999-12-31", "16010101000000.0Z", "00000000"),
]  # fmt: skip

NO_DATES = [
    *("tbc", "2025", "12", "2025-02-30", "31/31/2025", "2025-13-01", "March 2025", "before 4 March 2025", "0225-03-04"),
    *("2025-03-04 25:00", "2025-03-04 13:00 PM", "2025-03-04 10:00 IST", "2025-03-04 10:00+25:00", "2025-03-04 or so"),
    *("1.2.3", "10.0.19045", "123456", "45.720", "99999999999", "04032025", "1e999", "-45720", "10:30"),
]  # fmt: skip


def column(*texts: str | None) -> pl.Series:
    return pl.Series(texts, dtype=pl.String)


@pytest.mark.parametrize("order", ORDERS)
def test_a_date_that_needs_no_order_is_read_as_written_under_any(order: str | None) -> None:
    dates = parse_dates(column(*FOURTH_OF_MARCH), order)
    assert dict(zip(FOURTH_OF_MARCH, dates, strict=True)) == dict.fromkeys(FOURTH_OF_MARCH, date(2025, 3, 4))


def test_every_spelling_of_an_instant_gives_that_instant() -> None:
    times = parse_times(column(*ONE_INSTANT), "mdy", "Europe/Paris")
    instant = datetime(2025, 3, 4, 21, 5, 12, tzinfo=UTC)
    assert dict(zip(ONE_INSTANT, times, strict=True)) == dict.fromkeys(ONE_INSTANT, instant)


@pytest.mark.parametrize(
    ("text", "under_each_order"),
    [
        ("03/04/2025", [None, "2025-04-03", "2025-03-04", None]),
        ("28.02.2025", ["2025-02-28", "2025-02-28", None, None]),
        ("2-28-2025", ["2025-02-28", None, "2025-02-28", None]),
        ("05/05/2025", ["2025-05-05"] * 4),
        ("4/5/16", [None, "2016-05-04", "2016-04-05", None]),
        ("25/03/04", ["2004-03-25", "2004-03-25", None, "2025-03-04"]),
        ("12/31/99", ["1999-12-31", None, "1999-12-31", None]),
    ],
)
def test_the_order_settles_a_date_and_is_never_overruled(text: str, under_each_order: list[str | None]) -> None:
    assert [parse_dates(column(text), order).cast(pl.String).item() for order in ORDERS] == under_each_order


@pytest.mark.parametrize(
    ("text", "zone", "utc"),
    [
        ("2025-03-30 02:30:00", "Europe/Paris", "2025-03-30 01:30"),
        ("2025-10-26 02:30:00", "Europe/Paris", "2025-10-26 00:30"),
        ("2011-12-30 12:00:00", "Pacific/Apia", "2011-12-30 22:00"),
        ("2025-07-01", "America/New_York", "2025-07-01 04:00"),
        ("2025-07-01 12:15 AM", "UTC", "2025-07-01 00:15"),
        ("2025-07-01 12:15 PM", "UTC", "2025-07-01 12:15"),
        ("2025-07-01 12:15:00,25", "UTC", "2025-07-01 12:15:00.250"),
    ],
)
def test_every_wall_clock_time_has_an_instant(text: str, zone: str, utc: str) -> None:
    assert parse_times(column(text), None, zone).item() == datetime.fromisoformat(utc).replace(tzinfo=UTC)


@pytest.mark.parametrize("order", ORDERS)
def test_never_and_nonsense_are_null(order: str | None) -> None:
    texts = column(*NEVER, *NO_DATES)
    assert texts.filter(parse_dates(texts, order).is_not_null()).to_list() == []
    assert texts.filter(parse_times(texts, order, "Asia/Tokyo").is_not_null()).to_list() == []


def test_only_never_is_no_date() -> None:
    texts = column(*NEVER, *NO_DATES, *FOURTH_OF_MARCH, *ONE_INSTANT, None)
    assert texts.filter(is_no_date(texts)).to_list() == NEVER
    assert not is_no_date(texts).has_nulls()


@pytest.mark.parametrize(
    ("texts", "evidence"),
    [
        ([*FOURTH_OF_MARCH, *NEVER, *NO_DATES, "05/05/2025", None], Evidence({}, {}, None)),
        (["05/06/2025", "03/04/2025"], Evidence({}, {}, "03/04/2025")),
        (["28/02/2025", "13/02/2025", "28/02/2025", "3/4/25"], Evidence({"dmy": "13/02/2025"}, {"dmy": 3}, "3/4/25")),
        (
            ["1/23/23 9:05 PM", "23/1/23"],
            Evidence({"dmy": "23/1/23", "mdy": "1/23/23 9:05 PM"}, {"dmy": 1, "mdy": 1}, None),
        ),
        (["31/02/2025"], Evidence({}, {}, None)),
    ],
)
def test_evidence_is_the_same_in_any_row_order(texts: list[str | None], evidence: Evidence) -> None:
    assert date_evidence(column(*texts)) == date_evidence(column(*reversed(texts))) == evidence


@pytest.mark.parametrize("texts", [column(), column(None), pl.Series([None])])
def test_a_column_without_values_keeps_its_type(texts: pl.Series) -> None:
    assert parse_dates(texts, None).dtype == pl.Date
    assert parse_times(texts, None, "Europe/Paris").dtype == pl.Datetime("us", "UTC")
    assert is_no_date(texts).to_list() == [False] * len(texts)
    assert date_evidence(texts) == Evidence({}, {}, None)


@pytest.mark.parametrize(
    ("layout", "order"),
    [
        ("%Y-%m-%dT%H:%M:%SZ", None),
        ("%d.%m.%Y %H:%M:%S", "dmy"),
        ("%m/%d/%y %I:%M:%S %p", "mdy"),
        ("%y/%m/%d %H:%M:%S", "ymd"),
        ("%A, %d %B %Y %H:%M:%S GMT", None),
        ("%a %b %d %H:%M:%S %Y", None),
        ("%Y%m%d%H%M%S.0Z", None),
    ],
)
def test_times_survive_a_round_trip(layout: str, order: str | None) -> None:
    seeded = random.Random(1)
    times = [datetime(1971, 1, 1, tzinfo=UTC) + timedelta(seconds=seeded.randrange(3 * 10**9)) for _ in range(500)]
    assert parse_times(column(*(time.strftime(layout) for time in times)), order, "UTC").to_list() == times


@pytest.mark.parametrize("order", ORDERS)
def test_categories_are_read_as_their_texts_are(order):
    texts = pl.Series("day", ["2025-03-04", None, "13/03/2025", "soon", "13/03/2025", "04/03/2025", "45720", None])
    categories = texts.cast(pl.Categorical)
    assert parse_dates(categories, order).equals(parse_dates(texts, order), check_names=True)
    assert parse_times(categories, order, "Europe/Berlin").equals(parse_times(texts, order, "Europe/Berlin"))
    assert date_evidence(categories) == date_evidence(texts)
