"""One record from many countries, since each has had too few crises for a record of its own."""

import csv
import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from monitor.backtest.scoring import Alarm, Score, Scorer
from monitor.core import periods
from monitor.errors import InputError
from monitor.settings.alerts import Event

CRISIS = "a banking crisis"
WINDOW_DAYS = 1096  # three years
RECENT = date(2012, 1, 1)  # the record from here on owes nothing to the crises of 2008
_COLUMNS = ["country", "start", "end"]
_PERIOD = re.compile(r"\d{4}(Q[1-4]|-\d\d(-\d\d)?)?")


def read_crises(path: Path) -> list[Event]:
    """The crises in a CSV file. Each lasts from the first day of `start` to the last of `end`."""
    try:
        table = pd.read_csv(
            path,
            sep=None,
            engine="python",
            dtype="str",
            encoding="utf-8-sig",
            encoding_errors="replace",
        )
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"{path} cannot be read as CSV: {error}") from None
    table = table.dropna(how="all").fillna("").rename(columns=lambda name: name.strip().lower())
    if table.empty or not set(_COLUMNS) <= set(table):
        raise InputError(f"{path} needs the columns country, start and end, and a row a crisis.")
    crises = {}
    for row, *cells in table[_COLUMNS].itertuples():
        country, start, end = (cell.strip().upper() for cell in cells)
        try:
            if not (country and _PERIOD.fullmatch(start) and _PERIOD.fullmatch(end)):
                raise ValueError
            crises[country, start] = Event(
                name=f"{country} {start}",
                start=periods.first_day(start),
                end=periods.last_day(end),
                datasets=(country.lower(),),
            )
        except ValueError:
            raise InputError(
                f"{path}, row {row + 2}: give a country's code, a start and an end that is no "
                "earlier, such as US,2007,2011 or US,2007-12,2011Q2."
            ) from None
    return list(crises.values())


def pooled_score(countries: Sequence[tuple[Scorer, Sequence[Alarm]]]) -> Score:
    """Score each country's alarms on its own crises, and test all of them against chance.

    Crises come in waves, and so do booms, so the countries are no separate trials. All crises are
    therefore moved together, by each number of days in turn, round one calendar. The p-value is
    the share of those shifts in which as large a share of the crises is hit, among the ones that
    land on a day that their country's rule could judge.
    """
    scores = [scorer.score(alarms) for scorer, alarms in countries]
    first = min(scorer.covered[0] for scorer, _ in countries).toordinal()
    length = max(scorer.covered[-1] for scorer, _ in countries).toordinal() - first + 1
    hits, landed = np.zeros((2, length))
    for (scorer, alarms), score in zip(countries, scores, strict=True):
        days, warned = scorer.warned_days(alarms)
        calendar = np.zeros((2, length))
        calendar[0, days - first], calendar[1, days - first] = warned, 1
        for result in score.results:
            shifted = np.roll(calendar, first - result.event.start.toordinal(), axis=1)
            hits, landed = hits + shifted[0], landed + shifted[1]
    results = [result for score in scores for result in score.results]
    rates = hits[landed > 0] / landed[landed > 0]
    return Score(
        results=results,
        verdicts=[verdict for score in scores for verdict in score.verdicts],
        years=sum(score.years for score in scores),
        chance=sum(score.hits_by_chance for score in scores) / max(len(results), 1),
        p_value=float(np.mean(rates >= rates[0])) if results else 1.0,
    )


def recent_record(alarms: Sequence[Alarm], score: Score) -> str:
    """Say how the alerts that were raised since `RECENT` did."""
    pairs = zip(alarms, score.verdicts, strict=True)
    verdicts = [verdict for alarm, verdict in pairs if alarm.fired_on >= RECENT]
    right, wrong = verdicts.count("warning"), verdicts.count("false alarm")
    return f"a crisis followed {right} of the {right + wrong} decided alerts since {RECENT.year}."
