"""Frames to observations and back. These byte layouts are stored, so they never change."""

from monitor.kinds import Kind
from monitor.store.packing import balance_sheets, loans, prices, records
from monitor.store.packing.base import Packing

PACKINGS: dict[Kind, Packing] = {
    Kind.SERIES: records.SERIES,
    Kind.LOANS: loans.LOANS,
    Kind.PRICES: prices.PRICES,
    Kind.SECTORS: records.SECTORS,
    Kind.BALANCE_SHEETS: balance_sheets.BALANCE_SHEETS,
    Kind.MERGERS: records.MERGERS,
    Kind.FAILURES: records.FAILURES,
    Kind.ENTITIES: records.ENTITIES,
}
