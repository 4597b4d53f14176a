"""A project in a temporary folder, whose project file follows from the files that a test delivers."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from click.testing import CliRunner

from stocktake import Project
from stocktake.cli import main
from stocktake.config import load_setup
from stocktake.jobs.site import sites


class Workbench:
    """In a delivery, `key` is the source's key, `seen` its observed_at, and any other column the field of that name.

    Sources rank in the order of their first delivery.
    """

    def __init__(self, folder):
        self.folder = folder
        self.settings = ""
        """TOML that goes above the sources."""
        self.options = {}
        """For each source, more lines of its table."""
        self.mappings = defaultdict(dict)
        """For each source, fields whose TOML value is not simply their own column."""
        self._columns = {}

    def deliver(self, **files):
        """Writes each source's CSV file. Rows are parted by line ends or by " | "."""
        for source, text in files.items():
            rows = [row.strip() for row in text.strip().replace(" | ", "\n").splitlines()]
            self._columns.setdefault(source, rows[0].split(","))
            (self.folder / f"{source}.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")

    def write_project_file(self):
        lines = [self.settings]
        for source, columns in self._columns.items():
            lines += [f"[sources.{source}]", f'path = "{source}.csv"', *['key = "key"'] * ("key" in columns)]
            lines += [*['observed_at = "seen"'] * ("seen" in columns), self.options.get(source, "")]
            fields = {name: f'"{name}"' for name in columns if name.islower() and name not in ("key", "seen")}
            fields |= self.mappings[source]
            lines += [f"[sources.{source}.fields]", *(f"{name} = {value}" for name, value in fields.items() if value)]
        (self.folder / "stocktake.toml").write_text("\n".join(lines) + "\n", encoding="utf-8")

    @property
    def project(self):
        self.write_project_file()
        return Project(self.folder, who="tester")

    def run(self, **files):
        self.deliver(**files)
        summary = self.project.run()
        assert not summary.errors
        return summary

    def command(self, *words):
        """Calls the command line, and fails on a traceback."""
        self.write_project_file()
        return CliRunner().invoke(main, ["--project", str(self.folder), *map(str, words)], catch_exceptions=False)

    def ids(self):
        """The asset id of each `source/key`."""
        records = self.project.export("records").drop_nulls("asset_id")
        return {f"{source}/{key}": asset for source, key, asset in records.select("source", "key", "asset_id").rows()}

    def groups(self):
        """Each asset as its records, sorted and parted by spaces."""
        members = defaultdict(list)
        for record, asset in self.ids().items():
            members[asset].append(record)
        return {" ".join(sorted(records)) for records in members.values()}

    def values(self, ref, *fields):
        values = self.project.show(ref).values
        return tuple(values[name] for name in fields) if len(fields) > 1 else values[fields[0]]

    def site(self, tenant=None):
        """What the layers beneath the API work on."""
        self.write_project_file()
        file = self.folder / "stocktake.toml"
        return sites(file, load_setup(file))[tenant]

    @contextmanager
    def commits_held_up(self, tenant=None):
        """Takes the register's turn, so that jobs get as far as their first commit and wait there."""
        site = self.site(tenant)
        with site.opened() as store, site.register(store).store.rehearsal(True):
            yield

    @contextmanager
    def worker(self, **options):
        """A worker in a thread of this process."""
        worker = self.project.worker(**options)
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(worker.run)
            try:
                yield worker
            finally:
                worker.stop()
                running.result()
