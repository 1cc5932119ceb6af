"""The analysis on plain frames, with no database."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from monitor.analyses.contract import Request, Result, Tables
from monitor.analyses.herding import run, stress
from monitor.analyses.herding.settings import HerdingSettings
from monitor.analyses.inputs import Frames
from monitor.errors import InputError
from monitor.kinds import BALANCE_SHEET_AMOUNTS, COLUMNS, Kind

DEFAULTS = HerdingSettings()


@dataclass(frozen=True, kw_only=True)
class HerdingResult(Result):
    """A `Result`, with its two most used views."""

    @property
    def banks(self) -> pd.DataFrame:
        """A row for each bank and quarter: groups, energies, shares and objectives."""
        years = [table for name, table in self.tables.items() if name.endswith("/banks")]
        return pd.concat(years, ignore_index=True)

    def indicator(self, name: str) -> pd.DataFrame:
        """An indicator such as "group_energy", as quarters by subjects."""
        rows = self.values[self.values["indicator"] == f"herding.{name}"]
        return rows.pivot(index="period", columns="subject", values="value")


def analyse(
    sheets: pd.DataFrame,
    *,
    mergers: pd.DataFrame | None = None,
    series: pd.DataFrame | None = None,
    settings: HerdingSettings = DEFAULTS,
    calibration: Tables | None = None,
) -> HerdingResult:
    """`sheets` has the balance-sheet template's columns, with periods such as 2007Q4."""
    inputs = _inputs(sheets, mergers, series)
    request = Request(dataset="", inputs=inputs, settings=settings, calibration=calibration or {})
    result = run.compute(request)
    return HerdingResult(**vars(result))


def calibrate(sheets: pd.DataFrame, *, settings: HerdingSettings = DEFAULTS) -> Tables:
    """The calibrated portfolios and a summary, which `analyse` takes as `calibration`."""
    return run.calibrate(Request(dataset="", inputs=_inputs(sheets), settings=settings)).tables


def assess_projections(
    sheets: pd.DataFrame,
    projected: pd.DataFrame,
    *,
    mergers: pd.DataFrame | None = None,
    settings: HerdingSettings = DEFAULTS,
) -> stress.StressResult:
    """`projected` is like `sheets`, with a `scenario` column if it holds more than one."""
    inputs = _inputs(sheets, mergers)
    observed, deals = inputs.frame(Kind.BALANCE_SHEETS), inputs.frame(Kind.MERGERS)
    projected = _completed(projected).assign(scenario=projected.get("scenario", "projection"))
    return stress.assess(observed, deals, projected, settings)


def _inputs(
    sheets: pd.DataFrame, mergers: pd.DataFrame | None = None, series: pd.DataFrame | None = None
) -> Frames:
    frames = {Kind.BALANCE_SHEETS: _completed(sheets)}
    if mergers is not None:
        frames[Kind.MERGERS] = _checked(mergers, COLUMNS[Kind.MERGERS])
    if series is not None:
        frames[Kind.SERIES] = series
    return Frames(frames)


def _completed(sheets: pd.DataFrame) -> pd.DataFrame:
    sheets = _checked(sheets, ("bank", "period", "total_assets"))
    defaults: dict[str, Any] = {"name": sheets["bank"], "source": "template"}
    defaults |= dict.fromkeys(BALANCE_SHEET_AMOUNTS, np.nan)
    return sheets.assign(**{name: each for name, each in defaults.items() if name not in sheets})


def _checked(frame: pd.DataFrame, needed: tuple[str, ...]) -> pd.DataFrame:
    if missing := [name for name in needed if name not in frame]:
        raise InputError(f"There is no column {', '.join(missing)}.")
    periods = pd.Series(frame["period"].unique()).astype("str")
    if len(wrong := periods[~periods.str.fullmatch(r"\d{4}Q[1-4]")]):
        raise InputError(f"The period {wrong.iloc[0]!r} is not a quarter such as 2007Q4.")
    return frame
