"""All that is published beyond the signals, gathered a quarter at a time."""

from collections import defaultdict

import pandas as pd

from monitor.analyses.herding import tables as banks
from monitor.analyses.herding import tables as events
from monitor.analyses.herding.calibration import portfolio_table
from monitor.analyses.herding.extensions import MovingPortfolios, NewGroupTracker
from monitor.analyses.herding.filings import Portfolios, Quarter
from monitor.analyses.herding.indicators import Chain, add_group_energies
from monitor.analyses.herding.panel import Panel, pro_forma
from monitor.analyses.herding.portfolios import SIDES
from monitor.analyses.herding.rows import PeriodRows
from monitor.analyses.herding.settings import HerdingSettings
from monitor.analyses.herding.stages import PeriodState


class Details:
    """Give it every stage in order, then take its tables."""

    def __init__(self, history: Panel, calibrated: Portfolios, settings: HerdingSettings) -> None:
        self._history, self._calibrated, self._settings = history, calibrated, settings
        self._chain, self._moving = Chain(), MovingPortfolios(settings)
        self._nurseries = {side: NewGroupTracker(side, settings) for side in SIDES}
        self._events: dict[str, list[events.Event]] = defaultdict(list)
        self._last: Quarter | None = None
        self._year_ends = {banks.table_name(period): period for period in history.names}
        self._year: list[banks.Columns] = []
        self.banks: dict[str, pd.DataFrame] = {}

    def add(self, sheet: PeriodRows, stage: PeriodState) -> None:
        self._chain.add(sheet, stage)
        self._moving.add(sheet, stage.quarter.filers)
        self._add_new_groups(sheet, stage.quarter)
        self._add_pro_forma(sheet, stage.quarter)
        self._add_banks(sheet, stage)
        self._add_events(stage)
        self._last = stage.quarter

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = self.banks | {"directory": banks.directory(self.banks)}
        tables |= {
            name: events.event_table(name, self._events[name]) for name in events.EVENT_COLUMNS
        }
        for side in SIDES:
            tables[f"moving/{side.name}"] = portfolio_table(
                side, self._moving.portfolios[side.name]
            )
        return tables

    def _add_banks(self, sheet: PeriodRows, stage: PeriodState) -> None:
        names, table = self._history.names[sheet.period], banks.table_name(sheet.period)
        columns = banks.bank_columns(stage, names)
        if self._calibrated:
            calibrated = Quarter.of(stage.quarter.filers, self._settings, self._calibrated)
            add_group_energies(sheet, "calibrated_energy", calibrated)
            columns |= banks.places(calibrated, "calibrated_")
        self._year.append(columns)
        if self._year_ends[table] == sheet.period:
            self.banks[table], self._year = banks.year_table(self._year), []

    def _add_new_groups(self, sheet: PeriodRows, quarter: Quarter) -> None:
        names = self._history.names[quarter.period]
        for side, nursery in self._nurseries.items():
            rows = nursery.lasting(quarter)
            sheet.add("new_group_size", side.name, len(rows))
            self._events["new_groups"] += events.new_group(quarter.period, side, rows, names)

    def _add_pro_forma(self, sheet: PeriodRows, quarter: Quarter) -> None:
        """The paper's Appendix A: every listed merger, made from the start."""
        if self._history.deals:
            later = tuple(deal for deal in self._history.deals if deal[0] > quarter.period)
            merged = pro_forma(quarter.filers, later, exact=False)
            add_group_energies(sheet, "pro_forma_energy", Quarter.of(merged, self._settings))

    def _add_events(self, stage: PeriodState) -> None:
        names = self._history.names[stage.quarter.period]
        self._events["lasting_switches"] += events.lasting_switches(stage, names)
        if self._last:
            self._events["switches"] += events.switch_events(self._last, stage, names)
        if stage.step:
            self._events["possible_mergers"] += events.possible_mergers(stage.step, names)
