"""Balance sheets as arrays: whose they are, which can be used, and mergers among them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.contract import Deferred, Executor, InProcess, Inputs, Tables
from monitor.analyses.herding.portfolios import SIDES, TOTAL, Portfolios, Side
from monitor.analyses.herding.settings import HerdingSettings
from monitor.core import periods
from monitor.core.arrays import Flags, Floats, Integers
from monitor.core.entities import Entities
from monitor.errors import InputError
from monitor.kinds import BALANCE_SHEET_AMOUNTS, Kind

Texts = NDArray[np.object_]

QUARTER, YEAR = 3, 12  # in months, the unit of all spans here
DESCRIPTIONS = ("name", "source", "bank_class")
LOWEST_SHARE = -0.001 - 1e-12  # filings hold tiny negative amounts


def month_of(period: str) -> int:
    """The number of a period's last month, counted from January of the year 0."""
    end = periods.last_day(period)
    return YEAR * end.year + end.month - 1


@dataclass(frozen=True, kw_only=True)
class Filings:
    """Balance sheets, in order of period and then of bank. Every array has a row for each.

    Attributes:
        period: Its place in a list of periods.
        bank: Its place in a list of ids.
        name: The bank's name as filed.
        source: `fr-y9c`, `fdic` or `template`.
        bank_class: The class of filer, or empty text.
        amounts: In thousands, of shape (filings, BALANCE_SHEET_AMOUNTS).
    """

    period: Integers
    bank: Integers
    name: Texts
    source: Texts
    bank_class: Texts
    amounts: Floats

    def __len__(self) -> int:
        return len(self.bank)

    @property
    def assets(self) -> Floats:
        return self.amounts[:, TOTAL]

    def take(self, rows: Flags | Integers | slice) -> Self:
        """Some of the filings. All of them are not copied."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        return type(self)(**{each.name: getattr(self, each.name)[rows] for each in fields(self)})

    def rows_in(self, period: int) -> slice:
        return slice(*np.searchsorted(self.period, [period, period + 1]))

    def rows_of(self, period: Integers, bank: Integers) -> Integers:
        """The row of each pair of a period and a bank, or -1 where there is no such filing."""
        if not len(self):
            return np.full(len(bank), -1)
        own, wanted = (self.period << 32) + self.bank, (period << 32) + bank
        rows = np.minimum(np.searchsorted(own, wanted), len(own) - 1)
        return np.where(own[rows] == wanted, rows, -1)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = [each.name for each in fields(cls)]
        return cls(**{n: np.concatenate([getattr(part, n) for part in parts]) for n in names})


class FilingIndex:
    """Finds any filing of a frame by period and bank, without copying the frame.

    Most of a large system is below the size threshold, so only the rows that matter are copied.

    Args:
        sheets: A frame of the kind `balance-sheets`.
        more_ids: Banks to list though they may have no filing.

    Attributes:
        ids: The banks' ids, sorted.
        labels: The periods, in order. If any is a month, a quarter is taken as its last month.
        months: Each period's `month_of`.
        length: The months in a period.
        rows: Each filing's row in the frame, of shape (periods, banks), or -1.

    Raises:
        InputError: If a bank has two balance sheets for one period.
    """

    def __init__(self, sheets: pd.DataFrame, more_ids: Sequence[str] = ()) -> None:
        self._sheets, self._texts = sheets, dict[str, tuple[Integers, Texts]]()
        bank, banks = coded(sheets["bank"])
        self.ids: Texts = np.array(sorted({*banks, *more_ids}), dtype=object)
        self._bank = np.searchsorted(self.ids, banks)[bank]
        period, labels = coded(sheets["period"])
        self.months, places = np.unique([*map(month_of, labels)], return_inverse=True)
        self.length = min(map(periods.months_in, labels), default=QUARTER)
        ends = [periods.last_day(labels[at]) for at in np.unique(places, return_index=True)[1]]
        self.labels = np.array([periods.containing(end, self.length) for end in ends], dtype=object)
        self._period = places[period]
        self.rows = np.full((len(self.months), len(self.ids)), -1)
        self.rows[self._period, self._bank] = numbers = np.arange(len(sheets))
        for row in np.flatnonzero(self.rows[self._period, self._bank] != numbers)[:1]:
            raise InputError(
                f"Bank {self.ids[self._bank[row]]} has two balance sheets "
                f"for {self.labels[self._period[row]]}."
            )

    def amounts(self, name: str) -> Floats:
        """One column, in the frame's order."""
        return self._sheets[name].to_numpy(np.float64)

    def texts(self, name: str) -> tuple[Integers, Texts]:
        """One column as `coded` gives it. An absent one is empty text."""
        if name not in self._sheets:
            return np.zeros(len(self._sheets), np.intp), np.array([""], dtype=object)
        if name not in self._texts:
            self._texts[name] = coded(self._sheets[name])
        return self._texts[name]

    def filings(self, wanted: Flags) -> Filings:
        """Those that exist among `wanted`, which is of shape (periods, banks)."""
        period, bank = np.nonzero(wanted & (self.rows >= 0))
        rows = self.rows[period, bank]
        texts = {name: self.texts(name) for name in DESCRIPTIONS}
        return Filings(
            period=period,
            bank=bank,
            amounts=np.column_stack([self.amounts(name)[rows] for name in BALANCE_SHEET_AMOUNTS]),
            **{name: distinct[codes[rows]] for name, (codes, distinct) in texts.items()},
        )


