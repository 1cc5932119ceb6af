"""A banking system's filings, prepared in the one way that every analysis reads them.

A million filings are never in memory at once. Each period is fetched from the store by a cached
task, which all analyses share, and its amounts are unpacked only when they are asked for.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property, lru_cache, partial
from hashlib import sha256
from itertools import groupby, pairwise
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from monitor.core import periods
from monitor.core.entities import Entities
from monitor.core.notes import Note
from monitor.core.periods import QUARTER, YEAR, month_number
from monitor.core.tasks import Deferred, Executor, Inputs, Tables, made_once, read_once
from monitor.errors import InputError, TooLittleDataError
from monitor.filings.banks import BankColumns, Texts, as_text
from monitor.filings.breaks import Break, detected_breaks, find_jumps, listed_breaks
from monitor.filings.identities import Identified, aliases_filing_apart, entity_ids, identify
from monitor.filings.lists import Lists, deals_between
from monitor.filings.period import LOOK_BACK, Period, is_no_bank
from monitor.filings.roll_call import call_rolls
from monitor.filings.settings import US_SOURCES, FilingsSettings
from monitor.kinds import ASSET_CATEGORIES, Kind

TEXTS = ("bank", "name", "source", "state", "bank_class")
LOWEST_SHARE = -0.01  # of an asset category, which would otherwise lower a bank's losses
CALLED_BY = ("bank", "name", "total_assets", "large")  # what the roll call reads
PERIODS_UNPACKED = 36  # at once: two years' tasks, with the quarters that they look back on


class System:
    """One dataset's filings, with its lists applied and every bank accounted for.

    Args:
        inputs: Its balance sheets, and any mergers, failures and entities.
        settings: Those of any analysis of balance sheets.
        executor: Runs and caches the tasks.

    Attributes:
        periods: The labels of the complete periods, oldest first. Only these are published. If
            any period is a month, a quarter is taken as its last month.
        roll_calls: By label, the roll call of every period, complete or not.
        ids: Those of all its banks, sorted.
        deals: The mergers, in order.
        failures: As `Lists.failures`, with those after the last filings.
        entities: Who is who.
        is_us: Whether the filings are those of a US regulator.
        currency: To write before amounts; empty if it is not known.

    Raises:
        InputError: If a bank has two balance sheets for one period.
        TooLittleDataError: If no filing is left.
    """

    def __init__(self, inputs: Inputs, settings: FilingsSettings, executor: Executor) -> None:
        self._settings, self._executor = settings, executor
        listed = inputs.frame(Kind.ENTITIES)
        self.entities = Entities(listed)
        self._packed = _fetch(inputs, executor)
        self._digest = _digest(_shared_settings(settings), listed.to_numpy().tolist())
        identified: dict[str, Identified] = {}
        self._unpacked = lru_cache(PERIODS_UNPACKED)(partial(_unpack, self._packed, identified))

        self._apart: dict[str, set[str]] = {}
        filed_ids, self._filers = set[str](), set[str]()  # filers are sources and classes
        filers, unusable, apart = dict[str, BankColumns](), dict[str, Texts](), set[str]()
        for (period, packed), texts in zip(self._packed.items(), _texts(self._packed), strict=True):
            filed = BankColumns(texts, total_assets=read_once(packed, "total_assets"))
            self._apart[period] = apart = aliases_filing_apart(filed["bank"], self.entities, apart)
            filed_ids.update(filed["bank"].tolist())
            self._filers.update(filed["source"].tolist(), filed["bank_class"].tolist())
            identified[period] = identify(filed, self.entities, apart, settings)
            banks = identified[period].banks
            filers[period] = BankColumns({name: banks[name] for name in CALLED_BY})
            empty = filed["bank"][~(filed["total_assets"] > 0)]
            unusable[period] = entity_ids(empty, self.entities, apart)
        if not any(banks.count for banks in filers.values()):
            raise TooLittleDataError("There is no usable filing of a bank that is not excluded.")

        mergers, failures = inputs.frame(Kind.MERGERS), inputs.frame(Kind.FAILURES)
        lists = Lists(filers, mergers, failures, self.entities, apart, settings)
        self.ids: Texts = np.array(sorted(lists.ids), object)
        self.deals, self.failures = lists.deals, lists.failures
        self._notes = (*lists.notes(filed_ids, settings.exclude), *_unusable_note(unusable))
        calls = call_rolls(filers, unusable, lists, settings)
        self.roll_calls = {call.period: call for call in calls}
        self.periods = [period for period, call in self.roll_calls.items() if call.is_complete]
        self.is_us = not US_SOURCES.isdisjoint(self._filers)
        self.currency = settings.currency or (
            "USD" if self.is_us and settings.currency is None else ""
        )

    @classmethod
    def of(cls, inputs: Inputs, settings: FilingsSettings, executor: Executor) -> Self:
        """The same, prepared once for all the analyses of a refresh."""
        return made_once(
            inputs, _shared_settings(settings), partial(cls, inputs, settings, executor)
        )

    def filings(self, period: str) -> BankColumns:
        """A period's filings, in the order of their ids.

        Returns:
            The texts `bank`, `name`, `source`, `bank_class`, `place` and `last_period` (this
            one), the flag `large`, the amounts in thousands, and `part_of_year`, by which income
            to date is divided to give its yearly rate.
        """
        return BankColumns(self._unpacked(period))

    @cached_property
    def breaks(self) -> list[Break]:
        """The changes of definition: those that are listed, and those that the filings show."""
        deferred = {p: Deferred(self._digest_of(p), partial(self.filings, p)) for p in self.periods}
        size = self._settings.break_size
        tasks = [
            (deferred[earlier], deferred[later], month_number(later) - month_number(earlier), size)
            for earlier, later in pairwise(self.periods)
        ]
        listed = listed_breaks(self._settings, self._filers)
        steps = self._executor.map(find_jumps, tasks)
        return [*listed, *detected_breaks(self.periods, steps, self.filings, listed)]

    def period(self, label: str) -> Period:
        """One complete period, beside its past."""
        return self._period(label, self.filings)

    def deferred(self, label: str) -> Deferred:
        """A task's argument that arrives as one `Period`."""
        return Deferred(_digest(self._identity(label)), partial(self.period, label))

    def years(self) -> dict[int, Deferred]:
        """For each calendar year, a task's argument that arrives as the list of its `Period`s.

        Its digest covers all that they hold, so a new period redoes the tasks of one year alone.
        """

        def load(labels: Sequence[str]) -> list[Period]:
            return [*map(self.period, labels)]

        years = {year: [*labels] for year, labels in groupby(self.periods, lambda p: int(p[:4]))}
        return {
            year: Deferred(_digest(*map(self._identity, labels)), partial(load, labels))
            for year, labels in years.items()
        }

    def notes(self, items: Collection[str] = ()) -> Iterator[Note]:
        """The periods that are left out, the slips in the lists, and the breaks.

        Args:
            items: The amounts whose breaks are told. By default all that are filed.
        """
        items = items or {item for packed in self._packed.values() for item in packed["items"]}
        breaks = [change for change in self.breaks if change.items[0] in items]
        yield from (call.shortfall() for call in self.roll_calls.values() if not call.is_complete)
        yield from self._notes
        if "tier_1_capital" in items and "fr-y9c" in self._filers and self.periods:
            banks = self.filings(self.periods[-1])
            if count := is_no_bank(banks).sum():
                yield Note(
                    f"In {self.periods[-1]}, {count} of {banks.count} companies file no tier 1 "
                    "capital, as insurers need not. Their capital is not judged."
                )
        for earlier, later in pairwise(self.periods):
            first, last = month_number(earlier), month_number(later)
            for change in breaks:
                if first < change.month <= last <= first + YEAR and not change.withdrawn:
                    yield change.note(earlier, later)

    def overdue_after(self, last: str) -> date:
        """The day by which the period after the `last` one that is published should have come."""
        return self._settings.overdue_after(self.periods[: self.periods.index(last) + 1])

    def _past(self, label: str) -> list[str]:
        """The earlier periods that a `Period` holds."""
        call, month = self.roll_calls[label], month_number(label)
        wanted = {call.since, *call.absent["last_period"]}
        for change in (change for change in self.breaks if change.cause == "chained"):
            if month - max(LOOK_BACK) < change.month <= month:
                after = bisect_left(self.periods, change.month, key=month_number)
                wanted.update(p for p in self.periods[max(after - 1, 0) : after + 1] if p != label)
        return [p for p in self.periods if p in wanted or month - month_number(p) in LOOK_BACK]

    def _period(self, label: str, filings: Callable[[str], BankColumns]) -> Period:
        month, earliest = month_number(label), month_number(label) - max(LOOK_BACK)
        return Period(
            label=label,
            banks=filings(label),
            roll_call=self.roll_calls[label],
            past={month_number(period): filings(period) for period in self._past(label)},
            deals=deals_between(self.deals, earliest, month),
            breaks=[change for change in self.breaks if earliest < change.month <= month],
        )

    def _identity(self, label: str) -> object:
        """What tells one `Period` from another, without unpacking it."""
        period = self._period(label, lambda _: BankColumns())
        call = period.roll_call
        absences = [column.tolist() for column in (*call.absent.values(), *call.lapsed.values())]
        filings = [*map(self._digest_of, [label, *self._past(label)])]
        changes = call.merged, call.closed, call.successors
        return filings, changes, absences, period.deals, period.breaks

    def _digest_of(self, period: str) -> str:
        filed = str(self._packed[period]["digest"][0])
        return _digest(self._digest, period, filed, sorted(self._apart[period]))


