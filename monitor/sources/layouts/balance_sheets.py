"""The balance-sheet template, and the checks that every source of balance sheets passes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from monitor.core.arrays import Flags, Floats
from monitor.core.notes import Note, Topic
from monitor.kinds import (
    ASSET_CATEGORIES,
    ATTRIBUTES,
    BALANCE_SHEET_AMOUNTS,
    FUNDING_CATEGORIES,
    ITEMS,
    is_ratio,
)
from monitor.sources.cells.dates import Dates, month_numbers, read_dates, starts_month
from monitor.sources.cells.header import Header
from monitor.sources.cells.names import by_row, categorical, renamed, spelt_alike
from monitor.sources.cells.numbers import (
    CURRENCIES,
    GRAMMARS,
    MISSING,
    MISSING_FORMS,
    is_numeric,
    read_numbers,
    refuse_other_scale,
)
from monitor.sources.cells.rows import named_total, read_table, sums_of_others
from monitor.sources.cells.table import Table, constant, listed, row_place, shown, without_repeats
from monitor.sources.layouts import Layout

Amounts = dict[str, Floats]

LOWEST_SHARE = -0.001  # Filings hold tiny negative amounts, and parts are rounded.
REMAINDERS = {"other_assets": ASSET_CATEGORIES, "other_liabilities": FUNDING_CATEGORIES}
THOUSANDS_IN = {"units": 1e-3, "thousands": 1.0, "millions": 1e3, "billions": 1e6}
KEYS = ("period", "bank", "name", "scenario")
NOT_ITEMS = (*KEYS, "source", "known_from", "date", "year", "quarter", "month")
AVERAGE = r"(?i)^(.* )?(average|mean|median|durchschnitt|moyenne|promedio)$"
MOST_BANKS_NAMED = 5
ROUNDING = 1e-5  # of a total. It is strict, since a real bank may be about half of its system.


def read_amounts(table: Table) -> Amounts:
    return dict(zip(table.values, read_numbers(table), strict=True))


def balance_sheets(
    table: Table, amounts: Amounts, source: str, required: Mapping[str, str]
) -> pd.DataFrame:
    """The frame of the filings that add up, with remainders filled in. The others are noted.

    Args:
        table: The rows, with the keys `bank` and `period`, and any name, scenario or attribute.
        amounts: In thousands, by our names. Those that are no category are kept as items.
        source: `fr-y9c`, `fdic` or `template`.
        required: The source's own name for each amount that must be there.
    """
    unreported = np.full(len(table), np.nan)
    stated = {name: amounts.get(name, unreported) for name in BALANCE_SHEET_AMOUNTS}
    remainders = {other: remainder(stated, other) for other in REMAINDERS}
    texts = {name: _attribute(table.keys[name]) for name in ATTRIBUTES if name in table.keys}
    key = ["bank", "period"]
    if "scenario" in table.keys:
        texts["scenario"], key = table.names("scenario"), ["scenario", *key]
    columns = {**_identities(table, source), **stated, **amounts, **remainders, **texts}
    frame = pd.DataFrame(columns, index=table.row_numbers, copy=False)
    sound, causes = np.ones(len(table), bool), []
    for wrong, cause in _faults(stated, remainders, required):
        if (newly := wrong & sound).any():
            faulty = frame.loc[newly, list(KEYS[:3])]
            named = faulty["bank"].unique()[:MOST_BANKS_NAMED]
            causes.append(Note(f"left out {_banks_in(faulty)}: {cause}", banks=named))
            sound &= ~newly
    if causes:
        table.header.account.notes.extend([_extent(frame, sound), *causes])
        complete = ~np.isnan([stated[name] for name in required]).any(axis=0)
        table.header.account.left_out = frame[~sound & complete].reset_index(drop=True)
        frame = frame[sound]
    return without_repeats(frame, key, row_place, table)


def remainder(amounts: Amounts, other: str) -> Floats:
    """What the categories of one side leave of total assets."""
    parts = [amounts[part] for part in REMAINDERS[other] if part != other and part in amounts]
    return amounts["total_assets"] - total_of(parts)


def total_of(parts: list[Floats]) -> Floats:
    """The sum of some columns, in which a blank counts as zero."""
    total = np.zeros(len(parts[0]))
    for part in parts:
        np.add(total, part, out=total, where=~np.isnan(part))
    return total


def capital_as_filed(items: Amounts) -> Amounts:
    """US filings give their ratios in per cent, and zero for what a bank need not work out."""
    for name, values in items.items():
        if is_ratio(name) or name in ("risk_weighted_assets", "average_assets", "total_capital"):
            items[name] = np.where(values == 0, np.nan, values) / (100 if is_ratio(name) else 1)
    return items


def loan_categories(*, gross: Floats, net: Floats, business: Floats, consumer: Floats) -> Amounts:
    """The three categories of loans, net of the allowance and of unearned income.

    Classes of loans are filed gross of both, so these are spread over them in proportion.
    """
    factor = np.divide(net, gross, out=np.ones_like(gross), where=gross != 0)
    return {
        "real_estate_and_business_loans": factor * business,
        "consumer_loans": factor * consumer,
        "other_loans": factor * (gross - business - consumer),
    }


def _identities(table: Table, source: str) -> dict[str, object]:
    banks, names = table.names("bank"), table.names("name", required=False)
    typed = source == "template"  # regulators' files have numbers for ids, and quarters
    if typed:
        banks = spelt_alike(banks)
    if "" in names.categories:
        names = pd.Categorical(np.where(names == "", banks, names))
    dates = read_dates(table, "period")
    period = dates.labels(1 if typed and _is_monthly(table.header, dates, banks) else 3)
    return {"bank": banks, "period": period, "name": names, "source": constant(source, len(table))}


def _attribute(column: pa.DictionaryArray) -> "pd.Categorical[Any]":
    """A column of numeric ids with gaps is often saved as decimals, such as `1039502.0`."""
    whole = pc.replace_substring_regex(column.dictionary, r"^(\d+)\.0$", r"\1")
    return categorical(renamed(column.indices, whole))


def _is_monthly(header: Header, dates: Dates, banks: "pd.Categorical[Any]") -> bool:
    """Whether the dates stand for months. Financial quarters may end in any month."""
    if header.options.frequency:
        return header.options.frequency == "monthly"
    months = month_numbers(dates.days)
    if (dates.months > 1).any() or not len(months):
        return False
    if len(np.unique(months % 3)) > 1:
        filed = np.unique(banks.codes.astype(np.int64) * 2**20 + months[dates.codes])
        return bool((np.diff(filed) < 3).any())
    opens_quarter = months[0] % 3 == 0 and not dates.months[0] and starts_month(dates.days).all()
    if np.ptp(months) or months[0] % 3 == 2 or opens_quarter:
        return False
    header.account.notes.append(
        "its one date ends no calendar quarter, and is read as a month; "
        "if the filings are quarterly, give --frequency quarterly"
    )
    return True


def _faults(
    amounts: Amounts, remainders: Amounts, required: Mapping[str, str]
) -> Iterator[tuple[Flags, str]]:
    total = amounts["total_assets"]
    floor = LOWEST_SHARE * total
    for name, item in required.items():
        yield np.isnan(amounts[name]), f"it has no {item}"
    yield total <= 0, "total_assets is not above zero"
    for side, (other, parts) in zip(("asset", "funding"), REMAINDERS.items(), strict=True):
        for part in parts:
            if part != "equity":  # an insolvent bank is the one that a supervisor wants most
                yield amounts[part] < floor, f"{part} is negative"
        rest = remainders[other]
        exceeded = (rest < floor) | (rest - amounts[other] < floor)
        yield exceeded, f"the {side} categories exceed total_assets"


def _extent(frame: pd.DataFrame, sound: Flags) -> Note:
    """How much of the file is left out. Assets are those of its last period."""
    last = (frame["period"] == (period := max(frame["period"].unique()))).to_numpy()
    assets = frame["total_assets"].to_numpy()[last].clip(min=0)
    note = f"left out {(~sound).sum():,} of {len(frame):,} filings ({(~sound).mean():.1%})"
    if (lost := np.nansum(assets[~sound[last]])) > 0:
        note += f", and {lost / np.nansum(assets):.1%} of the assets of {period}"
    figures = {"unusable": int((~sound).sum()), "period": period, "assets": float(lost)}
    return Note(note, Topic.UNUSABLE_FILINGS, figures=figures)


def _banks_in(filings: pd.DataFrame) -> str:
    """The first few banks among some filings, each with its periods."""
    banks, named = filings["bank"].unique(), []
    for bank in banks[:MOST_BANKS_NAMED]:
        own = filings[filings["bank"] == bank]
        name, periods = own["name"].iloc[-1], sorted(own["period"])
        title = bank if name == bank else f"{bank} ({name})"
        when = periods[0] if len(own) == 1 else f"{len(own)} periods to {periods[-1]}"
        named.append(f"bank {title} in {when}")
    return listed(named, len(banks))


def _read_template(header: Header) -> pd.DataFrame:
    keys = header.columns(*KEYS, *ATTRIBUTES)
    known = header.columns(*BALANCE_SHEET_AMOUNTS, *ITEMS)
    own = _own_columns(header, {*keys.values(), *known.values()})
    table = read_table(header, keys, known | own)
    if not len(table):
        raise header.fault("there are no values under this header")
    refuse_other_scale(table)
    table.note_left_out(totals := named_total(table, "bank"), "of totals")
    ids = table.keys["bank"]
    averages = by_row(ids, pc.match_substring_regex(ids.dictionary, AVERAGE))
    table.note_left_out(averages, "of averages")
    table = _without_text(table.where(~totals & ~averages), list(own))
    amounts = read_amounts(table)
    banks, periods = (np.asarray(table.keys[key].indices) for key in ("bank", "period"))
    assets = np.nan_to_num(amounts["total_assets"])
    if (totals := sums_of_others(banks, periods, assets, ROUNDING, in_most=False)).any():
        table.note_left_out(totals, "of totals")
        table, amounts = table.where(~totals), {n: each[~totals] for n, each in amounts.items()}
    _check_sides(table, amounts)
    unit = header.options.amounts_in
    header.account.understood.append(f"amounts: in {unit}")
    scaled = {n: v * (1 if is_ratio(n) else THOUSANDS_IN[unit]) for n, v in amounts.items()}
    return balance_sheets(table, scaled, "template", {n: n for n in ("total_assets", "equity")})


def _own_columns(header: Header, taken: set[int]) -> dict[str, int]:
    """The user's further columns, under names that a formula can use: `FX loans` is fx_loans."""
    reserved = {*NOT_ITEMS, *BALANCE_SHEET_AMOUNTS, *ITEMS, *ATTRIBUTES}
    own: dict[str, int] = {}
    for column in header.named:
        name = re.sub(r"\W+", "_", header.title(column).casefold()).strip("_")
        if name and column not in taken and name not in reserved:
            own[name if name not in own else f"{name}_{column + 1}"] = column
    return own


