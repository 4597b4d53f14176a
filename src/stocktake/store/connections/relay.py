"""Lets commands reach an embedded database that a worker holds, over a channel that only its owner can use."""

import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from multiprocessing.connection import Connection as Channel
from pathlib import Path
from threading import Event, Thread
from time import monotonic
from typing import cast

from stocktake.errors import ConnectionLostError, StoreError
from stocktake.store.connections import Connection
from stocktake.store.connections.embedded import hold

_GRACE = 3
"""Seconds for which a worker that is stopping lets others' commands finish."""


def _card(database: Path) -> Path:
    return database.with_suffix(".channel")


class _Relayed:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def __getattr__(self, method: str) -> Callable[..., object]:
        def call(*arguments: object, **named: object) -> object:
            try:
                self._channel.send((method, arguments, named))
                answer = self._channel.recv()
            except (EOFError, OSError):
                raise ConnectionLostError("The worker that held the store has stopped.") from None
            except KeyboardInterrupt:
                self._channel.close()  # Its answer would be taken for that of the next call.
                raise
            if isinstance(answer, Exception):
                raise answer
            return answer

        return call

    def close(self) -> None:
        self._channel.close()


def reach_holder(database: Path) -> Connection | None:
    """A connection through the worker that holds the file, if one does."""
    try:
        card = json.loads(_card(database).read_text("utf-8"))
        return cast(Connection, _Relayed(Client(card["address"], authkey=bytes.fromhex(card["key"]))))
    except (OSError, EOFError, ValueError, AuthenticationError):
        return None


@contextmanager
def serving(database: Path) -> Iterator[None]:
    """Takes other processes' connections. Only for the process that holds the file."""
    key, closing, card = secrets.token_bytes(32), Event(), _card(database)
    with Listener(authkey=key, backlog=64) as listener:
        card.unlink(missing_ok=True)
        with os.fdopen(os.open(card, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
            json.dump({"address": listener.address, "key": key.hex()}, file)
        guests: list[Thread] = []

        def accept() -> None:
            while not closing.is_set():
                with suppress(OSError, EOFError, AuthenticationError):
                    guests[:] = [guest for guest in guests if guest.is_alive()]
                    guests.append(Thread(target=_answer, args=(listener.accept(), database), daemon=True))
                    guests[-1].start()

        acceptor = Thread(target=accept, daemon=True)
        acceptor.start()
        try:
            yield
        finally:
            card.unlink(missing_ok=True)
            closing.set()
            Client(listener.address, authkey=key).close()  # Nothing else ends a call of `accept`.
            acceptor.join()
            deadline = monotonic() + _GRACE
            for guest in guests:
                guest.join(timeout=max(deadline - monotonic(), 0))


def _answer(channel: Channel, database: Path) -> None:
    connection = hold(database)
    assert connection
    try:
        with channel, suppress(EOFError, OSError):
            while True:
                method, arguments, named = channel.recv()
                try:
                    answer = getattr(connection, method)(*arguments, **named)
                except Exception as error:
                    answer = error if isinstance(error, StoreError) else RuntimeError(repr(error))
                channel.send(answer)
    finally:
        connection.close()
