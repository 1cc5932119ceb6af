"""Moved to `monitor.sources.formats.replies`."""

from monitor.sources.formats.replies import series_template

__all__ = ["series_template"]
