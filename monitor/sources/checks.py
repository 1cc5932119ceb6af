"""The one table of checks on what was read, whatever the file's format and layout.

Each finding is a note or a refusal, and names its cure.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow as pa

from monitor.core.arrays import Floats
from monitor.core.periods import last_day
from monitor.core.words import counted
from monitor.errors import InputError
from monitor.kinds import ASSET_CATEGORIES, FUNDING_CATEGORIES, ITEMS, Kind, is_ratio
from monitor.sources.cells.header import plain
from monitor.sources.cells.names import combined_codes, worded_like
from monitor.sources.cells.numbers import is_number
from monitor.sources.cells.rows import FLAG, STRUCK_OUT
from monitor.sources.cells.table import some
from monitor.sources.joining import concatenated
from monitor.sources.layouts import ReadResult
from monitor.sources.options import THOUSANDS_IN, ReadOptions
from monitor.sources.proposals import UndeclaredError, either
from monitor.sources.totals import (
    EXACT,
    MANY_AS_ONE,
    MAY_BE_TOTAL,
    TOTAL,
    Parts,
    find_totals,
    question,
)

AVERAGE = r"(?i)^(.* )?(average|mean|median|durchschnitt|moyenne|promedio)$"
PART_OF_ROW_ABOVE = r"(?i)^\W*(of which|o/w|thereof|davon|darunter|dont)[: ]"
YES = re.compile(r"(?i)1(\.0)?|x|y(es)?|t(rue)?")
NO = re.compile(r"(?i)(0(\.0)?|no?|f(alse)?|nein|non|não|нет|active|open|alive)?")
COSTS = ("interest_expense", "other_expense", "provisions")
INCOME = ("interest_income", "other_expense", "net_income")  # the steadiest first
SIDES = {"other_assets": ASSET_CATEGORIES, "other_liabilities": FUNDING_CATEGORIES}
FEWEST_DAYS = 10
FEWEST_BANKS = 3
FEWEST_RANGES, MOST_FIELDS = 20, 12  # the days that show a stock's fields, and how many it has
WIDEST_RANGE = 5  # a day's high less its low, in typical daily moves; it is usually about 2


@dataclass
class Inspection:
    """What was read, and its `frame` as the checks so far have left it."""

    result: ReadResult
    frame: pd.DataFrame
    kind: Kind
    options: ReadOptions
    confidential: bool = False
    notes: list[str] = field(default_factory=list)

    def named(self, column: str, pattern: str) -> list[str]:
        """The distinct names in a column that match."""
        names = pd.Categorical(self.frame[column]).categories
        return list(names[worded_like(pa.array(names, pa.string()), pattern)])

    def quoted(self, names: list[str]) -> str:
        return "--dry-run names them" if self.confidential else some(names)

    def leave_out(self, column: str, names: list[str], what: str) -> None:
        if names and (rows := self.frame[column].isin(names)).any():
            count = counted(rows.sum(), "row")
            self.notes.append(f"left out {count} {what} ({self.quoted(names)})")
            self.frame = self.frame[~rows].reset_index(drop=True)
            for name in self.frame.select_dtypes("category"):
                self.frame[name] = self.frame[name].cat.remove_unused_categories()

    def propose_amendment(self, names: list[str], change: str, fault: str) -> UndeclaredError:
        """Propose a change to some accounts, such as `-({})`."""
        accounts: dict[str, object] = {}
        for name in names:
            if isinstance(formula := self.options.accounts.get(name, name), str):
                accounts[name] = change.format(formula)
            else:
                accounts[name] = {since: change.format(text) for since, text in formula.items()}
        return UndeclaredError(f"{' and '.join(names)}: {fault}", {"accounts": accounts})


def run_checks(
    result: ReadResult, kind: Kind, options: ReadOptions, confidential: bool
) -> ReadResult:
    """The result less its totals, and with the checks' notes. A refusal is an `InputError`."""
    data = Inspection(result, result.frame, kind, options, confidential)
    for check, *kinds in CHECKS:
        if kind in kinds and len(data.frame):
            check(data)
    return replace(result, frame=data.frame, notes=(*result.notes, *data.notes))


def check_together(results: Sequence[ReadResult], options: ReadOptions) -> None:
    """Ask about the income of several files of filings, since one period shows no restart."""
    frames = [result.frame.filter(["bank", "period", *INCOME]) for result in results]
    frame = concatenated(frames).drop_duplicates(["bank", "period"])
    result = replace(results[0], dated_on_firsts=all(part.dated_on_firsts for part in results))
    check_income_year(Inspection(result, frame, Kind.BALANCE_SHEETS, options))