def _without_text(table: Table, own: list[str]) -> Table:
    """Those of the user's own columns that hold anything but numbers are no items."""
    values = dict(table.values)
    for name in [name for name in values if name in own and not is_numeric(values[name])]:
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(values[name].cast(pa.string()).fill_null("")))
        marked = pc.match_substring_regex(cells, MISSING_FORMS)
        blank = np.asarray(pc.or_(pc.is_in(cells, pa.array(MISSING)), marked))
        digits = pc.utf8_trim(cells, f" ()-−{CURRENCIES}")
        text = ~blank & ~np.asarray(pc.match_substring_regex(digits, "|".join(GRAMMARS.values())))
        if text.any() or blank.all():
            del values[name]
        if 0 < text.sum() <= (~blank).sum() / 2:
            row, title = int(text.argmax()), shown(table.titles[name])
            table.header.account.notes.append(
                f"column {title} is not kept as an item: "
                f"{shown(table.cell(name, row))} in row {table.row_numbers[row]} is not a number"
            )
    return replace(table, values=values)


def _check_sides(table: Table, amounts: Amounts) -> None:
    """What the categories leave of the total counts as other, which must not hide a mistake."""
    total, equity = amounts["total_assets"], amounts["equity"]
    for other, side in REMAINDERS.items():
        stated = [amounts[part] for part in side if part in amounts]
        if not stated:
            raise table.header.fault(f"no column for any of {', '.join(side)}")
        parts = total_of(stated)
        if len(table) and ((parts > 0) & (parts < 101) & (parts < 0.01 * total)).all():
            raise table.header.fault("the categories look like shares: give them as amounts")
        if absent := [part for part in side if part not in amounts and part != other]:
            note = f"no column for {', '.join(absent)}: counted within {other}"
            table.header.account.notes.append(note)
        elif other in amounts and (short := int((parts < 0.99 * total).sum())):
            rows = f"{short:,} row{'s' if short > 1 else ''}"
            note = f"in {rows} the categories fall short of the total: the rest is {other}"
            table.header.account.notes.append(note)
    if len(table) and ((equity > 0) & (equity < 101) & (equity < 0.001 * total)).all():
        raise table.header.fault("equity looks like a share of assets: give it as an amount")


TEMPLATE = Layout(
    name="balance-sheet template",
    needs=("period", "bank", "total_assets", "equity"),
    optional=("name", "scenario", *BALANCE_SHEET_AMOUNTS, *ITEMS, *ATTRIBUTES),
    read=_read_template,
)
