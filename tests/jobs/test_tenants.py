import json
from threading import Thread

import pytest
from servers import eventually

from stocktake import ConfigError, Project, UsageError

SHARED = """
[sources.agent]
path = "{tenant}.csv"
key = "key"
fields = { serial = "serial", os = "os" }

[sources.scan]
key = "key"
fields = { serial = "serial" }

[tables.assets.fields]
status = { default = "In use" }

[tenants.north]
[tenants.south]
sources.scan.path = "scan.csv"
tables.assets.fields.status.default = "Leased"
"""


@pytest.fixture
def provider(bench):
    bench.settings = SHARED
    for name in ("north", "south", "scan"):
        (bench.folder / f"{name}.csv").write_text(f"key,serial,os\nk,SAME100A,{name}\n")
    return bench


def test_each_tenant_has_its_own_register_and_rules_over_the_shared_ones(provider, either_store):
    summary = json.loads(provider.command("run", "--json").stdout)
    assert (summary["inserted"], summary["tenants"]["north"]["read"], summary["tenants"]["south"]["read"]) == (2, 1, 2)
    seen = {
        name: part.sql("select id, os, status from assets").rows()
        for name, part in provider.project.by_tenant().items()
    }
    assert seen == {"north": [(1, "north", "In use")], "south": [(1, "south", "Leased")]}
    north, theirs = Project(provider.folder, tenant="north"), provider.site("south").address.schema
    with pytest.raises(UsageError):
        north.sql(f'select * from "{theirs}"._rows_assets')
    with pytest.raises(UsageError):
        north.export("assets", where=f'id in (select id from "{theirs}"._rows_assets)')
    assert "--tenant" in provider.command("export", "assets").stderr
    assert "south" in provider.command("--tenant", "south", "export", "assets").stdout


def test_one_tenant_does_not_wait_for_another(provider, either_store):
    north, south = provider.project.by_tenant().values()
    assert north.jobs.list().is_empty()
    with provider.worker(), provider.commits_held_up("north"):
        assert provider.command("jobs", "submit").stdout.splitlines()[0].startswith("north: Job 1")
        assert south.jobs.wait(1, 90).state == "COMPLETE"
        assert north.jobs.show(1).outcome is None
    assert north.jobs.show(1).state == "COMPLETE"


def test_tenants_never_inherit_the_same_rows(provider):
    provider.settings = SHARED.replace("{tenant}.csv", "all.csv")
    with pytest.raises(ConfigError, match="north and south would load the same rows"):
        provider.project.run()
    (provider.folder / "all.csv").write_text("key,serial,os\nk,SER100A,north\nl,SER200B,south\nm,SER300C,south\n")
    provider.settings = SHARED.replace('"{tenant}.csv"', """"all.csv"\nwhere = "os = '{tenant}'\"""")
    assert {name: each.inserted for name, each in provider.project.run(["agent"]).tenants.items()} == {
        "north": 1,
        "south": 2,
    }


def test_a_shared_fault_is_told_once_and_a_tenants_own_under_its_name(provider):
    provider.settings = SHARED.replace('os = "os"', 'oss = "os"') + 'store.schema = "mine"'
    with pytest.raises(ConfigError) as refused:
        provider.project.run()
    assert [problem.split(": ")[0] for problem in refused.value.problems] == [
        "tenants.north.sources.agent.fields.oss",
        "tenants.south.store",
    ]


def test_a_project_without_tenants_never_sees_the_word(bench):
    bench.deliver(agent="key,serial | a1,SER100A")
    calls = [
        ("--help",),
        ("run", "--help"),
        ("run", "--json"),
        ("check", "--json"),
        ("jobs", "submit", "--json"),
        ("jobs", "list", "--json"),
    ]
    assert not [
        call for call in calls if "tenant" in bench.command(*call).output.replace(str(bench.folder), "").lower()
    ]


@pytest.mark.parametrize("path", ["${EXPORTS}/all.csv", "{tenant}-*.csv"])
def test_neither_a_variable_nor_a_glob_lets_one_tenant_read_anothers_files(provider, monkeypatch, path):
    monkeypatch.setenv("EXPORTS", "in")
    provider.settings = SHARED.replace("{tenant}.csv", path).replace("tenants.south", "tenants.north-east")
    with pytest.raises(ConfigError, match="north and north-east would load the same rows"):
        provider.project.run()


def test_jobs_that_wait_for_one_tenant_leave_slots_for_the_others(provider):
    north, south = provider.project.by_tenant().values()
    north.jobs.submit(), north.jobs.submit(kind="consolidate")
    with provider.commits_held_up("north"):
        worker = provider.project.worker(slots=2)
        (running := Thread(target=worker.run)).start()
        eventually(lambda: north.jobs.show(1).state == "PROCESSING")
        state = south.jobs.wait(south.jobs.submit(), 60).state
        worker.stop()
    running.join()
    assert state == "COMPLETE"


def test_a_move_leaves_no_tenant_behind(provider, postgresql):
    provider.project.load()
    provider.settings = SHARED.replace("[tenants.north]", "")
    with pytest.raises(UsageError, match="also holds north"):
        provider.project.move_store(postgresql.url)