def check_flags(data: Inspection) -> None:
    """Ask about a column that may say that some rows do not count."""
    columns = dict(data.result.unread)
    for title in filter(FLAG.search, data.frame.columns):  # kept as an item of the user's own
        columns[title] = [f"{value:g}" for value in data.frame[title].dropna().unique()]
    for title, cells in columns.items():
        is_candidate = data.kind is Kind.FAILURES or FLAG.search(plain(title))
        if is_candidate and (yes := _cells_for_yes(title, cells)):
            setting = "without" if STRUCK_OUT.search(plain(title)) else "only"
            cause = f"the column {title!r} may say that some rows do not count"
            raise UndeclaredError(cause, {setting: {title: yes}}, {"ignore": [title]})


def _cells_for_yes(title: str, cells: Sequence[str]) -> list[str]:
    """If a column's distinct cells say yes and no, those that say yes."""
    if failed := [cell for cell in cells if re.fullmatch("(?i)fail(ed|ure)", cell)]:
        return failed if len(failed) < len(cells) else []
    rest = [cell for cell in cells if not NO.fullmatch(cell)]
    if not rest:
        return ["1"] if any(cells) and "fail" in plain(title) else []
    says_no = any(NO.fullmatch(cell) for cell in cells if cell)  # and not only by gaps
    are_words = says_no and len(rest) < 3 and not any(map(is_number, rest))
    return rest if len(rest) < len(cells) and (are_words or all(map(YES.fullmatch, rest))) else []


def check_dropped_periods(data: Inspection) -> None:
    """Note the columns of numbers that are headed like a period, but were not read as one."""
    numeric = (title for title, cells in data.result.unread.items() if any(map(is_number, cells)))
    if dropped := [
        title for title in numeric if re.search(r"(?i)^\W*(\d{3}|fy ?\d)|\b(19|20)\d\d", title)
    ]:
        cure = "to read them, head each with a period from 1700 on, such as 2007Q4"
        data.notes.append(f"left out columns {some(dropped)}: {cure}")


def check_bank_totals(data: Inspection) -> None:
    """Leave out averages, and leave out or ask about a bank that is near the sum of the others."""
    data.leave_out("bank", data.named("bank", AVERAGE), "of averages")
    keys = ["period", "scenario"] if "scenario" in data.frame else ["period"]
    frames = [frame for frame in (data.frame, data.result.left_out) if frame is not None]
    rows = concatenated([frame[[*keys, "bank", "name", "total_assets"]] for frame in frames])
    codes, distinct = pd.factorize(rows["bank"])
    banks, sizes = np.array(distinct, object), rows["total_assets"].to_numpy()
    labels = banks + " / " + rows["name"][~rows["bank"].duplicated()].to_numpy(object)
    periods = combined_codes([pd.factorize(rows[key])[0] for key in keys])
    parts = Parts("bank", pa.array(banks), codes.astype(np.intp), periods, [], sizes)
    sure, doubtful = find_totals(parts, data.options, pa.array(labels))
    if doubtful.any():
        raise question({"bank": list(banks[doubtful])}, data.confidential)
    data.leave_out("bank", list(banks[sure]), "of totals")


def check_loan_totals(data: Inspection) -> None:
    """Leave out or ask about a borrower or lender that is part of another, or adds others up."""
    parts_of_others = data.named("borrower", PART_OF_ROW_ABOVE)
    data.leave_out("borrower", parts_of_others, "headed 'of which', as part of another row")
    open_questions = {}
    for party, other in (("borrower", "lender"), ("lender", "borrower")):
        names, others, periods = (pd.Categorical(data.frame[k]) for k in (party, other, "period"))
        distinct, sizes = pa.array(names.categories), data.frame["amount"].to_numpy()
        parts = Parts(party, distinct, names.codes, periods.codes, [others.codes], sizes)
        sure, doubtful = find_totals(parts, data.options)
        if doubtful.any():
            open_questions[party] = list(names.categories[doubtful])
        data.leave_out(party, list(names.categories[sure]), "of totals")
        lost = len(others.categories) - data.frame[other].nunique() if sure.any() else 0
        if lost and party == "borrower":
            data.notes.append(f"left out {lost:,} of the lenders, which give only totals")
    if open_questions:
        raise question(open_questions, data.confidential)


