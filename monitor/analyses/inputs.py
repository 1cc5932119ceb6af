"""Inputs made of plain frames, for notebooks, tests and replays."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from monitor.errors import InputError
from monitor.filings.settings import PERIOD_PATTERN
from monitor.kinds import COLUMNS, Kind


@dataclass(frozen=True)
class Frames:
    frames: Mapping[Kind, pd.DataFrame]

    def frame(self, kind: Kind) -> pd.DataFrame:
        return self.frames.get(kind, pd.DataFrame(columns=list(COLUMNS[kind])))

    def by_period(self, kind: Kind) -> dict[str, pd.DataFrame]:
        groups = self.frame(kind).groupby("period", observed=True)
        periods = {str(period): rows.reset_index(drop=True) for period, rows in groups}
        return dict(sorted(periods.items()))


def filing_frames(
    sheets: pd.DataFrame,
    *,
    failures: pd.DataFrame | None = None,
    mergers: pd.DataFrame | None = None,
    entities: pd.DataFrame | None = None,
) -> dict[Kind, pd.DataFrame]:
    """A notebook's balance sheets and the lists beside them, as the store would give them.

    Raises:
        InputError: If a column is missing, or a period is not a quarter or a month.
    """
    sheets = check_columns(sheets, "bank", "period", "total_assets")
    frames = {Kind.BALANCE_SHEETS: sheets.assign(source=sheets.get("source", "template"))}
    if failures is not None:
        failures = check_columns(failures, *COLUMNS[Kind.FAILURES]).astype({"bank": "str"})
        frames[Kind.FAILURES] = failures.assign(date=pd.to_datetime(failures["date"]))
    if mergers is not None:
        frames[Kind.MERGERS] = check_columns(mergers, *COLUMNS[Kind.MERGERS]).astype("str")
    if entities is not None:
        listed = check_columns(entities, "id").reindex(columns=list(COLUMNS[Kind.ENTITIES]))
        frames[Kind.ENTITIES] = listed.convert_dtypes().astype("string").fillna("")
    return frames


def check_columns(frame: pd.DataFrame, *needed: str) -> pd.DataFrame:
    """The frame, if it has the needed columns and any `period` among them is well written."""
    if missing := [name for name in needed if name not in frame]:
        raise InputError(f"There is no column {', '.join(missing)}.")
    periods = pd.Series(frame["period"].unique() if "period" in needed else []).astype("str")
    if len(wrong := periods[~periods.str.fullmatch(PERIOD_PATTERN)]):
        raise InputError(
            f"The period {wrong.iloc[0]!r} is not a quarter or a month, such as 2007Q4 or 2007-12."
        )
    return frame
