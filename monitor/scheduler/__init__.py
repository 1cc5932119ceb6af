"""`monitor serve`. The record of attempts decides what is due, so nothing is missed or doubled.

The health check is here since it runs twice a minute in a container, and must import little.
"""

import time
from pathlib import Path

ALIVE_FILE = "scheduler.alive"
BEAT_SECONDS = 15
SILENT_SECONDS = 4 * BEAT_SECONDS


def is_alive(home: Path) -> bool:
    try:
        return abs(time.time() - (home / ALIVE_FILE).stat().st_mtime) < SILENT_SECONDS
    except FileNotFoundError:
        return False
