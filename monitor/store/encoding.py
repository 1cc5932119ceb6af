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
        arrow = pa.Table.from_pandas(table, nthreads=1)
        repeating = [field.name for field in arrow.schema if not pa.types.is_floating(field.type)]
        pq.write_table(
            arrow, buffer, compression="zstd", write_statistics=False, use_dictionary=repeating
        )
    else:
        np.save(buffer, np.asarray(table, order="C"), allow_pickle=False)
    return buffer.getvalue()


def decode(content: bytes) -> Any:
    if content.startswith(b"PAR1"):
        arrow = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        return arrow.to_pandas(use_threads=False)
    return np.load(BytesIO(content), allow_pickle=False)
