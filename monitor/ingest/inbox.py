"""Walking an inbox, in which the folder says what a file is, for files that are new and whole."""

import hashlib
import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from monitor.core.jobs import JobReport
from monitor.errors import InputError
from monitor.kinds import COMPANIONS, SERIES_POOL, Kind
from monitor.sources.options import ReadOptions
from monitor.store.loads import SourceFile

FOLDERS = (Kind.SERIES, Kind.LOANS, Kind.PRICES, Kind.BALANCE_SHEETS)
LAYOUT = "series/, loans/<book>/, prices/<market>/ or balance-sheets/<system>/"

_NOT_DATA_STARTS = (".", "~", "readme", "thumbs.db", "desktop.ini", "__macosx")
_NOT_DATA_ENDS = ("~", ".tmp", ".part", ".partial", ".filepart", ".crdownload", ":zone.identifier")


@dataclass(frozen=True, kw_only=True)
class Batch:
    """The files of one kind in one inbox folder, or those named in one `monitor load`."""

    kind: Kind
    dataset: str = SERIES_POOL
    files: Mapping[Path, ReadOptions]
    # A file that stands in a folder replaces the earlier version of itself.
    standing: bool = False

    def __str__(self) -> str:
        return f"{self.kind} {self.dataset}".strip()


def make_inbox(inbox: Path) -> None:
    for kind in FOLDERS:
        (inbox / kind).mkdir(parents=True, exist_ok=True)


# Brings files to load, such as an inbox's or a publisher's, and reports what it could not.
Source = Callable[[JobReport], Iterable[Batch]]


def batches(inbox: Path, options: Mapping[str, ReadOptions], report: JobReport) -> list[Batch]:
    if not inbox.is_dir():
        raise InputError(f"{inbox} is not a folder.")
    found: dict[tuple[Kind, str], dict[Path, ReadOptions]] = defaultdict(dict)
    for path in _data_files(inbox.absolute(), report):
        place = PurePosixPath(path.relative_to(inbox.absolute()).as_posix())
        if destination := _destination(place):
            found[destination][path] = options_for(place, options)
        else:
            report.fail(f"{path} was not loaded: data files belong in {LAYOUT}.")
    return [
        Batch(kind=kind, dataset=dataset, files=files, standing=True)
        for (kind, dataset), files in found.items()
    ]


def kind_of(path: PurePosixPath | Path, folder_kind: Kind) -> Kind:
    """The folder's own kind, unless the file is one of its lists, such as mergers.csv."""
    name, lists = path.name.lower(), COMPANIONS.get(folder_kind, ())
    return next((kind for kind in lists if name.startswith(f"{kind}.")), folder_kind)


def options_for(place: PurePosixPath, options: Mapping[str, ReadOptions]) -> ReadOptions:
    """Those set for the file, or else for the nearest folder above it."""
    chosen = (options[str(each)] for each in (place, *place.parents) if str(each) in options)
    return next(chosen, ReadOptions())


def _data_files(folder: Path, report: JobReport) -> list[Path]:
    found = []
    with report.catch():
        for path in sorted(folder.iterdir()):
            name = path.name.lower()
            if not name.startswith(_NOT_DATA_STARTS) and not name.endswith(_NOT_DATA_ENDS):
                found += _data_files(path, report) if path.is_dir() else [path]
    return found


def _destination(place: PurePosixPath) -> tuple[Kind, str] | None:
    top, *below = place.parts
    folder = top.lower().replace("_", "-").replace(" ", "-")
    if folder == Kind.SERIES and below:
        return Kind.SERIES, SERIES_POOL
    if folder in FOLDERS and len(below) > 1:
        return kind_of(place, Kind(folder)), below[0]
    return None


class Ledger:
    """The files of one dataset that have been loaded."""

    def __init__(self, loaded: Sequence[SourceFile]) -> None:
        self._by_path = {each.path: each for each in loaded}
        self._by_content = {(each.sha256, each.options): each for each in loaded}

    def identify(self, path: Path, options: ReadOptions) -> SourceFile:
        if not path.is_file():
            raise InputError(f"{path} is not a file.")
        seen, earlier = stamp(path), self._by_path.get(str(path))
        digest = earlier.sha256 if earlier and earlier.stamp == seen else _sha256(path)
        chosen = options.model_dump_json(exclude_defaults=True)
        return SourceFile(path=str(path), sha256=digest, stamp=seen, options=chosen)

    def earlier_version(self, source: SourceFile) -> SourceFile | None:
        return self._by_path.get(source.path)

    def record_of(self, source: SourceFile) -> SourceFile | None:
        """The load of this same content. A file changed back to what it once was has none."""
        content, earlier = (source.sha256, source.options), self.earlier_version(source)
        if earlier and (earlier.sha256, earlier.options) != content:
            return None
        return self._by_content.get(content)


def stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}/{status.st_mtime_ns}/{status.st_ctime_ns}"


def let_settle(sources: Sequence[SourceFile], seconds: float) -> None:
    """Wait until the newest file has had `seconds` in which to show that it is still growing."""
    newest = max(Path(source.path).stat().st_mtime for source in sources)
    time.sleep(min(seconds, max(0.0, newest + seconds - time.time())))


def is_being_written(source: SourceFile) -> bool:
    path = Path(source.path)
    return stamp(path) != source.stamp or _is_open_for_writing(path)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_open_for_writing(path: Path) -> bool:
    """Catches a stalled copy. Linux refuses a read lease on a file that has a writer."""
    if sys.platform != "linux":
        return False
    import fcntl

    with path.open("rb") as file:
        try:
            # A writer who comes during the lease would signal SIGIO, which kills. This is ignored.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return _is_on_a_local_disk(path)
        except OSError:  # another user's file, or a file system without leases
            return False
    return False


def _is_on_a_local_disk(path: Path) -> bool:
    # NFS and SMB refuse leases with the same error, writer or none. They have no block device.
    return os.major(path.stat().st_dev) != 0