def check_borrowers(data: Inspection) -> None:
    """Note a borrower whose name stands for many, or ask about it in one lender's file."""
    cleared = data.options.not_totals.get("borrower", ())
    placeholders = [name for name in data.named("borrower", MANY_AS_ONE) if name not in cleared]
    if placeholders and data.frame["lender"].nunique() == 1:
        raise UndeclaredError(
            f"a borrower seems to be a placeholder ({data.quoted(placeholders)}), and would count "
            "as one that this lender shares with those of other files",
            {"totals": {"borrower": placeholders}},
            {"not_totals": {"borrower": placeholders}},
        )
    suspects = data.named("borrower", f"{MANY_AS_ONE}|{TOTAL}")
    if names := [name for name in suspects if name not in cleared]:
        data.notes.append(
            f"a borrower seems to stand for many ({data.quoted(names)}), but counts as one that "
            "lenders share; --without COLUMN=VALUE leaves such rows out"
        )


def check_stocks(data: Inspection) -> None:
    """Leave out or ask about a ticker whose last prices are volumes, or the others' sum."""
    data.leave_out("ticker", data.named("ticker", AVERAGE), "of averages")
    data.leave_out("ticker", list(data.options.totals.get("ticker", ())), "of totals")
    recent = data.frame[data.frame["date"] > data.frame["date"].max() - pd.Timedelta(days=30)]
    closes = recent.pivot(index="date", columns="ticker", values="close").dropna(axis="columns")
    closes = closes.drop(columns=list(data.options.not_totals.get("ticker", ())), errors="ignore")
    if len(closes) < FEWEST_DAYS or closes.empty:
        return
    moves = (closes / closes.shift() - 1).abs().median()
    volumes = (closes % 1 == 0).all() & (closes.median() >= 1000) & (moves > 0.1)
    if volumes.all():
        raise InputError("the columns hold volumes, and no prices")
    if titles := list(closes.columns[volumes]):
        cause = f"{some(titles)} holds volumes (of one stock, --column close=NAME names the close)"
        raise UndeclaredError(cause, {"ignore": titles}, {"not_totals": {"ticker": titles}})
    shares = closes.div(closes.sum(axis="columns"), axis="index")
    if len(sums := list(closes.columns[np.isclose(shares, 0.5, EXACT).all(axis=0)])) == 1:
        if sums[0] not in data.named("ticker", MAY_BE_TOTAL):
            raise question({"ticker": sums}, data.confidential)
        data.leave_out("ticker", sums, "of totals")


def check_fields(data: Inspection) -> None:
    """Ask about a ticker that lies between two near ones on every day, as a close does."""
    if not 3 <= data.frame["ticker"].nunique() <= MOST_FIELDS:
        return
    closes = data.frame.pivot(index="date", columns="ticker", values="close")
    closes = closes.drop(columns=list(data.options.not_totals.get("ticker", ())), errors="ignore")
    if len(closes := closes.dropna(axis="columns", how="all").dropna()) < FEWEST_RANGES:
        return
    logs = dict(zip(closes.columns, np.log(closes.to_numpy().T), strict=True))
    for high, low in permutations(logs, 2):
        top, bottom = logs[high], logs[low]
        if 0 < np.median(top - bottom) < WIDEST_RANGE * np.median(np.abs(np.diff(top))):
            others = (name for name in logs if name not in (high, low))
            if within := [n for n in others if ((bottom <= logs[n]) & (logs[n] <= top)).all()]:
                raise UndeclaredError(
                    f"{high!r} and {low!r} seem to be the high and low of one stock, since "
                    f"{within[-1]!r} lies between them on every day",
                    *({"columns": {"close": name}} for name in reversed(within)),
                    {"not_totals": {"ticker": list(logs)}},
                )


def check_shares(data: Inspection) -> None:
    """Refuse amounts that are per cent of assets, and ask about capital ratios in per cent."""
    frame, hundred = data.frame, 101 * THOUSANDS_IN[data.options.amounts_in]
    assets = frame[list(ASSET_CATEGORIES[:-1])].sum(axis="columns")
    for name, amounts, least in (
        ("each category", assets, 0.01),
        ("equity", frame["equity"], 0.001),
    ):
        if ((amounts > 0) & (amounts < hundred) & (amounts < least * frame["total_assets"])).all():
            raise InputError(f"{name} looks like a share of assets: give amounts")
    ratios = frame.filter(list(filter(is_ratio, ITEMS))).dropna(axis="columns", how="all")
    if names := list(ratios.columns[ratios.median() > 1]):
        raise data.propose_amendment(
            names, "({}) / 100", "above 1 at most banks, and ratios are fractions"
        )


