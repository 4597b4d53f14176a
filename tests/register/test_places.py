"""A place is built from the top down."""

LEVELS = ("site", "building", "floor", "room")


def places(bench):
    """For each asset, its levels as text, with a star on those that have no id."""
    return [
        " ".join(asset[level] + "*" * (asset[f"{level}_id"] is None) for level in LEVELS if asset[level])
        for asset in bench.project.export("assets").sort("serial").iter_rows(named=True)
    ]


def test_a_level_is_found_within_its_parent_as_far_as_the_first_blank(bench):
    bench.run(
        desk="""key,serial,site,building,floor,room
            1,FX41,Ghent,Mill,2,Lab
            2,FX42,GHENT, mill,2,lab
            3,FX43,Lyon,Mill,2,Lab
            4,FX44,Ghent,,2,Lab
            5,FX45,,Mill,,""",
        scan="key,serial,site,room | 6,FX46,Ghent,Store",
    )
    assert places(bench) == ["Ghent Mill 2 Lab"] * 2 + ["Lyon Mill 2 Lab", "Ghent 2* Lab*", "Mill*", "Ghent Store"]
    assert bench.project.export("assets")["room_id"].to_list() == [1, 1, 2, None, None, 3]


def test_a_lower_source_extends_a_place_only_where_it_agrees(bench):
    bench.run(
        desk="key,serial,site,building | 1,FX41,Ghent,Mill | 2,FX42,Ghent,Mill | 3,FX43,Ghent, | 4,FX44,Ghent,Mill",
        scan="key,serial,site,building,floor | 1,FX41,ghent,MILL,2 | 2,FX42,Lyon,Mill,2 | 3,FX43,Ghent,Dock,1",
        wifi="key,serial,room | 4,FX44,Lab",
    )
    assert places(bench) == ["Ghent Mill 2", "Ghent Mill", "Ghent Dock 1", "Ghent Mill"]


def test_a_move_to_another_site_leaves_the_old_room_behind(bench):
    bench.options["moves"] = 'mode = "delta"'
    bench.run(moves="key,serial,site,room | 1,FX41,Ghent,Lab | 2,FX42,Ghent,Lab")
    bench.run(moves="key,serial,site,room | 1,FX41,Lyon, | 2,FX42,,")
    assert places(bench) == ["Lyon", "Ghent Lab"]


def test_rooms_can_be_fed_directly_and_a_default_fills_a_gap(bench):
    bench.settings = '[tables.assets.fields]\nsite = { default = "Depot" }'
    bench.options["plan"] = 'table = "rooms"'
    summary = bench.run(
        plan="site,room | Ghent,Lab | Lyon,Lab | ,Attic",
        desk="key,serial,site,room | 1,FX41,lyon,LAB | 2,FX42,,",
    )
    assert places(bench) == ["Lyon Lab", "Depot"]
    assert (summary.accepted, summary.exceptions) == (4, 1)
