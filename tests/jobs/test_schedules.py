from datetime import UTC, datetime, timedelta

import pytest

from stocktake import ConfigError
from stocktake.config.operation import ScheduleSection
from stocktake.jobs.schedules import next_time, submit_due
from stocktake.store.queue import Queue


def test_a_schedule_keeps_to_its_zone_when_the_clocks_change():
    nightly, times = ScheduleSection(cron="30 2 * * *", timezone="Europe/Paris"), []
    for start in (datetime(2026, 3, 28, tzinfo=UTC), datetime(2026, 10, 24, tzinfo=UTC)):
        for _ in range(3):
            times.append(f"{(start := next_time(nightly, start)).astimezone(UTC):%d %H:%M}")
    assert times == ["28 01:30", "29 01:00", "30 00:30", "24 00:30", "25 00:30", "26 01:30"]


def test_a_schedule_that_was_missed_many_times_runs_once(bench, either_store):
    bench.settings, bench.options["mdm"] = '[schedule]\ncron = "0 6 1 1 *"', 'schedule = "0 7 1 1 *"'
    bench.deliver(agent="key,serial | a1,SER100A", mdm="key,serial | m1,SER300C")
    site = bench.site()
    with site.opened() as store:
        site.register(store)
        queue = Queue(store.database)
        assert submit_due(queue, site.model) > queue.now()
        assert bench.project.jobs.list().is_empty()
        store.database.execute("update _schedules set due_at = $then", then=queue.now() - timedelta(days=4000))
    for _ in range(2):
        bench.project.worker().run(until_idle=True)
    assert bench.project.jobs.list().select("who", "detail", "state").rows() == [
        ("schedule", "mdm", "COMPLETE"),
        ("schedule", "agent mdm", "COMPLETE"),
    ]


def test_wrong_schedules_are_named(bench):
    bench.settings, bench.options["agent"] = '[schedule]\ncron = "0 6 * * *"\ntimezone = "Paris"', 'schedule = "daily"'
    bench.deliver(agent="key,serial | a1,SER100A")
    with pytest.raises(ConfigError) as refused:
        bench.project.run()
    assert sorted(problem.split(": ")[0] for problem in refused.value.problems) == [
        "schedule.timezone",
        "sources.agent.schedule.cron",
    ]


def test_the_next_time_is_ahead_even_in_the_hour_that_repeats():
    second_quarter_past_two = datetime(2026, 10, 25, 1, 15, tzinfo=UTC)
    nightly = ScheduleSection(cron="30 2 * * *", timezone="Europe/Paris")
    assert next_time(nightly, second_quarter_past_two) == datetime(2026, 10, 26, 1, 30, tzinfo=UTC)
