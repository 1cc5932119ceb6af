"""Slips in a whole period of filings or loan books: a wrong unit, date, or set of ids.

A new period is compared with the last rows in force, so a slip that was held is held again when it
is repeated. A revision is compared with the rows that it revises.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from statistics import median

from monitor.core import periods
from monitor.store.observations import Key, Observation
from monitor.store.statements import InForce
from monitor.store.updates import Replaces, Update

Reasons = dict[Key, str]
Rows = Mapping[str, Observation]  # one period's by bank or lender, or one series' by period

FEWEST_BANKS = 3  # that can show a whole period to be wrong
ANOTHER_UNIT = 100  # a factor: thousands for millions, give or take real growth
NEARLY_ALL = 0.85
ROUNDING = 1e-3  # of a total
MOST_DAYS_APART = 2 * 366  # so that yearly data is compared across one held year


@dataclass(frozen=True, kw_only=True)
class PeriodRules:
    """What differs between filings and loan books. Each function is given new rows, then old.

    Attributes:
        size_name: What `size_of` measures, in the plural.
        size_of: The amount that shows a row's unit.
        periods_back: How many periods are searched for a bank's last row.
        swapped_columns: Says which columns have changed places, if any.
        single_slips: Gives the rows that are wrong by themselves.
        is_restatement: Whether new rows speak of the same things as the old, and are no addition.
    """

    size_name: str
    size_of: Callable[[Observation], float]
    periods_back: int
    swapped_columns: Callable[[Rows, Rows], str | None]
    single_slips: Callable[[Rows, Rows], Reasons]
    is_restatement: Callable[[Rows, Rows], bool] = lambda new, old: True


def grouped(rows: Iterable[Observation], *, by_period: bool) -> dict[str, dict[str, Observation]]:
    """By period and then subject, or by subject and then period."""
    groups: dict[str, dict[str, Observation]] = defaultdict(dict)
    for row in rows:
        outer, inner = row.key[::-1] if by_period else row.key
        groups[outer][inner] = row
    return groups


def times(ratio: float) -> str:
    """Such as "1,000 times" or "1/1,000 of"."""
    return f"{ratio:,.0f} times" if ratio >= 1 else f"1/{1 / ratio:,.0f} of"


@cache
def day_number(period: str) -> int:
    """The ordinal of a period's last day."""
    return periods.last_day(period).toordinal()