def coded(column: pd.Series) -> tuple[Integers, Texts]:
    """Each cell's place among the column's distinct texts, and those texts."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    texts = ["" if pd.isna(each) else str(each) for each in distinct.tolist()]
    return codes, np.array(texts, dtype=object)


def read_sheets(
    inputs: Inputs, settings: HerdingSettings, executor: Executor
) -> tuple[pd.DataFrame, Texts]:
    """All balance sheets as `identified` gives them, and the ids under which any was filed.

    Fetching a million stored filings takes far longer than analysing them. So each year is a
    task, and a new quarter fetches only its own year.
    """
    years: dict[str, list[pd.DataFrame | Deferred]] = {}
    if not isinstance(executor, InProcess):  # which caches nothing
        for period, sheets in inputs.by_period(Kind.BALANCE_SHEETS).items():
            years.setdefault(period[:4], []).append(sheets)
    listed = inputs.frame(Kind.ENTITIES)
    if not years:
        filed = inputs.frame(Kind.BALANCE_SHEETS)
        return identified(filed, Entities(listed), settings), coded(filed["bank"])[1]
    found = executor.map(read_year, [(settings, listed, *year) for year in years.values()])
    texts, ids = (
        pd.concat([each[n] for each in found], ignore_index=True) for n in ("texts", "ids")
    )
    amounts = np.hstack([each["amounts"] for each in found])
    columns = dict(texts.items()) | dict(zip(BALANCE_SHEET_AMOUNTS, amounts, strict=True))
    return pd.DataFrame(columns, copy=False), coded(ids["bank"])[1]


def read_year(settings: HerdingSettings, listed: pd.DataFrame, *parts: pd.DataFrame) -> Tables:
    """The task of one year's periods: `texts`, `amounts` (amounts, filings) and the `ids` filed."""
    filed = pd.concat(parts, ignore_index=True)
    sheets = identified(filed, Entities(listed), settings).reset_index(drop=True)
    return {
        "texts": sheets.reindex(columns=["bank", "period", *DESCRIPTIONS]).astype("str"),
        "amounts": sheets[list(BALANCE_SHEET_AMOUNTS)].to_numpy(np.float64).T,
        "ids": filed[["bank"]].drop_duplicates().astype("str"),
    }


def identified(sheets: pd.DataFrame, entities: Entities, settings: HerdingSettings) -> pd.DataFrame:
    """The balance sheets under their entities' ids, less those excluded, and consolidated if set.

    Of two filings under an entity's different ids the larger stands, as the more consolidated.
    """
    if entities:
        ids = sheets["bank"].astype("str")
        sheets = sheets.assign(bank=entities.canonical(ids), filed_as=ids)
        largest = sheets.groupby(["bank", "period"], observed=True)["total_assets"].transform("max")
        sheets = sheets[~(sheets["total_assets"] < largest)]
        sheets = sheets.sort_values("filed_as").drop_duplicates(["bank", "period"])
    if settings.exclude:
        sheets = sheets[~sheets["bank"].astype("str").isin(entities.canonical(settings.exclude))]
    return _consolidated(sheets, entities) if entities and settings.consolidate else sheets


