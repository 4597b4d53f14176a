"""Whose word counts for each field."""

from datetime import UTC, datetime
from decimal import Decimal

from stocktake import Project

NIC = "3c:52:82:0a:0b:"


def column(bench, *fields):
    assets = bench.project.export("assets").sort("serial")
    return assets.select(fields).rows() if len(fields) > 1 else assets[fields[0]].to_list()


def test_the_ranking_decides_and_a_blank_lets_the_next_source_through(bench):
    bench.settings = """
        [trust.assets]
        os = { prefer = ["scan"] }
        name = { prefer = "newest" }
        [tables.assets.fields]
        status = { default = "In stock" }
    """
    bench.options["desk"] = 'null_values = ["tbc"]'
    bench.run(
        desk="key,seen,serial,os,name,status | 1,2024-05-01,FX41,desk,desk,desk | 2,2024-05-03,FX42,desk,desk,TBC",
        agent="""key,seen,serial,os,name,status
            1,2024-05-03,FX41,agent,agent,agent
            2,2024-05-02,FX42,agent,agent,agent""",
        scan="key,serial,os,name | 1,FX41,scan,scan | 2,FX42,, | 3,FX43,,",
    )
    assert column(bench, "os", "name", "status") == [
        ("scan", "agent", "desk"),
        ("desk", "desk", "agent"),
        (None, None, "In stock"),
    ]


def test_a_newer_observation_alone_changes_a_field_that_prefers_the_newest(bench):
    bench.settings = '[trust.assets]\nip = { prefer = "newest" }'
    bench.run(
        desk="key,seen,serial,ip | 1,2024-05-01,FX41,192.0.2.1", scan="key,seen,serial,ip | 1,2024-05-02,FX41,192.0.2.2"
    )
    assert column(bench, "ip") == [["192.0.2.2"]]
    bench.run(desk="key,seen,serial,ip | 1,2024-05-03,FX41,192.0.2.1")
    assert column(bench, "ip") == [["192.0.2.1"]]


def test_live_beats_quiet_beats_gone_and_a_set_is_the_union_of_the_best(bench):
    bench.run(
        desk=f"key,serial,os,mac | 1,FX41,desk,{NIC}01 | 2,FX42,desk, | 3,FX43,desk,{NIC}03",
        agent=f"""key,seen,serial,os,mac
            1,2024-01-01,FX41,agent,{NIC}11
            2,2024-01-01,FX42,agent,{NIC}12
            3,2024-05-01,FX43,agent,{NIC}13;3C52.820A.0B03""",
        scan=f"key,serial,os,mac | 1,FX41,scan,{NIC}21",
    )
    bench.run(desk=f"key,serial,os,mac | 3,FX43,desk,{NIC}03")
    assert column(bench, "presence", "os", "mac") == [
        ("live", "scan", [f"{NIC}21"]),
        ("quiet", "agent", [f"{NIC}12"]),
        ("live", "desk", [f"{NIC}03", f"{NIC}13"]),
    ]


def test_a_source_that_falls_silent_gives_way_even_where_nothing_else_changed(bench):
    bench.run(desk="key,seen,serial,os | 1,2024-01-01,FX41,desk", scan="key,serial,os | 1,FX41,scan")
    assert column(bench, "os") == ["desk"]
    bench.run(wifi="key,seen,serial | 1,2024-05-01,FX42")
    assert column(bench, "presence", "os") == [("live", "scan"), ("live", None)]


def test_presence_follows_the_sources_newest_observation_and_ignores_a_ledger(bench):
    bench.options["agent"] = 'quiet_after = "14d"\ntimezone = "Asia/Tokyo"'
    rows = """key,seen,serial
        1,2024-05-01 09:00,FX41
        2,2024-05-01 08:59,FX42
        3,2099-01-01 09:00,FX43
        4,{} 09:00,FX44"""
    bench.run(agent=rows.format("2024-05-02"), books="key,serial,cost | 2,FX42,10 | 5,FX45,10")
    assert column(bench, "presence") == ["live"] * 4 + ["unseen"]
    summary = bench.run(agent=rows.format("2024-05-15"))
    assert column(bench, "presence") == ["live", "quiet", "live", "live", "unseen"]
    assert (summary.updated, summary.changes) == (1, 1)
    assert column(bench, "last_seen")[3:] == [datetime(2024, 5, 15, tzinfo=UTC), None]


