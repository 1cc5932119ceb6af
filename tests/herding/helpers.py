"""Generated banking systems with known movements."""

import tomllib
from contextlib import suppress
from importlib.resources import files

import numpy as np
import pandas as pd
from scipy.optimize import dual_annealing

from monitor.alerts.rules import Rule
from monitor.analyses.contract import Request
from monitor.analyses.herding import HerdingSettings, run
from monitor.analyses.herding.calibration import Objective
from monitor.analyses.inputs import Frames
from monitor.core import periods
from monitor.kinds import ASSET_CATEGORIES, FUNDING_CATEGORIES, Kind

CATEGORIES = [*ASSET_CATEGORIES, *FUNDING_CATEGORIES]
AMOUNTS = ["total_assets", *CATEGORIES, "net_income"]
COMMERCIAL = np.array([6, 18, 3, 46, 9, 4, 3, 4, 7]) / 100
RETAIL = np.array([52, 15, 4, 7, 3, 5, 4, 10]) / 100
TO_WHOLESALE = {"core_deposits": -1, "repos": 0.5, "short_term_borrowing": 0.5}

_WRITTEN = tomllib.loads((files("monitor.analyses.herding") / "rules.toml").read_text("utf-8"))
RULES = [Rule.model_validate(rule) for rule in _WRITTEN["rules"]]


def system(banks=20, quarters=12, *, seed=0, first="2004Q1", drift=0.002, models=None):
    """Banks that start near their model and wander independently, by `drift` a quarter.

    `models` is a pair of arrays of portfolios, dealt out in turn. Default: commercial, retail.
    """
    random = np.random.default_rng(seed)
    total = np.tile(random.uniform(1e8, 3e8, banks), quarters)
    ids = np.tile(np.arange(banks), quarters)
    labels = [periods.shift(first, step) for step in range(quarters)]
    columns = {
        "bank": pd.Categorical.from_codes(ids, [f"B{each:02}" for each in range(banks)]),
        "period": pd.Categorical.from_codes(np.repeat(np.arange(quarters), banks), labels),
        "name": pd.Categorical.from_codes(ids, [f"Bank {each}" for each in range(banks)]),
        "source": "template",
        "total_assets": total,
    }
    sides = (ASSET_CATEGORIES, FUNDING_CATEGORIES)
    for names, usual in zip(sides, models or ([COMMERCIAL], [RETAIL]), strict=True):
        start = np.resize(usual, (banks, len(names))) * random.lognormal(
            0, 0.15, (banks, len(names))
        )
        steps = random.normal(0, drift, (quarters, *start.shape))
        shares = np.abs(start + (steps - steps.mean(axis=2, keepdims=True)).cumsum(axis=0))
        shares /= shares.sum(axis=2, keepdims=True)
        columns |= {name: shares[..., at].ravel() * total for at, name in enumerate(names)}
    frame = pd.DataFrame(columns | {"net_income": np.nan}, copy=False)
    return frame if banks > 100 else frame.astype(dict.fromkeys(("bank", "period", "name"), "str"))


def shifted(sheets, changes, amount):
    """Add `amount` (a number, or one a row) times each of `changes` to the shares."""
    moved = {
        name: sheets[name] + by * amount * sheets["total_assets"] for name, by in changes.items()
    }
    return sheets.assign(**moved)


def elapsed(sheets, since):
    """Each row's quarters after `since`, and 0 until then."""
    number = pd.PeriodIndex(sheets["period"], freq="Q").asi8
    return np.maximum(number - pd.Period(since, freq="Q").ordinal, 0)


def herd(sheets, leader="B07", starts="2005Q2", pace=0.012):
    """A drift towards wholesale funding, which all follow three quarters after the leader."""
    late = elapsed(sheets, periods.shift(starts, 3))
    steps = np.where(sheets["bank"] == leader, elapsed(sheets, starts), late)
    return shifted(sheets, TO_WHOLESALE, pace * steps)


def merged(sheets, acquired, acquirer, period):
    """The filings after a merger, and its row in the list."""
    sheets = sheets.copy()
    gone, buyer = (
        (sheets["bank"] == b) & (sheets["period"] >= period) for b in (acquired, acquirer)
    )
    sheets.loc[buyer, AMOUNTS] += sheets.loc[gone, AMOUNTS].to_numpy()
    deal = pd.DataFrame({"acquired": [acquired], "acquirer": [acquirer], "period": [period]})
    return sheets[~gone], deal


def compute(sheets, mergers=None, *, signals_only=False, **settings):
    frames = {Kind.BALANCE_SHEETS: sheets} | ({} if mergers is None else {Kind.MERGERS: mergers})
    request = Request(
        dataset="test",
        inputs=Frames(frames),
        settings=HerdingSettings(**settings),
        signals_only=signals_only,
    )
    return run.compute(request)


def signals(sheets, mergers=None, **settings):
    return compute(sheets, mergers, signals_only=True, **settings)


def rows(result, name, subject=None):
    found = result.values[result.values["indicator"] == f"herding.{name}"]
    return found if subject is None else found[found["subject"] == subject]


def series(result, name, subject="commercial/funding"):
    return rows(result, name, subject).set_index("period")["value"]


def fired(result):
    """(rule, subject, period) wherever a default rule's condition holds."""
    return sorted(
        (rule.name, row.subject, row.period)
        for rule in RULES
        for row in result.values[result.values["indicator"] == rule.indicator].itertuples()
        if rule.crossed(row.value) is not None
    )


def in_order(values):
    return values.sort_values(["indicator", "subject", "period"], ignore_index=True)


def scipy_annealing(side, sheets, *, enough=lambda lowest: False, **options):
    """The lowest objective that `dual_annealing` finds, from the same start and within the same
    guards, before `enough` says so."""
    shares, banks = side.shares(sheets[AMOUNTS].to_numpy()), pd.factorize(sheets["bank"])[0]
    search = Objective(side, side.portfolios, shares, banks, HerdingSettings().annealing.retention)
    free, found = np.ix_(search.movable, ~search.hidden), [np.inf]

    def objective(entries):
        portfolios = search.start.copy()
        portfolios[free] = entries.reshape(len(search.movable), -1) + 1e-12
        portfolios /= portfolios.sum(axis=1, keepdims=True)
        value, groups = search.value(search.distances(portfolios))
        value += 10 * (not search.allows(groups))
        found[0] = min(found[0], value)
        if enough(found[0]):
            raise TimeoutError
        return value

    start = search.start[free].ravel()
    with suppress(TimeoutError):
        dual_annealing(objective, [(0, 1)] * len(start), x0=start, rng=0, **options)
    return found[0]


def write_template(sheets, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    sheets.drop(columns="source").to_csv(path, index=False)
    return path
