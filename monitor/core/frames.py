"""Frames whose columns have stated types, even when they are empty."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd


def typed_frame(rows: Iterable[Sequence[Any]], types: Mapping[str, Any]) -> pd.DataFrame:
    """A frame of some rows, in a fraction of the time that `astype` takes on a small one.

    Args:
        rows: Each has a cell for each column.
        types: The columns' types, by name and in order.
    """
    columns = list(zip(*rows, strict=True)) or [()] * len(types)
    arrays = {
        name: pd.array(cells, kind) if kind == "str" else np.array(cells, kind)
        for (name, kind), cells in zip(types.items(), columns, strict=True)
    }
    return pd.DataFrame(arrays, copy=False)
