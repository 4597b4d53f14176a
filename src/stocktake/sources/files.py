"""Finds a source's files."""

import glob
import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128_digest, xxh3_128_hexdigest

from stocktake.config.origins.dated_names import DatedNames, is_dated
from stocktake.config.syntax import SourceSection
from stocktake.errors import SourceError

UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".tmp")
"""What programs add to the name of a file until they have all of it."""
_AHEAD = timedelta(days=2)


class Stamp(NamedTuple):
    """What the file system says of a file. Its times are in nanoseconds."""

    size: int
    modified: int
    changed: int
    inode: int

    @classmethod
    def of(cls, path: str | Path) -> Stamp | None:
        """None for what is not a file, or no longer."""
        try:
            found = os.stat(path)  # noqa: PTH116 (for a small file, making a Path takes longer than reading it)
        except FileNotFoundError, NotADirectoryError:
            return None
        is_file = stat.S_ISREG(found.st_mode)
        return cls(found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino % 2**63) if is_file else None


NO_STAMP = Stamp(0, 0, 0, 0)


class File(NamedTuple):
    name: str
    """As the project file's `path` leads to it."""
    place: str | Path
    stamp: Stamp = NO_STAMP
    date: datetime | None = None
    """The one in its name."""

    @property
    def path(self) -> Path:
        return Path(self.place)

    def read(self) -> bytes:
        try:
            with open(self.place, "rb", buffering=0) as stream:  # noqa: PTH123
                content, after = stream.readall(), os.fstat(stream.fileno())
            if self.stamp is NO_STAMP or (self.stamp.size, self.stamp.modified) == (after.st_size, after.st_mtime_ns):
                return content
        except OSError as error:
            raise SourceError(f"{self.name} cannot be read: {error.strerror}.") from None
        raise SourceError(f"{self.name} changed while it was being read. Run again when it is complete.")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def checksum(contents: Iterable[bytes]) -> str:
    """Tells whether files are as they were, in any order. SHA-256 can take longer than parsing them."""
    return xxh3_128_hexdigest(b"".join(sorted(map(xxh3_128_digest, contents))))


def named(files: Sequence[File] | Sequence[str]) -> str:
    """For messages."""
    names = ", ".join(file if isinstance(file, str) else file.name for file in files[:3])
    return f"{names} and {len(files) - 3:,} more" if len(files) > 3 else names


class Inbox:
    """Where a source's files arrive."""

    def __init__(self, settings: SourceSection, folder: Path) -> None:
        self.settings, self.folder = settings, folder
        self.path = os.path.expanduser(settings.path or "").replace(os.sep, "/")  # noqa: PTH111 (a Path drops "./")
        self.dated = DatedNames(re.sub(r"(?<=.)/+", "/", self.path).removeprefix("./")) if is_dated(self.path) else None
        self.pattern = self.dated.glob if self.dated else self.path
        self.archive = (folder / Path(settings.archive).expanduser()).resolve() if settings.archive else None

    @cached_property
    def root(self) -> Path:
        """The deepest folder that holds all the files."""
        is_plain = (self.folder / self.pattern).parent.is_dir()
        return (self.folder / ((self.pattern if is_plain else re.split(r"[*?[]", self.pattern)[0]) + "_")).parent

    def matches(self) -> list[File]:
        """Without what is unfinished or done, and the "~$" lock file that Office keeps beside an open workbook."""
        ends = tuple(end for end in (*UNFINISHED, self.settings.done_suffix) if end and not self.path.endswith(end))
        return [
            file
            for file in self._found(self.pattern)
            if not (file.name.endswith(ends) or file.name.rpartition("/")[2].startswith("~$"))
            and (self.dated is None or self.dated.fits(file.name))
        ]

    def files(self) -> list[File]:
        """In order of date, and then of name."""
        if self.dated is None:
            return sorted(self.matches())
        files = [file._replace(date=self.date_of(file.name)) for file in self.matches()]
        if wrong := sorted(file.name for file in files if file.date is None):
            raise SourceError(f"{named(wrong)} is named for no real date. Rename it, or correct the date in `path`.")
        return sorted(files, key=lambda file: (file.date, file.name))

    def date_of(self, name: str) -> datetime | None:
        return self.dated.date_of(name) if self.dated else None

    def unfinished(self) -> list[File]:
        """The files that will be the source's when they get their real names."""
        files = self._found(self.pattern if self.pattern.endswith("*") else f"{self.pattern}.*")
        return [] if self.path.endswith(UNFINISHED) else [file for file in files if file.name.endswith(UNFINISHED)]

    def due(self, files: list[File]) -> list[File]:
        """Without those dated well ahead: after one mistyped year, every true delivery would count as late."""
        horizon = datetime.now(UTC) + _AHEAD
        return [file for file in files if not (file.date and file.date > horizon)]

    def wanted(self, files: list[File]) -> list[File]:
        if self.settings.files == "all" or not files:
            return files
        if self.dated:
            return [file for file in files if file.date == files[-1].date]
        return [max(files, key=lambda file: (file.stamp.modified, file.name))]

    def require_a_place(self) -> None:
        """Of an inbox without files. That is as it should be only where loaded files are put away."""
        if (self.folder / self.path).is_dir():
            raise SourceError(f'{self.path} is a folder. Name its files, as in path = "{self.path.rstrip("/")}/*.csv".')
        if not (self.settings.puts_away and self.root.is_dir()):
            place = "" if Path(self.path).is_absolute() else f" in {self.folder}"
            raise SourceError(f"there is no file {self.path}{place}.")

    def _found(self, pattern: str) -> Iterator[File]:
        if self.archive and self.root.resolve().is_relative_to(self.archive):
            raise SourceError(f"its files arrive in its archive, {self.settings.archive}. Name another folder.")
        base, archived = "" if Path(pattern).anchor else f"{self.folder}{os.sep}", dict[str, bool]()
        # A name with brackets is first of all a name.
        is_name = os.path.isfile(self.folder / pattern)  # noqa: PTH113 (a Path raises for a name that is too long)
        for name in [pattern] if is_name else set(glob.iglob(pattern, root_dir=self.folder, recursive=True)):  # noqa: PTH207
            name = name.replace(os.sep, "/")
            if self.archive and (parent := name.rpartition("/")[0]) not in archived:
                archived[parent] = (self.folder / parent).resolve().is_relative_to(self.archive)
            path = base + name
            try:
                if not (self.archive and archived[parent]) and (stamp := Stamp.of(path)):
                    yield File(_shown(name), path, stamp)
            except OSError as error:
                raise SourceError(f"{_shown(name)} cannot be read: {error.strerror}.") from None


def find_files(settings: SourceSection, folder: Path) -> list[File]:
    """For a reader that keeps no ledger."""
    inbox = Inbox(settings, folder)
    if not (files := inbox.wanted(inbox.files())):
        inbox.require_a_place()
    return files


def _shown(name: str) -> str:
    """A name need not be UTF-8, but all that is stored is."""
    return (name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")).removeprefix("./")
