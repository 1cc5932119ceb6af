"""What a layout is, and what reading a file gives. The layouts are in the modules beside this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any, Self

import pandas as pd

from monitor.core.arrays import Flags, Floats
from monitor.sources.cells.dates import Dates
from monitor.sources.cells.header import Header, ReadingLog
from monitor.sources.cells.table import Table


@dataclass(frozen=True, kw_only=True)
class ReadResult:
    """`frame` has the kind's columns, and `known_from` or `scenario` where the file has it."""

    frame: pd.DataFrame
    understood: tuple[str, ...]  # how the file was read
    notes: tuple[str, ...]  # what was left out or assumed, and why
    lone_date: date | None = None  # of loans, if their period had to be assumed from it
    named_after_file: bool = False  # whether the file's name gave a series or ticker
    left_out: pd.DataFrame | None = None  # filings that do not add up, in the frame's columns
    unread: Mapping[str, Sequence[str]] = field(default_factory=dict)  # as in `ReadingLog`
    dated_on_firsts: bool = False  # whether every date is the first of a month
    never_given: frozenset[str] = frozenset()  # as in `ReadingLog`

    @classmethod
    def of(cls, frame: pd.DataFrame, log: ReadingLog) -> Self:
        """A frame with the log of how it was read."""
        told: dict[str, Any] = {
            "understood": tuple(log.understood),
            "notes": tuple(log.notes),
        }
        return cls(frame=frame, **vars(log) | told)


@dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    """A table of balance sheets with a row a filing. Other tables may hold more of each."""

    table: Table  # its keys, and no values
    amounts: dict[str, Floats]  # under the names that the settings give them, in the file's unit
    dates: Dates
    periods: "pd.Categorical[Any]"

    @property
    def header(self) -> Header:
        return self.table.header

    @cached_property
    def filings(self) -> pd.MultiIndex:
        """What tells its rows apart, in this table and in any other."""
        scenarios = self.table.names("scenario", required=False)
        return pd.MultiIndex.from_arrays([scenarios, self.table.names("bank"), self.periods])

    def where(self, keep: Flags) -> Self:
        if keep.all():
            return self
        return replace(
            self,
            table=self.table.where(keep),
            amounts={name: values[keep] for name, values in self.amounts.items()},
            dates=replace(self.dates, codes=self.dates.codes[keep]),
            periods=self.periods[keep].remove_unused_categories(),
        )


@dataclass(frozen=True, kw_only=True)
class Layout:
    """An arrangement of rows and columns. Of those that fit, the one that needs most is read."""

    name: str
    read: Callable[[Header], pd.DataFrame | Part]
    needs: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    recognises: Callable[[Header], bool] = lambda header: True  # beyond the columns it needs
    locate: Callable[[Header], Header | None] | None = None  # for a header told by a sheet's shape

    def fits(self, header: Header) -> bool:
        return header.has(*self.needs) and self.recognises(header)

    def header_among(self, rows: Sequence[Header]) -> Header | None:
        """Which of a sheet's rows is its header, if the sheet has this layout."""
        return self.locate(rows[0]) if self.locate else next(filter(self.fits, rows), None)
