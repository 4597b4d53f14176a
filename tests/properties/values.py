"""Small pools of values for each estate, and the many ways in which tools spell them."""

from random import Random
from uuid import UUID

POOL = 4
IDENTIFIERS = ("instance_id", "asset_tag", "serial", "uuid", "mac", "hostname")
JUNK = {
    "instance_id": ["N/A", "4.51E+17"],
    "asset_tag": ["No Asset Tag", "N/A"],
    "serial": ["To be filled by O.E.M.", "Default string", "4.51E+17"],
    "uuid": ["00000000-0000-0000-0000-000000000000", "not-a-uuid"],
    "mac": ["00:00:00:00:00:00", "12:34"],
    "hostname": ["localhost", "10.1.2.3"],
}


def identifier(random: Random, name: str, estate: int, machine: int) -> tuple[str, ...]:
    """A machine's cleaned values, which no other estate has."""
    number = estate * 100 + machine + 71300
    match name:
        case "mac":
            cards = {machine, *random.sample(range(POOL + 2), random.choice([0, 0, 0, 1, 2]))}
            return tuple(f"3c52a1{estate:04x}{card:02x}" for card in sorted(cards))
        case "hostname":
            return (f"pc{number}" + random.choice(["", "", ".corp.example", ".corp.example", ".lab.example"]),)
        case "uuid":
            return (f"4c4c{number:08x}4b108047b7c04f395432",)
    return ({"instance_id": f"i-{number}", "asset_tag": f"{number}", "serial": f"sn{number}"}[name],)


def spelled(random: Random, name: str, value: str) -> str:
    spellings = [value, value.upper()]
    match name:
        case "asset_tag":
            spellings += [f"00{value}"]
        case "uuid":
            spellings += [str(UUID(value)), str(UUID(bytes_le=UUID(value).bytes)).upper()]
        case "mac":
            spellings = [bytes.fromhex(value).hex(":"), bytes.fromhex(value).hex("-").upper(), value]
        case "hostname" if "." not in value:
            spellings += [f"{value}$", f"{value}.local"]
    return random.choice(spellings)


def details(random: Random, topic: str, estate: int) -> dict[str, str]:
    """Cells that go together. Any may be blank, which makes partial keys and broken places."""
    one, other = (random.randrange(3) if random.random() < 0.2 else None), random.randrange(3)
    one = other if one is None else one  # Now and then a unique field contradicts the composite key.
    person = {
        "owner_email": f"user{one}@e{estate}.example",
        "owner_first_name": f"Ann{other}",
        "owner_last_name": f"Lee{estate}",
        "organization": random.choice(["Sales", "Sales", "Sales", f"Unit {estate}"]),
    }
    cells = {
        "os": {"os": random.choice(["Debian", "Windows", "macOS"])},
        "status": {"status": random.choice(["In stock", "Retired", "Lent"])},
        "ip": {"ip": " ".join(f"10.0.{estate}.{host}" for host in random.sample(range(1, 5), random.choice([1, 2])))},
        "cost": {"cost": f"{random.randrange(1, 4)}00.50", "currency": random.choice(["GBP", "EUR"])},
        "product": {
            "part_number": f"PN-{estate}-{one}",
            "manufacturer": random.choice(["Dell", "Dell Inc."]),
            "model": f"Model {estate}-{other}",
        },
        "owner": person,
        "person": person | {"employee_id": f"E{estate}-{random.randrange(4)}"},
        "place": {"site": f"Site {estate}", "building": f"Block {one % 2}", "room": f"Room {other}"},
    }[topic]
    return {name: random.choices([text, text.upper(), ""], [7, 1, 3])[0] for name, text in cells.items()}
