"""The analysis of a whole book: each period by itself, then each beside an earlier one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from functools import cache, lru_cache, partial
from hashlib import sha256
from itertools import pairwise, product
from threading import Lock

import numpy as np
import pandas as pd

from monitor.analyses.contract import Deferred, EntryPoints, Request, Result, Tables, passed_on
from monitor.analyses.loans import indicators
from monitor.analyses.loans.book import FEWEST_LENDERS, Directory, LoanBook, number_parties
from monitor.analyses.loans.period import join_tables, null_tables, period_tables, reading_tables
from monitor.analyses.loans.settings import LoanSettings
from monitor.analyses.loans.spec import GRAPHS, LAYERS, LEADING, READINGS
from monitor.analyses.values import IndicatorRows
from monitor.core import periods
from monitor.core.tasks import fetch_arguments
from monitor.errors import TooLittleDataError
from monitor.kinds import Kind

DRAWS_A_TASK = 10  # each task first spends about two draws' time on getting ready


def compute(request: Request[LoanSettings]) -> Result:
    """The values of every period, and the tables named `<period>/<layer>/<table>`."""
    settings, executor = request.settings, request.executor
    loans, directory = request.inputs.by_period(Kind.LOANS), _directory(request)
    if request.signals_only:
        tasks = [(rows, directory, period, settings.typical_loan) for period, rows in loans.items()]
        by_period = dict(zip(loans, executor.map(indicators.levels, tasks), strict=True))
    else:
        by_period = _each_period(request, loans, directory)
    usable = [period for period, tables in by_period.items() if len(tables["values"])]
    if not usable:
        raise TooLittleDataError(
            f"No period has {FEWEST_LENDERS} lenders with two borrowers or more and some variance."
        )
    bases = comparison_periods(usable, settings.compare_months)
    options = (settings.typical_loan, settings.named_borrowers)
    pairs = [
        (loans[base], loans[now], directory, base, now, *options) for now, base in bases.items()
    ]
    rows = IndicatorRows("loans")
    for tables in (*by_period.values(), *executor.map(indicators.changes, pairs)):
        rows.include(tables["values"])
    for earlier, period in pairwise(usable):
        if period not in bases:
            reason = f"the last period before it, {earlier}, is too long ago"
            rows.add("no_comparison", "total", period, label=reason)
    if not request.signals_only:
        _add_entry_exit_effects(rows, bases)
        _add_hub_turnover(rows, by_period, bases)
    values = rows.frame()
    return Result(
        values=values,
        tables={
            f"{period}/{name}": passed_on(tables, name)
            for period, tables in by_period.items()
            for name in tables
            if name.partition("/")[0] in LAYERS
        }
        | _aliases(request.inputs.frame(Kind.ENTITIES), values),
        notes=() if request.signals_only else _notes(by_period),
        data_through=usable[-1],
        overdue_after=_release_day(periods.next_expected(usable), settings),
    )


def _directory(request: Request[LoanSettings]) -> Deferred:
    """Deferred, so that a long list of entities is hashed once and not for each task."""
    frame, consolidate = request.inputs.frame(Kind.ENTITIES), request.settings.consolidate
    digest = sha256(repr((frame.to_numpy().tolist(), consolidate)).encode()).hexdigest()
    return Deferred(digest, cache(lambda: Directory.of(frame, consolidate)))


def _aliases(entities: pd.DataFrame, values: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The table "aliases": the lenders' other names, under which the page finds them too."""
    if entities.empty:
        return {}
    lenders = values.loc[values["indicator"] == "loans.contribution", "subject"]
    listed = entities[["id", "alias"]].astype("str").drop_duplicates()
    is_wanted = (listed["alias"] != "") & ("total/" + listed["id"]).isin(lenders)
    return {"aliases": listed[is_wanted].reset_index(drop=True)}


def _each_period(
    request: Request[LoanSettings],
    loans: Mapping[str, pd.DataFrame | Deferred],
    directory: Deferred,
) -> dict[str, Tables]:
    # A period that turns out to be large is needed again at once.
    latest = lru_cache(1)(lambda period: fetch_arguments((loans[period],))[0])
    deferred = {
        period: Deferred(_digest(rows), partial(latest, period)) for period, rows in loans.items()
    }
    tasks = [(rows, directory, period, request.settings) for period, rows in deferred.items()]
    by_period = dict(zip(loans, request.executor.map(period_tables, tasks), strict=True))
    for period, outline in reversed(by_period.items()):
        if "split" in outline:
            by_period[period] = _in_parts(request, deferred[period], directory, period, outline)
    return by_period


def _digest(rows: pd.DataFrame | Deferred) -> str:
    if isinstance(rows, Deferred):
        return rows.digest
    return sha256(pd.util.hash_pandas_object(rows).to_numpy().tobytes()).hexdigest()


