"""From tables of balance sheets to filings: their parts joined, in our amounts, and adding up."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from monitor.core.arrays import Flags, Floats
from monitor.core.formulas import first_filled
from monitor.core.notes import Note, Topic
from monitor.core.periods import last_day, months_in
from monitor.core.words import first_few
from monitor.errors import InputError
from monitor.kinds import (
    ASSET_CATEGORIES,
    ATTRIBUTES,
    BALANCE_SHEET_AMOUNTS,
    FUNDING_CATEGORIES,
    YEAR_TO_DATE,
    is_ratio,
)
from monitor.sources.cells.dates import month_numbers, month_step
from monitor.sources.cells.names import categorical, renamed, spelt_alike
from monitor.sources.cells.table import constant, row_place, without_repeats
from monitor.sources.layouts import Part
from monitor.sources.layouts.accounts import Accounts, amounts_by_name, is_optional, names_read
from monitor.sources.options import THOUSANDS_IN

Amounts = dict[str, Floats]

LOWEST_SHARE = -0.001  # Filings hold tiny negative amounts, and parts are rounded.
REMAINDERS = {"other_assets": ASSET_CATEGORIES, "other_liabilities": FUNDING_CATEGORIES}
ESSENTIAL = ("total_assets", "equity")
MOST_BANKS_NAMED = 5


def may_have_more(part: Part) -> bool:
    """Whether other files may hold more of these filings."""
    options = part.header.options
    names = {*names_read(options), *names_read(options, *ESSENTIAL)} - part.amounts.keys()
    is_short = not options.extracts and not all(is_optional(name, options) for name in names)
    return is_short or not part.header.has("period")


def main_tables(parts: Iterable[Part]) -> list[Part]:
    """The tables whose rows are filings, since they give total assets. The others add to those.

    A schedule may repeat total assets, so of two tables of the same filings the fuller is main.
    """
    main: list[Part] = []
    for part in sorted(parts, key=lambda part: -len(part.amounts)):
        unlike = (table for table in main if table.amounts.keys() != part.amounts.keys())
        has_assets = part.amounts.keys() & names_read(part.header.options, "total_assets")
        if has_assets and not any(part.filings.isin(table.filings).all() for table in unlike):
            main.append(part)
    return main


def filings_of(main: Part, others: Mapping[str, Part]) -> pd.DataFrame:
    """The frame of a main table's filings, with what other tables, by their places, add to them."""
    options, log = main.header.options, main.header.log
    if options.source != "template":  # A publisher's file also lists those who file other reports.
        names = main.amounts.keys() & names_read(options, *ESSENTIAL)
        is_blank = np.isnan([main.amounts[name] for name in names]).all(axis=0)
        main = main.where(~np.asarray(is_blank))
        if not len(main.table):
            log.notes.append(
                "the period is incomplete: no bank in the file has filed yet; download it again "
                "after the filing deadline"
            )
    main, present = _join_tables(main, others)
    spent = {*names_read(options)} - {*amounts_by_name(options)}
    amounts = {name: values for name, values in main.amounts.items() if name not in spent}
    amounts |= Accounts(main, present).amounts()
    _report_absent(main, amounts)
    scale = options.amounts_in if options.source == "template" else "thousands"
    log.understood.append(f"amounts: in {scale}")
    for name in amounts if scale != "thousands" else ():
        amounts[name] = amounts[name] * (1 if is_ratio(name) else THOUSANDS_IN[scale])
    if options.income_year not in (None, "calendar"):
        factors = _to_calendar_year(main)
        amounts |= {name: amounts[name] * factors for name in YEAR_TO_DATE if name in amounts}
    return _frame(main, amounts)


def _report_absent(part: Part, amounts: Amounts) -> None:
    """Refuse a lack of equity or of a column that the user named, and note a category's."""
    header, is_preset = part.header, bool(part.header.options.needs)
    for ours in (*ESSENTIAL, *(() if is_preset else header.options.columns)):
        if len(part.table) and ours not in (*amounts, *part.table.keys, "value"):
            theirs = "+".join(header.given(ours)) or ours
            raise header.fault(
                f"no column {theirs!r}: give --column {ours}=NAME, or a formula under `accounts`"
            )
    if is_preset:
        header.log.never_given = frozenset(BALANCE_SHEET_AMOUNTS).difference(
            amounts, header.options.accounts
        )
        return
    for other, side in REMAINDERS.items():
        if absent := ", ".join(name for name in side if name not in (*amounts, other)):
            header.log.notes.append(f"no column for {absent}: counted within {other}")


