"""Moved to `monitor.store.loads`."""

from monitor.store.loads import SourceFile as SourceFile
