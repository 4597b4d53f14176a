"""The matching rules once more, in sets and loops, slow enough to be checked by eye."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import combinations, product

STRONG = ("instance_id", "asset_tag", "serial", "uuid")
WEAK = ("mac", "full", "short")
LIVE, QUIET, GONE = range(3)

Key = tuple[int, str]


@dataclass(frozen=True, eq=False)
class Record:
    key: Key  # The source's rank, then its own key.
    state: int
    values: dict[str, frozenset[str]]
    before: dict[str, frozenset[str]]  # Its values when it was last placed.
    asset: int | None = None

    def __getitem__(self, rule: str) -> frozenset[str]:
        return self.values.get(rule, frozenset())


@dataclass
class Rules:
    per_adapter: set[int] = field(default_factory=set)
    distinct: set[int] = field(default_factory=set)
    merges: list[set[Key]] = field(default_factory=list)
    splits: set[frozenset[Key]] = field(default_factory=set)


Group = frozenset[Record]
Veto = Callable[[Group, Group], bool]


def differ(one: Iterable[Record], other: Iterable[Record], rule: str) -> bool:
    ours = {value for record in one for value in record[rule]}
    theirs = ours and {value for record in other for value in record[rule]}
    return bool(ours and theirs and not ours & theirs)


def twins(a: Record, b: Record) -> bool:
    first = next((rule for rule in WEAK if a[rule] and b[rule]), None)
    return any(a[rule] & b[rule] for rule in STRONG) and not (first and differ([a], [b], first))


def told_apart(a: Record, b: Record, rules: Rules) -> bool:
    source, both_live = a.key[0], a.state == b.state == LIVE
    if source != b.key[0]:
        return False
    if source in rules.distinct and GONE not in (a.state, b.state):
        return True
    if source in rules.per_adapter:
        return False
    return (
        any(differ([a], [b], rule) for rule in STRONG)
        or (differ([a], [b], "mac") and (both_live or not a["short"] & b["short"]))
        or (both_live and not twins(a, b))
    )


def split(one: Group, other: Group, rules: Rules) -> bool:
    return any(frozenset({a.key, b.key}) in rules.splits for a, b in product(one, other))


def veto(rules: Rules, rank: int = len(STRONG), *, by_short_name: bool = False) -> Veto:
    above, below = STRONG[:rank], STRONG[rank:]

    def refuses(one: Group, other: Group) -> bool:
        differing = {rule for rule in STRONG + WEAK if differ(one, other, rule)}
        return bool(
            differing & set(above)
            or (differing & set(below) and "short" in differing)
            or (by_short_name and "full" in differing)
            or any(told_apart(a, b, rules) for a, b in product(one, other))
            or split(one, other, rules)
        )

    return refuses


def join(groups: set[Group], offers: Iterable[set[Group]], refuses: Veto) -> set[Group]:
    def sound(offer: set[Group]) -> bool:
        return len(offer) > 1 and not any(refuses(one, other) for one, other in combinations(offer, 2))

    chains: list[set[Group]] = []
    for offer in filter(sound, offers):
        chains = [chain for chain in chains if not chain & offer] + [offer.union(*(c for c in chains if c & offer))]
    for chain in filter(sound, chains):
        groups = groups - chain | {frozenset().union(*chain)}
    return groups


def step(groups: set[Group], rule: str, worst: int, refuses: Veto) -> set[Group]:
    holders = defaultdict(set)
    for group in groups:
        for record in group:
            for value in record[rule] if record.state <= worst else ():
                holders[value].add(group)
    return join(groups, holders.values(), refuses)


def weak_steps(groups: set[Group], worst: int, rules: Rules) -> set[Group]:
    for rule in WEAK:
        groups = step(groups, rule, worst, veto(rules, by_short_name=rule == "short"))
    return groups


def heirs(groups: set[Group]) -> dict[int, Record]:
    def rank(record: Record, group: Group) -> tuple:
        had = [(rule, values) for rule, values in record.before.items() if rule in STRONG and values]
        kept = bool(had) and all(values <= record[rule] for rule, values in had)
        carried_on = any(
            other.asset == record.asset and other.state != GONE and other.values == other.before
            for part in groups
            if all(member.asset == record.asset for member in part)
            for other in part
        )
        size = sum(other.asset == record.asset for other in group)
        kept = kept and not (record.state == GONE and carried_on)
        return (not kept, record.state, record.values != record.before, -size, record.key)

    placed = [(record, group) for group in groups for record in group if record.asset is not None]
    return {record.asset: record for record, _ in sorted(placed, key=lambda pair: rank(*pair), reverse=True)}


def rejoin(groups: set[Group], heir_of: dict[int, Record], rules: Rules) -> set[Group]:
    for gone, refuses in ((False, veto(rules)), (True, lambda one, other: split(one, other, rules))):
        offers = [
            {next(group for group in groups if heir in group), part}
            for asset, heir in heir_of.items()
            for part in groups
            if all(record.asset == asset for record in part) and all(record.state == GONE for record in part) == gone
        ]
        groups = join(groups, offers, refuses)
    return groups


def proven(records: list[Record], rules: Rules) -> set[Group]:
    """Steps 1 and 2, which owe nothing to the past."""
    groups = {frozenset({record}) for record in records}
    merges = [{group for group in groups for record in group if record.key in bond} for bond in rules.merges]
    groups = join(groups, merges, lambda *_: False)
    for rank, rule in enumerate(STRONG):
        groups = step(groups, rule, QUIET, veto(rules, rank))
    for rule in STRONG:
        groups = step(groups, rule, GONE, veto(rules))
    return weak_steps(groups, LIVE, rules)


def with_the_past(parts: set[Group], rules: Rules) -> set[frozenset[Key]]:
    """Steps 3 and 4."""
    groups = rejoin(parts, heirs(parts), rules)
    while (joined := weak_steps(groups, QUIET, rules)) != groups:
        groups = joined
    return {frozenset(record.key for record in group) for group in groups}


def match(records: list[Record], rules: Rules) -> tuple[set[frozenset[Key]], dict[int, Key]]:
    """The groups, and for each former asset the record that its id goes with."""
    parts = proven(records, rules)
    groups, seen = with_the_past(parts, rules), []
    while groups not in seen:
        seen.append(groups)
        asset = {key: number for number, group in enumerate(groups) for key in group}
        as_past = {record: replace(record, before=record.values, asset=asset[record.key]) for record in records}
        groups = with_the_past({frozenset(map(as_past.get, part)) for part in parts}, rules)
    assert groups == seen[-1], "fed back as the past, the result never comes to rest"
    return groups, {asset: heir.key for asset, heir in heirs(parts).items()}
