"""The reasons for which a bank is absent. This loads no NumPy."""

from enum import StrEnum


class Absence(StrEnum):
    """Why a bank of an earlier period is not among those that filed."""

    FAILED = "failed"
    LEFT_OUT = "left-out"  # its filing is unusable
    NOT_FILED = "not-filed"  # or held, which only the store knows
    LAPSED = "lapsed"  # its year of absence ran out with this period, so it counts no longer
