"""Pinned values win over every source, until they are lifted or expire."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from workbench import Workbench

import stocktake.jobs.site
from stocktake.errors import UsageError


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    """Each test has assets of its own."""
    bench = Workbench(tmp_path_factory.mktemp("pins"))
    bench.settings = """
        [trust.assets]
        cost = { authority = "books" }
        [tables.assets.fields]
        kind = { default = "Computer" }
        os = { max_length = 6 }
    """
    bench.run(
        books="key,cost | b,900",
        agent="key,os,ip | typed,,10.0.0.1 | lent,Debian, | twice,Debian, | older,, | younger,,",
        mdm="""key,owner_email,owner_first_name,owner_last_name
            ines,ines@firm.example,Ines,Prado | olu,olu@firm.example,Olu,Bankole""",
        dc="key,site,room,rack | a,Hull,R1,K1 | b,Hull,R2,K2",
        shop="key,manufacturer,model,part_number | slab,Acme,Slab,P-1 | tower,Acme,Tower,P-2",
    )
    return bench


def test_a_pin_beats_the_authority_until_it_is_lifted(estate):
    estate.project.set("books/b", "cost", "750.25")
    estate.run(books="key,cost | b,950")
    assert estate.values("books/b", "cost") == Decimal("750.25")
    estate.project.unset("books/b", "cost")
    assert estate.values("books/b", "cost") == 950


def test_a_pin_takes_the_type_of_its_field_or_is_empty_despite_a_default(estate):
    pins = {"kind": None, "ip": ["10.0.0.8", "10.0.0.9"], "retired_on": date(2031, 2, 3)}
    for field, value in pins.items():
        estate.project.set("agent/typed", field, value)
    assert estate.values("agent/typed", *pins) == tuple(pins.values())


def test_a_pin_ends_at_its_expiry_though_no_source_has_changed(estate, monkeypatch):
    class NextWeek(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(days=7)

    estate.project.set("agent/lent", "os", "Fedora", until="2d")
    monkeypatch.setattr(stocktake.jobs.site, "datetime", NextWeek)
    assert estate.run().changes == 1
    shown = estate.project.show("agent/lent")
    assert (shown.values["os"], shown.decisions.height) == ("Debian", 0)


def test_a_field_has_one_pin_even_after_one_in_between_is_rolled_back(estate):
    with estate.project as project:
        jobs = [project.set("agent/twice", "os", name).job for name in ("Fedora", "Alpine", "Ubuntu")]
        project.rollback(jobs[1])
        assert project.export("decisions", where="value in ('Fedora', 'Alpine', 'Ubuntu') and expires_at is null")[
            "value"
        ].to_list() == ["Ubuntu"]


def test_a_pin_follows_its_asset_through_a_merge_and_a_split(estate):
    estate.project.set("agent/younger", "status", "Lost")
    estate.project.merge("agent/older", "agent/younger")
    assert estate.values("agent/older", "status") == "Lost"
    estate.project.split("agent/younger")
    assert (estate.values("agent/older", "status"), estate.values("agent/younger", "status")) == (None, "Lost")


def test_a_pinned_owner_is_the_whole_of_that_person(estate):
    person = ("contact_id", "owner_email", "owner_first_name", "owner_last_name")
    estate.project.set("mdm/ines", "owner_email", "OLU@firm.example")
    assert estate.values("mdm/ines", *person) == estate.values("mdm/olu", *person)
    estate.project.set("mdm/ines", "owner_email", None)
    assert estate.values("mdm/ines", *person) == (None,) * 4


def test_a_pinned_place_keeps_the_levels_above_and_drops_those_below(estate):
    estate.project.set("dc/a", "room", "R2")
    assert estate.values("dc/a", "site", "room_id", "rack_id") == ("Hull", estate.values("dc/b", "room_id"), None)


def test_a_pinned_model_leads_to_its_own_product(estate):
    estate.project.set("shop/slab", "model", "Tower")
    product = ("product_id", "manufacturer", "model", "part_number")
    assert estate.values("shop/slab", *product) == estate.values("shop/tower", *product)


def test_a_wrong_pin_is_refused_and_logs_no_job(estate):
    wrong = [
        ("stauts", "x", None, "status"),
        ("presence", "live", None, "cannot be set"),
        ("site_id", "1", None, "cannot be set"),
        ("cpu_count", "many", None, "many"),
        ("retired_on", "03/04/2031", None, "03/04/2031"),
        ("os", "Slackware", None, "max_length"),
        ("status", "x", "2001-01-01", "not in the future"),
        ("status", "x", "3 moons", "length of time"),
    ]
    with estate.project as project:
        jobs = project.export("jobs")
        for field, value, until, message in wrong:
            with pytest.raises(UsageError, match=message):
                project.set("dc/b", field, value, until=until)
        with pytest.raises(UsageError, match="no pin"):
            project.unset("dc/b", "os")
        assert project.export("jobs").equals(jobs)
