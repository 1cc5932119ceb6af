"""A filing as one observation, whose value is its total assets and whose label is its name.

The detail begins with the categories as little-endian doubles. For each block of built-in items of
which the filing has any, it goes on with a marker and the whole block. The rest is text, in fields
parted by NUL: the source, the attributes, and the name and value of each of the user's own items.
What is not filed takes no room at the end, so that equal filings are equal whichever columns their
files had.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from math import isnan
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from monitor.core.arrays import Floats, Integers
from monitor.filings.banks import as_text
from monitor.kinds import ATTRIBUTES, BALANCE_SHEET_AMOUNTS, COLUMNS, ITEMS, Kind
from monitor.store.coverage import Coverage
from monitor.store.observations import Observation, Tally
from monitor.store.packing.base import ChangedFigure, Packing, last_of_each, sorted_codes

# The items that are stored by position, under their markers. A block never changes: further items
# make a new one, and until then are stored by name, like a user's own.
BLOCKS = {b"\x01": ITEMS[:23], b"\x02": ITEMS[23:26], b"\x03": ITEMS[26:37]}
SEPARATOR = "\0"

_CATEGORIES_END = 8 * len(BALANCE_SHEET_AMOUNTS)
_LONGEST = 2**30  # bytes; Arrow cannot slice to an open end
_ROWS_AT_ONCE = 20_000


def pack(frame: pd.DataFrame) -> Iterator[Observation]:
    """In the order of period and bank, in which they are quickest to store and to read."""
    order = _in_order(frame)
    for start in range(0, len(order), _ROWS_AT_ONCE):
        some = frame.take(order[start : start + _ROWS_AT_ONCE])
        described = (some[name].tolist() for name in ("bank", "period", "total_assets", "name"))
        yield from map(Observation.of, *described, _details(some))


def _in_order(frame: pd.DataFrame) -> Integers:
    return last_of_each(*(sorted_codes(frame[name])[0] for name in ("period", "bank")))


def unpack(stored: Sequence[Observation]) -> pd.DataFrame:
    """The filings as a frame, with a column for each item and attribute that any of them has."""
    details = pa.array([row.detail for row in stored], pa.large_binary())
    amounts = _amounts_in(details, BALANCE_SHEET_AMOUNTS)
    details = pc.binary_slice(details, _CATEGORIES_END, _LONGEST)
    for marker, names in BLOCKS.items():
        has_block = pc.equal(pc.binary_slice(details, 0, 1), pa.scalar(marker, details.type))
        if has_block.true_count:
            blank = pa.scalar(np.full(len(names), np.nan, "<f8").tobytes(), details.type)
            block = pc.if_else(has_block, pc.binary_slice(details, 1, _LONGEST), blank)
            items = _amounts_in(block, names)
            amounts |= {name: item for name, item in items.items() if not np.isnan(item).all()}
            details = pc.if_else(
                has_block, pc.binary_slice(block, 8 * len(names), _LONGEST), details
            )
    texts = _from_texts(details.to_pylist())
    for name in texts.keys() & amounts.keys():  # a user's own item, since built in
        texts[name] = np.fmax(texts[name], amounts[name])
    described = {
        "bank": pd.array([row.subject for row in stored], "str"),
        "period": pd.array([row.period for row in stored], "str"),
        "name": pd.array([row.label for row in stored], "str"),
    }
    return pd.DataFrame({**described, "source": texts.pop("source"), **amounts, **texts})


def fields_of(filing: Observation) -> dict[str, Any]:
    """Every amount and text that a filing gives, by its column."""
    detail, end = filing.detail, _CATEGORIES_END
    categories = np.frombuffer(detail[:end], "<f8")
    amounts = dict(zip(BALANCE_SHEET_AMOUNTS, categories.tolist(), strict=True))
    for marker, names in BLOCKS.items():
        if detail[end : end + 1] == marker:
            amounts |= zip(
                names, np.frombuffer(detail, "<f8", len(names), end + 1).tolist(), strict=True
            )
            end += 1 + 8 * len(names)
    filed = {name: amount for name, amount in amounts.items() if not isnan(amount)}
    return filed | _parse_fields(detail[end:]) | ({"name": filing.label} if filing.label else {})


def _amounts_in(details: pa.Array, names: Sequence[str]) -> dict[str, Floats]:
    """The columns of the doubles with which each detail begins."""
    doubles = pc.binary_slice(details, 0, 8 * len(names)).buffers()[2]
    table = np.frombuffer(doubles, "<f8", len(details) * len(names)).reshape(-1, len(names))
    return dict(zip(names, table.T, strict=True))


def _details(frame: pd.DataFrame) -> list[bytes]:
    parts = [_as_bytes(_doubles(frame, BALANCE_SHEET_AMOUNTS))]
    for marker, names in BLOCKS.items():
        if not frame.columns.isin(names).any():
            continue
        items = _doubles(frame, names)
        marked = pc.binary_join_element_wise(marker, _as_bytes(items), b"")
        parts.append(pc.if_else(np.isnan(items).all(axis=1), b"", marked))
    details = pc.binary_join_element_wise(*parts, _as_texts(frame), b"")
    return list(details.to_numpy(zero_copy_only=False))


def _as_bytes(rows: Floats) -> pa.BinaryArray:
    layout, buffers = pa.binary(rows[0].nbytes), [None, pa.py_buffer(rows)]
    return pa.Array.from_buffers(layout, len(rows), buffers).cast(pa.binary())


def _doubles(frame: pd.DataFrame, columns: Sequence[str]) -> Floats:
    amounts: Floats = np.add(frame.reindex(columns=list(columns)).to_numpy("<f8"), 0.0, order="C")
    amounts[np.isnan(amounts)] = np.nan  # one bit pattern, so that equal filings are equal
    return amounts


def _as_texts(frame: pd.DataFrame) -> pa.BinaryArray:
    fields = [_words(frame[name]) if name in frame else "" for name in ("source", *ATTRIBUTES)]
    known = {*COLUMNS[Kind.BALANCE_SHEETS], *chain(*BLOCKS.values())}
    for name in sorted(set(frame.select_dtypes("float").columns) - known):
        values = pa.array(frame[name] + 0.0, from_pandas=True).cast(pa.string())
        fields.append(pc.binary_join_element_wise(name, values, SEPARATOR))
    texts = pc.binary_join_element_wise(*fields, SEPARATOR, null_handling="skip")
    return pc.ascii_rtrim(texts, SEPARATOR).cast(pa.binary())


def _words(column: pd.Series) -> pa.StringArray:
    return as_text(column).cast("utf8").combine_chunks()


def _from_texts(texts: list[bytes]) -> dict[str, Any]:
    """The columns of the user's own items, the source and the attributes."""
    codes, distinct = pd.factorize(np.array(texts, object))
    fields = [_parse_fields(text) for text in distinct]
    filed = {"source"}.union(*fields)
    words = [name for name in ("source", *ATTRIBUTES) if name in filed]
    further = sorted(filed.difference(words))
    columns: dict[str, Any] = {
        **{name: np.array([filing.get(name, np.nan) for filing in fields]) for name in further},
        **{name: pd.array([filing.get(name, "") for filing in fields], "str") for name in words},
    }
    return {name: column.take(codes) for name, column in columns.items()}


