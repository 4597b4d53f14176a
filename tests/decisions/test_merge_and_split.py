"""A person's merges and splits outlast reloads, and give ids back."""

import pytest
from workbench import Workbench

from stocktake.errors import UsageError

BOOKS = "key,serial,cost | board,OLD111,900 | parted,SAME11,700 | rejoined,SAME22, | whole,SAME33,"
AGENT = """key,serial,hostname,os,site
    board,NEW222,,Debian,Hull | parted,SAME11,oak,Debian,Bath | rejoined,SAME22,,, | whole,SAME33,,,
    a,AAA111,,, | b,BBB222,,, | c,CCC333,,, | d,DDD444,,, | e,EEE555,,, | f,FFF666,,, | g,,g,, | h,,h,,"""


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    """Each test has assets of its own."""
    bench = Workbench(tmp_path_factory.mktemp("merges"))
    bench.run(books=BOOKS, agent=AGENT)
    bench.before = bench.ids()
    with bench.project as project:
        project.merge("NEW222", "OLD111", why="new mainboard")
        project.split("agent/parted")
        project.split("agent/rejoined")
        project.merge("agent/rejoined", "books/rejoined")
    changed = AGENT.replace("NEW222", "NEW333").replace("Debian", "Fedora")
    bench.deliver(agent=changed, scan="key,serial,hostname | bridge,SAME11,oak")
    bench.project.run(full=True)
    return bench


def test_a_merge_overrides_a_veto_and_outlasts_a_reload(estate):
    shown = estate.project.show("agent/board")
    assert (shown.id, shown.values["cost"], shown.values["os"]) == (estate.before["books/board"], 900, "Fedora")
    assert shown.decisions.select("kind", "who", "why").rows() == [("merge", "tester", "new mainboard")]
    assert shown.reviews.is_empty()


def test_a_split_outlasts_a_reload_and_a_newcomer_that_fits_both_sides(estate):
    assert {"books/parted", "agent/parted scan/bridge"} <= estate.groups()
    assert estate.values("books/parted", "cost", "os") == (700, None)
    assert estate.values("agent/parted", "cost", "os") == (None, "Fedora")


def test_a_later_merge_overrides_a_split(estate):
    assert estate.project.show("agent/rejoined").id == estate.before["books/rejoined"]


def test_splits_give_back_the_ids_of_several_merges(estate):
    with estate.project as project:
        project.merge("agent/b", "agent/c")
        project.merge("agent/a", "agent/b")
        assert project.show("agent/c").id == estate.before["agent/a"]
        project.split("agent/a")
        project.split("agent/c")
        assert [project.show(f"agent/{key}").id for key in "abc"] == [estate.before[f"agent/{key}"] for key in "abc"]


def test_revoking_a_split_brings_back_the_merge_that_it_overrode(estate):
    with estate.project as project:
        project.merge("agent/g", "agent/h")
        project.revoke(*project.split("agent/h").decisions)
        assert project.show("agent/h").id == estate.before["agent/g"]


def test_revoking_the_first_of_two_merges_keeps_only_the_second(estate):
    with estate.project as project:
        first = project.merge("agent/d", "agent/e").decisions
        project.merge("agent/e", "agent/f")
        project.revoke(*first)
    assert {"agent/d", "agent/e agent/f"} <= estate.groups()


def test_what_cannot_be_merged_or_split_is_refused_with_the_way_out(estate):
    with estate.project as project:
        with pytest.raises(UsageError, match=r"(?s)Name one of them.*books/whole.*agent/whole"):
            project.split("SAME33")
        with pytest.raises(UsageError, match="only record"):
            project.split("books/parted")
        with pytest.raises(UsageError, match="alias"):
            project.merge("sites/Hull", "sites/Bath")
        with pytest.raises(UsageError, match="not in force"):
            project.revoke(99)