def release_dates(
    kind: Kind, frame: pd.DataFrame, settings: FilingsSettings, dataset: str
) -> pd.Series:
    """The day on which each row is first known.

    Filings are known some days after their period, failures on their day, and names always.
    """
    if kind is Kind.FAILURES:
        return pd.to_datetime(frame["date"])
    if kind is Kind.ENTITIES:
        return pd.Series(pd.Timestamp("1900-01-01"), frame.index)
    labels = frame["period"].astype("str")
    return pd.to_datetime(labels.map({p: settings.release_day(p) for p in labels.unique()}))


def pack(*sheets: pd.DataFrame) -> Tables:
    """The task of one period: its filings in a form that is small and quick to unpack."""
    frame = pd.concat(sheets, ignore_index=True) if sheets[1:] else sheets[0]
    blank = pa.chunked_array([pa.repeat("", len(frame)).cast(pa.large_string())])
    texts = {name: as_text(frame[name]) if name in frame else blank for name in TEXTS}
    if len(texts["bank"].unique()) < len(frame):
        row = texts["bank"].to_pandas().duplicated().argmax()
        raise InputError(f"Bank {texts['bank'][row]} files twice for {frame['period'].iloc[row]}.")
    is_amount = np.array([kind.kind in "iuf" for kind in frame.dtypes]) & ~frame.columns.isin(TEXTS)
    numbers = frame.take(np.flatnonzero(is_amount), axis=1)
    items, amounts = numbers.columns.tolist(), numbers.to_numpy("float64").T.ravel()
    words = pa.concat_arrays([chunk for column in texts.values() for chunk in column.chunks])
    digest = sha256(repr(items).encode())
    for content in (amounts.data, *words.buffers()[1:]):
        digest.update(content)
    by_item = amounts.reshape(len(items), -1)
    assets, categories = by_item[items.index("total_assets")], np.isin(items, ASSET_CATEGORIES[:-1])
    is_spoilt = (by_item[categories] < LOWEST_SHARE * assets).any(axis=0)
    return {
        "texts": pd.DataFrame({"text": pd.array(words, "str")}),
        "items": np.array(items, str),
        "amounts": pd.DataFrame({"amount": amounts}, copy=False),
        "total_assets": np.where(is_spoilt, np.nan, assets),  # which leaves the filing out
        "digest": np.array([digest.hexdigest()]),
    }


