"""Collecting one quarter's indicator values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from monitor.analyses.herding.filings import Names
from monitor.analyses.herding.portfolios import Floats, Rows, Side, in_words
from monitor.analyses.values import IndicatorRows

MOST_NAMED = 5


def subject_of(group: str, side: Side) -> str:
    return f"{group}/{side.name}"


@dataclass(frozen=True)
class PeriodRows:
    """The values of one period. NaN is accepted, and is not published."""

    rows: IndicatorRows
    period: str

    def add(self, name: str, subject: str, value: float, label: str = "") -> None:
        if not math.isnan(value):
            self.rows.add(name, subject, self.period, float(value), label)

    def add_parts(self, name: str, subject: str, parts: Iterable[str], values: Floats) -> None:
        for part, value in zip(parts, values.tolist(), strict=True):
            self.add(name, f"{subject}/{part}", value)

    def add_categories(self, name: str, subject: str, side: Side, values: Floats) -> None:
        for category, value in zip(side.categories, values.tolist(), strict=True):
            self.add(name, f"{subject}/{category}", value, in_words(category))

    def add_banks(self, name: str, subject: str, names: Names, rows: Rows, values: Floats) -> None:
        self.rows.add_many(
            name, f"{subject}/" + names.banks[rows], self.period, values, names.names[rows]
        )


def foremost(values: Floats) -> Rows:
    """The places of the few largest values that are positive, largest first."""
    order = np.argsort(-values, kind="stable")[:MOST_NAMED]
    return order[values[order] > 0]
