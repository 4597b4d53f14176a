"""The change log, the job log, warnings and dry runs."""

import polars as pl


def test_the_logs_say_what_each_job_changed_and_on_whose_word(bench):
    bench.run(desk="key,serial,os,cpu_count | 1,FX41,old,2", scan="key,seen,serial,cpu_count | 1,2024-05-01,FX41,4")
    bench.run(desk="key,serial,os,cpu_count | 1,FX41,new, | 2,FX42,,many")
    bench.deliver(scan="key,seen,serial,cpu_count | 1,2024-05-02,FX41,4")
    (bench.folder / "desk.csv").unlink()
    with bench.project as project:
        project.run()
        changes, jobs = project.export("changes"), project.export("jobs")
    assert changes.select("job", "row_id", "action", "field", "old", "new", "source").rows() == [
        (1, 1, "insert", None, None, None, "desk"),
        (2, 1, "update", "cpu_count", "2", "4", "scan"),
        (2, 1, "update", "os", "old", "new", "desk"),
        (2, 2, "insert", None, None, None, "desk"),
    ]
    assert jobs.select("state", "inserted", "updated", "changes", "warnings").rows() == [
        ("COMPLETE", 1, 0, 0, 0),
        ("COMPLETE", 1, 1, 2, 1),
        ("FAILED", 0, 0, 0, 0),
    ]
    assert "desk.csv" in jobs["errors"][2]


def test_warnings_are_summed_by_kind_and_limited_by_level(bench):
    rows = "\n".join(f"{number},FX{number},lots,Swift" for number in range(2000))
    bench.deliver(desk=f"key,serial,RAM,model\n{rows}")
    bench.mappings["desk"]["memory_mb"] = '"RAM"'
    assert pl.DataFrame(bench.project.run(dry_run=True).warning_kinds).select("level", "count").rows() == [
        (1, 2000),
        (4, 2000),
    ]
    bench.settings = "warning_level = 3"
    output = bench.command("run").output
    assert "2,000 warnings" in output
    assert 'desk.csv, row 2, column "RAM": "lots"' in output
    assert len(output.splitlines()) < 20


def test_a_dry_run_foretells_the_real_one_and_leaves_no_trace(bench):
    bench.run(desk="key,serial | 1,FX41")
    bench.deliver(scan="key,serial,os,site | 1,FX41,Linux,Ghent | 2,FX42,, | ,FX43,,")
    views = ("assets", "sites", "staging", "changes", "jobs")
    with bench.project as project:
        before = [project.export(view).rows() for view in views]
        dry = project.run(dry_run=True)
        assert [project.export(view).rows() for view in views] == before
        real = project.run()
    assert dry.preview["matches"].select("key", "asset_id", "outcome").rows() == [
        ("1", 1, "matches"),
        ("2", 2, "new asset"),
    ]
    assert (dry.job, real.job) == (None, 2)
    assert (dry.sources, dry.tables, dry.changes) == (real.sources, real.tables, real.changes)
    assert bench.ids()["scan/2"] == 2
