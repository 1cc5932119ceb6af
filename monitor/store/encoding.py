"""Frames as Parquet and arrays in NumPy's format. Nothing is ever pickled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from monitor.analyses.contract import Table


class EncodedTables(Mapping[str, Any]):
    """Tables held as bytes. Each is decoded when it is first asked for, and many never are."""

    def __init__(self, encoded: Mapping[str, bytes]) -> None:
        self.encoded = encoded
        self._decoded: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._decoded:
            self._decoded[name] = self.decoded(name)
        return self._decoded[name]

    def decoded(self, name: str) -> Any:
        """A new copy of a table, which is not kept."""
        return decode(self.encoded[name])

    def __contains__(self, name: object) -> bool:
        return name in self.encoded

    def __iter__(self) -> Iterator[str]:
        return iter(self.encoded)

    def __len__(self) -> int:
        return len(self.encoded)


def encode(table: Table | bytes) -> bytes:
    """A table's stored form. One that is already encoded is left as it is."""
    if isinstance(table, bytes):
        return table
    buffer = BytesIO()
    if isinstance(table, pd.DataFrame):
        arrow = _as_arrow(table)
        repeating = [field.name for field in arrow.schema if not pa.types.is_floating(field.type)]
        # Floats shrink little under any codec, so they get the one that is quickest to undo.
        codecs = dict.fromkeys(arrow.column_names, "lz4") | dict.fromkeys(repeating, "zstd")
        pq.write_table(
            arrow, buffer, compression=codecs, write_statistics=False, use_dictionary=repeating
        )
    else:
        np.save(buffer, np.asarray(table, order="C"), allow_pickle=False)
    return buffer.getvalue()


def _as_arrow(frame: pd.DataFrame) -> pa.Table:
    """Only an index needs pandas' own metadata, which takes longer than a small table."""
    if not frame.index.equals(pd.RangeIndex(len(frame))):
        return pa.Table.from_pandas(frame, nthreads=1)
    columns = (
        pa.array(cells.values, from_pandas=cells.dtype == object) for _, cells in frame.items()
    )
    return pa.table(list(columns), list(frame.columns))


def decode(content: bytes) -> Any:
    if content.startswith(b"PAR1"):
        arrow = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        return arrow.to_pandas(use_threads=False)
    return np.load(BytesIO(content), allow_pickle=False)
