"""A user's own query reads the views, and can do nothing else."""

import subprocess
import sys

import pytest
from workbench import Workbench

from stocktake.errors import UsageError


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    bench = Workbench(tmp_path_factory.mktemp("sql"))
    bench.run(agent="key,site,cost | a,Hull,10.25 | b,Hull,20 | c,Bath,5")
    with bench.project as opened:
        yield opened


def test_a_query_joins_the_views_that_export_has(project):
    query = """
        with listed as (select asset_id as id from records where key <> 'c')
        select sites.site, sum(cost) from assets join listed using (id) join sites on sites.id = site_id group by 1;
    """
    assert project.sql(query).rows() == [("Hull", 30.25)]


def test_an_export_takes_a_filter_and_columns(project):
    rows = project.export("assets", where="site = 'Hull' -- the north", columns=["cost", "id"]).rows()
    assert rows == [(10.25, 1), (20, 2)]


@pytest.mark.parametrize(
    "query",
    [
        "",
        "delete from assets",
        "select 1; drop table jobs",
        "create table mine as select 1",
        "set enable_external_access = true",
        "copy assets to '{folder}/out.csv'",
        "attach '{folder}/out.db'",
        "select * from read_csv('{folder}/agent.csv')",
        "select * from '{folder}/agent.csv'",
        "select * from glob('{folder}/*')",
    ],
)
def test_a_query_neither_writes_nor_reads_files(project, query):
    with pytest.raises(UsageError):
        project.sql(query.format(folder=project.path.parent))
    assert not list(project.path.parent.glob("out.*"))


@pytest.mark.parametrize(
    "where", ["true); delete from jobs; select (1", "exists (from read_text('{folder}/agent.csv'))"]
)
def test_a_filter_can_do_no_more_than_a_query(project, where):
    with pytest.raises(UsageError):
        project.export("assets", where=where.format(folder=project.path.parent))
    with pytest.raises(UsageError):
        project.report("overlap", where=where.format(folder=project.path.parent))
    assert project.export("jobs").height == 1


def test_a_select_cannot_change_the_databases_settings(bench):
    # In a process of its own, because DuckDB can abort when it is left with a log that it may not write.
    bench.write_project_file()
    query = "select * from enable_logging(storage = 'file', storage_path = 'out.csv')"
    command = [sys.executable, "-c", "from stocktake.cli import main; main()", "sql", query]
    assert subprocess.run(command, cwd=bench.folder, capture_output=True, check=False).returncode == 2
