"""What every store must do."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

from stocktake import StoreError
from stocktake.core.plan import Edit
from stocktake.parsing.types import DTYPES
from stocktake.store import Store
from stocktake.store.schema import Stored

pytestmark = pytest.mark.usefixtures("either_store")

THINGS = Stored("_things", {"id": pl.Int64(), **DTYPES}, ("id",), indexes=("id",))
AWKWARD = ["o'clock", 'a "b", {c}', "back\\slash", "$name from wanted_0 now()", "NULL", "", "zwölf ☃\nlines", "%s"]


@pytest.fixture
def store(bench):
    with bench.site().opened() as opened:
        opened.ensure([THINGS])
        yield opened


def things(**columns):
    return pl.DataFrame(columns).match_to_schema(THINGS.columns, missing_columns="insert")


def add(store, rows, commit=1):
    with store.database.transaction():
        store.write(THINGS, Edit(rows.clear(), rows), commit)


def test_every_type_comes_back_as_it_was_written(store):
    values = {
        "id": 2**53 + 1,
        "text": "Zürich",
        "set": AWKWARD,
        "integer": -7,
        "decimal": Decimal("-99999999999999.9999"),
        "boolean": False,
        "date": date(1999, 12, 31),
        "time": datetime(2026, 3, 29, 1, 30, 0, 123456, UTC),
    }
    rows = pl.DataFrame([values, {"id": 2}], THINGS.columns)
    add(store, rows)
    assert store.read(THINGS).sort("id", descending=True).equals(rows)


def test_a_version_is_in_force_from_its_commit_until_the_next(store):
    add(store, things(id=[1, 2], text=["old", "same"]))
    with store.database.transaction():
        store.write(THINGS, Edit(things(id=[1]), things(id=[1], text=["new"])), 3)
    texts = {at: store.read(THINGS, as_of=at).sort("id")["text"].to_list() for at in (0, 2, 3, None)}
    assert texts == {0: [], 2: ["old", "same"], 3: ["new", "same"], None: ["new", "same"]}


def test_rows_are_found_by_few_ids_by_many_and_by_any_text(store):
    add(store, things(id=range(12_000), text=[*AWKWARD, *map(str, range(12_000 - len(AWKWARD)))]))
    for ids in ([5], list(range(0, 12_000, 7))):
        assert sorted(store.read(THINGS, only={"id": pl.Series(ids)})["id"]) == ids
    assert store.read(THINGS, only={"text": pl.Series(AWKWARD)}).sort("id")["text"].to_list() == AWKWARD
    for text in AWKWARD:
        assert store.database.query("select cast($text as text) as said, '$text' as kept", text=text).row(0) == (
            text,
            "$text",
        )


def test_a_transaction_that_fails_leaves_nothing(store):
    with pytest.raises(ZeroDivisionError), store.database.transaction():
        add(store, things(id=[1]))
        store.take("numbers", 5)
        raise ZeroDivisionError
    assert (store.count(THINGS), store.take("numbers")) == (0, 1)


def test_a_snapshot_neither_sees_nor_waits_for_a_later_commit(bench, store):
    with bench.site().opened() as reader, reader.database.snapshot():
        assert reader.count(THINGS) == 0
        add(store, things(id=[1]))
        assert reader.count(THINGS) == 0


def test_writers_take_turns(bench, store):
    site = bench.site()

    def take(_):
        with site.opened() as own, own.database.transaction():
            return own.take("numbers")

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(take, range(12))) == list(range(1, 13))


def test_two_runs_at_once_create_no_asset_twice(bench):
    machines = " | ".join(f"k{number},SER{number}X" for number in range(40))
    bench.deliver(agent=f"key,serial | {machines}", mdm=f"key,serial | {machines}")
    project = bench.project
    with ThreadPoolExecutor(4) as pool:
        summaries = list(pool.map(project.run, [["agent"], ["mdm"], ["agent"], ["mdm"]]))
    assert sum(summary.inserted for summary in summaries) == project.export("assets").height == 40
    assert sum(load.accepted for each in summaries for load in each.sources if load.status == "loaded") == 80
    assert project.export("records").height == 80


def test_a_store_of_a_later_format_is_refused(store):
    with store.database.transaction():
        store.set_counters({"(format)": 99})
    with pytest.raises(StoreError, match="format 99"):
        Store(store.database)


@pytest.mark.parametrize("text", AWKWARD)
def test_a_single_row_comes_back_as_it_was_written(store, text):
    row = things(id=[2**53 + 1], text=[text], boolean=[False], time=[datetime(2026, 3, 29, 1, 30, 0, 123456, UTC)])
    add(store, row)
    assert store.read(THINGS).equals(row)


@pytest.mark.parametrize(
    "insert",
    [
        "insert into _things (id, since) values (1, 1)",
        'INSERT INTO "_things" (id, since) VALUES (1, 1)',
        "with one as (select 1 as id) insert into _THINGS (id, since) select id, 1 from one",
        "select 1; insert into _things (id, since) values (1, 1)",
    ],
)
def test_a_table_that_was_empty_shows_what_another_connection_has_added(bench, store, insert):
    assert store.read(THINGS).is_empty()
    with bench.site().opened() as other:
        other.database.execute(insert)
    assert store.read(THINGS)["id"].to_list() == [1]


def test_a_counter_gives_each_number_once(store):
    with store.database.transaction():
        assert [store.take("things", count) for count in (0, 3, 0, 1, 1)] == [1, 1, 4, 4, 5]
