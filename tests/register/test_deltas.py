"""Sources of several files: deltas, which apply in name order, and snapshots, which are one delivery."""

import os
from datetime import date

import pytest

from stocktake import Project

PROJECT = """
[sources.desk]
path = "*.csv"
key = "key"
{}
[sources.desk.fields]
serial = "serial"
os = "os"
{}
"""
DELTA = 'mode = "delta"\nobserved_at = "seen"'


@pytest.fixture
def run(tmp_path):
    def run_with(settings, fields="", /, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text.replace(" | ", "\n") + "\n")
        (tmp_path / "stocktake.toml").write_text(PROJECT.format(settings, fields))
        return Project(tmp_path).run()

    return run_with


@pytest.fixture
def column(tmp_path):
    return lambda name, table="assets": Project(tmp_path).export(table)[name].to_list()


@pytest.mark.parametrize("together", [True, False])
def test_a_delta_changes_only_what_it_states_and_never_goes_back_in_time(run, column, together):
    first = (
        "key,seen,serial,os"
        + "".join(f" | {key},2024-05-10,FX4{key},first" for key in "1234")
        + " | 5,2024-05-10,FX45,"
    )
    second = "key,seen,serial,os | 1,2024-05-11,,second | 2,2024-05-09,,second | 3,,,second | 4,2024-05-12,,"
    second += " | 5,2024-05-09,,second"
    if not together:
        run(DELTA, a=first)
    summary = run(DELTA, b=second, a=first)
    assert column("os") == ["second", "first", "second", "first", "second"]
    assert [seen.day for seen in column("last_seen")] == [11, 10, 10, 12, 10]
    assert set(column("presence")) == {"live"}
    assert summary.read == 10 == summary.unchanged + summary.accepted


def test_a_corrected_early_file_does_not_overwrite_a_later_one(run, column):
    run('mode = "delta"', a="key,serial,os | 1,FX41,first | 2,FX42,frist", b="key,serial,os | 1,FX41,second")
    run('mode = "delta"', a="key,serial,os | 1,FX41,first | 2,FX42,first")
    assert column("os") == ["second", "first"]


def test_a_delta_and_its_exceptions_outlive_their_file_and_it_withdraws_only_where_told_to(run, column, tmp_path):
    name = 'name = { column = "name", blank = "withdraw" }'
    run('mode = "delta"', name, a="key,serial,os,name | 1,FX41,first,Kiln | 2,FX42,first,Loom | ,FX43,,")
    (tmp_path / "a.csv").unlink()
    run('mode = "delta"', name, b="key,serial,os,name | 1,,,")
    assert (column("os"), column("name")) == (["first", "first"], [None, "Loom"])
    assert column("file", "exceptions") == ["a.csv"]


def test_files_that_repeat_each_other_are_held_until_the_newest_is_chosen(run, column, tmp_path):
    export = "key,serial,os | 1,FX41,{0} | 2,FX42,{0}"
    (error,) = run("", april=export.format("april"), march=export.format("march")).errors
    assert 'files = "newest"' in error
    os.utime(tmp_path / "march.csv", (1e9, 1e9))
    run('files = "newest"')
    assert column("os") == ["april"] * 2


def test_the_files_of_a_snapshot_are_one_delivery(run, column, tmp_path):
    north, south = "key,serial,os | 1,FX41,a | 2,FX42,a | 5,FX45,a", "os,key,serial | a,3,FX43 | a,4,FX44 | a,5,FX45"
    summary = run("", north=north, south=south)
    assert (summary.read, summary.exceptions, summary.inserted) == (6, 0, 5)
    (tmp_path / "south.csv").unlink()
    run("")
    assert column("presence") == ["live", "live", "gone", "gone", "live"]


def test_a_date_order_once_proved_is_remembered_and_not_silently_reversed(run, column):
    bought = 'purchased_on = "bought"'
    run("", bought, a="key,serial,os,bought | 1,FX41,,12/25/2023")
    run("", bought, a="key,serial,os,bought | 1,FX41,,03/04/2023")
    assert column("purchased_on") == [date(2023, 3, 4)]
    (error,) = run("", bought, a="key,serial,os,bought | 1,FX41,,03/04/2023 | 2,FX42,,25/12/2023").errors
    assert "date_order" in error
    run('date_order = "dmy"', bought)
    assert column("purchased_on") == [date(2023, 4, 3), date(2023, 12, 25)]


def test_a_placeholder_in_a_delta_changes_nothing(run, column):
    run('mode = "delta"', a="key,serial,os | 1,FX41,first", b="key,serial,os | 1,N/A,second")
    assert (column("serial"), column("os")) == (["FX41"], ["second"])