class PeriodCheck:
    """Goes through the periods of an update in order, and finds the rows to hold."""

    def __init__(self, update: Update, known: InForce, rules: PeriodRules) -> None:
        self.update, self.known, self.rules = update, known, rules
        self.changed = grouped(update.changed, by_period=True)
        stated = (row for row in update.stated.values() if row.period in self.changed)
        self.stated = grouped((row for row in stated if row.digest is not None), by_period=True)
        self.labels = sorted({*known.periods, *self.changed})
        self._stored: dict[str, Rows] = {}
        self._passed: dict[str, Rows] = {}  # the update's rows that are not held

    def slips(self) -> Reasons:
        held, rewritten = Reasons(), []
        for period, changed in sorted(self.changed.items()):
            if period in self.known.periods:
                slips = self._in_stored_period(period)
                rewritten += [period] if self._is_rewritten(period) else []
            else:
                slips = self._in_new_period(changed, self._neighbours(period))
            self._passed[period] = {n: row for n, row in changed.items() if row.key not in slips}
            held |= slips
        # A publisher that changes its method rewrites many periods, and a change of settings may.
        is_read_anew = any(file.replaces is Replaces.ALL for file in self.update.load.files)
        if len(rewritten) == 1 and not is_read_anew:
            reason = "most totals differ from those stored, as in another period's file."
            held = _hold_all(self.stated[rewritten[0]], reason) | held
        return held

    def _in_new_period(self, new: Rows, neighbours: list[Rows]) -> Reasons:
        if not new or not neighbours:
            return {}
        last = _last_rows(neighbours)
        reason = (
            next(filter(None, (_why_copied(new, rows) for rows in neighbours)), None)
            or self._wrong_form(new, last)
            or _new_ids(new, neighbours[0])
        )
        return _hold_all(new, reason) if reason else self.rules.single_slips(new, last)

    def _in_stored_period(self, period: str) -> Reasons:
        """The slips in a revision. One that brings rows into line with a neighbour mends a slip."""
        changed, stated, stored = self.changed[period], self.stated[period], self.update.stored
        old = {name: stored[row.key] for name, row in changed.items() if row.key in stored}
        if late := {name: row for name, row in changed.items() if name not in old}:
            old = dict(self._in_force(period))
        is_most = 2 * len(changed) > len(stated)
        if is_most and (reason := _why_copied(late, old) or self._wrong_form(changed, old)):
            slips = _hold_all(stated, reason)
        else:
            slips = self.rules.single_slips(changed, old)
        for beside in self._either_side(period) if slips else ():
            before, after = (self._in_new_period(rows, [beside]) for rows in (old, changed))
            mended = slips.keys() if len(before) == len(old) else before.keys()
            slips = {key: why for key, why in slips.items() if key in after or key not in mended}
        if late:
            slips = self.rules.single_slips(late, _last_rows(self._neighbours(period))) | slips
        return slips

    def _is_rewritten(self, period: str) -> bool:
        """Whether most totals of a period change, and its stored rows were no slip themselves."""
        changed, stored = self.changed[period], self.update.stored
        pairs = [
            (row.value, stored[row.key].value) for row in changed.values() if row.key in stored
        ]
        moved = sum(abs(now - was) > ROUNDING * was for now, was in pairs if now and was)
        if moved < FEWEST_BANKS or 2 * moved <= len(old := self._in_force(period)):
            return False
        besides = self._either_side(period)
        was_wrong = any(len(self._in_new_period(old, [rows])) == len(old) for rows in besides)
        return not was_wrong and self.rules.is_restatement(changed, old)

    def _wrong_form(self, new: Rows, old: Rows) -> str | None:
        """Says whether the unit is wrong or two columns are swapped."""
        size = self.rules.size_of
        ratios = [size(row) / size(old[name]) for name, row in new.items() if name in old]
        if len(ratios) >= FEWEST_BANKS and not 1 / ANOTHER_UNIT < median(ratios) < ANOTHER_UNIT:
            change = f"{self.rules.size_name} are typically {times(median(ratios))} what they were"
            return f"the unit seems wrong, since {change}."
        return self.rules.swapped_columns(new, old) if old else None

    def _in_force(self, period: str) -> Rows:
        if period not in self._stored:
            rows = self.known.during((period, period)) if period in self.known.periods else ()
            self._stored[period] = {row.subject: row for row in rows}
        return self._stored[period]

    def _neighbours(self, period: str) -> list[Rows]:
        """The rows of the periods before, nearest first; failing those, of the period after."""
        earlier = reversed(self.labels[: self.labels.index(period)])
        trusted = ({**self._in_force(label), **self._passed.get(label, {})} for label in earlier)
        nearest = islice(filter(None, trusted), self.rules.periods_back)
        return list(nearest) or self._following(period)

    def _either_side(self, period: str) -> list[Rows]:
        return self._neighbours(period)[:1] + self._following(period)

    def _following(self, period: str) -> list[Rows]:
        later = (self._in_force(label) for label in self.known.periods if label > period)
        return list(islice(filter(None, later), 1))


def _last_rows(neighbours: list[Rows]) -> Rows:
    return {name: row for rows in reversed(neighbours) for name, row in rows.items()}


def _hold_all(rows: Rows, reason: str) -> Reasons:
    return {row.key: f"{row.period}: {reason}" for row in rows.values()}


def _why_copied(new: Rows, old: Rows) -> str | None:
    """Says whether nearly all new rows have the very figures of old ones, under whatever id."""
    figures = {row.detail for row in old.values()} if len(new) >= FEWEST_BANKS else set()
    if sum(row.detail in figures for row in new.values()) <= NEARLY_ALL * len(new):
        return None
    period = next(iter(old.values())).period
    return f"its figures are those of {period} over again, under another date or other ids."


def _new_ids(new: Rows, old: Rows) -> str | None:
    """Says whether most of the old ids are gone, and most of the new ones are strangers."""
    period, then = (next(iter(rows.values())).period for rows in (new, old))
    fewer, common = min(len(new), len(old)), len(new.keys() & old.keys())
    is_recent = abs(day_number(period) - day_number(then)) <= MOST_DAYS_APART
    if fewer < FEWEST_BANKS or 2 * common >= fewer or not is_recent:
        return None
    return f"the ids seem to have changed, since only {common:,} of {len(new):,} are in {then}."
