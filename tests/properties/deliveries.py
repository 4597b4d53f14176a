"""A history as a project file and the files that its sources deliver."""

import csv
import json
from pathlib import Path
from random import Random

from properties import values
from properties.history import FEEDS, Feed, History

BLANKS = {
    ("ledger", "status"): "clear",
    ("ledger", "cost"): "keep",
    ("agent", "os"): "withdraw",
    ("cloud", "ip"): "clear",
    ("scan", "os"): "keep",
}
RULES = """
[trust.assets]
os = { prefer = ["scan"] }
ip = { prefer = "newest" }
status = { authority = "cloud" }
cost = { authority = "ledger" }

[tables.assets.fields]
status = { default = "In use" }
os = { max_length = 6 }
"""


def fields_of(feed: Feed) -> list[str]:
    return [*feed.identifiers, *(name for topic in feed.topics for name in values.details(Random(0), topic, 0))]


def project_file(history: History) -> str:
    lines = []
    for rank, feed in enumerate(FEEDS):
        settings = {
            "path": f"{feed.name}.csv",
            "key": "key",
            "table": "assets" if feed.identifiers else "contacts",
            "mode": "delta" if feed.delta else "snapshot",
            "where": "key <> 'furniture'",
            "row_per_adapter": rank in history.rules.per_adapter,
            "distinct": rank in history.rules.distinct,
            "add_hardware": feed.name != "agent",
        } | ({"observed_at": "seen"} if feed.dated else {})
        lines += [f"[sources.{feed.name}]", *(f"{name} = {json.dumps(value)}" for name, value in settings.items())]
        for name in fields_of(feed):
            blank = f', blank = "{BLANKS[feed.name, name]}"' if (feed.name, name) in BLANKS else ""
            lines.append(f'fields.{name} = {{ column = "{name}"{blank} }}')
    return "\n".join([*lines, RULES])


def deliver(history: History, folder: Path) -> dict[str, int]:
    """Writes today's files, and returns the number of rows in each."""
    counts = {}
    for feed in FEEDS:
        rows, path = list(history.listing(feed)), folder / f"{feed.name}.csv"
        sample = history.random.choice(rows)
        rows += [sample, sample | {"key": ""}, sample | {"key": "furniture"}]
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, ["key", "seen", *fields_of(feed)])
            writer.writeheader()
            writer.writerows(rows)
        counts[feed.name] = len(rows)
    return counts


def shuffle(folder: Path, random: Random) -> None:
    for path in sorted(folder.glob("*.csv")):
        header, *rows = path.read_text().splitlines(keepends=True)
        path.write_text("".join([header, *random.sample(rows, len(rows))]))
