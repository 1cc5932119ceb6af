"""The part of a run that a chart shows."""

from dataclasses import dataclass, replace

import pandas as pd

from monitor.analyses.loans.spec import MAIN, READINGS
from monitor.charts.figure import Results


@dataclass(frozen=True, kw_only=True)
class Selection:
    """A period, layer and reading. Indicators are named without `loans.` and the reading."""

    period: str
    layer: str = "total"
    reading: str = MAIN

    def column(self, matrix: str) -> str:
        """This reading's column of the table of pairs."""
        return READINGS[self.reading] + matrix

    def series(self, results: Results, indicator: str, part: str = "") -> pd.DataFrame:
        """`part`, `period`, `value` and `label` through time. `part` is a glob under the layer."""
        subject = f"{self.layer}/{part}" if part else self.layer
        return self._with_parts(
            results.values(f"loans.{READINGS[self.reading]}{indicator}", subject)
        )

    def parts(self, results: Results, indicator: str) -> pd.DataFrame:
        """The same for every part in this period."""
        name, subjects = f"loans.{READINGS[self.reading]}{indicator}", f"{self.layer}/*"
        return self._with_parts(results.values(name, subjects, self.period))

    def value(self, results: Results, indicator: str) -> float | None:
        name = f"loans.{READINGS[self.reading]}{indicator}"
        return next(map(float, results.values(name, self.layer, self.period)["value"]), None)

    def label(self, results: Results, indicator: str) -> str:
        rows = self.series(results, indicator)
        return "".join(rows.loc[rows["period"] == self.period, "label"])

    def has(self, results: Results, indicator: str) -> bool:
        """Whether any period has a value."""
        return not self.series(results, indicator).empty

    def table(self, results: Results, name: str) -> pd.DataFrame:
        """This reading's rows of a stored table, which is empty if there is none."""
        key = f"{self.period}/{self.layer}/{name}"
        if key not in results.table_names:
            return pd.DataFrame()
        table: pd.DataFrame = results.table(key)
        if "reading" in table:
            table = table[table["reading"] == self.reading].drop(columns="reading")
        if name == "lenders" and "lending" not in table:  # a run of an earlier release
            table = table.assign(lending=table["contribution_5"], shared="", id=table.get("id"))
        return table.reset_index(drop=True)

    def with_ids(self, results: Results, table: pd.DataFrame) -> pd.DataFrame:
        """A table that names this period's lenders, in `lender` and any `other`, with their ids."""
        ids = replace(self, reading=MAIN).table(results, "lenders").set_index("lender")["id"]
        ends = table.filter(["lender", "other"])
        return table.assign(**{f"{end}_id": ends[end].map(ids) for end in ends})

    def in_every_period(self, results: Results, name: str, latest: int = 0) -> pd.DataFrame:
        """A table with a `period` column: of all periods, or the `latest` few up to this one."""
        known = self.series(results, "lenders")["period"].sort_values()
        shown = known[known <= self.period].tail(latest) if latest else known
        tables = [replace(self, period=at).table(results, name).assign(period=at) for at in shown]
        return pd.concat([table for table in tables if len(table)], ignore_index=True)

    def _with_parts(self, rows: pd.DataFrame) -> pd.DataFrame:
        part = rows["subject"].astype("str").str.slice(len(self.layer) + 1)
        return rows.assign(part=part)[["part", "period", "value", "label"]]
