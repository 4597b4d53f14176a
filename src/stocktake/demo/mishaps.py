"""What happens to real estates. Each mishap adds its own machines, and says what to notice about one of them."""

from stocktake.demo.estate import (
    ELITEDESK,
    LATITUDE,
    LINUX_VM,
    POWEREDGE,
    THINKPAD,
    WHITE_BOX,
    WINDOWS_VM,
    Estate,
    Machine,
    Model,
    Purchase,
)

Hint = tuple[str, str]


def plant_mishaps(estate: Estate) -> list[Hint]:
    """Change the estate. Returns what to notice and a REF for each mishap, the most telling first."""
    mishaps = (
        _reenrolled,
        _reused_hostname,
        _cloned,
        _shared_dock,
        _replaced_mainboard,
        _no_serial,
        _old_firmware,
        _in_a_drawer,
        _retired_but_running,
        _never_unpacked,
        _bought_on_expenses,
        _owner_left,
        _warranty_ending,
        _unfinished_paperwork,
    )
    return [mishap(estate) for mishap in mishaps]


def _laptop(estate: Estate, model: Model = LATITUDE, *, age: int | None = None) -> Machine:
    return estate.add(model, owner=estate.random.choice(estate.people), age=age)


def _purchase(machine: Machine) -> Purchase:
    assert machine.purchase, "only virtual machines start without one"
    return machine.purchase


def _reenrolled(estate: Estate) -> Hint:
    for days_ago in 48, 90:
        laptop = _laptop(estate)
        laptop.earlier_enrolments.append(estate.moment(days_ago))
    return "A laptop that was wiped and enrolled again: five records, one asset", laptop.hostname


def _reused_hostname(estate: Estate) -> Hint:
    for days_ago in 70, 120:
        old = _laptop(estate, THINKPAD, age=1500)
        old.last_on = estate.moment(days_ago)
        old.in_directory = False
        _purchase(old).retired_on = estate.day(2 - days_ago)
        new = estate.add(LATITUDE, old.hostname, owner=old.owner, age=days_ago + 10)
    return "A new laptop took an old one's host name, and none of its history", f"ledger/{_purchase(new).asset_tag}"


def _cloned(estate: Estate) -> Hint:
    for model, role in (WINDOWS_VM, "payroll"), (LINUX_VM, "shop"):
        original = estate.add(model, f"{role}-01")
        clone = estate.add(model, f"{role}-test")
        clone.uuid = original.uuid
    return "A cloned VM has its original's UUID and serial, and stays apart from it", clone.hostname


def _shared_dock(estate: Estate) -> Hint:
    dock = estate.new_mac(LATITUDE)
    for _ in range(3):
        laptop = _laptop(estate)
        laptop.macs.append(dock)
    return "Three laptops report the MAC of one dock, and stay three", laptop.hostname


def _replaced_mainboard(estate: Estate) -> Hint:
    for _ in range(2):
        desktop = estate.add(ELITEDESK)
        desktop.serial = estate.new_serial()
    return "A new mainboard changed the serial: the asset tag still joins it, with a review", desktop.hostname


def _no_serial(estate: Estate) -> Hint:
    for _ in range(3):
        desktop = estate.add(WHITE_BOX)
        desktop.serial = _purchase(desktop).serial = None
    return 'Three desktops give "To Be Filled By O.E.M." as their serial, which joins nothing', desktop.hostname


def _old_firmware(estate: Estate) -> Hint:
    for number in 1, 2:
        vm = estate.add(LINUX_VM, f"archive-{number:02}")
        vm.old_firmware = True
    return "vCenter and the agent write this VM's UUID in different byte orders", vm.hostname


def _in_a_drawer(estate: Estate) -> Hint:
    for days_ago in 50, 75:
        laptop = _laptop(estate, THINKPAD)
        laptop.last_on = estate.moment(days_ago)
    return "A laptop that nothing has heard from for 75 days is quiet", laptop.hostname


def _retired_but_running(estate: Estate) -> Hint:
    for number, days_ago in (1, 150), (2, 60):
        server = estate.add(POWEREDGE, f"legacy-{number:02}", age=1900)
        _purchase(server).retired_on = estate.day(-days_ago)
    return "A server that the ledger retired two months ago is still running", server.hostname


def _never_unpacked(estate: Estate) -> Hint:
    for _ in range(3):
        laptop = estate.add(THINKPAD, age=100)
        laptop.last_on = None
    return "A laptop that was bought and has never been seen", f"ledger/{_purchase(laptop).asset_tag}"


def _bought_on_expenses(estate: Estate) -> Hint:
    for _ in range(2):
        laptop = _laptop(estate, THINKPAD)
        laptop.purchase = None
    return "A laptop in daily use that the ledger does not list", laptop.hostname


def _owner_left(estate: Estate) -> Hint:
    for person, days_ago in zip(estate.random.sample(estate.people, 2), (95, 21), strict=True):
        person.left_on = estate.day(-days_ago)
        laptop = estate.add(LATITUDE, owner=person)
    return "A laptop whose owner left three weeks ago", laptop.hostname


def _warranty_ending(estate: Estate) -> Hint:
    for days_left in 55, 26, 12:
        laptop = _laptop(estate, age=1095 - days_left)
    return "A warranty that ends in 12 days", laptop.hostname


def _unfinished_paperwork(estate: Estate) -> Hint:
    _purchase(_laptop(estate, age=9)).asset_tag = None
    for _ in range(2):
        laptop = _laptop(estate, age=20)
        _purchase(laptop).warranty_ends_on = None
    return 'The ledger gives "tbc" for this warranty, so the date is left out with a warning', laptop.hostname