def _in_parts(
    request: Request[LoanSettings],
    rows: Deferred,
    directory: Deferred,
    period: str,
    outline: Tables,
) -> Tables:
    """A large period as many tasks: first the draws of each layer's null, then each reading."""
    settings, executor, lock = request.settings, request.executor, Lock()

    @cache
    def all_books() -> dict[str, LoanBook]:
        return number_parties([rows.load()], directory.load())[0].books()

    def book_of(layer: str) -> LoanBook | None:
        with lock:  # workers are fed by threads, and the books are made once for them all
            return all_books().get(layer)

    books = {
        layer: Deferred(
            f"{rows.digest}/{directory.digest}/{layer}", partial(book_of, layer), heavy=True
        )
        for layer in outline["split"].tolist()
    }
    draws = range(settings.permutations)
    shares = list(product(books, [draws[at : at + DRAWS_A_TASK] for at in draws[::DRAWS_A_TASK]]))
    tasks = [(books[layer], settings, share) for layer, share in shares]
    drawn = defaultdict(list)
    for (layer, _), spectra in zip(shares, executor.map(null_tables, tasks), strict=True):
        for reading in spectra:
            drawn[layer, reading].append(spectra[reading])
    nulls = {place: np.concatenate(spectra) for place, spectra in drawn.items()}
    places = list(product(books, READINGS))
    readings = [(books[at[0]], directory, (period, *at), nulls.get(at), settings) for at in places]
    parts = dict(zip(places, executor.map(reading_tables, readings), strict=True))
    values = IndicatorRows("loans")
    for part in parts.values():
        values.include(part["values"])
    return join_tables(values, outline["notes"].tolist(), parts)


def comparison_periods(known: Iterable[str], months: int) -> dict[str, str]:
    """For each period that has one, the earliest period at most `months` (or one step) before."""
    present, bases = dict.fromkeys(known), {}
    for period in present:
        reach = max(1, months // periods.months_in(period))
        earlier = (periods.shift(period, -steps) for steps in range(reach, 0, -1))
        if base := next((label for label in earlier if label in present), None):
            bases[period] = base
    return bases


def _add_entry_exit_effects(rows: IndicatorRows, bases: Mapping[str, str]) -> None:
    """What is left of a ratio's change after the like-for-like change and that of coverage."""
    causes = ("like_for_like_change", "coverage_effect")
    names = ("absorption_1", f"absorption_{LEADING}", "compared_modes", *causes)
    wanted = [f"loans.{prefix}{name}" for prefix in READINGS.values() for name in names]
    frame = rows.frame()
    changes = frame[frame["indicator"].isin(wanted)].to_numpy().tolist()
    value = {(name, layer, period): number for name, layer, period, number, _ in changes}
    for prefix, layer, (period, base) in product(READINGS.values(), LAYERS, bases.items()):
        start = f"loans.{prefix}"
        if modes := value.get((f"{start}compared_modes", layer, period)):
            now, then = (
                value[f"{start}absorption_{modes:.0f}", layer, at] for at in (period, base)
            )
            rest = now - then - sum(value[start + name, layer, period] for name in causes)
            rows.add(
                f"{prefix}entry_exit_effect", layer, period, round(rest, 10) + 0.0, f"since {base}"
            )


def _add_hub_turnover(
    rows: IndicatorRows, by_period: Mapping[str, Tables], bases: Mapping[str, str]
) -> None:
    """The share of a graph's hubs that are new, leaving aside lenders that are new themselves."""
    for (period, base), layer in product(bases.items(), LAYERS):
        now, before = (by_period[at].get(f"hubs/{layer}") for at in (period, base))
        if now is None or before is None:
            continue
        for reading, prefix in READINGS.items():
            new, old = now[now["reading"] == reading], before[before["reading"] == reading]
            lenders = set(old["id"].tolist())
            for graph in GRAPHS:
                hubs, earlier = (
                    set(lenders["id"][lenders[graph]].tolist()) for lenders in (new, old)
                )
                if earlier and (hubs := hubs & lenders):
                    share, name = len(hubs - earlier) / len(hubs), f"{prefix}hub_turnover"
                    rows.add(name, f"{layer}/{graph}", period, share, f"since {base}")


def _notes(by_period: Mapping[str, Tables]) -> tuple[str, ...]:
    """Each note once, with the periods that it is about unless that is all of them."""
    about = defaultdict(list)
    for period, tables in by_period.items():
        for note in tables["notes"].tolist():
            about[note].append(period)
    return tuple(
        f"{note}." if len(when) == len(by_period) else f"{note} ({_periods_in_words(when)})."
        for note, when in about.items()
    )


def _periods_in_words(labels: Sequence[str]) -> str:
    if len(labels) <= 4:
        return ", ".join(labels)
    return f"{len(labels)} periods from {labels[0]} to {labels[-1]}"


def release_dates(
    kind: Kind, frame: pd.DataFrame, settings: LoanSettings, dataset: str
) -> pd.Series:
    """The day on which each row is first known.

    Loans are known `release_lag_days` after their period, and entities all along.
    """
    if kind is Kind.ENTITIES:
        return pd.Series(pd.Timestamp.min, index=frame.index)
    codes, labels = pd.factorize(frame["period"])
    days = pd.to_datetime([_release_day(label, settings) for label in labels])
    return pd.Series(days[codes], index=frame.index)


def _release_day(period: str, settings: LoanSettings) -> date:
    return periods.last_day(period) + timedelta(days=settings.release_lag_days)


ENTRY_POINTS = EntryPoints(compute=compute, release_dates=release_dates)
