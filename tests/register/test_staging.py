"""Every row is accounted for: pending, consolidated, filtered, or an exception."""

import json


def figures(summary):
    assert summary.read == summary.unchanged + summary.accepted + summary.filtered + summary.exceptions
    return summary.unchanged, summary.accepted, summary.filtered, summary.exceptions


def fleet(size):
    return "\n".join(["key,serial", *(f"{number},FX{number}" for number in range(size))])


def test_a_load_waits_in_staging_until_it_is_consolidated(bench):
    def statuses():
        return [row["status"] for row in json.loads(bench.command("export", "staging", "--format", "json").stdout)]

    bench.deliver(desk="key,serial,os | 1,FX41,first | ,FX42, | 3,FX43,first")
    assert figures(bench.project.load()) == (0, 2, 0, 1)
    assert statuses() == ["pending", "Exception", "pending"]
    bench.deliver(desk="key,serial,os | 1,FX41,second | ,FX42, | 3,FX43,first")
    assert figures(bench.project.load()) == (1, 1, 0, 1)
    assert bench.project.export("assets").is_empty()
    result = bench.command("consolidate", "--json", "--strict")
    assert statuses() == ["Consolidated", "Exception", "Consolidated"]
    assert bench.values("desk/1", "os") == "second"
    assert (json.loads(result.stdout)["exceptions"], result.exit_code) == (1, 1)


def test_an_exception_is_kept_and_counted_until_a_later_load_supersedes_it(bench):
    bench.run(desk="key,serial,os | 1,FX41,first | 2,FX42,first")
    summary = bench.run(desk="key,serial,os | 1,FX41,one | 1,FX41,other | ,FX49, | 2,FX42,same | 2,FX42,same")
    assert figures(summary) == (1, 1, 0, 3)
    assert bench.values("desk/1", "presence", "os") == ("live", "first")
    held = bench.project.export("exceptions")
    assert held.select("file", "row", "key").rows() == [
        ("desk.csv", 2, "1"),
        ("desk.csv", 3, "1"),
        ("desk.csv", 4, None),
    ]
    assert "FX49" in held["text"][2]
    assert figures(bench.project.load()) == (2, 0, 0, 3)
    bench.deliver(desk="key,serial,os | 1,FX41,one | 2,FX42,same")
    assert figures(bench.project.load()) == (1, 1, 0, 0)
    assert bench.project.export("exceptions").is_empty()


def test_observations_order_the_rows_of_one_key(bench):
    ordered, tied = "1,2024-05-02,FX41,new | 1,2024-05-01,FX41,old", "2,2024-05-01,FX42,a | 2,2024-05-01,FX42,b"
    assert bench.run(desk=f"key,seen,serial,os | {ordered} | {tied}").exceptions == 2
    assert bench.project.export("assets")["os"].to_list() == ["new"]


def test_a_row_that_may_not_be_inserted_is_retried_when_its_asset_arrives(bench):
    bench.run(desk="key,serial | 1,FX41")
    bench.settings = "[tables.assets]\ninsert = false"
    assert figures(bench.run(scan="key,serial,os | 1,FX41,scan | 2,FX42,scan")) == (1, 1, 0, 1)
    assert figures(bench.run(desk="key,serial | 1,FX42")) == (2, 1, 0, 0)


def test_a_shrunken_snapshot_is_held_whole_until_it_is_accepted(bench):
    bench.run(desk=fleet(120), scan=fleet(12))
    bench.deliver(desk=fleet(107) + "\nnew,FX999", scan="key,serial")
    held = bench.command("run")
    assert (held.exit_code, held.stderr.count("--accept-drop")) == (1, 2)
    assert bench.project.export("records")["presence"].value_counts().rows() == [("live", 132)]
    assert bench.command("run", "--accept-drop").exit_code == 0
    assert bench.project.export("records").filter(presence="gone").height == 25
    assert bench.project.export("assets").height == 121


def test_a_drop_within_either_limit_is_not_held(bench):
    bench.options["lax"] = 'max_drop = "50%"'
    bench.deliver(share=fleet(120), few=fleet(11), lax=fleet(40))
    bench.project.load()
    bench.deliver(share=fleet(108), few=fleet(1), lax=fleet(20))
    summary = bench.project.load()
    assert [load.gone for load in summary.sources] == [12, 10, 20]


def test_a_snapshot_in_which_no_row_has_a_key_is_held_like_an_empty_one(bench):
    bench.deliver(desk="key,serial | 1,FX41 | 2,FX42")
    bench.project.load()
    bench.deliver(desk="key,serial | ,FX41 | ,FX42")
    assert [(load.status, load.gone) for load in bench.project.load().sources] == [("held", 0)]
