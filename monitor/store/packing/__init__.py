"""Frames to observations and back. These byte layouts are stored, so they never change."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from monitor.kinds import Kind
from monitor.store.observations import Observation
from monitor.store.packing import loans, prices, records


@dataclass(frozen=True)
class Packing:
    pack: Callable[[pd.DataFrame], Iterable[Observation]]
    unpack: Callable[[Sequence[Observation]], pd.DataFrame]


PACKINGS = {
    Kind.SERIES: Packing(records.pack_series, records.unpack_series),
    Kind.LOANS: Packing(loans.pack, loans.unpack),
    Kind.PRICES: Packing(prices.pack, prices.unpack),
    Kind.SECTORS: Packing(records.pack_sectors, records.unpack_sectors),
    Kind.BALANCE_SHEETS: Packing(records.pack_balance_sheets, records.unpack_balance_sheets),
    Kind.MERGERS: Packing(records.pack_mergers, records.unpack_mergers),
}
