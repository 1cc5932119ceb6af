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
PERIOD = r"\d{4}(Q[1-4]|-(0[1-9]|1[0-2]))"


@dataclass(frozen=True, kw_only=True)
class HerdingResult(Result):
    """A `Result`, with its two most used views."""

    @property
    def banks(self) -> pd.DataFrame:
        """A row for each bank and period: groups, energies, shares and objectives."""
        years: list[pd.DataFrame] = [
            table for name, table in self.tables.items() if name.endswith("/banks")
        ]
        return pd.concat(years, ignore_index=True)

    def indicator(self, name: str) -> pd.DataFrame:
        """An indicator such as "group_energy", as periods by subjects."""
        rows = self.values[self.values["indicator"] == f"herding.{name}"]
        return rows.pivot(index="period", columns="subject", values="value")


def analyse(
    sheets: pd.DataFrame,
    *,
    mergers: pd.DataFrame | None = None,
    entities: pd.DataFrame | None = None,
    series: pd.DataFrame | None = None,
    settings: HerdingSettings = DEFAULTS,
    calibration: Tables | None = None,
) -> HerdingResult:
    """Place banks among the model portfolios of Ergashev (2015), and measure how they move.

    Args:
        sheets: A row for each bank and period, with the balance-sheet template's columns and
            amounts in thousands. Periods are written like 2007Q4 or 2007-12. A category with no
            column, or NaN, is not reported apart.
        mergers: `acquired`, `acquirer`, and the first `period` in which they file as one.
        entities: `id`, and any of `name`, `alias`, `parent` and `country`.
        series: `series`, `period` (a date) and `value`, for co-movement with the economy.
        settings: As under `[herding]`.
        calibration: What `calibrate` returned, to set its results beside the others.

    Returns:
        The indicators, tables and notes that a refresh would store.

    Raises:
        InputError: If a column or a period is wrong, or a bank has two rows for one period.
        TooLittleDataError: If no balance sheet is usable and above the size threshold.
    """
    inputs = _inputs(sheets, mergers, entities, series)
    request = Request(dataset="", inputs=inputs, settings=settings, calibration=calibration or {})
    return HerdingResult(**vars(run.compute(request)))


def calibrate(sheets: pd.DataFrame, *, settings: HerdingSettings = DEFAULTS) -> Tables:
    """Fit the portfolios to the banks by simulated annealing: the paper's section 4.6.

    Args:
        sheets: As for `analyse`.
        settings: As under `[herding]`.

    Returns:
        The tables `calibrated/asset` and `calibrated/funding`, of shares of total assets, and the
        summary `calibration`. `analyse` takes them as they are.
    """
    return run.calibrate(Request(dataset="", inputs=_inputs(sheets), settings=settings)).tables


def assess_projections(
    sheets: pd.DataFrame,
    projected: pd.DataFrame,
    *,
    mergers: pd.DataFrame | None = None,
    entities: pd.DataFrame | None = None,
    settings: HerdingSettings = DEFAULTS,
) -> stress.StressResult:
    """Flag projections that change a bank's group or go beyond its past: the paper's section 8.

    Args:
        sheets: The observed balance sheets, as for `analyse`.
        projected: Like `sheets`, with a `scenario` column if it holds more than one.
        mergers: As for `analyse`.
        entities: As for `analyse`.
        settings: As under `[herding]`. Every projected bank is assessed, whatever its size.
    """
    projected = _completed(projected).assign(scenario=projected.get("scenario", "projection"))
    return stress.assess(_inputs(sheets, mergers, entities), projected, settings)


def _inputs(
    sheets: pd.DataFrame,
    mergers: pd.DataFrame | None = None,
    entities: pd.DataFrame | None = None,
    series: pd.DataFrame | None = None,
) -> Frames:
    frames = {Kind.BALANCE_SHEETS: _completed(sheets)}
    if mergers is not None:
        frames[Kind.MERGERS] = _checked(mergers, COLUMNS[Kind.MERGERS])
    if entities is not None:
        listed = _checked(entities, ("id",)).reindex(columns=COLUMNS[Kind.ENTITIES])
        frames[Kind.ENTITIES] = listed.convert_dtypes().astype("string").fillna("")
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
    periods = pd.Series(frame["period"].unique() if "period" in needed else []).astype("str")
    if len(wrong := periods[~periods.str.fullmatch(PERIOD)]):
        raise InputError(
            f"The period {wrong.iloc[0]!r} is not a quarter or a month, such as 2007Q4 or 2007-12."
        )
    return frame