def test_an_authority_is_not_overruled_and_its_blank_leaves_the_field_as_it_is(bench):
    bench.settings = '[trust.assets]\nstatus = { authority = "books" }'
    desk = "key,serial,status | 1,FX41,{0} | 2,FX42,{0} | 3,FX43,{0} | 4,FX44,{0} | 5,FX45,{0}"
    bench.run(desk=desk.format("early"), books="key,serial,status | 1,FX41,booked | 2,FX42,booked | 3,FX43,booked")
    bench.run(desk=desk.format("late"), books="key,serial,status | 1,FX41,booked | 2,FX42, | 4,FX44,")
    expected = ["booked", "booked", "booked", "early", "late"]
    assert column(bench, "status") == expected


def test_each_blank_policy_does_what_it_says(bench):
    bench.mappings["desk"] = {
        "name": '{ column = "name", blank = "keep" }',
        "status": '{ column = "status", blank = "clear" }',
    }
    bench.run(
        desk="key,serial,os,name,status | 1,FX41,desk,desk,desk",
        scan="key,serial,os,name,status | 1,FX41,scan,scan,scan",
    )
    bench.run(desk="key,serial,os,name,status | 1,FX41,,,")
    assert column(bench, "os", "name", "status") == [("scan", "desk", None)]


def test_the_first_column_with_a_real_value_counts_and_a_set_takes_them_all(bench):
    bench.mappings["desk"] = {"serial": '["Chassis", "Board"]', "ip": '["Wired", "Wireless"]'}
    bench.run(
        desk="key,Chassis,Board,Wired,Wireless | 1,FX41,B1,192.0.2.1,192.0.2.2 | 2,Default string,FX42,127.0.0.1,"
    )
    assert column(bench, "serial", "ip") == [("FX41", ["192.0.2.1", "192.0.2.2"]), ("FX42", None)]


def test_an_amount_never_takes_the_currency_of_another_amount(bench):
    bench.run(
        books="key,serial,cost,currency | 1,FX41,100.10, | 2,FX42,,SEK | 3,FX43,€300,GBP | 4,FX44,400,CHF",
        desk="key,serial,cost,currency | 1,FX41,15000,JPY | 2,FX42,200,NOK | 4,FX44,1,USD",
    )
    assert column(bench, "cost", "currency") == [(Decimal("100.10"), None), (200, "NOK"), (300, "EUR"), (400, "CHF")]


def test_a_long_value_is_cut_with_a_warning_and_the_record_keeps_it_whole(bench):
    bench.settings = "[tables.assets.fields]\nos = { max_length = 6 }\nserial = { max_length = 4 }"
    summary = bench.run(desk="key,serial,os | 1,FX41-A,Débian 12 | 2,FX41-B,Fedora")
    assert (summary.warnings, column(bench, "os")) == (3, ["Débian", "Fedora"])
    bench.settings = ""
    bench.project.consolidate()
    assert column(bench, "os") == ["Débian 12", "Fedora"]


def test_reordering_the_sources_applies_to_what_is_stored(bench):
    bench.run(desk="key,serial,os | 1,FX41,desk", scan="key,serial,os | 1,FX41,scan")
    file = bench.folder / "stocktake.toml"
    desk, scan = file.read_text().split("[sources.scan]")
    file.write_text(f"[sources.scan]{scan}{desk}")
    project = Project(bench.folder)
    assert project.consolidate().changes == 1
    assert project.export("assets")["os"].to_list() == ["scan"]


def test_insert_only_assets_keep_their_values(bench):
    bench.settings = "[tables.assets]\nupdate = false"
    bench.run(desk="key,serial,os,site | 1,FX41,old,Ghent")
    bench.run(desk="key,serial,os,site | 1,FX41,new,Lyon | 2,FX42,new,Lyon")
    assert column(bench, "os", "site") == [("old", "Ghent"), ("new", "Lyon")]
