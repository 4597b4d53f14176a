"""What a script sees: the exit status, and one JSON object on standard output."""

import json


def test_a_faulty_project_file_or_call_exits_with_2_and_writes_nothing(bench):
    bench.deliver(desk="key,serial | 1,FX41")
    assert bench.command("check").exit_code == 0
    wrong = bench.command("run", "deks")
    assert (wrong.exit_code, wrong.stdout) == (2, "")
    assert 'Did you mean "desk"?' in wrong.stderr
    bench.options["desk"] = 'mode = "full"\nkye = "x"'
    for words in (["check"], ["run", "--json"], ["export", "assets"]):
        result = bench.command(*words)
        assert (result.exit_code, result.stdout) == (2, "")
        assert "2 problems" in result.stderr
    assert not (bench.folder / ".stocktake").exists()


def test_exceptions_exit_with_0_unless_strict(bench):
    bench.deliver(desk="key,serial | 1,FX41 | ,FX42")
    result = bench.command("run", "--json")
    summary = json.loads(result.stdout)
    expected = {"job": 1, "read": 2, "exceptions": 1, "inserted": 1, "updated": 0, "changes": 0, "warnings": 0}
    assert result.exit_code == 0
    assert summary.items() >= (expected | {"reviews": 0}).items()
    assert summary["seconds"] > 0
    assert bench.command("run", "--strict").exit_code == 1


def test_failed_sources_exit_with_1_and_the_others_still_run(bench):
    bench.deliver(
        absent="key,serial | 1,FX41",
        renamed="key,serial,Assigned To | 1,FX42,ida@example.org",
        unsure="key,serial,purchased_on | 1,FX43,03/04/2023",
        sound="key,serial | 1,FX44",
    )
    (bench.folder / "absent.csv").unlink()
    bench.mappings["renamed"]["owner_email"] = '"Owner"'
    result = bench.command("run", "--json")
    assert (result.exit_code, json.loads(result.stdout)["inserted"]) == (1, 1)
    for words in ("absent.csv", '"Owner"', '"Assigned To"', "03/04/2023", "date_order"):
        assert words in result.stderr
    assert bench.groups() == {"sound/1"}
