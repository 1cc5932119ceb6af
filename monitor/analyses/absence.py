"""Publishing the roll call: who is absent, and the figures with them at their last filings."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import inf, isclose, nan

import numpy as np

from monitor.analyses import registry
from monitor.analyses.contract import WITH_ABSENT
from monitor.analyses.values import IndicatorRows
from monitor.core.arrays import Flags
from monitor.filings.banks import BankColumns, among
from monitor.filings.period import Period
from monitor.filings.roll_call import Absence


def carried_rows(period: Period, whole: BankColumns) -> Flags:
    """Which banks of `Period.with_absent` are absent, or have had a blank item filled."""
    items, carried = whole.amount_names, whole["absence"] != ""
    filed = period.banks.matrix(items)[~among(period.banks["bank"], period.roll_call.successors)]
    filled = np.isnan(filed) & ~np.isnan(whole.matrix(items)[~carried])
    carried[~carried] = filled.any(axis=1)
    return np.asarray(carried)


def ways_to_count(long_absent: Flags) -> list[Flags]:
    """Which banks count with every absentee, and with the newly absent alone.

    Sound banks that merged away in earlier periods would otherwise dilute a share, and hide the
    weak bank that has just gone.
    """
    return [np.ones(len(long_absent), bool), *([~long_absent] if long_absent.any() else [])]


def add_companions(
    published: IndicatorRows,
    with_absent: Sequence[IndicatorRows],
    sign: Callable[[str, str], int] = lambda indicator, subject: 1,
) -> None:
    """Add to the published values each companion that is declared, where it differs from them.

    Args:
        published: The values of the banks that filed.
        with_absent: The same indicators under each of the `ways_to_count`. The worst is taken.
        sign: For an indicator and subject, 1 if a higher value is worse and -1 if a lower one is.
    """
    declared = registry.indicators()
    worst: dict[tuple[str, str, str], tuple[float, float, str]] = {}
    for rows in with_absent:
        for indicator, subject, period, value, label in rows.tuples():
            key, score = (indicator, subject, period), value * sign(indicator, subject)
            if indicator + WITH_ABSENT in declared and score > worst.get(key, (-inf,))[0]:
                worst[key] = score, value, label
    filed = {row[:3]: row[3] for row in published.tuples()} if worst else {}
    for key, (_, value, label) in worst.items():
        if not isclose(value, filed.get(key, nan)):
            indicator, subject, period = key
            published.add(indicator.partition(".")[2] + WITH_ABSENT, subject, period, value, label)


def count_absent(rows: IndicatorRows, period: Period) -> None:
    """Count one period's absent banks by reason, and name the large ones that lapse in it."""
    call = period.roll_call
    reasons = [*call.absent["absence"], *call.lapsed["absence"]]
    for reason, count in Counter([*reasons, *[Absence.FAILED] * len(call.closed)]).items():
        rows.add("absent_banks", str(reason), period.label, count)
    add_absentees(rows, period.label, call.lapsed.only(call.lapsed["large"]), period.banks)


def add_absentees(
    rows: IndicatorRows, period: str, named: BankColumns, filers: BankColumns
) -> None:
    """Name some absent banks, with their `absence` and their share of the assets with them in."""
    gone = ~among(named["bank"], filers["bank"])
    shares = named["total_assets"] / (
        filers["total_assets"].sum() + named["total_assets"][gone].sum()
    )
    subjects = [f"{why}/{bank}" for why, bank in zip(named["absence"], named["bank"], strict=True)]
    rows.add_many("absent_bank", subjects, period, shares, named["name"])