def _parse_fields(text: bytes) -> dict[str, Any]:
    fields, words = text.decode().split(SEPARATOR), ("source", *ATTRIBUTES)
    further = fields[len(words) :]
    named = {name: word for name, word in zip(words, fields, strict=False) if word}
    return named | dict(zip(further[::2], map(float, further[1::2]), strict=True))


class FilingPacking(Packing):
    def prepare(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Sorted once, since filings are then taken a period at a time."""
        return frame.take(_in_order(frame))

    def coverage(self, frame: pd.DataFrame | None, packed: Iterable[Observation]) -> Coverage:
        if frame is None or frame.empty:
            return super().coverage(frame, packed)
        bank, banks = pd.factorize(frame["bank"])
        period, periods = sorted_codes(frame["period"])
        rows = last_of_each(bank, period)
        return Coverage.of_codes(banks, bank[rows], periods.to_pylist(), period[rows])

    def news(self, stated: Observation, known: Observation, tally: Tally) -> Observation | None:
        """Items that a publisher newly supplies complete a filing, and do not revise it."""
        differs = known.digest not in (None, stated.digest) and stated.digest is not None
        # A category that is newly reported apart changes its side's "other", which is a revision.
        if differs and fields_of(known).items() <= fields_of(stated).items():
            tally.completed += 1
            return stated
        return super().news(stated, known, tally)

    def differences(self, earlier: Observation, later: Observation) -> Iterator[ChangedFigure]:
        """The amount that moved most. A filing that was only completed has none."""
        if later.value is None:
            yield from super().differences(earlier, later)
            return
        old, new = fields_of(earlier), fields_of(later)
        if old.items() <= new.items():
            return
        names = [*BALANCE_SHEET_AMOUNTS, *(name for name in old if isinstance(old[name], float))]
        most = max(names, key=lambda name: abs(new.get(name, 0.0) - old.get(name, 0.0)))
        yield ChangedFigure(earlier.period, most, old.get(most), new.get(most))


BALANCE_SHEETS = FilingPacking(pack, unpack, item="total_assets")