def _fetch(inputs: Inputs, executor: Executor) -> dict[str, Tables]:
    """Each period's `pack`. Among monthly filings, those labelled 2024Q1 belong to 2024-03."""
    sheets = inputs.by_period(Kind.BALANCE_SHEETS)
    length = min(map(periods.months_in, sheets), default=QUARTER)
    parts: dict[str, list[pd.DataFrame | Deferred]] = {}
    for period in sorted(sheets, key=month_number):
        label = periods.containing(periods.last_day(period), length)
        parts.setdefault(label, []).append(sheets[period])
    return dict(zip(parts, executor.map(pack, [*map(tuple, parts.values())]), strict=True))


def _unpack(
    packs: Mapping[str, Tables], identities: Mapping[str, Identified], period: str
) -> BankColumns:
    packed, identified = packs[period], identities[period]
    items, banks = packed["items"].tolist(), BankColumns(identified.banks)
    amounts = read_once(packed, "amounts")["amount"].to_numpy().reshape(len(items), -1)
    del banks["total_assets"]  # so that it keeps its place among the items
    banks.update(zip(items, map(identified.amount, items, amounts), strict=True))
    banks["part_of_year"] = np.full(banks.count, (month_number(period) % YEAR + 1) / YEAR)
    banks["last_period"] = banks.for_each(period)
    return banks


def _unusable_note(unusable: Mapping[str, Texts]) -> Iterator[Note]:
    if labels := [period for period, banks in unusable.items() if len(banks)]:
        when, count = " to ".join(sorted({labels[0], labels[-1]})), sum(map(len, unusable.values()))
        yield Note(f"{when}: {count:,} left out for no positive total, or a negative asset.")


def _texts(packs: Mapping[str, Tables]) -> Iterator[BankColumns]:
    """Each period's `TEXTS`. A text is kept once, for all periods."""
    columns = [read_once(packed, "texts")["text"] for packed in packs.values()]
    codes, distinct = pd.concat(columns or [pd.Series()], ignore_index=True).factorize()
    words, ends = distinct.to_numpy(object), np.cumsum([0, *map(len, columns)])
    for start, end in pairwise(ends):
        yield BankColumns(zip(TEXTS, words[codes[start:end]].reshape(len(TEXTS), -1), strict=True))


def _shared_settings(settings: FilingsSettings) -> str:
    return settings.model_dump_json(include=set(FilingsSettings.model_fields))


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()
