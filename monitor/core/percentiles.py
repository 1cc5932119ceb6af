"""How unusual a value was, judged only by what came before it."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable

FEWEST_EARLIER_VALUES = 8


def past_only_percentiles(
    values: Iterable[float | None], *, fewest: int = FEWEST_EARLIER_VALUES
) -> list[float | None]:
    """For each value, the per cent of earlier ones below it, ties counting half.

    Args:
        values: Oldest first. None is passed over, and gets no percentile.
        fewest: How many earlier values a percentile needs.
    """
    earlier: list[float] = []
    percentiles: list[float | None] = []
    for value in values:
        if value is None or len(earlier) < fewest:
            percentiles.append(None)
        else:
            below = (bisect_left(earlier, value) + bisect_right(earlier, value)) / 2
            percentiles.append(100 * below / len(earlier))
        if value is not None:
            insort(earlier, value)
    return percentiles
