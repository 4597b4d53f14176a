"""Renames and aliases: the organisation's own words, while the sources keep theirs."""

import pytest
from workbench import Workbench

from stocktake.errors import UsageError

PLACES = "key,site,room | lds,LDS1,R1 | hull,Hull,R1 | hul,HUL,R1 | york,York,R1 | yrk,YRK,R1"
PRODUCTS = """key,manufacturer,model
    slab,Acme,20XW004 | long,Dell Inc.,R650 | loud,DELL,R650 | h1,Hewlett-Packard,Z4 | h2,hp,Z4 | h3,H-P,Z4"""


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    """Each test has rows of its own."""
    bench = Workbench(tmp_path_factory.mktemp("names"))
    bench.run(
        agent="key,hostname,name | a,pc-0419,PC 419",
        dc=PLACES,
        shop=PRODUCTS,
        mdm="key,owner_first_name,owner_last_name,organization | a,Ines,Prado,Ops | b,Ines,Prado,OP",
    )
    with bench.project as project:
        project.rename("pc-0419", "Reception")
        project.rename("sites/LDS1", "Leeds")
        project.rename("products/20XW004", "Slab 14")
        project.alias("site", "hul", "Hull")
    bench.deliver(
        scan="key,hostname,name | s,pc-0419,Unknown host",
        dc=f"{PLACES} | old name,lds1,R1 | new name,Leeds,R1 | later,Hul,R1",
        shop=f"{PRODUCTS} | later,Acme,20XW004",
    )
    bench.project.run(full=True)
    return bench


def distinct(estate, records, *fields):
    return {estate.values(record, *fields) for record in records}


def test_a_renamed_asset_keeps_its_hostname_and_still_matches_by_it(estate):
    assert estate.values("scan/s", "name", "hostname") == ("Reception", "pc-0419")


def test_a_renamed_row_receives_what_sources_send_under_either_name(estate):
    [(site, _)] = distinct(estate, ["dc/lds", "dc/old name", "dc/new name"], "site", "room_id")
    [(model, _)] = distinct(estate, ["shop/slab", "shop/later"], "model", "product_id")
    assert (site, model) == ("Leeds", "Slab 14")
    assert estate.project.show("sites/LDS1").values["site"] == "Leeds"


def test_a_rename_to_another_rows_name_points_to_alias(estate):
    with pytest.raises(UsageError, match="alias"):
        estate.project.rename("sites/Hull", "york")


def test_common_spellings_of_manufacturers_are_folded_from_the_start(estate):
    [(manufacturer, _)] = distinct(estate, ["shop/long", "shop/loud"], "manufacturer", "product_id")
    assert manufacturer == "Dell"


def test_an_alias_folds_stored_and_later_sites_and_the_rooms_within_them(estate):
    [(site, _)] = distinct(estate, ["dc/hull", "dc/hul", "dc/later"], "site", "room_id")
    assert site == "Hull"
    assert estate.project.export("sites", where="site ilike 'hul%'").height == 1


def test_a_folded_spelling_still_finds_its_row(estate):
    assert estate.project.show("sites/HUL").values["site"] == "Hull"


def test_an_alias_of_an_organization_folds_its_people(estate):
    estate.project.alias("organization", "OP", "Ops")
    assert len(distinct(estate, ["mdm/a", "mdm/b"], "organization_id", "contact_id")) == 1


def test_an_alias_to_a_folded_spelling_does_not_rename_the_manufacturer(estate):
    estate.project.alias("manufacturer", "H-P", "Hewlett-Packard")
    assert distinct(estate, ["shop/h1", "shop/h2", "shop/h3"], "manufacturer") == {"HP"}


def test_revoking_an_alias_gives_the_row_back_with_its_id_and_its_name(estate):
    estate.project.rename("sites/YRK", "York Annex")
    before = estate.values("dc/yrk", "site", "site_id")
    estate.project.revoke(*estate.project.alias("site", "YRK", "York").decisions)
    assert estate.values("dc/yrk", "site", "site_id") == before
