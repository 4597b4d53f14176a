"""Taking a whole source out, which happens only when it is asked for."""

import pytest

from stocktake import Project
from stocktake.errors import UsageError


def test_forget_takes_out_records_values_references_and_joins_and_can_be_rolled_back(bench):
    bench.run(books="key,asset_tag,status | b,T-1,Stock", agent="key,serial,site | a,AAA111,Hull")
    ids = bench.ids()
    bench.settings = '[trust.assets]\nstatus = { authority = "scan" }'
    bench.run(
        scan="""key,asset_tag,serial,status,owner_email
        s,T-1,AAA111,Junk,junk@firm.example
        t,,TTT555,Junk,
        ,,NOKEY1,,"""
    )
    with bench.project as project:
        tables = ("assets", "contacts", "records", "exceptions")
        before = [project.export(table).rows() for table in tables]
        assert "still in the project file" in project.forget("scan").notes[0]
        assert dict(project.sql("select source || '/' || key, asset_id from records").rows()) == ids
        assert project.export("assets").select("status", "owner_email").rows() == [("Stock", None), (None, None)]
        assert project.export("contacts").height == project.export("exceptions").height == 0
        with pytest.raises(UsageError):
            project.show("TTT555")
        with pytest.raises(UsageError, match="holds nothing"):
            project.forget("scan")
        project.rollback()
        assert [project.export(table).rows() for table in tables] == before


def test_a_source_that_leaves_the_project_file_stays_until_it_is_forgotten(bench):
    bench.run(books="key,serial,cost | b,AAA111,900", agent="key,serial,os | a,AAA111,Debian | z,ZZZ999,Alpine")
    before = bench.project.export("assets")
    file = bench.folder / "stocktake.toml"
    file.write_text(file.read_text().partition("[sources.agent]")[0])
    with Project(file) as project:
        assert "source forget agent" in project.run(full=True).notes[0]
        assert project.export("assets").equals(before)
        assert project.forget("agent", dry_run=True).removed == 1
        assert project.export("assets").equals(before)
        project.forget("agent")
        assert project.export("assets").select("cost", "os", "presence").rows() == [(900, None, "unseen")]
        assert project.run().notes == []


def test_a_forgotten_source_is_loaded_afresh_and_its_pins_hold_again(bench):
    bench.run(agent="key,serial,os | a,AAA111,Debian")
    bench.project.set("agent/a", "status", "On loan")
    bench.project.forget("agent")
    bench.run()
    assert bench.values("agent/a", "os", "status") == ("Debian", "On loan")
