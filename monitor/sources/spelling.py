"""Moved to `cells.names`."""

from monitor.sources.cells.names import spelt_alike

__all__ = ["spelt_alike"]
