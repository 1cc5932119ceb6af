"""The one table of checks on what was read, whatever the file's format and layout.

Each finding is a note or a refusal, and names its cure.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from monitor.core.arrays import Flags, Floats
from monitor.core.periods import last_day
from monitor.errors import InputError
from monitor.kinds import ASSET_CATEGORIES, FUNDING_CATEGORIES, ITEMS, Kind, is_ratio
from monitor.sources.cells.header import plain
from monitor.sources.cells.names import worded_like
from monitor.sources.cells.numbers import is_number
from monitor.sources.cells.rows import FLAG, STRUCK_OUT
from monitor.sources.cells.table import some
from monitor.sources.layouts import ReadResult
from monitor.sources.options import ReadOptions
from monitor.sources.proposals import UndeclaredError
from monitor.sources.totals import (
    EXACT,
    FEWEST_TO_SUM,
    MAY_BE_TOTAL,
    SUBTOTAL,
    TOTAL,
    Parts,
    find_totals,
    question,
)

AVERAGE = r"(?i)^(.* )?(average|mean|median|durchschnitt|moyenne|promedio)$"
PART_OF_ROW_ABOVE = r"(?i)^\W*(of which|o/w|thereof|davon|darunter|dont)[: ]"
MANY_AS_ONE = (
    r"(?i)^(others?|other (borrower|counterpart)\w+|various|unknown|misc\.?|n/a|null|none|[-?]+)$"
)
YES = re.compile(r"(?i)1(\.0)?|x|y(es)?|t(rue)?|fail(ed|ure)")
NO = re.compile(r"(?i)(0(\.0)?|no?|f(alse)?)?")
COSTS = ("interest_expense", "other_expense", "provisions")
SIDES = {"other_assets": ASSET_CATEGORIES, "other_liabilities": FUNDING_CATEGORIES}
FEWEST_DAYS = 10
FEWEST_BANKS = 3


@dataclass(kw_only=True)
class Inspection:
    """What was read, as the checks so far have left it."""

    frame: pd.DataFrame
    result: ReadResult
    kind: Kind
    options: ReadOptions
    confidential: bool
    notes: list[str]

    def names(self, column: str) -> "pd.Categorical[str]":
        return pd.Categorical(self.frame[column])

    def named(self, column: str, pattern: str) -> list[str]:
        """The distinct names in a column that match."""
        names = self.names(column).categories
        return list(names[worded_like(pa.array(names, pa.string()), pattern)])

    def quoted(self, names: list[str]) -> str:
        return "--dry-run names them" if self.confidential else some(names)

    def leave_out(self, column: str, names: list[str], what: str) -> None:
        if names and (rows := self.frame[column].isin(names)).any():
            count = f"{rows.sum():,} row{'s' * int(rows.sum() > 1)}"
            self.notes.append(f"left out {count} {what} ({self.quoted(names)})")
            self.frame = self.frame[~rows].reset_index(drop=True)
            for name in self.frame.select_dtypes("category"):
                self.frame[name] = self.frame[name].cat.remove_unused_categories()


def checked(result: ReadResult, kind: Kind, options: ReadOptions, confidential: bool) -> ReadResult:
    """The result less its totals, and with the checks' notes.

    Raises:
        InputError: If a check refuses it.
    """
    data = Inspection(
        frame=result.frame,
        result=result,
        kind=kind,
        options=options,
        confidential=confidential,
        notes=[],
    )
    for check, kinds in CHECKS:
        if kind in kinds and len(data.frame):
            check(data)
    return replace(result, frame=data.frame, notes=(*result.notes, *data.notes))


def check_flags(data: Inspection) -> None:
    """Ask about a column that was not read, and may say that some rows do not count."""
    columns = dict(data.result.unread)
    for title in filter(FLAG.search, data.frame.select_dtypes("float")):  # kept as an own item
        columns[title] = [f"{value:g}" for value in data.frame[title].dropna().unique()]
    for title, cells in columns.items():
        if data.kind is not Kind.FAILURES and not FLAG.search(plain(title)):
            continue
        yes = [cell for cell in cells if YES.fullmatch(cell)]
        is_flag = (
            all(NO.fullmatch(cell) for cell in {*cells} - {*yes}) or "fail" in "".join(yes).lower()
        )
        if is_flag and 0 < len(yes) < len(cells):
            raise UndeclaredError(
                f"the column {title!r} may say that some rows do not count",
                {"without" if STRUCK_OUT.search(plain(title)) else "only": {title: yes}},
                {"ignore": [title]},
            )


def check_dropped_periods(data: Inspection) -> None:
    """Note the columns of numbers that are headed like a period, but were not read as one."""
    dropped = [
        title
        for title, cells in data.result.unread.items()
        if re.match(r"\W*\d{3}", title) and any(map(is_number, cells))
    ]
    if dropped:
        data.notes.append(
            f"left out columns {some(dropped)}: to read them, head each with a period "
            "from 1700 on, such as 2007Q4"
        )


def check_names(data: Inspection) -> None:
    """Leave out averages and parts of other rows, and note a borrower that stands for many."""
    if data.kind is not Kind.LOANS:
        column = "ticker" if data.kind is Kind.PRICES else "bank"
        data.leave_out(column, data.named(column, AVERAGE), "of averages")
        return
    parts = data.named("borrower", PART_OF_ROW_ABOVE)
    data.leave_out("borrower", parts, "headed 'of which', as part of another row")
    if pooled := data.named("borrower", MANY_AS_ONE):
        data.notes.append(
            f"a borrower seems to stand for many ({data.quoted(pooled)}), but counts as one that "
            "lenders share; --without COLUMN=VALUE leaves such rows out"
        )


def check_bank_totals(data: Inspection) -> None:
    """Leave out or ask about a bank that is near the sum of the others in any period."""
    keys = [key for key in ("bank", "name", "period", "scenario") if key in data.frame]
    frames = [frame for frame in (data.frame, data.result.left_out) if frame is not None]
    rows = pd.concat([frame[[*keys, "total_assets"]] for frame in frames])
    banks = pd.Categorical(rows["bank"])
    titled = rows.loc[rows["name"].isin(data.named("name", MAY_BE_TOTAL)), "bank"]
    periods = rows.groupby(keys[2:], observed=True).ngroup().to_numpy()
    parts = Parts(banks, [], periods, rows["total_assets"].to_numpy())
    totals = find_totals(parts, "bank", data.options, banks.categories.isin(titled))
    if doubtful := list(banks.categories[totals.unnamed]):
        raise question({"bank": doubtful}, "is near the sum of the others", data.confidential)
    subtotals = banks.categories.isin(data.named("bank", f"{TOTAL}|{SUBTOTAL}"))
    subtotals |= banks.categories.isin(
        rows.loc[rows["name"].isin(data.named("name", TOTAL)), "bank"]
    )
    if doubtful := list(banks.categories[totals.unproven & subtotals]):
        raise question({"bank": doubtful}, "is named as a total of some banks", data.confidential)
    data.leave_out("bank", list(banks.categories[totals.sure]), "of totals")


def check_loan_totals(data: Inspection) -> None:
    """Leave out or ask about a borrower or lender that adds up the others."""
    doubtful = {}
    for party, other in (("borrower", "lender"), ("lender", "borrower")):
        names, others = data.names(party), data.names(other)
        parts = Parts(
            names, [others.codes], data.names("period").codes, data.frame["amount"].to_numpy()
        )
        totals = find_totals(parts, party, data.options)
        unproven = list(names.categories[totals.unproven])
        if unproven:
            unproven = sorted({*unproven} & {*data.named(party, TOTAL)})
        # Total is also a company's name, but no lender's, and no part of a joined name.
        firms = [name for name in unproven if party == "borrower" and " / " not in name]
        if firms:
            data.notes.append(
                f"a borrower is named like a total ({data.quoted(firms)}) but does not add up the "
                "others, so it is kept; --without COLUMN=VALUE leaves such rows out"
            )
        if unsure := [*names.categories[totals.unnamed], *sorted({*unproven} - {*firms})]:
            doubtful[party] = unsure
        data.leave_out(party, list(names.categories[totals.sure]), "of totals")
        lost = len(others.categories) - len(data.names(other).categories)
        if lost and party == "borrower":
            data.notes.append(
                f"left out {lost:,} of the lenders altogether, which give only totals"
            )
    if doubtful:
        raise question(doubtful, "seems to add up the others", data.confidential)


def check_stocks(data: Inspection) -> None:
    """Leave out or ask about a ticker whose last prices are no stock's, such as the others' sum."""
    frame, options = data.frame, data.options
    recent = frame[frame["date"] > frame["date"].max() - pd.Timedelta(days=30)]
    closes = recent.pivot(index="date", columns="ticker", values="close").dropna(axis="columns")
    totals = list(options.totals.get("ticker", ()))
    settled = [*totals, *options.not_totals.get("ticker", ())]
    closes = closes.drop(columns=settled, errors="ignore")
    if len(closes) >= FEWEST_DAYS and not closes.empty:
        moves = (closes / closes.shift() - 1).abs().median()
        volumes = (closes % 1 == 0).all() & (closes.median() >= 1000) & (moves > 0.1)
        if volumes.all():
            raise InputError("the columns hold volumes, and no prices")
        if titles := list(closes.columns[volumes]):
            cause = f"the column {titles[0]!r} holds no stock's price (if the others are one "
            cause += "stock's fields, --column close=NAME names its close)"
            raise UndeclaredError(cause, {"ignore": titles}, {"not_totals": {"ticker": titles}})
        rising = closes.columns[(closes.diff().iloc[1:] == 1).all()]
        counters = [
            n
            for n in rising[: closes.shape[1] - 1]
            if frame["close"][frame["ticker"] == n].min() == 1
        ]
        data.leave_out("ticker", counters, "of a column that numbers the rows")
        closes = closes.drop(columns=counters)
        shares, count = closes.div(closes.sum(axis="columns"), axis="index"), closes.shape[1]
        for share in (1 / 2, 1 / count) if count > FEWEST_TO_SUM else ():
            if len(fits := list(closes.columns[np.isclose(shares, share, EXACT).all(axis=0)])) == 1:
                if fits[0] not in data.named("ticker", MAY_BE_TOTAL):
                    raise question({"ticker": fits}, "is the sum or mean of the others", False)
                totals += fits
    data.leave_out("ticker", totals, "of totals")


def check_shares(data: Inspection) -> None:
    """Refuse categories or equity that are given as per cent of assets."""
    frame, total = data.frame, data.frame["total_assets"]
    if frame["source"].iloc[0] != "template":
        return
    hundred = (
        101
        * {"units": 1e-3, "thousands": 1, "millions": 1e3, "billions": 1e6}[data.options.amounts_in]
    )
    for other, side in SIDES.items():
        parts = sum(frame[name].fillna(0) for name in side if name != other)
        if ((parts > 0) & (parts < hundred) & (parts < 0.01 * total)).all():
            raise InputError("the categories look like shares: give them as amounts")
    if (frame["equity"].between(0, hundred, "neither") & (frame["equity"] < 0.001 * total)).all():
        raise InputError("equity looks like a share of assets: give it as an amount")


def check_costs(data: Inspection) -> None:
    """Ask about costs that are negative at every bank, as a ledger has them."""
    costs = data.frame.filter(COSTS)
    negative = [name for name in costs if costs[name].max() <= 0 and costs[name].min() < 0]
    # In a good year every bank may release provisions, so alone they prove nothing.
    if negative == ["provisions"]:
        if (costs["provisions"] < 0).sum() >= FEWEST_BANKS:
            data.notes.append(
                "provisions are negative at every bank, and count as released; if they are "
                'charges, give provisions = "-provisions" under `accounts`'
            )
    elif negative:
        formulas = {name: f"-({data.options.accounts.get(name, name)})" for name in negative}
        cause = f"{' and '.join(negative)}: negative at every bank, and costs must be positive"
        raise UndeclaredError(cause, {"accounts": formulas})


def check_ratios(data: Inspection) -> None:
    """Ask about capital ratios that are per cent, where fractions are wanted."""
    ratios = data.frame.filter(list(filter(is_ratio, ITEMS))).dropna(axis="columns", how="all")
    if names := list(ratios.columns[ratios.median() > 1]):
        formulas = {name: f"({data.options.accounts.get(name, name)}) / 100" for name in names}
        cause = f"{' and '.join(names)}: above 1 at most banks, and ratios must be fractions"
        raise UndeclaredError(cause, {"accounts": formulas})


def check_categories(data: Inspection) -> None:
    """Note a category that is empty for all banks, while its side's "other" swells."""
    sums = data.frame.groupby("period", observed=True)[
        ["total_assets", *ASSET_CATEGORIES, *FUNDING_CATEGORIES]
    ].sum()
    shares = sums.div(sums["total_assets"], axis="index")
    for other, side in SIDES.items():
        swollen = shares[other] > min(shares[other].min() + 0.1, 0.5)
        empty = (shares.loc[swollen, [name for name in side if name != other]] == 0).any()
        # Where other periods have the category, it is that one which went missing.
        lost = empty & (shares[empty.index].max() > 0.05)
        if names := list(empty.index[lost if lost.any() else empty & (shares[other].min() > 0.5)]):
            period = shares.loc[swollen & (shares[names[0]] == 0), other].idxmax()
            data.notes.append(
                f"no bank has {', '.join(names)} in {period}, and {other} is "
                f"{shares[other][period]:.0%} of assets: if the file has those amounts, give "
                "their formulas under `accounts`"
            )


