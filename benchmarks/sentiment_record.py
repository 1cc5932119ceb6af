"""The forecast's record beyond the next quarter, from every origin and not only those kept.

python -m benchmarks.sentiment_record FOLDER_OF_SERIES [FIRST_SURVEY [LAST_SURVEY]]
"""

import sys
from pathlib import Path

import pandas as pd

from monitor.analyses.sentiment import SentimentSettings, outlook, record, run
from monitor.analyses.sentiment.forecast import Distribution
from monitor.analyses.sentiment.information import RegionData, RegionResults
from monitor.kinds import Kind
from tests.sentiment.helpers import CountingExecutor, read_folder, request_for


def main(folder: str, first: str = "2005Q3", last: str = "2024Q2") -> None:
    series, settings, cache = read_folder(Path(folder)), SentimentSettings(), CountingExecutor()
    series = series[series["series"].isin(settings.region("us").series_names())]
    released = run.release_dates(Kind.SERIES, series, settings, "us")
    index, lines = RegionData.of(request_for(series, settings, "us")).index, []
    for origin in pd.period_range(pd.Period(first) - 4, pd.Period(last) - 2):
        known = series[released <= origin.end_time]
        data, results = (
            RegionData.of(request_for(known, settings, "us", executor=cache)),
            RegionResults(),
        )
        outlook.add_outlook(results, data, record.add_record(results, data))
        for horizon in record.HORIZONS[1:]:
            if first <= (period := str(origin + horizon)) <= last:
                made = Distribution(results.tables["forecast/quantiles"][period].to_numpy())
                unchanged, outcome = record.no_change(data.index.to_numpy(), horizon), index[period]
                covered = made.widening_to_cover(outcome) <= 1
                lines.append((horizon, made.crps(outcome), unchanged.crps(outcome), covered))
    scores = pd.DataFrame(lines, columns=["quarters ahead", "CRPS", "no change", "in 90% band"])
    print(scores.groupby("quarters ahead").mean().round(3))


if __name__ == "__main__":
    main(*sys.argv[1:])
