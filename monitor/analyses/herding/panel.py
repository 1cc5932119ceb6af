"""From a frame of balance sheets to the periods that can be analysed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from textwrap import shorten
from typing import TypeAlias

import numpy as np
import pandas as pd

from monitor.analyses.herding.filings import Filings, Names, quarters_between
from monitor.analyses.herding.portfolios import SIDES, TOTAL, Floats, Mask, Side
from monitor.analyses.herding.settings import HerdingSettings
from monitor.errors import InputError, TooLittleDataError
from monitor.kinds import BALANCE_SHEET_AMOUNTS

Deal: TypeAlias = tuple[str, str, str]  # period, acquired, acquirer

LOWEST_SHARE = -0.001 - 1e-12  # filings hold tiny negative amounts

# A shortfall that outlasts one filing is a change in who files, if this much is left.
LASTING_REMAINDER = 0.5
LONGEST_WAIT = 4  # quarters after which the old banks are no guide to who should file
Deals: TypeAlias = tuple[Deal, ...]  # in order


def deals_in(mergers: pd.DataFrame) -> Deals:
    listed = mergers[["period", "acquired", "acquirer"]].astype(str)
    return tuple(sorted(set(listed.itertuples(index=False, name=None))))


def between(deals: Deals, earlier: str, later: str) -> Deals:
    return tuple(deal for deal in deals if earlier < deal[0] <= later)


def parties(deals: Deals) -> list[str]:
    return sorted({bank for _, *pair in deals for bank in pair})


def pro_forma(filings: Filings, deals: Deals, *, exact: bool) -> Filings:
    """Add each acquired bank to its acquirer.

    What a buyer took is unknown if the acquired did not file, or went to several buyers.
    With `exact`, that buyer is left out; otherwise it stands as it filed.
    """
    banks = parties(deals)
    row = dict(zip(banks, filings.rows_of(np.array(banks, dtype=str)).tolist(), strict=True))
    buyers = Counter((period, acquired) for period, acquired, _ in deals)
    amounts, owner = filings.amounts.copy(), dict[str, str]()
    for period, acquired, acquirer in deals:
        while acquirer in owner:
            acquirer = owner[acquirer]
        if acquirer == acquired:
            continue
        whole = row[acquired] >= 0 and acquired not in owner and buyers[period, acquired] == 1
        if row[acquirer] >= 0 and (whole or exact):
            amounts[row[acquirer]] += amounts[row[acquired]] if whole else np.nan
        if exact or (whole and row[acquirer] >= 0):
            owner[acquired] = acquirer
    kept = ~np.isnan(amounts[:, TOTAL]) & ~np.isin(filings.banks, list(owner))
    return replace(filings, amounts=amounts).only(kept)


def screened(filings: Filings, wanted: Mask) -> tuple[Mask, list[str]]:
    """Which of the `wanted` banks are usable, and a note for each reason why some are not."""
    usable, notes = wanted.copy(), []
    for reason, faulty in _faults(filings.amounts[wanted]).items():
        rows = np.flatnonzero(wanted)[faulty & usable[wanted]]
        usable[rows] = False
        if len(rows):
            notes.append(f"{filings.period}: {len(rows)} left out for {reason}.")
    return usable, notes


def _faults(amounts: Floats) -> dict[str, Mask]:
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = {side: side.shares(amounts) for side in SIDES}
    total = amounts[:, 0]
    return {
        "having no positive total assets": ~(np.isfinite(total) & (total > 0)),
        "a negative part, or parts above the total": np.any(
            [(values < LOWEST_SHARE).any(axis=1) for values in shares.values()], axis=0
        ),
        "reporting too few categories to tell the portfolios apart": np.any(
            [_too_coarse(side)[_pattern(values)] for side, values in shares.items()], axis=0
        ),
    }


def _pattern(shares: Floats) -> np.ndarray:
    """Each bank's unreported categories as the bits of a number."""
    return np.asarray(np.isnan(shares) @ (1 << np.arange(shares.shape[1])))


@cache
def _too_coarse(side: Side) -> Mask:
    """For each pattern, whether two portfolios agree in every category that is reported."""
    bits = np.arange(len(side.categories))
    reported = (np.arange(1 << len(bits))[:, None] >> bits & 1 == 0) & (bits != side.other)
    first, second = np.triu_indices(len(side.groups), k=1)
    differ = side.portfolios[first] != side.portfolios[second]
    return np.asarray(~(reported @ differ.T).all(axis=1))


@dataclass(frozen=True, kw_only=True)
class Completeness:
    """How many of the banks covered in the last complete quarter are accounted for."""

    period: str
    compared_with: str
    expected: int
    filed: int
    bank_share: float  # newcomers make up for leavers in both shares
    asset_share: float

    @property
    def note(self) -> str:
        return (
            f"{self.period} is incomplete and is left out: {self.filed} of the {self.expected} "
            f"banks of {self.compared_with} have filed. It counts once the rest are loaded."
        )


def incomplete(
    quarters: Iterable[Filings], deals: Deals, settings: HerdingSettings
) -> Iterator[Completeness]:
    """The incomplete quarters, each judged on the quarters before it alone."""
    last, was_short = None, False
    for filings in quarters:
        turnout = _turnout(last, filings, deals, settings) if last else None
        if turnout and _is_short(turnout, was_short, settings):
            was_short = True
            yield turnout
        elif (large := filings.assets > settings.minimum_assets).any():
            last, was_short = filings.only(large), False


