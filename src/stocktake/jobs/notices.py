"""Who is still to be told what. A delivery that fails is tried again later, and its job is not."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from stocktake.config.operation import NotifySection, is_address, recipient_fault
from stocktake.errors import UsageError
from stocktake.jobs.site import Site
from stocktake.store.queue import NOTIFIED, Queue

FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=2), timedelta(hours=1)
MOST_ATTEMPTS = 80
"""With pauses that double, about three days."""
_WHILE_SENDING = timedelta(minutes=2)


def recipients(notify: NotifySection, who: str, asked: Iterable[str]) -> list[str]:
    """Those that were asked for, and whoever submits the job, if it is known how to reach them."""
    for recipient in (asked := list(asked)):
        if fault := recipient_fault(recipient, notify):
            raise UsageError(f"{recipient.partition('://')[0]}: {fault}")
    own = notify.people.get(who) or [who] * bool(notify.smtp and is_address(who))
    return list(dict.fromkeys([*own, *asked]))


@dataclass(frozen=True)
class Notices:
    queue: Queue
    site: Site

    @property
    def _waiting(self) -> str:
        ended = f"select id from {self.queue.jobs} where outcome is not null"
        return f"from {self.queue.notices} where due_at is not null and (job is null or job in ({ended}))"

    def next_due(self) -> datetime | None:
        return self.queue.database.query(f"select min(due_at) as first {self._waiting}").item()  # type: ignore[no-any-return]

    def alert(self, text: str) -> None:
        """Tells the project's own recipients something, once."""
        notices = self.queue.notices
        with self.queue.turn():
            if self.queue.database.query(f"select id from {notices} where alert = $text", text=text).is_empty():
                for recipient in self.site.model.notify.to:
                    self.queue.database.execute(
                        f"""
                        insert into {notices} (id, alert, recipient, attempts, due_at)
                        select coalesce(max(id), 0) + 1, $text, $recipient, 0, now() from {notices}
                        """,
                        text=text,
                        recipient=recipient,
                    )

    def take_due(self, *, job: int | None = None, most: int | None = None) -> list[dict[str, Any]]:
        """Puts the due ones off for a while, so that no other worker sends them meanwhile."""
        due = f"select * {self._waiting} and due_at <= now() and {'true' if job is None else f'job = {job:d}'}"
        if most == 0 or self.queue.database.query(due).is_empty():
            return []
        with self.queue.turn():
            taken = self.queue.database.query(due).sort("id").to_dicts()[:most]
            for notice in taken:
                self._update(notice, due_at=self.queue.now() + _WHILE_SENDING)
        return taken

    def send(self, notice: dict[str, Any]) -> str | None:
        """Returns why it failed, if it did. A job is NOTIFIED once all its notices have arrived."""
        from stocktake.jobs.delivery import Message, deliver  # Mail and HTTP are slow to import, and seldom needed.

        queue, job, attempts = self.queue, notice["job"], notice["attempts"] + 1
        line = None if job is None else queue.line(job)
        error = deliver(Message(self.site, notice["id"], line, notice["alert"]), notice["recipient"])
        with queue.turn():
            if error:
                again = queue.now() + min(FIRST_PAUSE * 2 ** min(attempts - 1, 20), LONGEST_PAUSE)
                self._update(notice, attempts=attempts, error=error, due_at=again if attempts < MOST_ATTEMPTS else None)
                return f"{notice['recipient']} could not be told: {error}."
            self._update(notice, attempts=attempts, error=None, due_at=None, delivered_at=queue.now())
            if job is not None:
                untold = f"select 1 from {queue.notices} where job = {job:d} and delivered_at is null"
                queue.database.execute(
                    f"update {queue.jobs} set state = '{NOTIFIED}' where id = {job:d} and not exists ({untold})"
                )
        return None

    def _update(self, notice: dict[str, Any], **values: object) -> None:
        settings = ", ".join(f"{name} = ${name}" for name in values)
        self.queue.database.execute(f"update {self.queue.notices} set {settings} where id = {notice['id']:d}", **values)
