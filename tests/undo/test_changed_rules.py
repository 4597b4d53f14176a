"""A changed project file is applied to what is stored, and a dry run shows that first."""


def outcomes(summary):
    return {f"{source}/{key}": outcome for source, key, *_, outcome in summary.preview["matches"].rows()}


def test_changed_trust_and_mappings_apply_without_the_files(bench):
    bench.run(mdm="key,serial,os,memory_mb | m,AAA111,Linux,8", agent="key,serial,os | a,AAA111,Debian")
    for source in ("mdm", "agent"):
        (bench.folder / f"{source}.csv").unlink()
    bench.settings = '[trust.assets]\nos = { prefer = ["agent"] }'
    bench.mappings["mdm"]["memory_mb"] = """{ sql = 'cast("memory_mb" as integer) * 1024' }"""
    preview = bench.project.consolidate(dry_run=True).preview["changes"]
    assert set(preview.select("field", "old", "new").rows()) == {("os", "Linux", "Debian"), ("memory_mb", "8", "8192")}
    assert bench.values("AAA111", "os", "memory_mb") == ("Linux", 8)
    bench.project.consolidate()
    assert bench.values("AAA111", "os", "memory_mb") == ("Debian", 8192)


def test_a_mapping_that_is_added_or_removed_is_noticed_though_the_file_is_the_same(bench):
    bench.run(mdm="key,serial,os,State | m,AAA111,Linux,In use")
    bench.mappings["mdm"] |= {"os": None, "status": '"State"'}
    bench.run()
    assert bench.values("AAA111", "os", "status") == (None, "In use")


def test_a_changed_identity_rule_merges_and_splits_what_is_stored(bench):
    bench.run(
        mdm="key,hostname,name | m1,oak,One | m2,elm,Till 4", agent="key,hostname,name | a1,oak,Two | a2,fir,Till 4"
    )
    ids = bench.ids()
    bench.settings = '[identity.assets]\nweak = ["name"]'
    assert outcomes(bench.project.run(dry_run=True)) == {"agent/a1": "splits off", "agent/a2": "merges"}
    assert bench.ids() == ids
    bench.run()
    assert bench.groups() == {"mdm/m1", "agent/a1", "agent/a2 mdm/m2"}
    bench.settings = ""
    bench.run()
    assert bench.ids() == ids


def test_a_new_placeholder_parts_what_it_had_joined(bench):
    bench.run(mdm="key,serial,os | m,BENCH01,Linux", agent="key,serial,os | a,BENCH01,Debian")
    bench.settings = '[placeholders.serial]\nadd = ["bench01"]'
    result = bench.command("run", "--dry-run")
    assert "splits off" in result.stdout
    assert bench.project.export("jobs").height == 1
    bench.run()
    assert bench.project.export("assets").select("serial", "os").rows() == [(None, "Linux"), (None, "Debian")]