def _consolidated(sheets: pd.DataFrame, entities: Entities) -> pd.DataFrame:
    """A parent's own filing already holds its subsidiaries. Without one, they are added up."""
    key = ["bank", "period"]
    members = sheets.assign(bank=entities.group(sheets["bank"]))
    is_top = members["bank"] == sheets["bank"]
    members["name"] = sheets["name"].astype("str").where(is_top, members["bank"])
    counted = np.zeros(len(sheets), bool)
    for rows in sheets.groupby("period", observed=True).indices.values():
        counted[rows] = entities.outermost(sheets["bank"].iloc[rows].tolist())
    by_group = members[counted].groupby(key, observed=True)
    described = by_group[[name for name in DESCRIPTIONS if name in sheets]]
    totals = by_group[list(BALANCE_SHEET_AMOUNTS)].sum(skipna=False)
    return described.first().join(totals).reset_index()


def faults_of(amounts: Floats, portfolios: Portfolios) -> dict[str, Flags]:
    """The balance sheets that cannot be placed among the portfolios, each under its first reason.

    Negative equity is no fault, since an insolvent bank has a balance sheet like any other.
    """
    total = amounts[:, TOTAL]
    negative, coarse = np.zeros((2, len(total)), bool)
    for side in SIDES:
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = side.shares(amounts)
        parts = [name != "equity" for name in side.categories]
        negative |= (shares < LOWEST_SHARE)[:, parts].any(axis=1)
        pattern = np.isnan(shares) @ (1 << np.arange(len(side.categories)))
        coarse |= _too_coarse(side, portfolios[side.name])[pattern]
    empty = ~(np.isfinite(total) & (total > 0))
    return {
        "having no positive total assets": empty,
        "a negative part, or parts above the total": negative & ~empty,
        "reporting too few categories to tell the portfolios apart": coarse & ~(empty | negative),
    }


def _too_coarse(side: Side, portfolios: Floats) -> Flags:
    """Whether two portfolios agree in all that is reported, for each set of unreported bits."""
    bits = np.arange(len(side.categories))
    reported = (np.arange(1 << len(bits))[:, None] >> bits & 1 == 0) & (bits != side.other)
    first, second = np.triu_indices(len(side.groups), k=1)
    return np.asarray(~(reported @ (portfolios[first] != portfolios[second]).T).all(axis=1))


class Deal(NamedTuple):
    """A merger: the first month in which it shows, and the two banks' places among the ids."""

    month: int
    acquired: int
    acquirer: int


def deals_between(deals: Sequence[Deal], earlier: int, later: float) -> list[Deal]:
    return [deal for deal in deals if earlier < deal.month <= later]


def pro_forma(filings: Filings, deals: Sequence[Deal], *, exact: bool) -> Filings:
    """One period's filings with each acquired bank added to its acquirer: the paper's Appendix A.

    Args:
        filings: Of one period.
        deals: Later mergers, in order.
        exact: What a buyer took is unknown if the acquired did not file, or went to several
            buyers. If set, that buyer is left out; otherwise it stands as it filed.
    """
    row = dict(zip(filings.bank.tolist(), range(len(filings)), strict=True))
    buyers = Counter((month, acquired) for month, acquired, _ in deals)
    amounts, owner = filings.amounts.copy(), dict[int, int]()
    for month, acquired, acquirer in deals:
        while acquirer in owner:
            acquirer = owner[acquirer]
        if acquirer == acquired:
            continue
        whole = acquired in row and acquired not in owner and buyers[month, acquired] == 1
        if acquirer in row and (whole or exact):
            amounts[row[acquirer]] += amounts[row[acquired]] if whole else np.nan
        if exact or (whole and acquirer in row):
            owner[acquired] = acquirer
    kept = ~np.isnan(amounts[:, TOTAL]) & ~np.isin(filings.bank, list(owner))
    return replace(filings, amounts=amounts).take(kept)
