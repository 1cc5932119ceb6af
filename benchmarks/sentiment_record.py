"""The forecast's record, as docs/methods/sentiment.md gives it.

python -m benchmarks.sentiment_record FILE_OR_FOLDER_OF_SERIES ...
"""

import sys
from pathlib import Path

import pandas as pd

from monitor.analyses.sentiment import SentimentSettings
from monitor.analyses.sentiment.scores import summarise_scores
from monitor.kinds import Kind
from monitor.sources.options import ReadOptions
from monitor.sources.reading import read
from tests.sentiment.helpers import longer_forecasts, past_forecasts, request_for

FIRST, LAST = "2005Q3", "2024Q2"
# The region whose drivers are read, the survey, and the first and last surveys scored.
SURVEYS = (
    ("us", "DRISCFLM", FIRST, LAST),
    ("us", "DRISCFLM", "1995Q3", "2005Q2"),
    ("us", "DRISCFS", FIRST, LAST),
    ("us", "DRTSCILM", FIRST, LAST),
    ("euro-area", "BLS.Q.U2.ALL.MAL.E.Z.B3.TC.S.BWFNET", "2008Q2", "2017Q1"),
    ("euro-area", "BLS.Q.U2.ALL.O.E.Z.B3.ST.S.WFNET", "2008Q2", "2026Q2"),
    ("japan", "JP_SPREAD_HIGH", FIRST, "2017Q1"),
)


def main(*paths: str) -> None:
    files = [file for path in map(Path, paths) for file in sorted(path.glob("*")) or [path]]
    series = pd.concat(read(file, Kind.SERIES, ReadOptions()).frame for file in files)
    for region, survey, first, last in SURVEYS:
        if survey in set(series["series"]):
            settings = SentimentSettings(regions={region: {"series": survey}})
            record = past_forecasts(request_for(series, settings, region))
            scores = summarise_scores(record[record["period"].between(first, last)])
            print(f"{survey}, {first} to {last}", scores.round(4), sep="\n")
    longer = longer_forecasts(request_for(series, SentimentSettings(), "us"), FIRST, LAST)
    print(longer.groupby("quarters ahead").mean().round(3))


if __name__ == "__main__":
    main(*sys.argv[1:])
