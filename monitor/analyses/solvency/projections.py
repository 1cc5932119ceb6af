"""The capital of balance sheets that someone else has projected, against the minimums."""

import pandas as pd

from monitor.analyses.contract import InProcess
from monitor.analyses.inputs import Frames
from monitor.analyses.solvency.books import LEVERAGE, RISK_RATIOS, books_of
from monitor.analyses.solvency.losses import apply
from monitor.analyses.solvency.settings import Scenario, SolvencySettings
from monitor.filings.system import System
from monitor.kinds import Kind

KEY = ["scenario", "bank", "period"]


def projected_capital(
    projected: pd.DataFrame, entities: pd.DataFrame, settings: SolvencySettings, is_us: bool
) -> pd.DataFrame:
    """Test each projected filing's capital as it stands, with no further shock.

    Args:
        projected: Balance sheets with a `scenario`.
        entities: Who is who.
        settings: They give the minimums.
        is_us: Whether the US minimums hold.

    Returns:
        A row for each `KEY`, with `name`, the capital ratios that can be judged, the
        `leverage_minimum`, and the `shortfall`, which is NaN for a filing without capital.
    """
    settings = settings.model_copy(update={"completeness": 0, "exclude": (), "exclude_classes": ()})
    tables = []
    for scenario, sheets in projected.groupby("scenario", observed=True):
        frames = Frames({Kind.BALANCE_SHEETS: sheets, Kind.ENTITIES: entities})
        system = System(frames, settings, InProcess())
        for period in system.periods:
            books = books_of(system.period(period), settings, is_us)
            shown = {name: books[name] for name in ("bank", "name", LEVERAGE, *RISK_RATIOS)}
            shown["leverage_minimum"] = books[f"{LEVERAGE}_minimum"]
            shown["shortfall"] = apply(Scenario(), books).aligned(books["bank"])["shortfall"]
            tables.append(pd.DataFrame({"scenario": str(scenario), "period": period, **shown}))
    table = pd.concat(tables, ignore_index=True)
    return table.drop(columns=[ratio for ratio in RISK_RATIOS if table[ratio].isna().all()])
