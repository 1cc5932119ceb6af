"""On random systems, nothing that happens to a filing makes a worry fall or an alert end.

Each case puts some banks at their last filings in the newest period. That system is the oracle.
It then takes those filings away, and no good news may come that the oracle does not give too.
"""

import os
import pickle
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from monitor.alerts.episodes import RuleEvaluation
from monitor.alerts.rules import rulebook
from monitor.alerts.series import RuleSeries
from monitor.analyses import registry
from monitor.analyses.contract import Request
from monitor.analyses.inputs import Frames
from monitor.core.tasks import Deferred, fetch_arguments
from monitor.kinds import Kind
from monitor.overview.evidence import Evidence
from monitor.overview.headlines import HeadlineStatus, history_of
from monitor.settings import Settings
from monitor.store.published import Value
from tests.herding.helpers import TO_WHOLESALE, shifted, system

CASES = int(os.environ.get("MONITOR_TEST_ABSENCES", "20"))
CASES_A_SYSTEM = 10
SEEDS = list(dict.fromkeys([15, 131, *range(CASES)]))  # the first two are known to be hard
ANALYSES = ("herding", "vulnerability", "solvency")
MINIMUMS = {"(equity - noncurrent_loans) / total_assets": 0.02}  # most weak banks are below it
BEFORE, NEWEST = "2012Q4", "2013Q1"
MOMENT = datetime(2013, 6, 1, tzinfo=UTC)
DEFAULT_RULES = rulebook(Settings(home=Path())).rules.values()
RULES = [rule for rule in DEFAULT_RULES if rule.analysis in ANALYSES]


@lru_cache(1)
def random_system(seed):
    """Filings in which every headline is near a threshold, and some banks recover at the end."""
    random = np.random.default_rng(seed)
    count = int(random.integers(16, 36))
    sheets = system(count, 15, seed=seed, first="2009Q3", drift=0.001)
    bank, step = np.tile(np.arange(count), 15), np.repeat(np.arange(15), count)
    amounts = sheets.select_dtypes("number").columns
    sheets[amounts] = sheets[amounts].mul(random.lognormal(-1.8, 0.7, count)[bank], axis=0)

    def pace(mean):
        return mean * random.uniform(0.7, 2) * random.gamma(3, 1 / 3, count)[bank]

    def troubled(share):
        recovered = (random.random(count) < 0.25)[bank] & (step == 14)
        return (random.random(count) < random.uniform(0, share))[bank] & ~recovered

    sheets = shifted(sheets, TO_WHOLESALE, pace(0.004) * (step - 7).clip(0))
    assets, weak = sheets["total_assets"], troubled(0.25)
    sheets = sheets.assign(
        construction_loans=assets * (0.05 + pace(0.0017) * step),
        noncurrent_loans=assets * np.where(weak, random.uniform(0.04, 0.2, count)[bank], 0.005),
        uninsured_deposits=assets * np.where(troubled(0.3), 0.62, 0.25),
        net_income=assets * np.where(weak, -0.01, 0.01) * ((step + 2) % 4 + 1) / 4,
    )
    # Some merged away within the last year, with no list of mergers.
    last_step = np.where(random.random(count) < 0.08, random.integers(10, 13, count), 14)
    is_read = np.isin(step, (1, 2)) | (step >= 8)  # the last two periods are compared with these
    return sheets[is_read & (step <= last_step[bank])].reset_index(drop=True)


def at_last_filings(sheets, banks):
    """The system in which some banks file again what they filed before."""
    chosen = sheets["bank"].isin(banks)
    again = sheets[chosen & (sheets["period"] == BEFORE)].assign(period=NEWEST)
    again["net_income"] /= 4  # it is filed for the year to date
    return pd.concat([sheets[~chosen | (sheets["period"] != NEWEST)], again], ignore_index=True)


def tampered(sheets, fates):
    """The inputs once each of some banks' newest filings has met its fate."""
    sheets, failures = sheets.copy(), {}
    for bank, fate in fates.items():
        filing = (sheets["bank"] == bank) & (sheets["period"] == NEWEST)
        if fate in ("removed", "held", "failed"):
            sheets = sheets[~filing]
        if fate in ("failed", "failed after filing"):
            failures[bank] = pd.Timestamp("2013-02-15" if fate == "failed" else "2013-05-01")
        elif fate == "renamed":
            sheets.loc[filing, "bank"] = f"new {bank}"
        elif fate == "no assets":
            sheets.loc[filing, "total_assets"] = 0
        elif fate == "negative loans":
            sheets.loc[filing, "other_loans"] = -0.3 * sheets.loc[filing, "total_assets"]
        elif fate == "blank items":
            blank = ["noncurrent_loans", "uninsured_deposits", "construction_loans", "net_income"]
            sheets.loc[filing, blank] = np.nan
    listed = pd.DataFrame({"bank": list(failures), "date": list(failures.values())})
    return {Kind.BALANCE_SHEETS: sheets} | ({Kind.FAILURES: listed} if failures else {})


FATES = (
    *("removed", "held", "failed", "failed after filing", "renamed"),
    *("no assets", "negative loans", "blank items"),
)


