"""Check: holding files that were read to their dataset's conventions, and to each other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from monitor.core import periods
from monitor.core.names import name_key
from monitor.errors import InputError
from monitor.ingest.failures import Blame
from monitor.ingest.parsing import CONFIDENTIAL, ParsedFile
from monitor.kinds import COMPANIONS, Kind
from monitor.sources.cells.names import series_key, spelt_alike
from monitor.sources.joining import (
    aligned_book,
    aligned_series,
    book_frequency,
    concatenated,
    refuse_copied_loans,
)
from monitor.sources.reading import ReadResult, naming
from monitor.store.coverage import Coverage
from monitor.store.observations import Observation
from monitor.store.packing import PACKINGS, prices
from monitor.store.statements import InForce
from monitor.store.updates import NewFile, Replaces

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


class DatasetConventions:
    """How a dataset spells its subjects and dates its periods, by its stored and its new files."""

    def __init__(self, kind: Kind, stored: Sequence[Coverage], new: Sequence[ParsedFile]) -> None:
        self._kind, self._stored = kind, stored
        self._spelt = partial(spelt_alike, key=series_key if kind is Kind.SERIES else name_key)
        self._readings = [file.reading for file in new]
        self._names = sorted(set[str]().union(*(coverage.runs for coverage in stored)))
        labels = set[str]().union(*(coverage.periods for coverage in stored))
        if kind is Kind.LOANS:
            self._frequency = book_frequency(self._readings, labels)
        if kind is Kind.SERIES:
            self._dates = self._dates_of_series()
        if kind is Kind.BALANCE_SHEETS:
            labels.update(*(reading.frame["period"].unique() for reading in self._readings))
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
        """The known dates of series of which a new file has one value, which shows no spacing."""
        frames = [read.frame[["series", "period"]].drop_duplicates() for read in self._readings]
        lone = (name for rows in frames for name in rows["series"].drop_duplicates(keep=False))
        wanted = self._spelt(pd.Categorical(pd.array(list(lone), "str")), self._names).categories
        rows = [(n, day) for file in self._stored for n in wanted for day in file.of_subject(n)]
        known = pd.DataFrame(rows, columns=["series", "period"]).astype({"period": "datetime64[s]"})
        return pd.concat([known, *(rows[rows.duplicated("series", keep=False)] for rows in frames)])


def _in_months(filings: pd.DataFrame) -> pd.DataFrame:
    """Label filings by month: a file of March alone cannot know that its dataset is monthly."""
    months = {
        label: periods.containing(periods.last_day(label), 1)
        for label in filings["period"].unique()
    }
    return filings.assign(period=filings["period"].map(months).astype("category"))


def stored_coverage(parsed: Sequence[ParsedFile], known: InForce, now: datetime) -> list[Coverage]:
    """The subjects and periods that set a dataset's conventions: all but those of misread files."""
    if known.statements.kind not in SPELT_ALIKE:
        return []
    versions = (file.version for file in parsed)
    misread = [new.earlier.lineage for new in versions if new.earlier and new.is_read_otherwise]
    return InForce(known.statements, now).coverages(misread)


def conform(
    kind: Kind,
    parsed: Sequence[ParsedFile],
    stored: Sequence[Coverage],
    known_at: datetime,
    blame: Blame,
    *,
    by_hand: bool,
) -> dict[NewFile, ReadResult]:
    """Spell and date the files as their dataset does, and refuse those dated in the future.

    Returns:
        Each file as the store takes it, with its reading.
    """
    conventions, readings = DatasetConventions(kind, stored, parsed), {}
    for parsed_file in parsed:
        with blame(parsed_file.path), naming(parsed_file.path):
            reading = conventions.applied_to(parsed_file.reading)
            if kind in DATED_KINDS:
                _refuse_future(kind, reading.frame, known_at)
            source, earlier = parsed_file.version
            is_misread = parsed_file.version.is_read_otherwise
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
            readings[file] = reading
    return readings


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


def drop_conflicting(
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
    """Pairs of new files that differ on one value. Nothing tells which is the revision."""
    spans = sorted(file.stated.span for file in files) if files[1:] else []
    if all(last < first for (_, last), (first, _) in pairwise(spans)):
        return
    rows = concatenated([file.frame.assign(file=np.int32(n)) for n, file in enumerate(files)])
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
    """Files that repeat another's loans, as a correction saved beside its original does."""
    new = {file.source.path: file for file in files}
    staying = beside - {file.lineage for file in files}
    old = [file for file in known.statements.counting(known.moment) if file.lineage in staying]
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
        lent = {path: [book for book in books if book.detail] for path, books in pair.items()}
        try:
            refuse_copied_loans({path: PACKINGS[Kind.LOANS].unpack(lent[path]) for path in lent})
        except InputError as error:
            yield [path for path in pair if path in new], str(error)
