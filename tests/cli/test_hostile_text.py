"""Text from sources and people stays text, in every command and export."""

import csv
import io
import json

import openpyxl
import pytest
from workbench import Workbench

MARKUP = "[bold]{0}{x}%s'[/]"
TEXT = f"=HYPERLINK(1)\x1b[31m\x9b2J\x07{MARKUP}"
KEY = f"agent/{TEXT}"


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    bench = Workbench(tmp_path_factory.mktemp("hostile"))
    bench.run(
        books=f"key,asset_tag,name,os,cost | k,000742,{TEXT},@other,{TEXT}",
        agent=f"""key,asset_tag,serial,hostname,os,site
        {TEXT},000742,00451000000000000123,{TEXT},{TEXT},{TEXT}
        b,,BBB222,{TEXT},,""",
        scan=f"key,hostname | s,{TEXT}",
    )
    bench.project.set(KEY, "status", TEXT, why=TEXT)
    return bench


@pytest.mark.parametrize(
    "words",
    [
        ["show", KEY],
        ["show", f"sites/{TEXT}"],
        ["show", TEXT],
        ["show", f"nowhere{TEXT}"],
        ["explain", KEY],
        ["explain", KEY, "agent/b"],
        ["history", KEY],
        ["reviews"],
        ["decisions"],
        ["jobs", "list"],
        ["report", "disagreements"],
        ["report", "coverage", "scan"],
        ["sql", f'select name as "{TEXT}" from assets'],
        ["set", KEY, "cpu_count", TEXT],
        ["rollback", "last", "--dry-run"],
    ],
    ids=lambda words: words[0],
)
def test_the_terminal_is_sent_no_control_character_and_markup_is_shown_as_it_is(estate, words):
    output = estate.command(*words).output
    assert MARKUP in output
    assert not set(output) & set("\x1b\x9b\x07")


@pytest.mark.parametrize("words", [["export", "changes"], ["export", "decisions"], ["report", "disagreements"]])
def test_no_formula_comes_alive_in_a_csv_file(estate, words):
    cells = [cell for row in csv.reader(io.StringIO(estate.command(*words, "--format", "csv").stdout)) for cell in row]
    assert f"'{TEXT}" in cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)


def test_a_workbook_holds_no_formula_and_identifiers_keep_their_zeros(estate):
    estate.command("export", "assets", "--columns", "asset_tag,serial,name", "-o", estate.folder / "out.xlsx")
    tag, serial, name = openpyxl.load_workbook(estate.folder / "out.xlsx").active[2]
    assert (tag.value, serial.value) == ("000742", "00451000000000000123")
    assert (name.data_type, name.value[:13]) == ("s", "=HYPERLINK(1)")


def test_json_gives_the_text_back_exactly(estate):
    output = estate.command("show", KEY, "--json").stdout
    assert not set(output) & set("\x1b\x9b\x07")
    assert json.loads(output)["values"]["status"] == TEXT


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_an_untouched_export_of_it_comes_back_without_an_edit(estate, format):
    estate.command("export", "assets", "-o", sheet := estate.folder / f"back.{format}")
    assert "nothing to pin" in estate.command("edit", sheet).stderr


def test_an_argument_that_is_not_utf_8_is_a_wrong_call(estate):
    assert estate.command("show", "caf\udce9").exit_code == 2
