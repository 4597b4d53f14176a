"""The past: one asset's history, exports as of a time, and changes since one."""

from datetime import UTC, date, datetime

import pytest
from workbench import Workbench

from stocktake.errors import UsageError


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    bench, moments = Workbench(tmp_path_factory.mktemp("history")), []
    header = "key,seen,serial,os,site"
    steps = [
        lambda: bench.run(agent=f"{header} | a,2024-03-01,AAA111,v1,Hull | b,2024-03-01,BBB222,v1,Hull"),
        lambda: bench.run(agent=f"{header} | a,2024-03-02,AAA111,v2,Bath | b,2024-03-02,BBB222,v1,Hull"),
        lambda: bench.project.merge("agent/a", "agent/b", why="one machine"),
        lambda: bench.run(agent=f"{header} | a,2024-03-03,AAA111,v3,Bath"),
    ]
    for step in steps:
        step()
        with bench.project as project:
            moments.append((datetime.now(UTC), {name: project.export(name) for name in ("assets", "sites", "records")}))
    with bench.project as project:
        yield project, moments


def test_history_tells_of_values_decisions_and_merged_assets(story):
    events = story[0].history("BBB222")
    assert events.filter(field="os", row_id=1).select("job", "old", "new", "source").rows() == [
        (2, "v1", "v2", "agent"),
        (4, "v2", "v3", "agent"),
    ]
    assert events.filter(action="insert")["row_id"].to_list() == [1, 2]
    assert events.drop_nulls("why").select("job", "who", "why").rows() == [(3, "tester", "one machine")]
    assert events["time"].is_sorted()


def test_an_export_as_of_a_time_or_a_job_is_the_one_taken_then(story):
    project, moments = story
    for job, (time, tables) in enumerate(moments, 1):
        for name, then in tables.items():
            past = project.export(name, as_of=time.isoformat() if name == "assets" else f"job:{job}")
            assert past.drop("last_seen", strict=False).equals(then.drop("last_seen", strict=False))
    assert project.export("assets", as_of=date(2001, 1, 1)).is_empty()


def test_the_past_keeps_its_last_seen(story):
    project, moments = story
    assert (
        project.export("assets", as_of="job:1")["last_seen"].to_list() == moments[0][1]["assets"]["last_seen"].to_list()
    )


def test_changes_since_a_time_or_a_job_leave_out_earlier_ones(story):
    project, moments = story
    for since in (moments[2][0], "job:4"):
        assert project.export("changes", since=since, where="field = 'os'", columns=["new", "job"]).rows() == [
            ("v3", 4)
        ]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("asets", {}, "assets"),
        ("assets", {"columns": ["serail"]}, "serial"),
        ("assets", {"where": "os = "}, "failed"),
        ("assets", {"since": "2024-01-01"}, "only to changes"),
        ("assets", {"as_of": "last week"}, "last week"),
        ("assets", {"as_of": ""}, "date"),
        ("assets", {"as_of": "job:99"}, "99"),
        ("exceptions", {"as_of": "job:1"}, "only the present"),
    ],
)
def test_a_wrong_export_is_refused(story, table, options, message):
    with pytest.raises(UsageError, match=message):
        story[0].export(table, **options)
