"""Which of a source's files are new. Content decides, so a file that is only copied or touched is not loaded again."""

import os
from collections.abc import Generator, Iterator
from datetime import datetime
from functools import cached_property, partial
from itertools import groupby

import orjson
import polars as pl

from stocktake import modules
from stocktake.core.plan import Edit
from stocktake.engine.clearing import clear
from stocktake.engine.ledger_lines import TOGETHER, Line, Lines, stamps_of
from stocktake.engine.loader import Loader
from stocktake.engine.summary import Load
from stocktake.errors import HeldError
from stocktake.sources.delivery import Delivery
from stocktake.sources.files import File, Inbox, Stamp, checksum, digest, named
from stocktake.sources.settling import LEFT_WAITING, Arrivals
from stocktake.store.schema import DELIVERED

_STAMPS_SHOW_EVERY_WRITE = os.name == "posix"
"""Elsewhere there is no time of change that a program cannot set back."""
_IN_THE_WAY = "holds up the later snapshots. Mend it, or take it away."


class Ledger:
    """The intake of a source's next files."""

    def __init__(self, loader: Loader, context: modules.Context, *, full: bool, accept_drop: bool = False) -> None:
        self.loader, self.context, self.settings, self.full = loader, context, context.settings, full
        self.takes_fewer_files = full or accept_drop
        self.inbox, self.lines = Inbox(context.settings, context.folder), Lines(loader)
        self.arrivals = Arrivals(self.inbox)
        self.due = self.inbox.due(self.arrivals.files)
        self.files = self.inbox.wanted(self.due)
        self.taken: dict[str, Line] = {}
        """What is being loaded, under the name that the ledger keeps it by."""
        self.unchanged: list[str] = []
        self.rolled_back: list[str] = []
        self.busy: list[File] = []
        self.late: list[File] = []
        self.has_more = False
        """Whether a further delivery waits behind this one, for a new ledger to take."""

    def parts(self) -> Iterator[modules.File]:
        """The files to load. Each is read once, so that what is loaded is what was digested."""
        if not self.arrivals.files:
            self.inbox.require_a_place()
        is_delta = self.settings.mode == "delta"
        yield from self._deltas() if is_delta else self._next_snapshot()
        if not self.has_more:
            self._note(self.arrivals.files[len(self.due) :], "is dated in the future, and waits until then.")
            self._note(self.busy, LEFT_WAITING)
            advice = " To load it, put the later files back, and they are applied over it." * is_delta
            self._note(self.late, f"is older than another delivery, and was passed over.{advice}")
        if self.settings.puts_away and (is_delta or not self.busy):
            passed_over = set(self.due).difference(self.files)
            outdated = [file for file in self.due if file in passed_over and not self.arrivals.is_busy(file)]
            self.context.on_commit.append(partial(clear, self.loader.register, self.context, self.files, outdated))

    def _note(self, files: list[File], what: str) -> None:
        if files and (note := f"{named(files)} {what}") not in self.context.notes:
            self.context.notes.append(note)

    def _deltas(self) -> Iterator[modules.File]:
        for file in self.files:
            # Files apply in order, so those after one that is loaded are loaded again, over it.
            again = self.full or bool(self.taken)
            if not again and self._is_untouched(file.name, [file]):
                self.unchanged.append(file.name)
            elif self.arrivals.is_busy(file):
                self.busy.append(file)
                if self.settings.puts_away:
                    break  # The later ones would not be there to go over it.
            else:
                is_late = bool(file.date and self._last_departed and file.date < self._last_departed)
                yield from self._take(file.name, [file], again=again, is_late=is_late)

    @cached_property
    def _last_departed(self) -> datetime | None:
        """The date of the last delta that cannot be applied again. It does not matter where rows have their own."""
        departed = self.lines.in_force.keys() - {file.name for file in self.files}
        return None if self.settings.observed_at else max(filter(None, map(self.inbox.date_of, departed)), default=None)

    def _next_snapshot(self) -> Iterator[modules.File]:
        snapshots = [list(parts) for _, parts in groupby(self.files, key=lambda file: file.date)]
        for parts in snapshots:
            is_last = parts is snapshots[-1]
            if self.settings.puts_away:
                parts = self._without_leftovers(parts, is_last=is_last)
            if not parts:
                continue
            name, again = self._name_of(parts), self.full and is_last
            if self._is_late(parts[0]):
                self.late += parts if self.settings.puts_away or name not in self.lines.in_force else []
            elif not again and self._is_untouched(name, parts):
                self.unchanged += [name] * is_last
            elif busy := self.arrivals.busy_among(parts):
                self.busy += busy
                return
            elif not self.takes_fewer_files and (missing := self._missing_from(parts)):
                if is_last:
                    raise HeldError(
                        f"the delivery is held: {named(parts)} is here without {named(missing)}, which the last "
                        "snapshot had. Add what is missing or, if it is gone for good, run again with --accept-drop."
                    )
                self.late += parts
            else:
                self._note([] if is_last else parts, _IN_THE_WAY)  # Withdrawn if it commits.
                if (yield from self._take(name, parts, again=again, lasts=is_last)):
                    self.has_more = not is_last
                    return
                self._withdraw_warning()
                self.unchanged = self.unchanged if is_last else []

    def _withdraw_warning(self) -> None:
        self.context.notes[:] = [note for note in self.context.notes if not note.endswith(_IN_THE_WAY)]

    def _name_of(self, parts: list[File]) -> str:
        """A snapshot that may still lie there when the next one is loaded keeps a line of its own."""
        if parts[0].date:
            return TOGETHER + parts[0].date.isoformat()
        return TOGETHER + digest(orjson.dumps(stamps_of(parts))) if self.settings.puts_away else TOGETHER

    @cached_property
    def _last(self) -> Line:
        """The snapshot that the register stands on."""
        lines = [line for name, line in self.lines.in_force.items() if name.startswith(TOGETHER)]
        dated = {date: line for line in lines if (date := self._date_of(line))}
        return dated[max(dated)] if dated else lines[-1] if lines else Line("", "", {})

    def _date_of(self, line: Line) -> datetime | None:
        return self.inbox.date_of(next(iter(line.stamps), ""))

    def _is_late(self, file: File) -> bool:
        if file.date:
            return file.date < (self._date_of(self._last) or file.date)
        if self.settings.files == "newest" and self.settings.puts_away and not self.full:
            return any(file.stamp.modified < Stamp(*stamp).modified for stamp in self._last.stamps.values())
        return False

    def _without_leftovers(self, parts: list[File], *, is_last: bool) -> list[File]:
        """What is loaded but not yet put away is no new snapshot, though it may complete one."""
        if new := [file for file in parts if not self.lines.has(file)]:
            return parts if parts[0].date or self._missing_from(new) else new
        return parts if is_last and stamps_of(parts) == self._last.stamps else []

    def _missing_from(self, parts: list[File]) -> list[str]:
        """Where each snapshot arrives anew, one with only some of the last one's files has not all arrived."""
        if not (self.inbox.dated or self.settings.puts_away):
            return []
        kind = self.inbox.dated.without_date if self.inbox.dated else str
        had, here = {kind(name): name for name in self._last.stamps}, {kind(file.name) for file in parts}
        is_straggler = self.settings.puts_away and parts[0].date and parts[0].date == self._date_of(self._last)
        return [name for its, name in had.items() if its not in here] if is_straggler or here < had.keys() else []

    def _is_untouched(self, name: str, files: list[File]) -> bool:
        line = self.lines.in_force.get(name)
        is_same = line is not None and (line.reading, line.stamps) == (self.loader.reading, stamps_of(files))
        return is_same and (_STAMPS_SHOW_EVERY_WRITE or self.settings.puts_away)

    def _take(
        self, name: str, files: list[File], *, again: bool, is_late: bool = False, lasts: bool = True
    ) -> Generator[modules.File, None, bool]:
        """Reads the files, and passes them on unless their content says otherwise. Returns whether it did."""
        contents = [file.read() for file in files]
        line = Line(checksum(contents), self.loader.reading, stamps_of(files))
        was = self.lines.in_force.get(name)
        # A snapshot that the next replaces is not read for a newly mapped column, which it may well lack.
        is_same = was and was.digest == line.digest and (was.reading == line.reading or not lasts)
        # Where loaded files are put away, the same content is a new delivery.
        if is_same and not (again or self.settings.puts_away):
            self.unchanged.append(name)
        elif not self.full and self.lines.undone.get(name) == line.digest:
            self.rolled_back.append(name)
        elif is_late:
            self.late += files
        else:
            self.taken[name] = line
            contents.reverse()
            yield from (modules.File(file.name, contents.pop()) for file in files)
        return name in self.taken

    def weigh(self, _: Delivery) -> tuple[Load, bool]:
        """The files that are as they were count as reading them again would."""
        is_delta, is_unchanged = self.settings.mode == "delta", pl.col("file").is_in(self.unchanged)
        lines, held = self.lines.stored.filter(is_unchanged), self.loader.exceptions
        held = held if self.unchanged and not is_delta else held.filter(_is_from(self.unchanged))
        read, filtered = int(lines["read"].sum()), int(lines["filtered"].sum())
        name, unchanged = self.context.source, read - filtered - held.height
        load = Load(name, read=read, unchanged=unchanged, filtered=filtered, exceptions=held.height)
        if self.rolled_back:
            what = named(self.rolled_back) if is_delta else "input"
            load.notes.append(f"{name}: the same {what} was rolled back. It is loaded when it changes, or with --full.")
        if not self.taken:
            load.status = "rolled back" if self.rolled_back else "unchanged"
        return load, bool(self.taken)

    def has_moved(self) -> bool:
        return True

    def remember(self, source: int, delivery: Delivery, commit: int) -> None:
        is_delta = self.settings.mode == "delta"

        def counts(files: pl.Series) -> dict[str, int]:
            if not is_delta:
                return dict.fromkeys(self.taken, len(files))
            each = files.alias("file").value_counts().cast({"file": pl.String})
            return dict(each.group_by(_holder(list(self.taken)).alias("holder")).agg(pl.sum("count")).iter_rows())

        kept, left_out = counts(delivery.rows["file"]), counts(delivery.filtered)
        lines = [
            (source, name, *line[:2], kept.get(name, 0) + out, out, orjson.dumps(line.stamps).decode())
            for name, line in self.taken.items()
            for out in [left_out.get(name, 0)]
        ]
        stored, file = self.lines.stored.select(*DELIVERED.columns), pl.col("file")
        # A delta that was too busy to go over these must do so later, even if its content stays as it was.
        owed = stored.filter(file.is_in([each.name for each in self.busy]))
        superseded = stored.filter(file.is_in([*self.taken, TOGETHER]) | (TOGETHER in self.taken))
        new = pl.concat([pl.DataFrame(lines, DELIVERED.columns, orient="row"), owed.with_columns(reading=pl.lit(""))])
        self.loader.store.write(DELIVERED, Edit(pl.concat([superseded, owed]), new), commit)
        self._withdraw_warning()

    def superseded_files(self) -> list[str]:
        return self.loader.exceptions.filter(_is_from(list(self.taken)))["file"].to_list()


def _holder(names: list[str]) -> pl.Expr:
    """The file that a row came in, which for the member of a zip is the zip."""
    file = pl.col("file")
    return pl.when(file.is_in(names)).then(file).otherwise(file.str.replace(r"(?i)^(.*\.zip)/.*", "$1"))


def _is_from(names: list[str]) -> pl.Expr:
    return _holder(names).is_in(names)
