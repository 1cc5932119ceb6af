"""Moved to `cells.table`."""

from monitor.sources.cells.table import row_place, without_repeats

__all__ = ["row_place", "without_repeats"]