def check_costs(data: Inspection) -> None:
    """Ask about costs that are negative everywhere, as in a ledger. Note the less sure cases."""
    costs = data.frame.filter(COSTS)
    costs = costs.loc[:, (costs < 0).any()]
    signs = pd.DataFrame(np.sign(costs.where(costs != 0))).groupby(data.frame["period"])
    negative = signs.mean() < -0.8
    names = list(costs.columns[negative.any() & (negative | (signs.count() == 0)).all()])
    # In a good year every bank may release provisions, so alone they prove nothing.
    if {*names} - {"provisions"} and len(costs) >= FEWEST_BANKS:
        raise data.propose_amendment(
            names, "-({})", "negative at every bank, and costs must be positive"
        )
    for name in costs.columns[negative.any()]:
        data.notes.append(
            f"{name} is negative at every bank in {negative[name].idxmax()}, and counts as income; "
            "if it is a cost, turn its sign under `accounts`"
        )


def check_categories(data: Inspection) -> None:
    """Note a category that is empty for all banks, while its side's "other" swells."""
    amounts = data.frame[["total_assets", *ASSET_CATEGORIES, *FUNDING_CATEGORIES]]
    sums = amounts.groupby(data.frame["period"], observed=True).sum()
    shares = sums.div(sums["total_assets"], axis="index")
    for other, side in SIDES.items():
        worst, least = shares.iloc[shares[other].argmax()], shares[other].min()
        empty = [name for name in side if worst[name] == 0 and name not in data.result.never_given]
        lost = [name for name in empty if shares[name].max() > 0.05]
        if names := lost if worst[other] > least + 0.05 else empty * int(least > 0.5):
            data.notes.append(
                f"no bank has {', '.join(names)} in {worst.name}, and {other} is "
                f"{worst[other]:.0%} of assets: if the file has those amounts, give "
                "their formulas under `accounts`"
            )


def check_income_year(data: Inspection) -> None:
    """Ask about income that restarts when its year does not, and note a milder misfit.

    The median bank's income, from period to period, is set against each way of counting a year.
    """
    frame = data.frame
    filed = [name for name in INCOME if name in frame and frame[name].any()]
    if (
        not filed
        or "scenario" in frame
        or data.options.income_year
        or frame["period"].nunique() < 2
    ):
        return
    income = frame.pivot(index="period", columns="bank", values=filed[0])
    income = income.loc[sorted(income.index, key=last_day)]
    ratios = (income / income.shift()).iloc[1:]
    growth = pd.DataFrame(np.log(ratios.where((ratios > 0) & (ratios < np.inf))))
    # One or two banks' income may halve by chance, unless a whole year shows the pattern.
    fewest = min(FEWEST_BANKS, income.shape[1]) if len(growth) > 2 else FEWEST_BANKS
    steps = growth.dropna(thresh=fewest).median(axis="columns").reindex(growth.index)
    months = np.array([last_day(period).month for period in income.index])
    length = int(np.gcd.reduce([*np.diff(months), 3]))
    years: dict[str | int, Floats] = {
        "period": months * 0 + 1.0,
        "half-year": (months - 1) % 6 + 1.0,
    }
    years |= {at: (months - at) % 12 + 1.0 for at in range(months[0] % length + 1, 13, length)}

    def misfit(elapsed_months: Floats) -> float:
        return float((steps - np.diff(np.log(elapsed_months))).abs().sum())

    best = min(years, key=lambda year: misfit(years[year]))
    if 3 * misfit(years[best]) >= misfit(months * 1.0):
        return
    choices = either("income_year", best, "calendar")
    if best == length + 1 and data.result.dated_on_firsts:
        choices.insert(0, {"dated_day_after": True})
    if len(restarts := steps.index[(steps < np.log(0.75)) & (np.diff(months) > 0)]):
        cause = f"{filed[0]} restarts in {restarts[0]}, but is read as the calendar year to date"
        raise UndeclaredError(cause, *choices)
    if steps.count() > 1:
        ((setting, value),) = choices[0].items()
        data.notes.append(
            f"{filed[0]} is read as the calendar year to date, but grows as if "
            f"{setting} = {json.dumps(value)}: if so, put that under [files]"
        )


CHECKS = (
    (check_flags, *Kind),
    (check_dropped_periods, Kind.SERIES, Kind.LOANS),
    (check_loan_totals, Kind.LOANS),
    (check_borrowers, Kind.LOANS),
    (check_stocks, Kind.PRICES),
    (check_fields, Kind.PRICES),
    (check_bank_totals, Kind.BALANCE_SHEETS),
    (check_shares, Kind.BALANCE_SHEETS),
    (check_costs, Kind.BALANCE_SHEETS),
    (check_categories, Kind.BALANCE_SHEETS),
    (check_income_year, Kind.BALANCE_SHEETS),
)
