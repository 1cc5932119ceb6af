"""Joining files that are loaded together, and refusing those that contradict each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from monitor.core.jobs import JobReport
from monitor.errors import InputError
from monitor.kinds import BALANCE_SHEET_AMOUNTS, Kind
from monitor.sources.reading import ReadResult
from monitor.store.loads import SourceFile
from monitor.store.observations import Key
from monitor.store.packing.prices import differ

_KEYS = {
    Kind.SERIES: ["series", "period", "known_from"],
    Kind.PRICES: ["ticker", "date"],
    Kind.SECTORS: ["ticker"],
    Kind.BALANCE_SHEETS: ["bank", "period"],
    Kind.MERGERS: ["acquired", "period"],
}
_VALUES = {
    Kind.SERIES: ["value"],
    Kind.SECTORS: ["sector"],
    Kind.BALANCE_SHEETS: list(BALANCE_SHEET_AMOUNTS),
    Kind.MERGERS: ["acquirer"],
}

# Two facilities can be alike by chance. Half of a file cannot.
MOST_ROWS_REPEATED = 0.5


@dataclass(frozen=True)
class ParsedFile:
    source: SourceFile
    reading: ReadResult

    @property
    def frame(self) -> pd.DataFrame:
        return self.reading.frame


def joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One frame, in which a categorical column stays so, whatever each file's categories."""
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    if len(frames) == 1:
        return frames[0]
    coded = {name for frame in frames for name in frame.select_dtypes("category")}
    whole = pd.concat([frame.drop(columns=list(coded)) for frame in frames], ignore_index=True)
    for name in coded:
        whole[name] = union_categoricals([_coded(frame[name]) for frame in frames])
    return whole


def _coded(column: pd.Series) -> pd.Categorical:
    coded = pd.Categorical(column)
    return pd.Categorical.from_codes(coded.codes, coded.categories.astype("str"))


def agreeing(
    kind: Kind, parts: Sequence[ParsedFile], report: JobReport
) -> tuple[list[ParsedFile], pd.DataFrame]:
    """The parts that contradict no other, and their rows, one a key."""
    if len(parts) == 1:
        return list(parts), parts[0].frame
    numbered = (part.frame.assign(part=np.int32(number)) for number, part in enumerate(parts))
    rows = joined(list(numbered))
    keys = [name for name in _KEYS[kind] if name in rows]
    shared = rows[rows.duplicated(keys, keep=False)]
    refused: set[int] = set()
    for _, clash in _clashes(kind, shared, keys).iterrows():
        pair = int(clash["part"]), int(clash["other_part"])
        refused.update(pair)
        names = " and ".join(parts[number].source.path for number in pair)
        key = " ".join(str(clash[name]).removesuffix(" 00:00:00") for name in keys[:2])
        report.fail(f"{names} give different values for {key}. Neither was loaded: remove one.")
    if len(shared):
        rows = _one_a_key(kind, rows[~rows["part"].isin(refused)], keys)
    kept = [part for number, part in enumerate(parts) if number not in refused]
    return kept, rows.drop(columns="part")


def _clashes(kind: Kind, shared: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """One disputed key for each pair of parts."""
    if kind is Kind.PRICES:
        shared = shared.dropna(subset="log_return")
    rows = shared.sort_values([*keys, "part"])
    before = rows.shift()
    if kind is Kind.PRICES:
        disputed = differ(rows, before)
    else:
        disputed = ~_equal(rows[_VALUES[kind]], before[_VALUES[kind]])
    disputed &= _equal(rows[keys], before[keys])
    # Every file that speaks of a disputed key is party to the dispute.
    parties = rows[[*keys, "part"]].merge(rows.loc[disputed, keys].drop_duplicates())
    first = parties.groupby(keys, observed=True, dropna=False)["part"].transform("first")
    pairs = parties.assign(part=first, other_part=parties["part"])
    return pairs[pairs["part"] != pairs["other_part"]].drop_duplicates(["part", "other_part"])


def _equal(one: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    return ((one == other) | (one.isna() & other.isna())).all(axis="columns")


def _one_a_key(kind: Kind, rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    if kind is Kind.PRICES:  # a file's first day has no return, which another file may have
        rows = rows.iloc[np.argsort(rows["log_return"].isna().to_numpy(), kind="stable")]
    return rows.drop_duplicates(keys)


def books_in(frame: pd.DataFrame) -> dict[str, list[str]]:
    """The lenders of which a file speaks, by period."""
    pairs = frame[["period", "lender"]].drop_duplicates().astype("str")
    return {str(period): sorted(rows["lender"]) for period, rows in pairs.groupby("period")}


def keys_of(source: SourceFile) -> set[Key]:
    return {(lender, period) for period, lenders in source.books.items() for lender in lenders}


def restated(source: SourceFile, earlier: SourceFile | None) -> set[Key]:
    """The books that a file restates: its own, and those dropped from it in the same periods."""
    dropped = keys_of(earlier) if earlier else set()
    if earlier and earlier.sha256 == source.sha256:  # only the options changed: it was misread
        return keys_of(source) | dropped
    return keys_of(source) | {key for key in dropped if key[1] in source.books}


def whole_books(
    new: Sequence[ParsedFile], old: Sequence[ParsedFile], keys: set[Key]
) -> pd.DataFrame:
    """The new parts, with what the parts already loaded say of the same books."""
    _refuse_copies(new, old)
    return joined([*(part.frame for part in new), *(_within(part.frame, keys) for part in old)])


def _within(frame: pd.DataFrame, keys: set[Key]) -> pd.DataFrame:
    return frame[pd.MultiIndex.from_frame(frame[["lender", "period"]]).isin(keys)]


def _refuse_copies(new: Sequence[ParsedFile], old: Sequence[ParsedFile]) -> None:
    """A correction saved beside its original would be added to it, and double the book."""
    parts = [*new, *old]
    keys = [keys_of(part.source) for part in parts]
    hashes: dict[int, np.ndarray] = {}
    for pair in combinations(range(len(parts)), 2):
        if pair[0] >= len(new) or keys[pair[0]].isdisjoint(keys[pair[1]]):
            continue
        for number in pair:
            if number not in hashes:
                hashes[number] = _distinct_rows(parts[number].frame)
        one, other = hashes[pair[0]], hashes[pair[1]]
        repeated = len(np.intersect1d(one, other, assume_unique=True))
        if repeated > MOST_ROWS_REPEATED * min(len(one), len(other)):
            names = " and ".join(parts[number].source.path for number in pair)
            raise InputError(
                f"{names} have {repeated:,} identical loans, which would count twice. Files that "
                "stand together are added up: a correction must replace the file it corrects."
            )


def _distinct_rows(frame: pd.DataFrame) -> np.ndarray:
    return np.unique(pd.util.hash_pandas_object(frame, index=False).to_numpy())
