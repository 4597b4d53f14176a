"""Each report's figures, on one small estate."""

from datetime import UTC, datetime, timedelta

import pytest
from workbench import Workbench

from stocktake.errors import UsageError


def day(ahead):
    return datetime.now(UTC).date() + timedelta(days=ahead)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    bench = Workbench(tmp_path_factory.mktemp("reports"))
    bench.options["people"] = 'table = "contacts"'
    agent = f"""key,seen,serial,hostname,os
        fine,{day(-1)},FINE11,fine,Debian
        hushed,{day(-60)},HUSH22,hushed,Debian
        zombie,{day(-1)},ZOMB33,zombie,
        sold,{day(-2)},SOLD44,sold,
        rested,{day(-20)},REST55,rested,
        stray,{day(-1)},To be filled by O.E.M.,stray,
        twin1,{day(-1)},TWIN01,twin,
        twin2,{day(-1)},TWIN02,twin,"""
    people = f"key,owner_email,left_on | 1,ines@firm.example, | 2,olu@firm.example,{day(-3)}"
    bench.run(
        books=f"""key,name,serial,hostname,os,status,cost,currency,retired_on,warranty_ends_on,owner_email,site
        1,fine,FINE11,,Ubuntu,In use,100,EUR,,{day(10)},ines@firm.example,Hull
        2,hushed,HUSH22,,debian,In use,100,EUR,,{day(120)},olu@firm.example,Hull
        3,zombie,ZOMB33,,,In use,100,EUR,{day(-10)},{day(10)},,Hull
        4,sold,SOLD44,,,sold,100,EUR,,,,Hull
        5,rested,REST55,,,Retired,100,EUR,{day(-10)},,,Hull
        6,boxed,BOX666,,,Stock,250.50,EUR,,{day(-1)},kim@firm.example,Bath
        7,spare,SPARE7,,,Stock,40,GBP,,,who@firm.example,Bath
        8,lost,LOST88,,,In use,100,EUR,,{day(10)},,Hull
        9,doubt,,twin,,In use,10,EUR,,,ines@firm.example,Hull""",
        agent=f"{agent}\nlost,{day(-5)},LOST88,lost,",
        people=f"{people} | 3,kim@firm.example,",
    )
    bench.run(agent=f"{agent}\n,{day(-1)},NOKEY9,,", people=people)
    bench.project.exempt("SPARE7", "agent", why="never switched on", until="30d")
    with bench.project as opened:
        yield opened


def test_coverage_shows_each_kind_of_gap_apart(project):
    report = project.report("coverage", "books", "agent")
    assert report.rows.select("coverage", "name", "exempt_because").rows() == [
        ("missing", "boxed", None),
        ("missing", "lost", None),
        ("quiet", "hushed", None),
        ("ambiguous", "doubt", None),
        ("exempt", "spare", "never switched on"),
    ]
    assert report.totals["assets"].to_list() == [4, 2, 1, 1, 1]
    assert dict(report.feeds.select("source", "age_days").rows()) == {"books": 0, "agent": 1, "people": 0}


def test_a_scope_narrows_rows_and_totals(project):
    report = project.report("coverage", "books", "agent", where="site = 'Bath'")
    assert report.totals.select("assets", "percent").rows() == [(0, 0), (1, 50), (0, 0), (0, 0), (1, 50)]


def test_overlap_counts_each_asset_once(project):
    report = project.report("overlap")
    assert report.rows.rows() == [("books + agent", 5), ("books", 4), ("agent", 3)]
    assert report.totals.rows() == [("books", 9, 5), ("agent", 5, 8)]


@pytest.mark.parametrize(
    ("name", "columns", "rows"),
    [
        ("quiet", ("name", "days"), [("hushed", 60)]),
        ("gone", ("name", "days"), [("lost", 5)]),
        ("retired", ("name",), [("zombie",), ("sold",)]),
        ("unseen", ("name",), [("boxed",), ("spare",), ("doubt",)]),
        ("unlisted", ("hostname",), [("stray",), ("twin",), ("twin",)]),
        ("warranties", ("name", "days_left"), [("fine", 10)]),
        ("disagreements", ("field", "value", "other_value", "other_source"), [("os", "Ubuntu", "Debian", "agent")]),
    ],
)
def test_a_report_lists_the_assets_that_it_is_about(project, name, columns, rows):
    assert project.report(name).rows.select(columns).rows() == rows


def test_warranties_look_as_far_ahead_as_asked(project):
    assert project.report("warranties", days=120).rows["name"].to_list() == ["fine", "hushed"]


def test_unseen_costs_are_added_up_within_each_currency(project):
    assert project.report("unseen").totals.rows() == [("EUR", 2, 260.5), ("GBP", 1, 40)]


def test_owners_tells_leavers_from_strangers_and_from_nobody(project):
    report = project.report("owners")
    assert dict(report.rows.drop_nulls("name").select("name", "problem").rows()) == {
        "hushed": "owner has left",
        "boxed": "owner has left",
        "spare": "owner is not on the people list",
    }
    assert dict(report.totals.rows())["no owner"] == 3


def test_quality_counts_each_sources_records_and_usable_values(project):
    report = project.report("quality", "agent")
    totals = {"records": 9, "live": 7, "quiet": 1, "gone": 1, "alone": 3, "in_review": 2, "overruled": 1}
    assert report.totals.to_dicts() == [{"source": "agent", **totals, "exceptions": 1}]
    assert report.rows.drop("source").sort("field").rows() == [
        ("hostname", 8, 8, 0, 100),
        ("os", 8, 2, None, 25),
        ("serial", 8, 8, 1, 87.5),
    ]


def test_quality_is_reported_for_a_people_list_too(project):
    assert project.report("quality", "people").totals.select("source", "records").rows() == [("people", 3)]


@pytest.mark.parametrize(
    ("words", "where", "message"),
    [
        (["covrage"], None, "coverage"),
        (["coverage"], None, "books, agent"),
        (["coverage", "books", "agnet"], None, "agent"),
        (["quiet", "agent"], None, "takes no sources"),
        (["overlap"], "sight = 'Hull'", "sight"),
    ],
)
def test_a_wrong_call_says_what_would_be_right(project, words, where, message):
    with pytest.raises(UsageError, match=message):
        project.report(*words, where=where)


def test_quality_is_empty_before_anything_is_loaded(bench):
    assert bench.project.report("quality").rows.is_empty()
