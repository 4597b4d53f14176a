"""What the naive matcher remembers between deliveries: ids, and people's merges and splits."""

from collections import defaultdict
from itertools import count, product

from properties.naive import Key, Record, Rules, match

Facts = dict[Key, tuple[int, dict[str, frozenset[str]]]]
"""Each record's state and cleaned identifiers."""


class NaiveRegister:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.facts: Facts = {}
        self.asset: dict[Key, int] = {}
        self.lost: dict[int, list[Key]] = {}  # The records of each merged id, its first holders first.
        self._ids, self._clock = count(1), count()
        self._since: dict[tuple[Key, int], int] = {}

    def members(self, asset: int) -> list[Key]:
        """The records of an asset, those that had its id first before the others."""
        keys = [key for key, its in self.asset.items() if its == asset]
        return sorted(keys, key=lambda key: (self._since[key, asset], key))

    def deliver(self, facts: Facts, former: dict[Key, int] | None = None) -> None:
        former = self.asset if former is None else former
        # Estates share nothing, and taking them one by one keeps the loops over pairs short.
        estates = defaultdict(list)
        for key, (state, values) in facts.items():
            before = self.facts.get(key, facts[key])[1]
            estates[key[1].split("-")[0]].append(Record(key, state, values, before, former.get(key)))
        groups, heirs = set(), {}
        for records in estates.values():
            its_groups, its_heirs = match(records, self.rules)
            groups |= its_groups
            heirs |= its_heirs
        self.facts = facts
        self._number(groups, heirs)

    def _number(self, groups: set[frozenset[Key]], heirs: dict[int, Key]) -> None:
        group_of = {key: group for group in groups for key in group}
        ids: dict[frozenset[Key], int] = {}
        for asset in sorted(asset for asset in heirs if asset > 0):
            ids.setdefault(group_of[heirs[asset]], asset)
        claims = [
            (not self.founded(key, asset), asset, min(group_of[key]))
            for asset, keys in self.lost.items()
            for key in keys
        ]
        for _, asset, key in sorted(claims):
            if asset in self.lost and group_of[key] not in ids:
                ids[group_of[key]] = asset
                del self.lost[asset]
        for group in sorted(groups - ids.keys(), key=min):
            ids[group] = next(self._ids)
        self.lost |= {asset: self.members(asset) for asset in set(self.asset.values()) - set(ids.values())}
        self.asset, now = {key: ids[group] for key, group in group_of.items()}, next(self._clock)
        for stay in self.asset.items():
            self._since.setdefault(stay, now)

    def merge(self, one: Key, other: Key) -> None:
        self.rules.merges.append({*self.members(self.asset[one]), *self.members(self.asset[other])})
        self.deliver(self.facts)

    def split(self, key: Key) -> None:
        asset = self.asset[key]
        rest = [other for other in self.members(asset) if other != key]
        self.rules.splits |= {frozenset(pair) for pair in product([key], rest)}
        self.rules.merges = [bond - {key} for bond in self.rules.merges]
        # Each side is a former asset of its own, and the id stays with the side that had it first.
        leaving = rest if self._since[key, asset] < self._since[rest[0], asset] else [key]
        self.deliver(self.facts, self.asset | dict.fromkeys(leaving, -asset))

    def founded(self, key: Key, asset: int) -> bool:
        """Whether no record held this merged id before this one."""
        return self._since[key, asset] == self._since[self.lost[asset][0], asset]