def check_income_year(data: Inspection) -> None:
    """Ask about income that restarts when its year does not, and note income that never adds up."""
    frame = data.frame
    filed = frame.filter(["interest_income", "other_expense", "net_income"]).dropna(
        axis=1, how="all"
    )
    if filed.empty or "scenario" in frame or getattr(data.options, "income_year", None):
        return
    income = frame.pivot(index="period", columns="bank", values=filed.columns[0])
    income = income.loc[sorted(income.index, key=last_day)]
    growth = pd.DataFrame(np.log(income.where(income > 0))).diff().iloc[1:]
    steps = (
        growth.median(axis="columns").where(growth.count(axis="columns") >= FEWEST_BANKS).to_numpy()
    )
    months = np.array([last_day(period).month for period in income.index])

    def misfit(elapsed: Floats) -> float:
        return float(np.nansum(np.abs(steps - np.diff(np.log(elapsed)))))

    years: dict[str | int, Floats] = {
        "period": np.ones(len(months)),
        "half-year": (months - 1) % 6 + 1.0,
    }
    length = int(np.gcd.reduce([*np.diff(months), 3]))
    starts = range(months[0] % length + 1, 13, length)
    years |= {start: (months - start) % 12 + 1.0 for start in starts}
    best = min(years, key=lambda year: misfit(years[year]))
    if 3 * misfit(years[best]) >= misfit(months.astype(float)):
        return
    restarts: Flags = (steps < np.log(0.75)) & (np.diff(months) > 0)
    if restarts.any():
        period = growth.index[restarts][0]
        choices: list[dict[str, object]] = [{"income_year": best}, {"income_year": "calendar"}]
        if best == length + 1 and data.result.dated_on_firsts:
            choices.insert(0, {"dated_day_after": True})
        cause = f"{filed.columns[0]} restarts in {period}, but is read as the calendar year to date"
        raise UndeclaredError(cause, *choices)
    if best == "period" and (np.abs(steps) < np.log(1.25)).sum() > 1:
        data.notes.append(
            f"{filed.columns[0]} does not grow through the year, but is read as the year to date: "
            'if it is each period\'s own, give income_year = "period"'
        )


CHECKS: tuple[tuple[Callable[[Inspection], None], tuple[Kind, ...]], ...] = (
    (check_flags, tuple(Kind)),
    (check_dropped_periods, (Kind.SERIES, Kind.LOANS)),
    (check_names, (Kind.LOANS, Kind.PRICES, Kind.BALANCE_SHEETS)),
    (check_loan_totals, (Kind.LOANS,)),
    (check_stocks, (Kind.PRICES,)),
    (check_bank_totals, (Kind.BALANCE_SHEETS,)),
    (check_shares, (Kind.BALANCE_SHEETS,)),
    (check_costs, (Kind.BALANCE_SHEETS,)),
    (check_ratios, (Kind.BALANCE_SHEETS,)),
    (check_categories, (Kind.BALANCE_SHEETS,)),
    (check_income_year, (Kind.BALANCE_SHEETS,)),
)
