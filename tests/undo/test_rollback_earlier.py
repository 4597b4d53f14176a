"""Rolling back an earlier job keeps the work of later ones."""

from datetime import UTC, datetime

import pytest
from workbench import Workbench


def march(day):
    return datetime(2024, 3, day, tzinfo=UTC)


@pytest.fixture(scope="module")
def undone(tmp_path_factory):
    """A good job, a bad one and a later one, with the bad one rolled back. Each source is a situation of its own."""
    bench = Workbench(tmp_path_factory.mktemp("earlier"))
    bench.options["delta"] = 'mode = "delta"'
    bench.settings = '[trust.assets]\ncost = { authority = "books" }'
    agent, delta = "key,serial,os,site", "key,seen,os,status"
    people = "key,owner_email,owner_first_name,owner_last_name"
    bench.run(
        books="key,asset_tag,cost | carried,T-1,900 | bridged,T-2,700",
        agent=f"{agent} | a,AAA111,Debian,Hull | dropped,BBB222,Debian,Hull",
        vms="key,serial,os | bridged,VVV555,Debian",
        delta=f"{delta} | blank,2024-03-01,Debian,New | once,2024-03-01,Debian,New | late,2024-03-01,Debian,New",
        mdm=f"{people} | a,ines@firm.example,Ines,Prado",
        again="key,os | changed,Debian | corrected,Debian | left,Debian",
    )
    bench.before = bench.ids()
    bad = bench.run(
        books="key,asset_tag,cost | carried,T-1,9 | bridged,T-2,700",
        agent=f"{agent} | a,AAA111,Junk,Nowhere | junk,XXX999,Junk,Nowhere | shared,YYY888,Junk,Hull",
        bridge="key,asset_tag,serial | s,T-2,VVV555",
        delta=f"""{delta} | blank,2024-03-02,Junk,Junk | once,2024-03-02,Junk,Junk | new,2024-03-02,Junk,Junk
            late,2024-03-09,Junk,Junk | repeated,2024-03-02,Alpine,New""",
        mdm=f"{people} | a,ines@firm.example,Wrong,Name | b,junk@firm.example,No,Body",
        again="key,os | changed,Fedora | corrected,Junk | new,Alpine",
    )
    bench.run(
        books="key,asset_tag,cost | carried,T-1, | bridged,T-2,700",
        scan="key,serial,status | a,AAA111,In use | shared,YYY888,Stock",
        vms="key,serial,os | bridged,VVV555,Fedora",
        delta=f"""{delta} | blank,2024-03-03,,In use | new,2024-03-03,,In use
            late,2024-03-03,Fedora,In use | repeated,2024-03-03,Alpine,New""",
        again="key,os | changed,Fedora | corrected,Ubuntu | new,Alpine",
    )
    bench.project.set("agent/a", "name", "Till 4")
    bench.with_bad = bench.project.export("assets")
    bench.project.rollback(bench.project.rollback(bad.job).job)
    bench.redone = bench.project.export("assets")
    bench.project.rollback(bad.job)
    bench.run()
    return bench


def test_the_jobs_values_and_records_go_and_later_values_and_pins_stay(undone):
    assert undone.values("agent/a", "os", "site", "status", "name") == ("Debian", "Hull", "In use", "Till 4")
    assert undone.values("agent/dropped", "presence") == "live"
    assert undone.values("YYY888", "os", "status") == (None, "Stock")
    assert not {"agent/junk", "agent/shared", "bridge/s"} & undone.ids().keys()


def test_references_that_the_job_added_or_changed_are_put_back(undone):
    assert undone.project.export("sites")["site"].to_list() == ["Hull"]
    assert undone.project.export("contacts", columns=["owner_first_name", "owner_last_name"]).rows() == [
        ("Ines", "Prado")
    ]


def test_assets_that_the_job_bridged_come_apart_under_their_old_ids(undone):
    assert undone.before.items() <= undone.ids().items()
    assert undone.values("vms/bridged", "os", "cost") == ("Fedora", None)


def test_a_value_that_an_authoritys_blank_carried_goes_back_to_the_one_before(undone):
    assert undone.values("books/carried", "cost") == 900


def test_a_later_deltas_blank_no_longer_carries_the_bad_value(undone):
    assert undone.values("delta/blank", "os", "status", "last_seen") == ("Debian", "In use", march(3))
    assert undone.values("delta/once", "os", "status", "last_seen") == ("Debian", "New", march(1))
    assert undone.values("delta/new", "os", "status") == (None, "In use")


def test_later_files_of_a_delta_are_read_again_for_what_the_job_had_hidden_or_said_first(bench):
    bench.options["delta"] = 'mode = "delta"'
    bench.run(delta="key,seen,os | late,2024-03-01,Debian")
    job = bench.run(delta="key,seen,os | late,2024-03-09,Bogus | repeated,2024-03-02,Alpine").job
    bench.run(delta="key,seen,os | late,2024-03-03,Fedora | repeated,2024-03-02,Alpine | other,2024-03-03,Void")
    assert "reads its later files again" in bench.project.rollback(job).notes[0]
    bench.run()
    assert bench.values("delta/late", "os", "last_seen") == ("Fedora", march(3))
    assert bench.values("delta/repeated", "os") == "Alpine"


@pytest.mark.parametrize(
    ("record", "presence", "os"),
    [
        ("again/corrected", "live", "Ubuntu"),
        ("again/changed", "live", "Fedora"),
        ("again/new", "live", "Alpine"),
        ("again/left", "gone", "Debian"),
    ],
)
def test_what_a_later_delivery_said_is_kept_even_if_the_job_had_said_it_first(undone, record, presence, os):
    assert undone.values(record, "presence", "os") == (presence, os)


def test_the_rollback_can_itself_be_rolled_back(undone):
    assert undone.redone.equals(undone.with_bad)


def test_jobs_rolled_back_one_after_another_take_last_seen_all_the_way_back(bench):
    jobs = [bench.run(agent=f"key,seen,os | a,2024-03-0{day},v{day}").job for day in (1, 2, 3)]
    bench.project.rollback(jobs[2])
    bench.project.rollback(jobs[1])
    assert bench.values("agent/a", "os", "last_seen") == ("v1", march(1))


def test_earlier_decisions_are_rolled_back_and_later_runs_kept(bench):
    bench.run(books="key,serial | k,CCC333", agent="key,serial,os | a,AAA111,v1 | b,BBB222,v1 | c,CCC333,v1")
    ids = bench.ids()
    with bench.project as project:
        jobs = [project.merge("agent/a", "agent/b").job, project.split("agent/c").job]
        bench.deliver(agent="key,serial,os | a,AAA111,v2 | b,BBB222,v2 | c,CCC333,v2")
        project.run()
        for job in jobs:
            project.rollback(job)
        assert project.export("assets")["os"].to_list() == ["v2"] * 3
        assert project.export("decisions").is_empty()
    assert bench.ids() == ids
