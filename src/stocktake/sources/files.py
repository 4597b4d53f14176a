"""Finds a source's files."""

import glob
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from stocktake.config.syntax import SourceSection
from stocktake.errors import SourceError


@dataclass(frozen=True)
class File:
    name: str
    """As the project file's `path` leads to it."""
    path: Path

    def read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise SourceError(f"{self.name} cannot be read: {error.strerror}.") from None


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def find_files(settings: SourceSection, folder: Path) -> list[File]:
    """The files of the next delivery, in name order."""
    pattern = os.path.expanduser(settings.path or "")  # noqa: PTH111 (a Path would drop "./" and change separators)
    # A name with brackets is first of all a name.
    names = [pattern] if (folder / pattern).is_file() else glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    # Office keeps a "~$" lock file beside a workbook that is open.
    files = [
        File(Path(name).as_posix(), folder / name) for name in sorted(names) if not Path(name).name.startswith("~$")
    ]
    files = [file for file in files if file.path.is_file()]
    if not files:
        if (folder / pattern).is_dir():
            raise SourceError(f'{pattern} is a folder. Name its files, as in path = "{pattern.rstrip("/")}/*.csv".')
        raise SourceError(f"there is no file {pattern}" + ("." if Path(pattern).is_absolute() else f" in {folder}."))
    if settings.files == "newest":
        return [max(files, key=lambda file: (file.path.stat().st_mtime_ns, file.name))]
    return files
