"""Products and contacts: found by their unique field first, and by their composite key second."""

import polars as pl

PRODUCT = "key,serial,part_number,manufacturer,model"
OWNER = "key,serial,owner_email,owner_first_name,owner_last_name,organization"


def rows(bench, table, *fields):
    return bench.project.export(table).select(fields).rows()


def test_a_product_is_found_by_part_number_and_then_by_make_and_model(bench):
    bench.run(desk=f"{PRODUCT} | 1,FX41,P-1,Acer,Swift 3 | 2,FX42,,Canon,MF455")
    summary = bench.run(
        scan=f"""{PRODUCT}
            3,FX43,p-1,Acer,Swift Three
            4,FX44,,ACER INC., swift 3
            5,FX45,P-2,Acer,Swift 3
            6,FX46,P-3,canon,mf455
            7,FX47,,,Swift 3"""
    )
    assert rows(bench, "products", "part_number", "manufacturer", "model") == [
        ("P-1", "Acer", "Swift 3"),
        ("P-3", "Canon", "MF455"),
        ("P-2", "Acer", "Swift 3"),
    ]
    assert [number for (number,) in rows(bench, "assets", "product_id")] == [1, 2, 1, 1, 3, 2, None]
    assert pl.DataFrame(summary.warning_kinds).select("kind", "level", "row").rows() == [("partial", 4, 6)]


def test_a_reference_comes_whole_from_one_record_and_a_complete_key_beats_a_partial_one(bench):
    bench.run(
        desk=f"{PRODUCT} | 1,FX41,,Acer, | 2,FX42,,Acer, | 3,FX43,,Acer,Swift 3",
        scan=f"{PRODUCT} | 1,FX41,,Canon,MF455 | 2,FX42,,,Latitude | 3,FX43,P-9,Dell,XPS",
    )
    assert rows(bench, "assets", "part_number", "manufacturer", "model") == [
        (None, "Canon", "MF455"),
        (None, "Acer", None),
        (None, "Acer", "Swift 3"),
    ]


def test_a_partial_key_keeps_the_link_and_a_blank_one_withdraws_it(bench):
    bench.run(desk=f"{OWNER} | 1,FX41,,Ida,Berg,Works | 2,FX42,,Ida,Berg,Works | 3,FX43,,Ida,Berg,Works")
    summary = bench.run(desk=f"{OWNER} | 1,FX41,,,Noor,Works | 2,FX42,,,, | 3,FX43,,Ida,Berg,Labs")
    assert summary.warnings == 1
    expected = [("Ida", "Berg", 1), (None, None, None), ("Ida", "Berg", 2)]
    assert rows(bench, "assets", "owner_first_name", "owner_last_name", "contact_id") == expected


def test_a_people_list_gathers_further_addresses_and_follows_a_change_of_name(bench):
    bench.options["staff"] = 'table = "contacts"'
    staff = "key,owner_email,other_emails,owner_last_name,left_on"
    bench.run(desk="key,serial,owner_email | 1,FX41,IDA@example.org | 2,FX42,ib@example.org")
    bench.run(staff=f"{staff} | e1,ida@example.org,ib@example.org;i@example.org,Berg,")
    assert rows(bench, "assets", "owner_last_name", "contact_id") == [("Berg", 1)] * 2
    bench.run(staff=f"{staff} | e1,ida.noor@example.org,ib@example.org,Noor,2024-06-30")
    assert (
        rows(bench, "assets", "owner_email", "owner_last_name", "contact_id")
        == [("ida.noor@example.org", "Noor", 1)] * 2
    )


def test_an_address_that_passes_to_a_new_employee_does_not_merge_two_people(bench):
    bench.options["staff"] = 'table = "contacts"'
    staff = "key,employee_id,owner_email,owner_first_name"
    bench.run(staff=f"{staff} | e1,E1,berg@example.org,Ida")
    bench.run(
        staff=f"{staff} | e1,E1,ida.berg@example.org,Ida | e2,E2,berg@example.org,Tom",
        desk="key,serial,owner_email | 1,FX41,ida.berg@example.org | 2,FX42,berg@example.org",
    )
    assert rows(bench, "contacts", "employee_id", "owner_first_name") == [("E1", "Ida"), ("E2", "Tom")]
    assert rows(bench, "assets", "owner_first_name") == [("Ida",), ("Tom",)]


def test_a_source_that_may_not_add_products_uses_them_once_they_exist(bench):
    bench.options = {"scan": "add_hardware = false", "catalogue": 'table = "products"'}
    summary = bench.run(scan=f"{PRODUCT} | 1,FX41,,Acer,Swift 3")
    assert (summary.warnings, rows(bench, "assets", "model", "product_id")) == (1, [("Swift 3", None)])
    bench.run(catalogue="part_number,manufacturer,model | P-1,Acer,SWIFT 3")
    assert rows(bench, "assets", "part_number", "model", "product_id") == [("P-1", "SWIFT 3", 1)]


def test_table_rules_stop_inserts_updates_and_logging(bench):
    bench.settings = """
        tables.products = { update = false, log_changes = false }
        tables.contacts = { insert = false }
    """
    columns = f"{PRODUCT},owner_email"
    bench.run(desk=f"{columns} | 1,FX41,P-1,Acer,Swift 3,ida@example.org")
    bench.run(desk=f"{columns} | 1,FX41,P-1,Acer,Swift 5,ida@example.org")
    assert rows(bench, "products", "model") == [("Swift 3",)]
    assert rows(bench, "assets", "owner_email", "contact_id") == [("ida@example.org", None)]
    assert rows(bench, "changes", "table", "action") == [("assets", "insert")]


def test_a_corrected_product_is_corrected_on_all_its_assets(bench):
    bench.run(desk=f"{PRODUCT} | 1,FX41,P-1,Acer,Swfit", scan="key,serial,part_number | 2,FX42,P-1")
    summary = bench.run(desk=f"{PRODUCT} | 1,FX41,P-1,Acer,Swift")
    assert (summary.updated, rows(bench, "assets", "model", "product_id")) == (2, [("Swift", 1)] * 2)


def test_a_product_that_nothing_uses_survives_an_unrelated_change_of_the_project_file(bench):
    bench.run(desk=f"{PRODUCT} | 1,FX41,P-1,Acer,Swift 3")
    bench.run(desk=f"{PRODUCT} | 1,FX41,P-2,Acer,Swift 5")
    bench.settings = '[tables.assets.fields]\nstatus = { default = "Spare" }'
    bench.project.consolidate()
    assert rows(bench, "products", "id", "part_number") == [(1, "P-1"), (2, "P-2")]


def test_a_delta_that_names_another_product_or_person_borrows_nothing_from_the_last(bench):
    bench.options["desk"] = 'mode = "delta"'
    columns = f"{PRODUCT},owner_email,owner_last_name"
    swift = "P-1,Acer,Swift 3,ida@example.org,Berg"
    bench.run(desk=f"{columns} | 1,FX41,{swift} | 2,FX42,{swift}")
    bench.run(desk=f"{columns} | 2,,,Dell,XPS,tom@example.org,")
    assert rows(bench, "assets", "part_number", "model", "owner_email", "owner_last_name") == [
        ("P-1", "Swift 3", "ida@example.org", "Berg"),
        (None, "XPS", "tom@example.org", None),
    ]