def _join_tables(main: Part, others: Mapping[str, Part]) -> tuple[Part, dict[str, Flags]]:
    """The filings with what the other tables add, and for each amount the periods that have it."""
    amounts, keys, count = dict(main.amounts), dict(main.table.keys), len(main.periods.categories)
    present = {name: np.ones(count, bool) for name in amounts}
    for place, part in others.items():
        if part.filings.has_duplicates:
            first, second = part.table.row_numbers[part.filings.duplicated(keep=False)][:2]
            raise InputError(f"{place}: rows {first} and {second} give a bank twice in one period")
        rows = part.filings.get_indexer(main.filings)
        if not (is_there := rows >= 0).any():
            continue
        covered = np.bincount(main.periods.codes, is_there, count) > 0
        for name, values in part.amounts.items():
            values = np.where(is_there, values[rows], np.nan)
            known = amounts.get(name, values)
            # A publisher's schedules repeat some codes, with the main one's figure as the rule.
            if part.header.options.source == "template" and (abs(known - values) > 0).any():
                raise InputError(f"{place} and another table give different values for {name!r}")
            amounts[name] = first_filled(known, values)
            present[name] = covered | present.get(name, False)
        for key in part.table.keys.keys() - keys.keys():
            texts = part.table.keys[key].dictionary_decode().take(rows.clip(0))
            keys[key] = pc.if_else(is_there, texts, "").dictionary_encode()
        main.header.log.understood.append(f"joined: {place}, for {is_there.sum():,} filings")
    table = replace(main.table, keys=keys, titles={key: key for key in keys} | main.table.titles)
    return replace(main, table=table, amounts=amounts), present


def _to_calendar_year(part: Part) -> Floats:
    """For each filing, what turns its income into the calendar year to date at the same rate."""
    options, dates = part.header.options, part.dates
    month = month_numbers(dates.last_days()) % 12 + 1
    labels = part.periods.categories
    if options.income_year == "period":
        usual = 12 if options.frequency == "yearly" else max(map(months_in, labels), default=3)
        step = month_step(dates.days)
        covered = np.maximum(dates.months[dates.codes], step if step in (6, 12) else usual)
    elif isinstance(options.income_year, int):
        covered = (month - options.income_year) % 12 + 1
    else:
        covered = (month - 1) % 6 + 1
    return np.asarray(
        np.array([last_day(label).month for label in labels])[part.periods.codes] / covered
    )


def _frame(part: Part, amounts: Amounts) -> pd.DataFrame:
    """The filings that add up, with remainders filled in. The others are noted."""
    table, options = part.table, part.header.options
    unreported = np.full(len(table), np.nan)
    stated = {name: amounts.get(name, unreported) for name in BALANCE_SHEET_AMOUNTS}
    remainders = {other: _remainder(stated, other) for other in REMAINDERS}
    banks, names = table.names("bank"), table.names("name", required=False)
    if options.source == "template":  # Publishers have numbers for ids.
        banks = spelt_alike(banks)
    if "" in names.categories:
        names = pd.Categorical(np.where(names == "", banks, names))
    texts = {}
    for name in (name for name in ATTRIBUTES if name in table.keys):
        # A column of numeric ids with gaps is often saved as decimals, such as 1039502.0.
        whole = pc.replace_substring_regex(table.keys[name].dictionary, r"^(\d+)\.0$", r"\1")
        texts[name] = categorical(renamed(table.keys[name].indices, whole))
    key = ["bank", "period"]
    if "scenario" in table.keys:
        texts["scenario"], key = table.names("scenario"), ["scenario", *key]
    source = constant(options.source, len(table))
    columns: dict[str, object] = {
        "bank": banks,
        "period": part.periods,
        "name": names,
        "source": source,
    }
    columns |= {**stated, **amounts, **remainders, **texts}
    frame = pd.DataFrame(columns, index=table.row_numbers, copy=False)
    required = {name: amounts.get(name, unreported) for name in (*ESSENTIAL, *options.required)}
    sound, causes = np.ones(len(table), bool), []
    for wrong, cause in _faults(stated, remainders, required):
        if (newly := wrong & sound).any():
            faulty = frame.loc[newly, ["period", "bank", "name"]]
            named = faulty["bank"].unique()[:MOST_BANKS_NAMED]
            causes.append(Note(f"left out {_banks_in(faulty)}: {cause}", banks=named))
            sound &= ~newly
    if causes:
        table.header.log.notes.extend([_extent(frame, sound), *causes])
        complete = ~np.isnan([*required.values()]).any(axis=0)
        table.header.log.left_out = frame[~sound & complete].reset_index(drop=True)
    return without_repeats(frame[sound], key, row_place, table)


def _remainder(amounts: Amounts, other: str) -> Floats:
    """What the categories of one side leave of total assets."""
    total = np.zeros(len(amounts["total_assets"]))
    for part in (amounts[name] for name in REMAINDERS[other] if name != other):
        np.add(total, part, out=total, where=~np.isnan(part))
    return amounts["total_assets"] - total


def _faults(
    amounts: Amounts, remainders: Amounts, required: Amounts
) -> Iterator[tuple[Flags, str]]:
    total = amounts["total_assets"]
    floor = LOWEST_SHARE * total
    for name, values in required.items():
        yield np.isnan(values), f"it has no {name}"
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
        of_bank = filings[filings["bank"] == bank]
        name, periods = of_bank["name"].iloc[-1], sorted(of_bank["period"])
        title = bank if name == bank else f"{bank} ({name})"
        when = periods[0] if len(of_bank) == 1 else f"{len(of_bank)} periods to {periods[-1]}"
        named.append(f"bank {title} in {when}")
    return first_few(named, MOST_BANKS_NAMED, len(banks))
