"""The manual describes the product as it is."""

import re
from pathlib import Path

import pytest

from stocktake import Project
from stocktake.cli import main
from stocktake.config.syntax import FieldSection, SourceSection, TableSection
from stocktake.demo import write_estate

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
MANUAL = "\n".join(PAGES.values())


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def test_every_command_and_setting_is_named():
    commands = [
        f"{name} {inner}".strip()
        for name, command in main.commands.items()
        for inner in getattr(command, "commands", [""])
    ]
    settings = [name for section in (SourceSection, TableSection, FieldSection) for name in section.model_fields]
    assert [name for name in [*commands, *settings] if not re.search(rf"[`.]{name}[` \]]", MANUAL)] == []


def test_every_view_is_listed_with_its_columns(bench):
    listed = dict(
        re.findall(r"^\| `(\w+)` \| (.*) \|$", PAGES[ROOT / "docs" / "reports.md"].split("## Views")[1], re.M)
    )
    with bench.project as project:
        assert {name: project.export(name).columns for name in listed} == {
            name: re.findall(r"`(\w+)`", columns) for name, columns in listed.items()
        }


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file if file else page).read_text("utf-8")
            headings = [title.lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", target, re.M)]
            assert not anchor or anchor in headings, (page.name, file, anchor)


@pytest.mark.parametrize(
    "example", [block for block in blocks("toml") if block.startswith("[")], ids=lambda block: block.split()[0]
)
def test_every_example_of_a_project_file_is_valid(example, tmp_path, monkeypatch):
    for variable in re.findall(r"\$\{(\w+)\}", example):
        monkeypatch.setenv(variable, "x")
    if "[sources." not in example:
        example += "".join(f'[sources.{name}]\npath = "x"\nfields.serial = "x"\n' for name in ("sensor", "books"))
    (tmp_path / "stocktake.toml").write_text(
        example + '[store]\nurl = "postgresql:///x"' * ("[cluster]" in example), "utf-8"
    )
    assert Project(tmp_path).by_tenant()


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_estate(tmp_path / "demo")
    (example,) = blocks("python")
    exec(example, {})
    assert Project("demo").jobs.list()["kind"].to_list() == ["run", "set", "rollback"]
