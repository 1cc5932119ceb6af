"""Pieces of work that another process can import."""

import os
import signal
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
