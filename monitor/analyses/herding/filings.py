"""The filings of all periods as arrays, and which of them can be placed among the portfolios."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from monitor.analyses.herding.portfolios import SIDES, TOTAL, Portfolios, Side
from monitor.core.arrays import Flags, Floats, Integers
from monitor.filings.banks import BankColumns, Texts
from monitor.filings.lists import Deal, pro_forma
from monitor.kinds import BALANCE_SHEET_AMOUNTS

LOWEST_SHARE = -0.001 - 1e-12  # filings hold tiny negative amounts


@dataclass(frozen=True, kw_only=True)
class Filings:
    """Balance sheets, in order of period and then of bank. Every array has a row for each.

    Attributes:
        period: Its place in a list of periods.
        bank: Its place in a list of ids.
        name: The bank's name as filed.
        source: `fr-y9c`, `fdic` or `template`.
        bank_class: The class of filer, or empty text.
        large: Whether the bank is large.
        part_of_year: The part of a year that its income covers.
        amounts: In thousands, of shape (filings, BALANCE_SHEET_AMOUNTS).
    """

    period: Integers
    bank: Integers
    name: Texts
    source: Texts
    bank_class: Texts
    large: Flags
    part_of_year: Floats
    amounts: Floats

    @classmethod
    def of(cls, banks: BankColumns, period: int, ids: pd.Index) -> Self:
        """One period's, from `System.filings`."""
        return cls(
            period=np.full(banks.count, period),
            bank=ids.get_indexer(pd.Index(banks["bank"], dtype=object)),
            large=banks["large"],
            part_of_year=banks["part_of_year"],
            amounts=banks.matrix(BALANCE_SHEET_AMOUNTS),
            **{name: banks[name] for name in ("name", "source", "bank_class")},
        )

    def __len__(self) -> int:
        return len(self.bank)

    @property
    def assets(self) -> Floats:
        return self.amounts[:, TOTAL]

    def take(self, rows: Flags | Integers | slice) -> Self:
        """Some of the filings. All of them are not copied."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        return type(self)(**{part.name: getattr(self, part.name)[rows] for part in fields(self)})

    def rows_in(self, period: int) -> slice:
        return slice(*np.searchsorted(self.period, [period, period + 1]))

    def rows_of(self, period: Integers, bank: Integers) -> Integers:
        """The row of each pair of a period and a bank, or -1 where there is no such filing."""
        if not len(self):
            return np.full(len(bank), -1)
        keys, wanted = (self.period << 32) + self.bank, (period << 32) + bank
        rows = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[rows] == wanted, rows, -1)

    def dated(self, period: Integers) -> Self:
        """The same filings, as those of other periods."""
        return replace(self, period=period)

    def pro_forma(self, ids: Texts, deals: Sequence[Deal], *, exact: bool) -> Self:
        """One period's filings with later mergers made: the paper's Appendix A."""
        remain, amounts = pro_forma(ids[self.bank], self.amounts, deals, exact=exact)
        return replace(self, amounts=amounts).take(remain & ~np.isnan(amounts[:, TOTAL]))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(**{n: np.concatenate([getattr(part, n) for part in parts]) for n in names})


def faults_of(amounts: Floats, portfolios: Portfolios) -> dict[str, Flags]:
    """The balance sheets that cannot be placed among the portfolios, each under its first reason.

    Negative equity is no fault, since an insolvent bank has a balance sheet like any other.
    """
    negative, coarse = np.zeros((2, len(amounts)), bool)
    for side in SIDES:
        shares = side.shares(amounts)
        parts = [name != "equity" for name in side.categories]
        negative |= (shares < LOWEST_SHARE)[:, parts].any(axis=1)
        pattern = np.isnan(shares) @ (1 << np.arange(len(side.categories)))
        coarse |= _too_coarse(side, portfolios[side.name])[pattern]
    return {
        "a negative part, or parts above the total": negative,
        "reporting too few categories to tell the portfolios apart": coarse & ~negative,
    }


def _too_coarse(side: Side, portfolios: Floats) -> Flags:
    """Whether two portfolios agree in all that is reported, for each set of unreported bits."""
    bits = np.arange(len(side.categories))
    reported = (np.arange(1 << len(bits))[:, None] >> bits & 1 == 0) & (bits != side.other)
    first, second = np.triu_indices(len(side.groups), k=1)
    return np.asarray(~(reported @ (portfolios[first] != portfolios[second]).T).all(axis=1))
