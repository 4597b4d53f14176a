"""What one delivery joins, and what its vetoes keep apart."""

import polars as pl

NIC = "3c:52:82:0a:0b:"


def asked(bench):
    return sorted(bench.project.export("reviews").select("kind", "rule", "value").rows())


def test_each_rule_joins_in_any_spelling_and_the_value_is_stored_as_given(bench):
    bench.run(
        desk=f"""key,instance_id,asset_tag,serial,uuid,mac,hostname
            1,i-0AB7,,,,,
            2,,000730,,,,
            3,,, 5cg7kq2 ,,,
            4,,,VMware-7c 1e 9a 52 3b 0d 4f 68-9a 21 5d 0c 7e 4b 8f 13,,,
            5,,,,,{NIC}01 {NIC}02,
            6,,,,,,KILN$""",
        scan="""key,instance_id,asset_tag,serial,uuid,mac,hostname
            1,I-0ab7,,,,,
            2,,730,,,,
            3,,,5CG7KQ2,,,
            4,,,,529a1e7c-0d3b-684f-9a21-5d0c7e4b8f13,,
            5,,,,,3C52.820A.0B02,
            6,,,,,,kiln.works.example""",
    )
    assert bench.groups() == {f"desk/{key} scan/{key}" for key in "123456"}
    assert bench.values("scan/2", "asset_tag") == "000730"
    assert asked(bench) == []


def test_a_useless_identifier_neither_joins_nor_vetoes(bench):
    bench.settings = '[placeholders.serial]\nadd = ["see box"]'
    bench.run(
        desk="key,serial,hostname | 1,Default string,192.0.2.9 | 2,See Box,kiln | 3,3.58E+14,loom | 4,3.59E+14,",
        scan="key,serial,hostname | 1,Default string,192.0.2.9 | 2,FX42,kiln | 3,FX43,loom | 4,3.59E+14,",
    )
    assert bench.groups() == {"desk/1", "scan/1", "desk/2 scan/2", "desk/3 scan/3", "desk/4", "scan/4"}
    serials = dict(bench.project.export("assets").select("id", "serial").rows())
    assert [serials[number] for number in (1, 2, 3)] == [None, "FX42", "FX43"]


def test_strong_values_that_differ_veto_a_join(bench):
    bench.run(
        desk="""key,asset_tag,serial,hostname
            higher,T1,FX41,
            weak,,FX42,kiln
            lower-and-name,T3,FX44,loom
            lower-only,T4,FX46,forge""",
        scan="""key,asset_tag,serial,hostname
            higher,T2,FX41,
            weak,,FX43,kiln
            lower-and-name,T3,FX45,press
            lower-only,T4,FX47,forge.works.example""",
    )
    apart = {f"{source}/{key}" for source in ("desk", "scan") for key in ("higher", "weak", "lower-and-name")}
    assert bench.groups() == apart | {"desk/lower-only scan/lower-only"}
    assert asked(bench) == [
        ("ambiguous", "asset_tag", "T3"),
        ("ambiguous", "serial", "FX41"),
        ("conflict", "serial", "fx46 / fx47"),
        ("refused", "hostname", "kiln"),
    ]


def test_a_short_name_joins_neither_of_two_domains(bench):
    bench.run(
        desk="key,hostname | 1,kiln.north.example | 2,loom.north.example",
        scan="key,hostname | 1,kiln.south.example | 2,loom.north.example | 3,loom.south.example",
        wifi="key,hostname | 1,kiln",
    )
    assert bench.groups() == {"desk/1", "scan/1", "wifi/1", "desk/2 scan/2", "scan/3"}


def test_a_source_tells_its_own_records_apart_unless_they_are_twins(bench):
    bench.run(
        agent=f"""key,seen,asset_tag,serial,mac,hostname
            twin1,2024-05-01,,FX41,{NIC}01,kiln
            twin2,2024-05-01,,FX41,{NIC}01,kiln-new
            clone1,2024-05-01,,FX42,{NIC}02,loom
            clone2,2024-05-01,,FX42,{NIC}03,loom
            namesake1,2024-05-01,,,,forge
            namesake2,2024-05-01,,,,forge
            retagged1,2024-05-01,T1,FX43,,press
            retagged2,2024-05-01,T1,FX44,,press
            refitted1,2024-01-01,,FX45,{NIC}04,lathe
            refitted2,2024-05-01,,FX45,{NIC}05,lathe
            other1,2024-01-01,,FX46,{NIC}06,drill
            other2,2024-05-01,,FX46,{NIC}07,anvil"""
    )
    joined = {group for group in bench.groups() if " " in group}
    assert joined == {"agent/twin1 agent/twin2", "agent/refitted1 agent/refitted2"}


