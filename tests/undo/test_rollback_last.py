"""Rolling back the latest job, and what later runs make of its input."""

import pytest

from stocktake.errors import UsageError

TABLES = ("assets", "products", "contacts", "sites", "rooms", "records", "reviews", "exceptions", "decisions")


def everything(bench):
    with bench.project as project:
        return {table: project.export(table).rows() for table in TABLES}


def test_a_rollback_restores_every_table_and_can_itself_be_rolled_back(bench):
    header = "key,seen,serial,hostname,manufacturer,model,owner_email,site,room"
    bench.run(
        books="key,asset_tag,cost | b,T-1,900",
        agent=f"""{header}
        a,2024-03-01,AAA111,oak,Acme,Slab,ines@firm.example,Hull,R1
        b,2024-03-01,BBB222,elm,Acme,Slab,,Hull,R1""",
    )
    before = everything(bench)
    bad = bench.run(
        books="key,asset_tag,cost | b,T-1,5 | ,T-2,7",
        agent=f"""{header}
        a,2024-03-09,AAA111,oak,Acme,Tower,olu@firm.example,Bath,R7
        c,2024-03-09,CCC333,oak,Zenith,Brick,,Bath,R8""",
    )
    after = everything(bench)
    undoer = bench.project.rollback()
    assert everything(bench) == before
    logged = bench.project.export("jobs").row(-1, named=True)
    assert (logged["id"], logged["kind"], logged["undoes"]) == (undoer.job, "rollback", bad.job)
    with pytest.raises(UsageError, match="already"):
        bench.project.rollback(bad.job)
    bench.project.rollback()
    assert everything(bench) == after
    assert [load.status for load in bench.run().sources] == ["unchanged", "unchanged"]


def test_rolled_back_input_waits_until_it_changes_or_all_is_redone(bench):
    bench.run(books="key,serial,cost | b,AAA111,900", agent="key,serial,os | a,AAA111,Debian")
    bench.run(books="key,serial,cost | b,AAA111,9", agent="key,serial,os | a,AAA111,Junk | x,XXX999,Junk")
    lost_id = bench.ids()["agent/x"]
    bench.run()  # An idle run in between is not what "last" means.
    bench.project.rollback("last")
    result = bench.command("run")
    assert result.exit_code == 0
    assert "rolled back" in result.stderr
    assert "--full" in result.stderr
    bench.run(agent="key,serial,os | a,AAA111,Fedora | y,YYY888,Fedora")
    assert bench.values("AAA111", "cost", "os") == (900, "Fedora")
    assert bench.ids()["agent/y"] > lost_id
    bench.project.run(full=True)
    assert bench.values("AAA111", "cost") == 9


def test_a_load_that_is_still_pending_never_reaches_the_register(bench):
    bench.run(agent="key,os | a,Debian", scan="key,os | s,Alpine")
    bench.deliver(agent="key,os | a,Junk | x,Junk", scan="key,os | s,Fedora")
    bad = bench.project.load(["agent"])
    bench.project.load(["scan"])
    bench.project.rollback(bad.job)
    bench.run()
    assert bench.project.export("assets")["os"].to_list() == ["Debian", "Fedora"]


def test_the_first_job_can_be_rolled_back_to_nothing(bench):
    bench.deliver(agent="key,serial,site | a,AAA111,Hull")
    with pytest.raises(UsageError, match="No job"):
        bench.project.rollback()
    bench.run()
    assert bench.project.rollback(dry_run=True).removed == 1
    assert bench.project.rollback().removed == 1
    idle = bench.run().job
    assert not any(everything(bench).values())
    for job, message in ((idle, "changed nothing"), (99, "no job"), ("first", "no job")):
        with pytest.raises(UsageError, match=message):
            bench.project.rollback(job)


def test_a_pin_holds_again_when_its_rolled_back_asset_is_loaded_again(bench):
    job = bench.run(agent="key,serial | a,AAA111").job
    bench.project.set("agent/a", "status", "On loan")
    bench.project.rollback(job)
    bench.project.run(full=True)
    assert bench.values("agent/a", "status") == "On loan"
