"""Why an asset is as it is, and why two are not one."""

import pytest
from workbench import Workbench

from stocktake.errors import UsageError


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    bench = Workbench(tmp_path_factory.mktemp("explain"))
    bench.settings = """
        [trust.assets]
        os = { prefer = ["agent"] }
        cost = { authority = "books" }
        [tables.assets.fields]
        kind = { default = "Computer" }
    """
    bench.options["agent"] = "observes = true"
    bench.run(
        books="key,asset_tag,serial,os,status,cost | oak,T-1,OAK111,Linux,In use, | elm,T-2,ELM222,,,",
        agent="""key,seen,serial,uuid,mac,hostname,os,os_version,status,cost,ip
        oak,2024-03-01,oak111,not-a-uuid,3c:52:82:00:00:01,oak,Debian,11,Stock,5,10.0.0.1
        elm,2024-03-01,ELM222,,,elm,,,,,
        old,2023-01-01,FIR333,,,fir,,9,,,
        yew,2024-03-01,YEW444,,,elm,,,,,
        long,2024-03-01,,,,reception-desk-north,,,,,""",
        scan="""key,seen,serial,mac,hostname,os_version,ip
        oak,2024-03-01,Default string,3C-52-82-00-00-01,10.0.0.2,,10.0.0.2
        fir,2024-03-01,FIR333,,,12,
        ash,2024-03-01,,,ash,,
        cut,2024-03-01,,,reception-desk-,,""",
    )
    bench.project.set("agent/oak", "os_version", "12", why="upgraded offline")
    bench.project.merge("scan/ash", "agent/yew")
    bench.project.split("books/elm")
    with bench.project as opened:
        yield opened


def test_each_join_names_its_rule_and_value(project):
    joins = project.explain("T-1").joins
    assert {
        (frozenset((record, joined)), rule, value.lower().replace("-", ":"))
        for record, joined, rule, value, _ in joins.rows()
    } == {
        (frozenset(("books/oak", "agent/oak")), "serial", "oak111"),
        (frozenset(("agent/oak", "scan/oak")), "mac", "3c:52:82:00:00:01"),
    }
    assert project.explain("scan/ash").joins["why"].to_list() == ["a person merged them"]


def test_each_ignored_identifier_has_its_reason(project):
    ignored = {value: why for _, _, value, why in project.explain("T-1").ignored.rows()}
    assert ignored.keys() == {"not-a-uuid", "Default string", "10.0.0.2"}
    assert "malformed" in ignored["not-a-uuid"]
    assert "placeholder" in ignored["Default string"]
    assert "IP address" in ignored["10.0.0.2"]


@pytest.mark.parametrize(
    ("ref", "field", "winners", "losers", "reason"),
    [
        ("T-1", "status", ["In use"], ["Stock"], "books ranks above agent"),
        ("T-1", "os", ["Debian"], ["Linux"], "agent is preferred"),
        ("T-1", "cost", [], ["5.00"], "books is the authority"),
        ("T-1", "os_version", ["12"], ["11"], "upgraded offline"),
        ("T-1", "kind", ["Computer"], [], "default"),
        ("FIR333", "os_version", ["12"], ["9"], "live before quiet"),
        ("FIR333", "presence", ["live"], ["quiet"], "best state"),
    ],
)
def test_a_field_has_its_winner_its_losers_and_the_reason(project, ref, field, winners, losers, reason):
    claims = project.explain(ref, field).fields
    assert claims.filter(wins=True)["value"].to_list() == winners
    assert claims.filter(wins=False)["value"].to_list() == losers
    assert reason in claims["why"][0]


def test_last_seen_is_explained_by_the_observation_that_gave_it(project):
    claims = project.explain("FIR333", "last_seen").fields.filter(wins=True)
    assert claims.select("field", "record").rows() == [("last_seen", "scan/fir")]


@pytest.mark.parametrize(
    ("one", "other", "reason"),
    [
        ("T-1", "FIR333", "share no identifier"),
        ("scan/cut", "agent/long", "review"),
        ("agent/elm", "agent/yew", "differ in serial"),
        ("agent/elm", "books/elm", "a person keeps them apart"),
    ],
)
def test_two_assets_are_told_apart_with_the_reason(project, one, other, reason):
    comparison = project.compare(one, other)
    assert not comparison.same
    assert reason in " ".join(comparison.reasons)


def test_two_refs_of_one_asset_are_said_to_be_one(project):
    assert project.compare("T-1", "scan/oak").same


def test_a_misspelt_field_gets_a_suggestion(project):
    with pytest.raises(UsageError, match="status"):
        project.explain("T-1", "stauts")
