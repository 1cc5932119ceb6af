"""The analysis on plain frames, with no database."""

from dataclasses import dataclass

import pandas as pd

from monitor.analyses.contract import Request, Result, Tables
from monitor.analyses.herding import run, stress
from monitor.analyses.herding.settings import HerdingSettings
from monitor.analyses.inputs import Frames, filing_frames
from monitor.kinds import Kind

DEFAULTS = HerdingSettings()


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
    failures: pd.DataFrame | None = None,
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
        failures: `bank` and `date`.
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
    frames = filing_frames(sheets, failures=failures, mergers=mergers, entities=entities)
    inputs = Frames(frames if series is None else frames | {Kind.SERIES: series})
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
    inputs = Frames(filing_frames(sheets))
    return run.calibrate(Request(dataset="", inputs=inputs, settings=settings)).tables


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
    scenarios = projected.get("scenario", "projection")
    projected = filing_frames(projected)[Kind.BALANCE_SHEETS].assign(scenario=scenarios)
    inputs = Frames(filing_frames(sheets, mergers=mergers, entities=entities))
    return stress.assess(inputs, projected, settings)
