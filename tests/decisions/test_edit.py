"""An exported sheet comes back edited, and only the edits become pins."""

import openpyxl
import pytest

from stocktake.errors import StocktakeError

AGENT = """key,asset_tag,serial,os_version,status,cost,purchased_on,ip,name,site
a,000742,45100000000000123,22.10,In use,1200.50,2024-03-04,10.0.0.2 10.0.0.1,=1+1,Hull
b,000743,BBB222,11,In use,80,2024-05-06,,-,Hull"""


def pins(bench):
    return set(bench.project.export("decisions").select("row_id", "field", "value").rows())


def exported(bench, name, *options):
    assert bench.command("export", "assets", "--output", bench.folder / name, *options).exit_code == 0
    return bench.folder / name


def test_what_a_spreadsheet_does_to_a_csv_file_is_no_edit(bench):
    bench.run(agent=AGENT)
    sheet = exported(bench, "out.csv", "--columns", "id,asset_tag,serial,os_version,status,cost,purchased_on,name")
    with pytest.raises(StocktakeError, match="nothing to pin"):
        bench.project.edit(sheet)
    sheet.write_text(
        "id;asset_tag;serial;os_version;status;cost;purchased_on;name;Remarks\r\n"
        "2;743;BBB222;11;;80;06/05/2024;'-;checked\r\n"
        "1;742;4,51E+16;22,1;Prêté;1200,5;04/03/2024;'=1+1;\r\n",
        encoding="cp1252",
    )
    assert bench.project.edit(sheet, date_order="dmy", dry_run=True).changes == 2
    bench.project.edit(sheet, date_order="dmy")
    assert pins(bench) == {(1, "status", "Prêté"), (2, "status", None)}


def test_a_stale_workbook_pins_its_edits_and_not_what_has_changed_since(bench):
    bench.run(agent=AGENT)
    book = openpyxl.load_workbook(sheet := exported(bench, "out.xlsx"))
    column = {cell.value: cell.column for cell in book.active[1]}
    book.active.cell(2, column["cost"], 999.99)
    book.active.cell(3, column["site"], "Bath")
    book.save(sheet)
    bench.run(agent=AGENT.replace("In use", "Lost"))
    assert "after job 1" in bench.project.edit(sheet, why="audit").notes[0]
    assert pins(bench) == {(1, "cost", "999.99"), (2, "site", "Bath")}
    assert bench.values(2, "status", "site") == ("Lost", "Bath")


def test_a_cell_that_is_edited_back_to_an_earlier_value_is_pinned(bench):
    bench.run(agent="key,status,os | a,In use,Debian | b,In use,Debian")
    bench.run(agent="key,status,os | a,Lost,Debian | b,In use,Debian")
    sheet = exported(bench, "out.csv")
    sheet.write_text(sheet.read_text().replace("Lost", "In use"))
    bench.project.edit(sheet)
    assert pins(bench) == {(1, "status", "In use")}


def test_an_export_of_another_table_pins_nothing_on_the_assets_with_the_same_ids(bench):
    bench.run(agent="key,site | a,York | b,Hull | c,Hull")
    bench.command("export", "sites", "--output", sheet := bench.folder / "sites.csv")
    sheet.write_text(sheet.read_text().replace("Hull", "Docks"))
    bench.command("edit", sheet)
    assert bench.project.export("decisions").filter(table="assets").is_empty()


def test_a_faulty_sheet_is_refused_whole_with_its_row(bench):
    bench.run(agent=AGENT)
    faults = {
        "id,cost\n1,5\n2,dear": 'row 3: "dear" in cost',
        "id,os\n1,BeOS\n,BeOS": "row 3: it has no id",
        "id,os\n1,BeOS\n9,BeOS": "row 3: assets never had the id 9",
        "id,os\n1,BeOS\n1,Plan 9": "same id",
        "serial,os\nBBB222,BeOS": '"id"',
        "id,remarks\n1,fine": "no column",
        "id,os\n": "nothing to pin",
    }
    sheet = bench.folder / "edited.csv"
    with bench.project as project:
        with pytest.raises(StocktakeError, match=r"edited\.csv"):
            project.edit(sheet)
        for text, message in faults.items():
            sheet.write_text(text)
            with pytest.raises(StocktakeError, match=message):
                project.edit(sheet)
        assert project.export("jobs").height == 1
