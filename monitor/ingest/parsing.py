"""Reading a batch's new files, in the conventions of their dataset and against each other."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from monitor.analyses import registry
from monitor.core import periods
from monitor.core.jobs import advance
from monitor.core.names import name_key
from monitor.errors import InputError, SettingsError
from monitor.ingest.inbox import NewVersion, StillCopyingError, is_being_written
from monitor.kinds import COMPANIONS, Kind
from monitor.settings import Settings
from monitor.sources.cells.names import series_key, spelt_alike
from monitor.sources.checks import check_together
from monitor.sources.joining import (
    aligned_book,
    aligned_series,
    book_frequency,
    concatenated,
    refuse_copied_loans,
)
from monitor.sources.options import ReadOptions
from monitor.sources.proposals import UndeclaredError, folder_entry_of, proposal
from monitor.sources.reading import Folder, ReadResult, naming, read
from monitor.store.coverage import Coverage
from monitor.store.observations import Observation
from monitor.store.packing import PACKINGS, prices
from monitor.store.recording import NewFile, Replaces
from monitor.store.statements import InForce

# The columns of a frame that give an observation's subject and its period.
KEY_COLUMNS = {
    Kind.SERIES: ("series", "period"),
    Kind.LOANS: ("lender", "period"),
    Kind.PRICES: ("ticker", "date"),
    Kind.SECTORS: ("ticker",),
    Kind.BALANCE_SHEETS: ("bank", "period"),
    Kind.MERGERS: ("acquired", "period"),
    Kind.FAILURES: ("bank", "date"),
    Kind.ENTITIES: ("id", "alias"),
}
LISTS = frozenset(kind for kinds in COMPANIONS.values() for kind in kinds)
SPELT_ALIKE = (Kind.SERIES, Kind.LOANS, Kind.BALANCE_SHEETS)
# Mergers are announced ahead. Nothing else can be known before it begins.
DATED_KINDS = (*SPELT_ALIKE, Kind.PRICES, Kind.FAILURES)
CONFIDENTIAL = (Kind.LOANS, Kind.ENTITIES)

# Given the paths of some files, makes a failure inside theirs, and goes on.
Blame = Callable[..., AbstractContextManager[None]]


@dataclass(frozen=True)
class ParsedFile:
    version: NewVersion
    reading: ReadResult

    @property
    def path(self) -> str:
        return self.version.source.path


def parse(
    kind: Kind,
    versions: Sequence[NewVersion],
    settings: Settings,
    blame: Blame,
    *,
    quoting: bool,
    files: Mapping[Path, ReadOptions],
) -> list[ParsedFile]:
    """The files that can be read, less exact copies such as "loans (1).csv".

    Unless `quoting`, no message quotes a cell of a confidential file, since it may be mailed.
    `files` are all that stand together, new or not: one filing may be spread over several.
    """
    parsed: dict[object, ParsedFile] = {}
    folders: dict[str, Folder] = {}
    checks = list(_series_checks(settings)) if kind is Kind.SERIES else []
    for done, version in enumerate(sorted(versions, key=_original_first)):
        advance(done, len(versions))
        source, copied = version.source, parsed.get(version.source.content)
        if copied and not copied.reading.named_after_file and not version.earlier:
            continue
        with blame(source.path):
            options = ReadOptions.model_validate_json(source.options)
            if source.options not in folders:
                alike = [path for path, chosen in files.items() if chosen == options]
                folders[source.options] = Folder(alike)
            try:
                hidden = kind in CONFIDENTIAL and not quoting
                reading = read(
                    Path(source.path),
                    kind,
                    options,
                    confidential=hidden,
                    folder=folders[source.options],
                )
            finally:
                if is_being_written(source):
                    raise StillCopyingError(
                        f"{source.path} is still being written, and was not loaded yet."
                    )
            with naming(source.path):
                if "scenario" in reading.frame:
                    raise InputError(
                        "it has a scenario column. Projections go to `monitor stress`."
                    )
                for check, chosen, dataset in checks:
                    with suppress(SettingsError):  # computing reports that
                        check(reading.frame, chosen, dataset)
            parsed[source.path if copied else source.content] = ParsedFile(version, reading)
    readable = sorted(parsed.values(), key=lambda each: each.path)
    return _checked_together(readable, blame) if kind is Kind.BALANCE_SHEETS else readable


def _checked_together(files: list[ParsedFile], blame: Blame) -> list[ParsedFile]:
    """The files of filings that pass the checks together with those under the same options."""
    passed = []
    for chosen in {file.version.source.options for file in files}:
        alike = [file for file in files if file.version.source.options == chosen]
        options, entry = (
            ReadOptions.model_validate_json(chosen),
            folder_entry_of(Path(alike[0].path)),
        )
        with blame(*(file.path for file in alike)), naming(entry):
            try:
                if len(alike) > 1:
                    check_together([file.reading for file in alike], options)
            except UndeclaredError as error:
                raise InputError(proposal(error, entry, options, confidential=False)) from None
            passed += alike
    return sorted(passed, key=lambda file: file.path)


def _original_first(version: NewVersion) -> tuple[bool, int]:
    return version.earlier is None, len(version.source.path)


def _series_checks(settings: Settings) -> Iterator[tuple[Callable[..., None], object, str]]:
    """What analyses ask of a file of series, each with the settings and name of a dataset."""
    for analysis in registry.analyses():
        if analysis.check_series and analysis.datasets:
            with suppress(SettingsError):
                for dataset in analysis.datasets(settings.of_analysis(analysis.name)):
                    yield (
                        analysis.check_series,
                        settings.of_analysis(analysis.name, dataset),
                        dataset,
                    )


class DatasetConventions:
    """How a dataset spells its subjects and dates its periods, by its stored and its new files."""

    def __init__(self, kind: Kind, stored: Sequence[Coverage], new: Sequence[ParsedFile]) -> None:
        self._kind, self._stored = kind, stored
        self._spelt = partial(spelt_alike, key=series_key if kind is Kind.SERIES else name_key)
        self._readings = [each.reading for each in new]
        self._names = sorted(set[str]().union(*(each.runs for each in stored)))
        labels = set[str]().union(*(each.periods for each in stored))
        if kind is Kind.LOANS:
            self._frequency = book_frequency(self._readings, labels)
        if kind is Kind.SERIES:
            self._dates = self._dates_of_series()
        if kind is Kind.BALANCE_SHEETS:
            labels.update(*(each.frame["period"].unique() for each in self._readings))
            self._is_monthly = any(periods.months_in(label) == 1 for label in labels)

    def applied_to(self, reading: ReadResult) -> ReadResult:
        if self._kind not in SPELT_ALIKE:
            return reading
        column = KEY_COLUMNS[self._kind][0]
        names = self._spelt(pd.Categorical(reading.frame[column]), self._names)
        self._names += names.categories.difference(self._names).tolist()
        reading = replace(reading, frame=reading.frame.assign(**{column: names}))
        if self._kind is Kind.LOANS:
            return aligned_book(reading, self._frequency)
        if self._kind is Kind.SERIES:
            return aligned_series(reading, self._dates)
        return replace(reading, frame=_in_months(reading.frame)) if self._is_monthly else reading

    def _dates_of_series(self) -> pd.DataFrame:
        """Of the series that some new file gives a single value of, which shows no spacing."""
        frames = [each.frame[["series", "period"]].drop_duplicates() for each in self._readings]
        lone = (name for rows in frames for name in rows["series"].drop_duplicates(keep=False))
        wanted = self._spelt(pd.Categorical(pd.array(list(lone), "str")), self._names).categories
        rows = [(n, day) for each in self._stored for n in wanted for day in each.of_subject(n)]
        known = pd.DataFrame(rows, columns=["series", "period"]).astype({"period": "datetime64[s]"})
        return pd.concat([known, *(rows[rows.duplicated("series", keep=False)] for rows in frames)])


def _in_months(filings: pd.DataFrame) -> pd.DataFrame:
    """A file of March alone cannot know that it belongs to a monthly collection."""
    months = {
        each: periods.containing(periods.last_day(each), 1) for each in filings["period"].unique()
    }
    return filings.assign(period=filings["period"].map(months).astype("category"))


def new_files(
    kind: Kind,
    parsed: Sequence[ParsedFile],
    stored: Sequence[Coverage],
    known_at: datetime,
    blame: Blame,
    *,
    by_hand: bool,
) -> dict[NewFile, ReadResult]:
    """The files as the store takes them, with their readings."""
    conventions, found = DatasetConventions(kind, stored, parsed), {}
    for each in parsed:
        with blame(each.path), naming(each.path):
            reading = conventions.applied_to(each.reading)
            if kind in DATED_KINDS:
                _refuse_future(kind, reading.frame, known_at)
            source, earlier = each.version
            is_misread = each.version.is_read_otherwise
            is_renamed = earlier is not None and earlier.place != source.path
            file = NewFile(
                kind=kind,
                source=source,
                frame=reading.frame,
                known_at=known_at,
                lineage=earlier.lineage if earlier else None,
                is_version_if_alike=by_hand and not is_renamed,
                replaces=Replaces.ALL
                if is_misread or kind in LISTS
                else Replaces.FROM_ITS_FIRST_PERIOD,
                is_named=reading.named_after_file,
            )
            found[file] = reading
    return found


def _refuse_future(kind: Kind, frame: pd.DataFrame, known_at: datetime) -> None:
    subject, column = KEY_COLUMNS[kind]
    if frame.empty:
        return
    if pd.api.types.is_datetime64_any_dtype(frame[column]):
        last = frame[column].max()
        label = f"{last:%Y-%m-%d}"
    else:
        last = label = max(frame[column].unique(), key=periods.first_day)
    if periods.first_day(label) > known_at.date():
        name = frame.loc[frame[column] == last, subject].iloc[0]
        whose = "a row" if kind in CONFIDENTIAL else name
        raise InputError(
            f"{whose} is dated {label}, which had not begun on {known_at:%Y-%m-%d}, the day on "
            "which this file is known. Correct the date, or leave the row out."
        )


def agreeing(
    kind: Kind, files: Sequence[NewFile], known: InForce, beside: set[int], blame: Blame
) -> list[NewFile]:
    """The files that neither contradict another new one, nor repeat the loans of one beside it."""
    faults = (
        _copies(files, known, beside) if PACKINGS[kind].adds_up else _contradictions(kind, files)
    )
    refused: set[str] = set()
    for paths, message in faults:
        refused.update(paths)
        with blame(*paths):
            raise InputError(message)
    return [file for file in files if file.source.path not in refused]


Fault = tuple[Sequence[str], str]  # the new files at fault, and why


def _contradictions(kind: Kind, files: Sequence[NewFile]) -> Iterator[Fault]:
    """Of files that come together, nothing tells which is the revision."""
    spans = sorted(file.stated.span for file in files)
    if all(last < first for (_, last), (first, _) in pairwise(spans)):
        return
    rows = concatenated([each.frame.assign(file=np.int32(n)) for n, each in enumerate(files)])
    keys = [name for name in (*KEY_COLUMNS[kind], "known_from") if name in rows]
    rows = rows[rows.duplicated(keys, keep=False)]
    first = rows.groupby(keys, observed=True, dropna=False).transform("first")
    if PACKINGS[kind].layered:
        disputed = prices.differ(rows, first)
    else:
        values = first.columns.difference(["file", "name", "source"])
        disputed = ((rows[values] != first[values]) & rows[values].notna()).any(axis="columns")
    # Every file that speaks of a disputed key is party to the dispute.
    parties = rows.assign(first=first["file"]).merge(rows.loc[disputed, keys].drop_duplicates())
    pairs = parties[parties["file"] != parties["first"]].drop_duplicates(["first", "file"])
    for _, pair in pairs.iterrows():
        paths = [files[pair[name]].source.path for name in ("first", "file")]
        key = " ".join(str(pair[name]).removesuffix(" 00:00:00") for name in KEY_COLUMNS[kind])
        what = "one entity" if kind in CONFIDENTIAL else key
        names = " and ".join(paths)
        yield paths, f"{names} give different values for {what}. Neither was loaded: remove one."


def _copies(files: Sequence[NewFile], known: InForce, beside: set[int]) -> Iterator[Fault]:
    """A correction saved beside its original would be added to it, and double the book."""
    new = {file.source.path: file for file in files}
    staying = beside - {file.lineage for file in files}
    old = [each for each in known.statements.counting(known.moment) if each.lineage in staying]
    pairs: list[Mapping[str, Sequence[Observation]]] = [
        {file.source.path: list(file.observations.values()) for file in pair}
        for pair in combinations(files, 2)
        if pair[0].stated.meets(pair[1].stated)
    ]
    pairs += [
        {path: list(file.observations.values()), other.path: known.stated_by(other)}
        for path, file in new.items()
        for other in old
        if other.first_period <= file.stated.span[1] and file.stated.span[0] <= other.last_period
        if file.stated.meets(other.stated)
    ]
    for pair in pairs:
        lent = {path: [each for each in books if each.detail] for path, books in pair.items()}
        try:
            refuse_copied_loans({path: PACKINGS[Kind.LOANS].unpack(lent[path]) for path in lent})
        except InputError as error:
            yield [path for path in pair if path in new], str(error)
