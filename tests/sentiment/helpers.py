"""Planted surveys and a dense master equation, both written apart from the product's own."""

from bisect import bisect_right
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg import expm

from monitor.analyses.contract import Facts, InProcess, Request
from monitor.analyses.inputs import Frames
from monitor.analyses.sentiment import SentimentSettings, run
from monitor.analyses.sentiment.information import RegionData, RegionResults, forecast_from
from monitor.analyses.sentiment.record import add_record, no_change
from monitor.analyses.sentiment.spec import ANALYSIS
from monitor.analyses.sentiment.survey import last_days
from monitor.engine.tasks import fingerprint
from monitor.kinds import Kind
from monitor.sources.options import ReadOptions
from monitor.sources.reading import read

DAILY = {"series": "STRESS", "release_days": 0, "rise": "tightens", "title": "Stress"}
MONTHLY = {"series": "NOISE", "release_days": 38, "window_days": 28, "demean": True}


def transitions(pressure, nu, years=0.25):
    """The matrix of chances between states, for U in each state."""
    banks = len(pressure) - 1
    states = np.linspace(-1, 1, banks + 1)
    up = banks / 2 * nu * (1 - states) * np.exp(pressure)
    down = banks / 2 * nu * (1 + states) * np.exp(-pressure)
    return expm(years * (np.diag(up[:-1], 1) + np.diag(down[1:], -1) - np.diag(up + down)))


def jumping_survey(outside, nu, peer, random, banks=70):
    """The index each quarter, simulated one bank's change of mind at a time."""
    easing, opinions = banks // 2, [0.0]
    for push in outside:
        clock = 0.0
        while True:
            pull = np.exp(push + peer * (2 * easing / banks - 1))
            up, down = nu * (banks - easing) * pull, nu * easing / pull
            if (clock := clock + random.exponential(1 / (up + down))) > 0.25:
                break
            easing += 1 if random.random() * (up + down) < up else -1
        opinions.append(2 * easing / banks - 1)
    return quarterly(opinions)


def quarterly(values, start="2000Q1"):
    return pd.Series(values, pd.period_range(start, periods=len(values), freq="Q"), dtype=float)


def long(**series):
    """The frame that the analysis takes, from series by date or by period."""
    dated = {
        name: one.to_timestamp() if isinstance(one.index, pd.PeriodIndex) else one
        for name, one in series.items()
    }
    return pd.concat(dated, names=["series", "period"]).rename("value").reset_index()


def world(surveys=30, seed=0):
    """A survey that daily STRESS drives and monthly NOISE does not, with data to its last day."""
    random = np.random.default_rng(seed)
    days = pd.date_range("2000-01-01", (pd.Period("2000Q1") + surveys - 1).end_time)
    stress = pd.Series(random.normal(0, 14, len(days)), days).ewm(span=200, adjust=False).mean()
    stress -= stress.iloc[0] * (1 - 2 / 201) ** np.arange(len(days))
    means = stress.resample("QS").mean().to_numpy()
    index = jumping_survey(-0.5 * means[:-1], 1.0, 0.6, random)
    months = pd.date_range(days[0], days[-1], freq="MS")
    noise = pd.Series(random.normal(size=len(months)), months)
    return long(SURVEY=-100 * index, STRESS=stress, NOISE=noise)


def settings_for(general=None, **region):
    own = {
        "series": "SURVEY",
        "forecast_drivers": {"stress": DAILY, "noise": MONTHLY},
        "drivers": {"stress": {"series": "STRESS", "release_days": 0}, "noise": MONTHLY},
    }
    return SentimentSettings(regions={"land": own | region}, **(general or {}))


def request_for(frame, settings=None, dataset="land", **more):
    inputs = Frames({Kind.SERIES: frame})
    return Request(dataset=dataset, inputs=inputs, settings=settings or settings_for(), **more)


def compute(frame, settings=None, **more):
    return run.compute(request_for(frame, settings, **more))


def picked(result, indicator, subject=None):
    """One indicator's values, by period if a subject is named and by subject if not."""
    rows = result.values[result.values["indicator"] == f"sentiment.{indicator}"]
    if subject is None:
        return rows.set_index("subject")["value"]
    return rows[rows["subject"] == subject].set_index("period")["value"].sort_index()


def read_folder(folder):
    frames = [read(path, Kind.SERIES, ReadOptions()).frame for path in sorted(folder.iterdir())]
    return pd.concat(frames, ignore_index=True)


def paper_inputs(shared_data, name):
    """The index and the drivers that the paper's authors prepared."""
    table = pd.read_csv(shared_data / "paper" / f"{name}-inputs.csv")
    table = table.drop(columns=["Unnamed: 0"], errors="ignore")
    table.index = pd.PeriodIndex(table.pop(table.columns[0]), freq="Q")
    return table.pop("DICS"), table


class CountingExecutor:
    """Remembers tasks by their content, as a refresh does, and lists those that it computed."""

    def __init__(self):
        self.done, self.computed = {}, []

    def map(self, function, tasks):
        names = [fingerprint((function.__name__, task)) for task in tasks]
        for name, task in zip(names, tasks, strict=True):
            if name not in self.done:
                self.done[name] = InProcess().map(function, [task])[0]
                self.computed.append(function.__name__)
        return [self.done[name] for name in names]


def past_forecasts(request):
    results = RegionResults()
    add_record(results, RegionData.of(request))
    return results.tables["past-forecasts"]


def longer_forecasts(request, first, last):
    """The scores of the forecasts two to four quarters ahead of some surveys, from every origin."""
    data = RegionData.of(request)
    results, lines = RegionResults(), []
    errors = add_record(results, data)
    rows = results.rows.frame().query("indicator == 'sentiment.model_weight'")
    weights = rows.set_index("period")["value"]
    known = data.information_on(last_days(data.quarters))
    for period, horizon in product(pd.period_range(first, last, freq="Q"), (2, 3, 4)):
        position, outcome = data.quarters.get_loc(period - horizon), data.index[period]
        then = known.through(position)
        made = replace(
            forecast_from(*then.arrays, data.region.banks, horizon),
            model_weight=weights[str(period - horizon + 1)],
            widening=errors.widening(horizon, position),
        ).distribution()
        covered = made.quantile(0.05) <= outcome <= made.quantile(0.95)
        unchanged = no_change(then.opinion, horizon)
        lines.append((horizon, made.crps(outcome), unchanged.crps(outcome), covered))
    return pd.DataFrame(lines, columns=["quarters ahead", "CRPS", "no change", "in 90% band"])


def headline(name):
    return next(each for each in ANALYSIS.headlines if each.indicator == f"sentiment.{name}")


def worries(result, name):
    """A headline's worry (0 to 3) by period, as the overview derives it."""
    scale = headline(name).worry
    scores = picked(result, name, "") * (-1 if scale.worse == "low" else 1)
    return {period: bisect_right(scale.bands, score) for period, score in scores.items()}


def sentence(result, name, period):
    def facts(indicator, subject=None):
        value = picked(result, indicator.removeprefix("sentiment."), "")[period]
        return Facts(period, value, "", facts)

    return headline(name).sentence(facts(name))
