"""A seeded history of many small, dense and dirty estates, which share no identifier."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from random import Random

from properties import values
from properties.naive import GONE, LIVE, QUIET, Rules
from properties.naive_register import Facts

QUIET_AFTER = timedelta(days=30)


@dataclass(frozen=True)
class Feed:
    name: str
    identifiers: tuple[str, ...]
    topics: tuple[str, ...]
    dated: bool = True
    delta: bool = False


FEEDS = (
    Feed("ledger", ("asset_tag", "serial", "hostname"), ("cost", "status", "product", "owner", "place"), dated=False),
    Feed("agent", ("asset_tag", "serial", "uuid", "mac", "hostname"), ("os", "ip", "product", "owner"), delta=True),
    Feed("cloud", ("instance_id", "uuid", "mac", "hostname"), ("os", "ip", "status", "cost", "place")),
    Feed("scan", values.IDENTIFIERS, ("os", "ip", "status", "product", "place")),
    Feed("people", (), ("person",), dated=False),
)


@dataclass
class Row:
    feed: Feed
    estate: int
    machine: int
    seen: date
    cells: dict[str, str] = field(default_factory=dict)
    cleaned: dict[str, tuple[str, ...]] = field(default_factory=dict)
    listed: bool = True
    reports: bool = True
    sent: dict[str, str] | None = None


class History:
    def __init__(self, seed: int, estates: int) -> None:
        self.random, self.estates, self.today = Random(seed), estates, date(2024, 1, 1)
        self.rules = Rules(per_adapter={2}, distinct={0})
        self._heard = dict.fromkeys(range(len(FEEDS)), self.today)
        self.rows: dict[tuple[int, str], Row] = {}
        for estate in range(estates):
            for _ in range(self.random.randint(4, 14)):
                row = self._add(estate)
                if self.random.random() < 0.25:
                    row.seen, row.reports = row.seen - timedelta(days=self.random.choice([5, 25, 45])), False

    def _add(self, estate: int) -> Row:
        rank = self.random.randrange(len(FEEDS))
        row = Row(FEEDS[rank], estate, self.random.randrange(values.POOL), self._heard[rank])
        # A new key may sort before the old ones, so that key order and age disagree.
        self.rows[rank, f"e{estate}-{self.random.randrange(10)}{len(self.rows)}"] = row
        for name in row.feed.identifiers:
            self._identify(row, name)
        for topic in row.feed.topics:
            row.cells |= values.details(self.random, topic, estate)
        return row

    def _identify(self, row: Row, name: str) -> None:
        random = self.random
        machine = row.machine if random.random() < 0.75 else random.randrange(values.POOL)
        known = random.random() < (0.75 if name in ("mac", "hostname") else 0.45)
        earlier = row.cleaned.get(name, ())
        row.cleaned[name] = values.identifier(random, name, row.estate, machine) if known else ()
        self._spell(row, name)
        # In a delta neither a blank nor junk takes back a value that was delivered.
        if row.feed.delta and not row.cleaned[name]:
            row.cleaned[name] = earlier

    def _spell(self, row: Row, name: str) -> None:
        text = "; ".join(values.spelled(self.random, name, value) for value in row.cleaned[name])
        junk = self.random.random() < 0.2 or (row.feed.delta and name in row.cells)
        row.cells[name] = text or (self.random.choice(values.JUNK[name]) if junk else "")

    def next_day(self, share: float, stalled: str | None = None) -> None:
        """Days go by, and about this share of the records changes in more than its time.

        The `stalled` source hears from nothing, so that in the end it is quiet as a whole.
        """
        self.today += timedelta(days=self.random.choice([1, 12, 20]))
        for rank, feed in enumerate(FEEDS):
            self._heard[rank] = self._heard[rank] if feed.name == stalled else self.today
        rows = list(self.rows.values())
        for row in self.random.sample(rows, round(share * len(rows))):
            self._change(row)
        for row in self.rows.values():
            if row.listed and row.reports and row.feed.name != stalled and self.random.random() < 0.8:
                row.seen = max(row.seen, self.today - timedelta(days=self.random.randrange(3)))

    def _change(self, row: Row) -> None:
        random, feed = self.random, row.feed
        change = random.choices(["list", "report", "add", "swap", "identify", "spell", "detail"], [4, 1, 2, 1, 4, 1, 5])
        match change[0] if row.listed else "list":
            case "list" if not feed.delta:
                row.listed = not row.listed
            case "list" | "report":
                row.reports = not row.reports
            case "add":
                self._add(row.estate)
            case "swap":
                row.machine = random.randrange(values.POOL)
                for name in feed.identifiers:
                    self._identify(row, name)
            case "identify" if feed.identifiers:
                self._identify(row, random.choice(feed.identifiers))
            case "spell" if feed.identifiers:
                self._spell(row, random.choice(feed.identifiers))
            case _:
                row.cells |= values.details(random, random.choice(feed.topics), row.estate)

    def facts(self) -> Facts:
        """What the matcher should make of each record of an asset."""
        facts = {}
        for rank, feed in enumerate(FEEDS):
            rows = {key: row for key, row in self.rows.items() if key[0] == rank and feed.identifiers}
            newest = max((row.seen for row in rows.values() if row.listed), default=self.today)
            for key, row in rows.items():
                state = GONE if not row.listed else QUIET if feed.dated and newest - row.seen > QUIET_AFTER else LIVE
                names = row.cleaned["hostname"]
                cleaned = {name: found for name, found in row.cleaned.items() if name != "hostname"}
                cleaned |= {"full": [n for n in names if "." in n], "short": [n.split(".")[0] for n in names]}
                facts[key] = state, {name: frozenset(found) for name, found in cleaned.items()}
        return facts

    def listing(self, feed: Feed) -> Iterator[dict[str, str]]:
        for (_, key), row in self.rows.items():
            if row.feed is feed and row.listed:
                line = {"key": key, "seen": str(row.seen), **row.cells}
                if not feed.delta or line != row.sent:
                    yield line
                elif self.random.random() < 0.1:
                    yield line | {"seen": str(row.seen - timedelta(days=1)), "os": "Overtaken"}
                row.sent = line