def _turnout(last: Filings, now: Filings, deals: Deals, settings: HerdingSettings) -> Completeness:
    bought = [acquired for _, acquired, _ in between(deals, last.period, now.period)]
    rows = now.rows_of(last.banks)
    filed = (rows >= 0) | np.isin(last.banks, bought)
    new = now.assets > settings.minimum_assets
    new[rows[rows >= 0]] = False
    return Completeness(
        period=now.period,
        compared_with=last.period,
        expected=len(filed),
        filed=int(filed.sum()),
        bank_share=float((filed.sum() + new.sum()) / len(filed)),
        asset_share=float((last.assets[filed].sum() + now.assets[new].sum()) / last.assets.sum()),
    )


def _is_short(turnout: Completeness, was_short: bool, settings: HerdingSettings) -> bool:
    shares = (turnout.bank_share, turnout.asset_share)
    if was_short or quarters_between(turnout.compared_with, turnout.period) > LONGEST_WAIT:
        return max(shares) < min(LASTING_REMAINDER, settings.completeness)
    return min(shares) < settings.completeness


@dataclass(frozen=True, kw_only=True)
class Panel:
    quarters: Sequence[Filings]  # complete, in order, each with a bank above the threshold
    names: Mapping[str, Names]
    deals: Deals
    incomplete: Sequence[Completeness]
    notes: tuple[str, ...]


def panel_of(sheets: pd.DataFrame, mergers: pd.DataFrame, settings: HerdingSettings) -> Panel:
    deals = deals_in(mergers)
    loaded = dict(by_quarter(sheets, settings.exclude))
    short = list(incomplete((filings for filings, _ in loaded.values()), deals, settings))
    notes = [turnout.note for turnout in short] + _strangers(sheets, deals, settings)
    for turnout in short:
        del loaded[turnout.period]
    quarters, names = [], {}
    ids, titles = _shared(sheets["bank"]), _shared(sheets["name"])
    for period, (filings, rows) in loaded.items():
        large = filings.assets > settings.minimum_assets
        relevant = large | np.isin(filings.banks, parties(deals)) | ~(filings.assets > 0)
        usable, reasons = screened(filings, relevant)
        notes += reasons
        if (usable & large).any():
            quarters.append(filings.only(usable))
            names[period] = Names(ids[rows[usable & large]], titles[rows[usable & large]])
    if not quarters:
        raise TooLittleDataError(" ".join([_nobody(settings), *notes[:3]]))
    return Panel(quarters=quarters, names=names, deals=deals, incomplete=short, notes=tuple(notes))


def by_quarter(
    sheets: pd.DataFrame, exclude: Sequence[str] = ()
) -> Iterator[tuple[str, tuple[Filings, np.ndarray]]]:
    """Each quarter's filings, with the rows of `sheets` from which they came."""
    (bank, banks), (period, periods), (source, sources) = (
        _coded(sheets[column]) for column in ("bank", "period", "source")
    )
    columns = [sheets[name].to_numpy(np.float64) for name in BALANCE_SHEET_AMOUNTS]
    order = np.lexsort((bank, period))
    order = order[~np.isin(banks, exclude)[bank[order]]]
    edges = np.searchsorted(period[order], np.arange(len(periods) + 1))
    for label, start, stop in zip(periods.tolist(), edges[:-1], edges[1:], strict=True):
        rows = order[start:stop]
        filings = Filings(
            period=label,
            banks=_narrowed(banks[bank[rows]]),
            sources=_narrowed(sources[source[rows]]),
            amounts=np.column_stack([column[rows] for column in columns]),
        )
        _refuse_repeats(filings)
        yield label, (filings, rows)


def _coded(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Codes into the column's distinct texts, which are sorted whatever its type."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    texts, rank = np.unique(np.array(distinct.tolist(), dtype=str), return_inverse=True)
    return rank[codes], texts


def _narrowed(texts: np.ndarray) -> np.ndarray:
    """A quarter's array must not change when a longer id first files in another quarter."""
    return texts.astype(f"U{np.strings.str_len(texts).max(initial=1)}")


def _refuse_repeats(filings: Filings) -> None:
    repeated = filings.banks[1:][filings.banks[1:] == filings.banks[:-1]]
    if len(repeated):
        raise InputError(f"Bank {repeated[0]} has two balance sheets for {filings.period}.")


def _shared(column: pd.Series) -> np.ndarray:
    """A column as Python strings, with one object for each distinct text."""
    codes, distinct = pd.factorize(column)
    return np.array([*map(str, distinct.tolist()), ""], dtype=object)[codes]


def _strangers(sheets: pd.DataFrame, deals: Deals, settings: HerdingSettings) -> list[str]:
    """A mistyped id would otherwise do nothing, unnoticed."""
    known = set(map(str, sheets["bank"].unique()))
    lists = {"`exclude`": settings.exclude, "the list of mergers": parties(deals)}
    return [
        f"In {place}, but with no balance sheet: {shorten(', '.join(unknown), 120)}."
        for place, banks in lists.items()
        if (unknown := sorted(set(banks) - known))
    ]


def _nobody(settings: HerdingSettings) -> str:
    return (
        f"No usable balance sheet has total assets above {settings.minimum_assets:,.0f} thousand. "
        "For a system of smaller banks, lower `minimum_assets` under [herding]."
    )
