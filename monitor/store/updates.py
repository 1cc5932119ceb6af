"""New files in the store's terms, and their comparison with what is in force."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from monitor.kinds import Kind
from monitor.sources.joining import concatenated
from monitor.store.coverage import Coverage
from monitor.store.inputs import StoredVersions
from monitor.store.loads import SourceFile
from monitor.store.observations import Key, Observation
from monitor.store.packing import PACKINGS
from monitor.store.statements import Statement, Statements, vintage_subject


class Replaces(Enum):
    """What a file ends of its earlier versions."""

    FROM_ITS_FIRST_PERIOD = auto()  # since many downloads are a rolling window
    ALL = auto()
    NOTHING = auto()


@dataclass(eq=False, kw_only=True)
class NewFile:
    """A file that has been read, and is to be stored."""

    kind: Kind
    source: SourceFile
    frame: pd.DataFrame
    known_at: datetime
    lineage: int | None = None  # of the file that it is a new version of
    is_version_if_alike: bool = False  # only if it restates most of that file
    replaces: Replaces = Replaces.FROM_ITS_FIRST_PERIOD
    is_named: bool = False  # its name gave its series or ticker

    def __post_init__(self) -> None:
        self.frame = PACKINGS[self.kind].prepare(self.frame)

    @property
    def is_dated(self) -> bool:
        return "known_from" in self.frame

    @cached_property
    def observations(self) -> dict[Key, Observation]:
        """The file's observations by key. Of a file of vintages, the last of each."""
        if self.is_dated:
            by_moment = sorted(self.vintages.items(), key=lambda vintage: vintage[0][1])
            return {key: observation for (key, _), observation in by_moment}
        packed = PACKINGS[self.kind].pack(self.frame) if len(self.frame) else ()
        return {row[:2]: row for row in packed}

    @cached_property
    def vintages(self) -> dict[tuple[Key, datetime], Observation]:
        """The observations of a file that dates its rows. None is known later than the file."""
        frame = self.frame.sort_values("known_from", kind="stable")
        latest = pd.Timestamp(self.known_at)
        dated = pd.to_datetime(frame["known_from"], utc=True).fillna(latest)
        moments = (min(day.to_pydatetime(), self.known_at) for day in dated)
        packed = PACKINGS[self.kind].pack(frame)
        return {(row.key, moment): row for row, moment in zip(packed, moments, strict=True)}

    @cached_property
    def stated(self) -> Coverage:
        def packed() -> Iterator[Observation]:  # only for a kind whose frame does not tell
            yield from self.observations.values()

        return PACKINGS[self.kind].coverage(self.frame, packed())

    def columns(self) -> dict[str, Any]:
        """Those of its row in `files` that say what it stated."""
        vintages = None
        if self.is_dated:
            rows = ((vintage_subject(key), moment.isoformat()) for key, moment in self.vintages)
            vintages = Coverage.of(rows).encoded()
        return stated_columns(self.stated) | {"vintages": vintages, "is_named": self.is_named}


def stated_columns(stated: Coverage) -> dict[str, Any]:
    first, last = stated.span
    return {"stated": stated.encoded(), "first_period": first, "last_period": last}


@dataclass(frozen=True, kw_only=True)
class NewLoad:
    """Files of one dataset that are stored together, or not at all."""

    kind: Kind
    dataset: str
    known_at: datetime
    files: Sequence[NewFile]
    beside: Collection[int] = ()  # the lineages of the other files in the folder
    notes: Sequence[str] = ()
    is_reread: bool = False


@dataclass(frozen=True, kw_only=True)
class Update:
    """A load beside what is stored, before anything is written."""

    load: NewLoad
    before: Sequence[Statement]  # of the earlier files that may count from its moment on
    versions: StoredVersions  # of at least what it states
    notes: Sequence[str]

    @cached_property
    def stated(self) -> Mapping[Key, Observation]:
        return _stated_together(self.load)

    @cached_property
    def stored(self) -> Mapping[Key, Observation]:
        """What is in force of the same keys."""
        return self.versions.in_force(self.load.known_at, self.stated) if self.versions else {}

    def rows(self) -> Iterable[Observation]:
        """Those of `stated`. A history that nothing has been compared with is never held whole."""
        file, *others = self.load.files
        if others or "observations" in vars(file) or file.frame.empty:
            return self.stated.values()
        return PACKINGS[file.kind].pack(file.frame)

    @cached_property
    def changed(self) -> list[Observation]:
        """What it adds or revises."""
        stated = (row for row in self.stated.values() if row.digest is not None)
        return [row for row in stated if self.stored.get(row.key) != row]


class Screening(NamedTuple):
    """What the checks for slips found."""

    held: Mapping[Key, str] = {}  # with the reason for each
    notes: Sequence[str] = ()


def compare(statements: Statements, load: NewLoad) -> Update:
    """Set a load beside the `statements` of its dataset's earlier files. Nothing is written."""
    before = statements.counting_since(load.known_at)
    notes = [*load.notes, *_part_from_namesakes(load, before)]
    versions = statements.versions([file.stated for file in load.files])
    return Update(load=load, before=before, versions=versions, notes=notes)


def _part_from_namesakes(load: NewLoad, before: Sequence[Statement]) -> list[str]:
    """Make a file of its own of each that shares only its name with an earlier one, and say so."""
    notes = []
    for file in (file for file in load.files if file.is_version_if_alike):
        last = next((earlier for earlier in before if earlier.lineage == file.lineage), None)
        if last is None:
            file.lineage = None
        elif not _restates_most(file, last):
            file.lineage = None
            notes.append(
                f"{file.source.path} states mostly other rows than it did in load {last.load_id}, "
                f"so those stay. If they were wrong, run `monitor loads retract {last.load_id}`."
            )
    return notes


def _restates_most(file: NewFile, earlier: Statement) -> bool:
    """Whether it states most of what the earlier one did, from its own first period on."""
    first = file.stated.span[0]
    window = earlier.stated.narrowed(lambda _, periods: [p for p in periods if p >= first])
    return 2 * len(window - file.stated) < len(window) or not window


def _stated_together(load: NewLoad) -> dict[Key, Observation]:
    """What the files state together."""
    packing = PACKINGS[load.kind]
    if len(load.files) == 1:
        return load.files[0].observations
    if packing.layered:  # a thousand daily files make as few observations as one long file
        frame = concatenated([file.frame for file in load.files])
        return {row.key: row for row in packing.pack(frame)}
    stated: dict[Key, Observation] = {}
    for file in sorted(load.files, key=lambda file: not file.is_dated):  # vintages yield
        of_file = file.observations
        both = {
            key: packing.combined([stated[key], of_file[key]])
            for key in of_file.keys() & stated.keys()
        }
        stated |= of_file
        stated |= both
    return stated
