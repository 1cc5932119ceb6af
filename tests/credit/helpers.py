"""The BIS's files, made-up series, and the gap as statsmodels computes it."""

from functools import cache

import numpy as np
import pandas as pd

from monitor.analyses.contract import Request
from monitor.analyses.credit.run import compute
from monitor.analyses.credit.settings import CreditSettings
from monitor.analyses.inputs import Frames
from monitor.kinds import Kind
from monitor.sources.reading import read
from tests.conftest import SHARED_DATA

CYCLE = SHARED_DATA / "credit-cycle"
RATIO, CREDIT = "Q:US:P:A:M:770:A", "Q:US:P:A:M:XDC:A"
HOUSEHOLDS, PRICES = "Q:US:H:A:M:770:A", "Q:US:R:628"


@cache
def bis_series():
    paths = [*CYCLE.glob("inbox/series/*"), CYCLE / "published-gaps.csv.gz"]
    return pd.concat(read(path, Kind.SERIES).frame for path in paths).astype({"series": "str"})


def series_of(by_name, first="1990-01-01", every="QS"):
    """The frame of some series, each given as its values from the same first period."""
    frames = []
    for name, values in by_name.items():
        days = pd.date_range(first, periods=len(values), freq=every)
        frames.append(pd.DataFrame({"series": name, "period": days, "value": values}))
    return pd.concat(frames).dropna()


def wandering(quarters, seed=0):
    return 150 + np.random.default_rng(seed).normal(0.2, 1.5, quarters).cumsum()


def result_of(series, country="US", /, **settings):
    chosen = CreditSettings(**{"countries": ()} | settings)
    read_by_it = series[series["series"].isin(chosen.series_names(country))]
    inputs = Frames({Kind.SERIES: read_by_it})
    return compute(Request(dataset=country.lower(), inputs=inputs, settings=chosen))


def indicators_of(series, country="US", /, **settings):
    """By quarter, a column for each indicator that has no subjects."""
    values = result_of(series, country, **settings).values.query("subject == ''")
    table = values.pivot(index="period", columns="indicator", values="value")
    return table.rename(columns=lambda name: name.removeprefix("credit."))


def refitted_gap(ratio):
    from statsmodels.tsa.filters.hp_filter import hpfilter

    values = ratio.to_numpy()
    ends = [hpfilter(values[:count], 400_000)[0][-1] for count in range(41, len(values) + 1)]
    return pd.Series([np.nan] * 40 + ends, ratio.index)


def load(home, by_name):
    """Put some quarterly series in the inbox."""
    (folder := home / "inbox/series").mkdir(parents=True)
    series_of(by_name).to_csv(folder / "cycle.csv", index=False)
