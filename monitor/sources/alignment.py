"""Moved to `joining`."""

from monitor.sources.joining import aligned_book, aligned_series, book_frequency

__all__ = ["aligned_book", "aligned_series", "book_frequency"]
