"""Generated loan books with a known truth, and plain dense versions of the mathematics."""

from bisect import bisect_right

import numpy as np
import pandas as pd
from scipy.special import expit

from monitor.analyses.contract import Facts, InProcess, Request
from monitor.analyses.inputs import Frames
from monitor.analyses.loans import LoanSettings
from monitor.analyses.loans.book import Directory, number_parties
from monitor.analyses.loans.run import compute
from monitor.analyses.loans.spec import ANALYSIS
from monitor.kinds import COLUMNS, Kind


def lender(index):
    return f"bank {index:03}"


def borrower(index):
    return f"firm {index:05}"


def rows_of(amounts, period="2020", maturity=""):
    """The loans template for a lenders × borrowers array."""
    rows, columns = np.nonzero(amounts)
    return pd.DataFrame(
        {
            "period": period,
            "lender": [lender(row) for row in rows],
            "borrower": [borrower(column) for column in columns],
            "maturity": maturity,
            "amount": amounts[rows, columns],
        }
    )


def years_of(books, first=2020):
    frames = [rows_of(amounts, str(year)) for year, amounts in enumerate(books, first)]
    return pd.concat(frames, ignore_index=True)


class Market:
    """Large and small lenders, popular and obscure borrowers, and by default nothing else."""

    def __init__(self, seed, lenders=40, borrowers=600, density=-2.5):
        self.random = np.random.default_rng(seed)
        self.size = self.random.normal(0, 0.7, (lenders, 1))
        self.popularity = self.random.normal(0, 0.9, borrowers)
        self.odds = density + self.size + self.popularity

    def book(self, extra_odds=0.0, extra_log_amount=0.0):
        links = self.random.random(self.odds.shape) < expit(self.odds + extra_odds)
        logs = 10 + self.size + self.random.normal(size=links.shape) + extra_log_amount
        return links * np.exp(logs)

    def groups(self, count):
        """Each lender's and each borrower's group, and the odds that favour one's own."""
        lenders, borrowers = (np.arange(length) % count for length in self.odds.shape)
        return lenders, borrowers, np.where(lenders[:, None] == borrowers, 1.6, -0.6)

    def boom(self, lenders=5, borrowers=60):
        """The odds with which the first lenders crowd into the first borrowers."""
        extra = np.zeros(self.odds.shape)
        extra[:lenders, :borrowers] = 6
        return extra


def run(loans, *, executor=None, signals_only=False, entities=None, **settings):
    listed = pd.DataFrame(entities, columns=COLUMNS[Kind.ENTITIES]).astype("str").fillna("")
    request = Request(
        dataset="test",
        inputs=Frames({Kind.LOANS: loans, Kind.ENTITIES: listed}),
        settings=LoanSettings(**settings),
        executor=executor or InProcess(),
        signals_only=signals_only,
    )
    return compute(request)


def figures(result):
    """Values, or else labels, by (indicator without "loans.", subject, period)."""
    rows = result.values.itertuples(index=False)
    return {
        (r.indicator.removeprefix("loans."), r.subject, r.period): r.label
        if np.isnan(r.value)
        else r.value
        for r in rows
    }


def parts(result, indicator, period, layer="total"):
    rows = result.values.query("indicator == @indicator and period == @period")
    return rows[rows["subject"].str.startswith(f"{layer}/")].set_index("label")["value"]


def dense_correlation(amounts, reading):
    """For a book with no lender to leave out and no empty borrower."""
    links = amounts > 0
    if reading == "binary":
        return np.corrcoef(links)
    if reading == "all-borrowers":
        return np.corrcoef(np.log1p(amounts / np.median(amounts[links])))
    logs = np.log(np.where(links, amounts, np.nan))
    centred = logs - np.nanmean(logs, axis=1, keepdims=True)
    standardised = np.nan_to_num(centred / np.nanstd(logs, axis=1, keepdims=True))
    products = standardised @ standardised.T
    return products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))


def book_of(amounts):
    return number_parties([rows_of(amounts)], Directory())[0].books()["total"]


def headline_of(result, period):
    """The first headline's arrow, worry (0 to 3) and sentence, as the overview derives them."""
    headline, rows = (
        ANALYSIS.headlines[0],
        result.values.query("period == @period and subject == 'total'"),
    )
    found = {row.indicator: row for row in rows.itertuples()}

    def facts(name, subject=None):
        return Facts(period, found[name].value, found[name].label, facts) if name in found else None

    sentence = headline.sentence(facts(headline.indicator))
    if headline.change not in found:
        return None, None, sentence
    scales, worry = (headline.worry, headline.worry.at_most), None
    if all(scale.indicator in found for scale in scales):
        worry = min(bisect_right(scale.bands, found[scale.indicator].value) for scale in scales)
    return np.sign(found[headline.change].value), worry, sentence
