"""The analysis of a whole book: each period by itself, then each beside an earlier one."""

from collections.abc import Mapping
from datetime import date, timedelta

import pandas as pd

from monitor.analyses import values
from monitor.analyses.contract import Deferred, EntryPoints, Request, Result, Tables
from monitor.analyses.loans import history, signals
from monitor.analyses.loans.book import FEWEST_LENDERS
from monitor.analyses.loans.settings import LoanSettings
from monitor.core import periods
from monitor.errors import TooLittleDataError
from monitor.kinds import Kind

Loans = Mapping[str, pd.DataFrame | Deferred]


def compute(request: Request[LoanSettings]) -> Result:
    settings, loans = request.settings, request.inputs.by_period(Kind.LOANS)
    pieces = dict(zip(loans, _each_period(request, loans), strict=True))
    usable = [period for period, piece in pieces.items() if len(piece["values"])]
    if not usable:
        raise TooLittleDataError(
            f"No period has {FEWEST_LENDERS} lenders with two borrowers or more and some variance."
        )
    bases = history.comparison_periods(usable, settings.compare_months)
    changes = _each_change(request, loans, bases)
    found = values.combined(piece["values"] for piece in (*pieces.values(), *changes))
    across = []
    if not request.signals_only:
        across = [*history.entry_exit_effects(found, bases), *history.hub_turnover(pieces, bases)]
    return Result(
        values=values.combined([found, values.from_rows(across)]),
        tables=_detail(pieces),
        notes=() if request.signals_only else history.gathered_notes(pieces),
        data_through=usable[-1],
        overdue_after=_release_day(periods.shift(usable[-1], 1), settings),
    )


def _each_period(request: Request[LoanSettings], loans: Loans) -> list[Tables]:
    settings = request.settings
    if request.signals_only:
        tasks = [(rows, period, settings.typical_loan) for period, rows in loans.items()]
        return request.executor.map(signals.levels, tasks)
    # Imported here because it loads numba, which replaying the signals can do without.
    from monitor.analyses.loans.period import in_full

    return request.executor.map(
        in_full, [(rows, period, settings) for period, rows in loans.items()]
    )


def _each_change(
    request: Request[LoanSettings], loans: Loans, bases: Mapping[str, str]
) -> list[Tables]:
    options = (request.settings.typical_loan, request.settings.named_borrowers)
    tasks = [(loans[base], loans[now], base, now, *options) for now, base in bases.items()]
    return request.executor.map(signals.changes, tasks)


def _detail(pieces: Mapping[str, Tables]) -> Tables:
    return {
        f"{period}/{name}": table
        for period, piece in pieces.items()
        for name, table in piece.items()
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
