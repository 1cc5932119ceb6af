"""Find: walking an inbox, in which the folder says what a file is, for the files that are new."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from monitor.core.jobs import JobReport
from monitor.errors import InputError
from monitor.kinds import COMPANIONS, FOLDERS, SERIES_POOL, Kind
from monitor.sources.options import ReadOptions
from monitor.store.loads import LoadedFile, SourceFile, title

LAYOUT = "series/, loans/<book>/, prices/<market>/ or balance-sheets/<system>/"

_NO_OPTIONS = ReadOptions()
_NOT_DATA_STARTS = (".", "~", "readme", "thumbs.db", "desktop.ini", "__macosx")
_NOT_DATA_ENDS = ("~", ".tmp", ".part", ".partial", ".filepart", ".crdownload", ":zone.identifier")


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Files of one kind and dataset: an inbox folder, a download, or those of a `monitor load`."""

    kind: Kind
    dataset: str = SERIES_POOL
    files: Mapping[Path, ReadOptions]
    is_folder: bool = False  # these are all the files of an inbox's folder
    is_by_hand: bool = False  # named by a user, who may give unrelated extracts one name
    is_reread: bool = False  # periods that are stored already, fetched again for further items

    def __str__(self) -> str:
        return title(self.kind, self.dataset)


# Brings files to load, such as a publisher's, and reports what it could not.
Source = Callable[[JobReport], Iterable[Batch]]


def make_inbox(inbox: Path) -> None:
    inbox.mkdir(mode=0o700, parents=True, exist_ok=True)
    for kind in FOLDERS:
        (inbox / kind).mkdir(exist_ok=True)


@dataclass(frozen=True)
class Inbox:
    folder: Path
    options: Mapping[str, ReadOptions]

    def contains(self, path: str) -> bool:
        return path.startswith(f"{self.folder}{os.sep}")

    def walk(
        self, names: Mapping[tuple[str, str], str], report: JobReport
    ) -> tuple[list[Batch], list[Path]]:
        """A batch for each dataset, under its name in `names` if any, and the files in none."""
        if not self.folder.is_dir():
            raise InputError(f"{self.folder} is not a folder.")
        by_dataset: dict[tuple[Kind, str], dict[Path, ReadOptions]] = defaultdict(dict)
        misplaced = []
        for path, parts in _data_files(self.folder, (), report):
            if destination := _destination(parts):
                kind, name = destination[0], names.get(destination, destination[1])
                by_dataset[kind, name][path] = options_for(kind, parts, self.options)
            else:
                misplaced.append(path)
        batches = [
            Batch(kind=kind, dataset=dataset, files=files, is_folder=True)
            for (kind, dataset), files in by_dataset.items()
        ]
        return batches, misplaced


def kind_of(file_name: str, folder_kind: Kind) -> Kind:
    """The folder's own kind, unless the file is one of its lists, such as mergers.csv."""
    name, lists = file_name.lower(), COMPANIONS.get(folder_kind, ())
    return next((kind for kind in lists if name.startswith(f"{kind}.")), folder_kind)


def options_for(
    kind: Kind, parts: tuple[str, ...], options: Mapping[str, ReadOptions]
) -> ReadOptions:
    """The options set for the file, or else for the nearest folder above it."""
    if (entry := "/".join(parts)) in options:
        return options[entry]
    places = ("/".join(parts[:depth]) or "." for depth in range(len(parts) - 1, -1, -1))
    return next((options[at].for_kind(kind) for at in places if at in options), _NO_OPTIONS)


def _data_files(
    folder: Path, above: tuple[str, ...], report: JobReport
) -> list[tuple[Path, tuple[str, ...]]]:
    """Each file, with the names on its way from the inbox."""
    files = []
    with report.catch(place=str(folder)):
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            name, path, parts = entry.name.lower(), folder / entry.name, (*above, entry.name)
            if not name.startswith(_NOT_DATA_STARTS) and not name.endswith(_NOT_DATA_ENDS):
                files += _data_files(path, parts, report) if entry.is_dir() else [(path, parts)]
    return files


def _destination(parts: tuple[str, ...]) -> tuple[Kind, str] | None:
    top, *below = parts
    folder = top.lower().replace("_", "-").replace(" ", "-")
    if folder == Kind.SERIES and below:
        return Kind.SERIES, SERIES_POOL
    if folder in FOLDERS and len(below) > 1:
        return kind_of(below[-1], Kind(folder)), below[0]
    return None


