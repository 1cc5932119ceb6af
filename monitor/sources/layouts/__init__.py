"""What a layout is, and what reading a file gives. The layouts are in the modules beside this."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import pandas as pd

from monitor.sources.cells.header import Header


@dataclass(frozen=True, kw_only=True)
class ReadResult:
    """`frame` has the kind's columns, and `known_from` or `scenario` where the file has it."""

    frame: pd.DataFrame
    understood: tuple[str, ...]  # how the file was read
    notes: tuple[str, ...]  # what was left out or assumed, and why
    lone_date: date | None = None  # of loans, if their period had to be assumed from it
    named_after_file: bool = False  # whether the file's name gave a series or ticker
    left_out: pd.DataFrame | None = None  # filings that do not add up, in the frame's columns


@dataclass(frozen=True, kw_only=True)
class Layout:
    name: str
    read: Callable[[Header], pd.DataFrame]
    needs: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    recognises: Callable[[Header], bool] = lambda header: True  # beyond the columns it needs

    def fits(self, header: Header) -> bool:
        return header.has(*self.needs) and self.recognises(header)