class Case(Frames):
    """A system's inputs. Its cases differ only in the newest period, so only that is hashed."""

    def by_period(self, kind):
        sheets = self.frame(kind)
        labels = sheets["period"].to_numpy(object)
        newest = sheets[labels == NEWEST].reset_index(drop=True)
        return {
            period: Deferred(
                period + (newest.to_json() if period == NEWEST else ""),
                lambda period=period: sheets[labels == period].reset_index(drop=True),
            )
            for period in sorted(set(labels))
        }


class Remembering(dict):
    """Runs each task of one system once."""

    def map(self, function, tasks):
        return [self._result(function, task) for task in tasks]

    def _result(self, function, task):
        parts = [part.digest if isinstance(part, Deferred) else part for part in task]
        if (key := pickle.dumps((function.__name__, parts))) not in self:
            self[key] = function(*fetch_arguments(task))
        return self[key]


class Computed:
    """The analyses' signals, to be read as `Published` is."""

    def __init__(self, frames, executor, held=(), analyses=ANALYSES):
        self.values, self.through, self.held = {}, {}, held
        for name in analyses:
            request = Request(
                dataset="",
                inputs=Case(frames),
                settings=registry.analysis(name).settings(minimums=MINIMUMS),
                executor=executor,
                signals_only=True,
            )
            result = registry.entry_points(name).compute(request)
            self.through[name] = result.data_through
            self.values[name] = result.values.to_numpy(object)

    def rows(self, indicator, *, dataset="", subject="*", period=None):
        values = self.values.get(indicator.partition(".")[0], np.empty((0, 1), object))
        rows = (Value(indicator, "", *row[1:]) for row in values[values[:, 0] == indicator])
        in_period = (row for row in rows if period in (None, row.period))
        return sorted(row for row in in_period if fnmatchcase(row.subject, subject))

    def evidence(self, indicator):
        return Evidence(indicator, self.rows, lambda: self.held)

    def worries(self):
        """By headline, the worry that is shown for its latest period."""
        worries = {}
        for name in self.through:
            for headline in registry.analysis(name).headlines:
                if history := history_of(self, headline, ""):
                    reading = HeadlineStatus(headline, SimpleNamespace(dataset=""), history, self)
                    vars(reading).update(_evidence=self.evidence, _scale=headline.worry)
                    worries[headline.title] = reading.worry
        return worries

    def series(self, rule):
        rows, through = self.rows(rule.indicator), self.through[rule.analysis]
        return RuleSeries.of(rule, rows, through, self.evidence(rule.indicator))


def good_news(before, now):
    """Each worry that fell with what it fell to, and each alert that ended as over."""
    was = before.worries()
    news = {
        title: worry
        for title, worry in now.worries().items()
        if None not in (worry, was.get(title)) and worry < was[title]
    }
    for rule in (rule for rule in RULES if rule.analysis in now.through):
        evaluation = RuleEvaluation(rule=rule, dataset="", moment=MOMENT)
        earlier = before.series(rule)
        firing = [alert for alert in evaluation.advance(None, earlier, []) if not alert.ending]
        for alert in evaluation.advance(earlier, now.series(rule), firing):
            if "it is over" in (alert.ending or ""):
                news[f"{rule.name} on {alert.subject}"] = 0
    return news


def false_good_news(seed):
    """For each of one system's cases, the good news that the oracle does not bear out."""
    sheets, executor = random_system(seed), Remembering()
    before = Computed({Kind.BALANCE_SHEETS: sheets[sheets["period"] <= BEFORE]}, executor)
    filings = sheets[sheets["period"] == BEFORE]
    for case in range(CASES_A_SYSTEM):
        random = np.random.default_rng([seed, case])
        # Mostly the banks that lead in something, since they are the ones that are missed.
        item = random.choice(
            ["noncurrent_loans", "uninsured_deposits", "construction_loans", "repos"]
        )
        weights = (filings[item] / filings["total_assets"]).rank() ** random.choice([0, 8, 20])
        count = random.choice([1, 1, 2, 3, 4, 8])
        banks = filings["bank"].sample(count, weights=weights, replace=True, random_state=random)
        fates = {bank: str(random.choice(FATES)) for bank in banks}
        carried = at_last_filings(sheets, fates)
        held = {bank for bank, fate in fates.items() if fate == "held"}
        news = good_news(before, Computed(tampered(carried, fates), executor, held))
        due = good_news(before, Computed({Kind.BALANCE_SHEETS: carried}, executor)) if news else {}
        false = [what for what, worry in news.items() if what not in due or worry < due[what]]
        yield case, fates, false


@pytest.mark.parametrize("seed", SEEDS[: CASES // CASES_A_SYSTEM])
def test_no_absence_is_good_news(seed):
    assert [case for case in false_good_news(seed) if case[-1]] == []


def test_without_the_companions_absence_would_be_good_news(monkeypatch):
    monkeypatch.setattr(Evidence, "with_absent", lambda *_: None)
    assert any(false for seed in range(5) for *_, false in false_good_news(seed))