class NewVersion(NamedTuple):
    """A file that is to be read."""

    source: SourceFile
    earlier: LoadedFile | None  # the file whose place it takes

    @property
    def is_read_otherwise(self) -> bool:
        """The same bytes under another name or other options: the earlier reading was wrong."""
        earlier, source = self.earlier, self.source
        if earlier is None or earlier.sha256 != source.sha256:
            return False
        return earlier.options != source.options or _names_other_data(earlier, source)


@dataclass
class Arrivals:
    new: list[NewVersion] = field(default_factory=list)
    moved: list[tuple[LoadedFile, SourceFile]] = field(default_factory=list)  # or only touched
    present: set[int] = field(default_factory=set)  # the lineages of those that were loaded before


class Ledger:
    """The files of one dataset that have been loaded."""

    def __init__(self, loaded: Sequence[LoadedFile]) -> None:
        self._latest = {file.lineage: file for file in loaded}
        self._by_place = {file.place: file for file in loaded}
        self._by_content: dict[tuple[str, str], list[LoadedFile]] = defaultdict(list)
        for file in loaded:
            self._by_content[file.content].append(file)

    def identify(self, path: Path, options: ReadOptions) -> SourceFile:
        if not path.is_file():
            raise InputError(f"{path} is not a file.")
        seen, earlier = stamp(path), self._by_place.get(str(path))
        digest = earlier.sha256 if earlier and earlier.stamp == seen else _sha256(path)
        chosen = "{}" if options is _NO_OPTIONS else options.model_dump_json(exclude_defaults=True)
        return SourceFile(path=str(path), sha256=digest, stamp=seen, options=chosen)

    def arrivals(
        self, batch: Batch, sources: Sequence[SourceFile], known_at: datetime | None, again: bool
    ) -> Arrivals:
        """Tell new and changed files from those that were only renamed, copied or touched."""
        arrivals, contents = Arrivals(), {source.path: source.content for source in sources}
        places = dict(self._by_place)

        def has_left(file: LoadedFile) -> bool:
            if file.place in contents:
                return contents[file.place] != file.content
            return not Path(file.place).exists() or (batch.is_folder and known_at is None)

        # Unknown names first, since a file may have been renamed to make way for a new one.
        for source in sorted(sources, key=lambda source: source.path in self._by_place):
            earlier, alike = places.get(source.path), self._by_content.get(source.content, [])
            latest = (file for file in alike if self._latest[file.lineage] is file)
            left = (file for file in latest if places.get(file.place) is file and has_left(file))
            if earlier is None and (earlier := next(left, None)):
                del places[earlier.place]
            same = earlier if earlier and earlier.content == source.content else None
            if again or _is_new(batch, source, earlier, alike, known_at):
                arrivals.new.append(NewVersion(source, earlier))
            is_moved = same and (same.place, same.stamp) != (source.path, source.stamp)
            if same and is_moved and not _names_other_data(same, source):
                arrivals.moved.append((same, source))
            if earlier:
                arrivals.present.add(earlier.lineage)
        arrivals.new.sort(key=lambda version: version.source.path)
        return arrivals


def _is_new(
    batch: Batch,
    source: SourceFile,
    earlier: LoadedFile | None,
    alike: Sequence[LoadedFile],
    known_at: datetime | None,
) -> bool:
    """Whether to read a file. One that is changed back is new, and a copy of a known one is not."""
    if earlier and earlier.content != source.content:
        return True
    if all(_names_other_data(file, source) for file in ([earlier] if earlier else alike)):
        return True
    if known_at is None or any(file.known_at == known_at for file in alike):
        return False
    # That known content was known on another day too is news, but only if someone says so:
    # the date of a refresh is not meant for the files that merely lie in the inbox.
    if not batch.is_folder:
        return True
    if earlier is None:
        return not any(Path(file.place) in batch.files for file in alike)
    is_rewritten = earlier.place == source.path and earlier.stamp != source.stamp
    return is_rewritten and known_at > earlier.known_at


def _names_other_data(loaded: LoadedFile, source: SourceFile) -> bool:
    return (
        loaded.is_named
        and loaded.place != source.path
        and Path(loaded.place).name != Path(source.path).name
    )


def is_unchanged(loaded: LoadedFile) -> bool:
    path = Path(loaded.place)
    return path.is_file() and (stamp(path) == loaded.stamp or _sha256(path) == loaded.sha256)


def stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}/{status.st_mtime_ns}/{status.st_ctime_ns}"


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
