"""Open questions, their evidence, and the three answers."""

import pytest

from stocktake.errors import UsageError

# A VM that moved to another manager, twice; one name on two machines; one tag with two serials.
OLD = "key,instance_id,hostname | v1,vm-101,oak | v2,vm-102,elm"
NEW = "key,instance_id,hostname | w1,vm-901,oak | w2,vm-902,elm"
AGENT = "key,asset_tag,serial,hostname | a,,AAA111,kiosk | b,,BBB222,kiosk | c,T-1,CCC333,fir"
BOOKS = "key,asset_tag,serial,hostname | k,T-1,DDD444, | s,,,kiosk"


@pytest.fixture
def asked(bench):
    bench.run(old=OLD, new=NEW, agent=AGENT, books=BOOKS)
    return {review.value: review for review in bench.project.reviews()}


def test_each_answer_does_its_work_holds_through_a_reload_and_can_be_revoked(bench, asked):
    assert {value: (each.kind, each.rule) for value, each in asked.items() if each.kind != "conflict"} == {
        "oak": ("refused", "hostname"),
        "elm": ("refused", "hostname"),
        "kiosk": ("ambiguous", "hostname"),
    }
    assert asked["oak"].evidence.select("record", "instance_id").rows() == [("old/v1", "vm-101"), ("new/w1", "vm-901")]
    ids, project = bench.ids(), bench.project
    decisions = [
        *project.answer("merge", asked["oak"].id, why="moved").decisions,
        *project.answer("apart", asked["elm"].id).decisions,
        *project.answer("ignore", asked["kiosk"].id).decisions,
        *project.answer("apart", kind="conflict").decisions,
    ]
    bench.deliver(agent=f"{AGENT} | d,,EEE555,kiosk")
    assert project.run(full=True).reviews == 0
    assert {group for group in bench.groups() if " " in group} == {"new/w1 old/v1"}
    assert "identifies nothing" in project.explain("books/s").ignored["why"].item()
    project.revoke(*decisions)
    assert ids.items() <= bench.ids().items()
    assert {review.value for review in project.reviews()} == asked.keys()


def test_all_of_a_kind_are_answered_at_once_and_one_whose_cause_has_gone_closes_itself(bench, asked):
    assert bench.project.answer("merge", kind="refused").merged == 2
    bench.project.answer("merge", kind="conflict")
    assert [review.id for review in bench.project.reviews()] == [asked["kiosk"].id]
    assert bench.run(agent=AGENT.replace("BBB222,kiosk", "BBB222,till")).reviews == 0
    assert bench.groups() == {"new/w1 old/v1", "new/w2 old/v2", "agent/c books/k", "agent/a books/s", "agent/b"}


def test_an_answer_that_fits_nothing_changes_nothing(bench, asked):
    wrong = [
        ("merge", (), {}, "Name the reviews"),
        ("merge", (asked["oak"].id, 99), {}, "99 is not open"),
        ("merge", (), {"kind": "refsued"}, "refused"),
        ("merge", (), {"kind": "truncated"}, "No such review"),
        ("maybe", (asked["oak"].id,), {}, "merge, apart and ignore"),
    ]
    with bench.project as project:
        for answer, ids, selection, message in wrong:
            with pytest.raises(UsageError, match=message):
                project.answer(answer, *ids, **selection)
        assert project.export("jobs").height == 1


def test_an_ignored_strong_value_joins_nothing_from_then_on(bench):
    bench.run(agent="key,asset_tag,serial | a,T-1,SYS001 | b,T-2,SYS001")
    bench.project.answer("ignore", rule="serial")
    assert bench.run(books="key,serial | k,sys001", scan="key,serial | s,SYS001").reviews == 0
    assert len(bench.groups()) == 4


def test_ignoring_a_value_reads_only_the_records_in_its_reach(bench):
    bench.run(agent="key,asset_tag,serial | a,T-1,SYS001 | b,T-2,SYS001 | c,T-3,CCC333")
    job = bench.project.answer("ignore", rule="serial").job
    steps = bench.project.jobs.show(job).steps
    assert steps.filter(step="begin")["rows"].item() == 0
    assert bench.run().reviews == 0
    assert bench.project.verify() == []


def test_a_value_that_is_ignored_under_a_rule_for_some_sources_lets_go_of_all_its_holders(bench):
    bench.settings = '[identity.assets]\nweak = [{ fields = "hostname", sources = ["agent", "books"] }]'
    bench.run(agent="key,serial,hostname | a,AAA111,kiosk", books="key,serial,hostname | s,,kiosk")
    assert bench.groups() == {"agent/a books/s"}
    bench.run(agent="key,serial,hostname | a,AAA111,kiosk | b,BBB222,kiosk", guests="key,hostname | g,kiosk")
    bench.project.answer("ignore", rule="hostname")
    assert bench.groups() == {"agent/a", "agent/b", "books/s", "guests/g"}
    assert bench.run().reviews == 0
    assert bench.project.verify() == []
