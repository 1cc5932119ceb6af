"""Pieces of work that another process can import."""

import os
import signal
import time
from pathlib import Path

import numpy as np


def square(number):
    return {"square": np.array(number**2)}


def square_or_die(number, marker):
    if number == 4 and not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return square(number)


def process_id(_):
    return {"id": np.array(os.getpid())}


def doubled(frame):
    return {"frame": frame * 2}


def square_in_company(number, folder, survivor=None):
    """Waits until a second process has come. Given a survivor, any other process then dies."""
    Path(folder, f"{os.getpid()}.pid").touch()
    deadline = time.monotonic() + 120
    while len(list(Path(folder).glob("*.pid"))) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    if survivor not in (None, os.getpid()):
        os._exit(1)
    return square(number)
