"""What banks and markets are crowding into, and which banks to look at first."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from monitor.api import Store


def open(home: "str | Path | None" = None) -> "Store":
    """Stored values, inputs, tables, runs and alerts as frames. Nothing is ever written.

    Args:
        home: The home folder. Default: `MONITOR_HOME`.
    """
    from monitor.api import Store  # late, so that the commands start without pandas

    return Store(home)