def test_row_per_adapter_and_distinct_overrule_what_a_source_seems_to_say(bench):
    bench.options = {"ports": "row_per_adapter = true", "stock": "distinct = true"}
    bench.run(
        ports=f"key,mac,hostname | 1,{NIC}01,kiln | 2,{NIC}02,kiln",
        stock="key,serial,hostname | 1,FX41,loom | 2,FX41,loom",
    )
    assert bench.groups() == {"ports/1 ports/2", "stock/1", "stock/2"}
    assert bench.values("ports/1", "mac") == [f"{NIC}01", f"{NIC}02"]


def test_a_chain_joins_unless_it_would_end_in_a_veto(bench):
    bench.run(
        desk=f"key,asset_tag,serial,mac | good,T1,FX41, | bad,,FX42,{NIC}02",
        agent=f"key,serial,mac | good,FX41,{NIC}01 | bad,FX43,{NIC}03",
        scan=f"key,mac,hostname | good,{NIC}01,kiln | bad,{NIC}02 {NIC}03,",
        dns="key,hostname | good,kiln",
    )
    assert bench.groups() == {"agent/good desk/good dns/good scan/good", "desk/bad", "agent/bad", "scan/bad"}


def test_a_shared_dock_joins_nothing_and_a_later_step_still_places_its_record(bench):
    bench.run(
        agent=f"key,serial,mac,hostname | 1,FX41,{NIC}01,kiln | 2,FX42,{NIC}01,loom",
        scan=f"key,mac,hostname | 1,{NIC}01,loom",
    )
    assert bench.groups() == {"agent/1", "agent/2 scan/1"}


def test_a_value_on_many_records_joins_none_and_opens_one_review(bench):
    rows = "\n".join(f"{number},IMAGE-7,pc{number}" for number in range(5_000))
    summary = bench.run(agent=f"key,serial,hostname\n{rows}", desk="key,serial | 1,IMAGE-7")
    assert (summary.inserted, summary.reviews) == (5_001, 1)


def test_a_cut_windows_name_is_asked_about_and_not_joined(bench):
    bench.run(
        domain="key,hostname | 1,RECEPTION-NORTH$ | 2,RECEPTION-EAST",
        scan="key,hostname | 1,reception-north-2 | 2,reception-east-2",
    )
    assert len(bench.groups()) == 4
    assert [kind for kind, *_ in asked(bench)] == ["truncated"]


def test_a_composite_rule_needs_all_its_parts(bench):
    bench.settings = '[identity.assets]\nstrong = [["manufacturer", "serial"]]\nweak = []'
    bench.run(
        desk="key,manufacturer,serial | 1,Dell Inc.,FX41 | 2,Acer,FX42 | 3,,FX43 | 4,Acer,N/A",
        scan="key,manufacturer,serial | 1,DELL,fx41 | 2,Canon,FX42 | 3,,FX43 | 4,Acer,N/A",
    )
    assert {group for group in bench.groups() if " " in group} == {"desk/1 scan/1"}


def test_a_rule_may_be_limited_to_sources_or_to_a_kind_on_one_side(bench):
    bench.settings = """
        [identity.assets]
        weak = [{ fields = "hostname", sources = ["desk", "scan"] }, { fields = "ip", one_side = { kind = "Printer" } }]
    """
    bench.run(
        desk="key,hostname,ip,kind | 1,kiln,, | 2,,192.0.2.2,printer | 3,,192.0.2.3,Laptop",
        scan="key,hostname,ip | 1,kiln, | 2,,192.0.2.2 | 3,,192.0.2.3",
        guests="key,hostname | 1,kiln",
    )
    assert bench.groups() == {"desk/1 scan/1", "guests/1", "desk/2 scan/2", "desk/3", "scan/3"}


def test_records_match_only_within_their_catalog(bench):
    bench.options = dict.fromkeys(("lab", "bench"), 'catalog = "test"')
    summary = bench.run(**dict.fromkeys(("desk", "lab", "bench"), "key,serial,hostname | 1,FX41,kiln"))
    assert (bench.groups(), summary.reviews) == ({"desk/1", "bench/1 lab/1"}, 0)


def test_two_tools_own_keys_in_instance_id_are_warned_about(bench):
    summary = bench.run(
        desk="key,instance_id,serial | 1,d1,FX41 | 2,d2,FX42 | 3,d3,FX43",
        scan="key,instance_id,serial | 1,s1,FX41 | 2,s2,FX42 | 3,s3,FX43",
    )
    assert summary.inserted == 6
    assert pl.DataFrame(summary.warning_kinds).select("field", "value").rows() == [
        ("instance_id", "3 of 3 matches with desk")
    ]
