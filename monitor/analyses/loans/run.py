"""The analysis of a whole book: each period by itself, then each beside an earlier one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from functools import cache

import pandas as pd

from monitor.analyses.contract import Deferred, EntryPoints, Request, Result, Tables
from monitor.analyses.loans import indicators
from monitor.analyses.loans.book import FEWEST_LENDERS
from monitor.analyses.loans.settings import LoanSettings
from monitor.analyses.loans.spec import GRAPHS, LAYERS, READINGS
from monitor.analyses.values import IndicatorRows, Row
from monitor.core import periods
from monitor.errors import TooLittleDataError
from monitor.kinds import Kind

Loans = Mapping[str, pd.DataFrame | Deferred]


def compute(request: Request[LoanSettings]) -> Result:
    settings, loans = request.settings, request.inputs.by_period(Kind.LOANS)
    by_period = dict(zip(loans, _each_period(request, loans), strict=True))
    usable = [period for period, tables in by_period.items() if len(tables["values"])]
    if not usable:
        raise TooLittleDataError(
            f"No period has {FEWEST_LENDERS} lenders with two borrowers or more and some variance."
        )
    bases = comparison_periods(usable, settings.compare_months)
    changes = _each_change(request, loans, bases)
    rows = IndicatorRows("loans")
    for tables in (*by_period.values(), *changes):
        rows.include(tables["values"])
    if not request.signals_only:
        for row in [*entry_exit_effects(rows.frame(), bases), *hub_turnover(by_period, bases)]:
            rows.add(*row)
    return Result(
        values=rows.frame(),
        tables=_detail(by_period),
        notes=() if request.signals_only else gathered_notes(by_period),
        data_through=usable[-1],
        overdue_after=_release_day(periods.shift(usable[-1], 1), settings),
    )


def _each_period(request: Request[LoanSettings], loans: Loans) -> list[Tables]:
    settings = request.settings
    if request.signals_only:
        tasks = [(rows, period, settings.typical_loan) for period, rows in loans.items()]
        return request.executor.map(indicators.levels, tasks)
    from monitor.analyses.loans.period import period_tables  # signals can do without numba

    return request.executor.map(
        period_tables, [(rows, period, settings) for period, rows in loans.items()]
    )


def _each_change(
    request: Request[LoanSettings], loans: Loans, bases: Mapping[str, str]
) -> list[Tables]:
    options = (request.settings.typical_loan, request.settings.named_borrowers)
    tasks = [(loans[base], loans[now], base, now, *options) for now, base in bases.items()]
    return request.executor.map(indicators.changes, tasks)


def _detail(by_period: Mapping[str, Tables]) -> Tables:
    return {
        f"{period}/{name}": table
        for period, tables in by_period.items()
        for name, table in tables.items()
        if name not in ("values", "notes")
    }


def release_dates(
    kind: Kind, frame: pd.DataFrame, settings: LoanSettings, dataset: str
) -> pd.Series:
    codes, labels = pd.factorize(frame["period"])
    days = pd.to_datetime([_release_day(label, settings) for label in labels])
    return pd.Series(days[codes], index=frame.index)


def _release_day(period: str, settings: LoanSettings) -> date:
    return periods.last_day(period) + timedelta(days=settings.release_lag_days)


ENTRY_POINTS = EntryPoints(compute=compute, release_dates=release_dates)


def comparison_periods(known: Iterable[str], months: int) -> dict[str, str]:
    """For each period that has one, the earliest period at most `months` (or one step) before."""
    present, bases = dict.fromkeys(known), {}
    for period in present:
        reach = max(1, months // periods.months_in(period))
        earlier = (periods.shift(period, -steps) for steps in range(reach, 0, -1))
        if base := next((label for label in earlier if label in present), None):
            bases[period] = base
    return bases


def entry_exit_effects(found: pd.DataFrame, bases: Mapping[str, str]) -> Iterator[Row]:
    """What is left of the change in E5 after the like-for-like change."""
    for prefix in READINGS.values():
        ratios = found[found["indicator"] == f"loans.{prefix}absorption_5"]
        ratio = ratios.set_index(["subject", "period"])["value"].to_dict()
        changes = found[found["indicator"] == f"loans.{prefix}like_for_like_change"]
        for _, layer, period, change, span in changes.itertuples(index=False):
            rest = ratio[layer, period] - ratio[layer, bases[period]] - change
            yield f"{prefix}entry_exit_effect", layer, period, round(rest, 12) + 0.0, span


def hub_turnover(by_period: Mapping[str, Tables], bases: Mapping[str, str]) -> Iterator[Row]:
    """The share of a graph's hubs that are new, leaving aside lenders that are new themselves."""

    @cache
    def hubs_in(period: str, layer: str) -> dict[tuple[str, str], dict[str, bool]]:
        return _hub_flags(by_period[period].get(f"{layer}/lenders"))

    for period, base in bases.items():
        for layer in LAYERS:
            for (reading, graph), now in hubs_in(period, layer).items():
                before = hubs_in(base, layer).get((reading, graph), {})
                new = [not before[name] for name, hub in now.items() if hub and name in before]
                if new:
                    indicator, share = f"{READINGS[reading]}hub_turnover", sum(new) / len(new)
                    yield indicator, f"{layer}/{graph}", period, share, f"since {base}"


def _hub_flags(lenders: pd.DataFrame | None) -> dict[tuple[str, str], dict[str, bool]]:
    """By reading and graph, whether each of the graph's lenders is a hub."""
    flags: dict[tuple[str, str], dict[str, bool]] = defaultdict(dict)
    if lenders is not None:
        for graph in GRAPHS:
            names = ("reading", "lender", f"{graph}_degree", f"{graph}_hub")
            for reading, name, degree, hub in zip(
                *(lenders[n].tolist() for n in names), strict=True
            ):
                if degree:
                    flags[reading, graph][name] = hub
    return flags


def gathered_notes(by_period: Mapping[str, Tables]) -> tuple[str, ...]:
    """Each note once, with the periods that it is about unless that is all of them."""
    about = defaultdict(list)
    for period, tables in by_period.items():
        for note in tables["notes"]["note"]:
            about[note].append(period)
    return tuple(
        f"{note}." if len(when) == len(by_period) else f"{note} ({_listed(when)})."
        for note, when in about.items()
    )


def _listed(labels: list[str]) -> str:
    if len(labels) <= 4:
        return ", ".join(labels)
    return f"{len(labels)} periods from {labels[0]} to {labels[-1]}"
