"""Moved to `cells.dates`."""

from monitor.sources.cells.dates import YEARS, is_date

__all__ = ["YEARS", "is_date"]
