"""A filing as one observation, whose value is its total assets and whose label is its name.

The detail begins with the categories as little-endian doubles. A filing that has any built-in
item goes on with a marker and all those items. The rest is text, in fields parted by NUL: the
source, the attributes, and the name and value of each of the user's own items. What is not filed
takes no room at the end, so that equal filings are equal whichever columns their files had.
"""

from collections.abc import Iterator, Sequence
from math import isnan
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from monitor.core.arrays import Floats
from monitor.kinds import ATTRIBUTES, BALANCE_SHEET_AMOUNTS, COLUMNS, ITEMS, Kind
from monitor.store.observations import Observation, Tally
from monitor.store.packing.base import ChangedFigure, Packing, sorted_codes, text_frame

# Stored by position. An item that is built in later is stored by name, like a user's own.
POSITIONAL_ITEMS = ITEMS[:23]
HAS_ITEMS = b"\x01"
SEPARATOR = "\0"

_CATEGORIES_END = 8 * len(BALANCE_SHEET_AMOUNTS)
_ITEMS_END = _CATEGORIES_END + len(HAS_ITEMS) + 8 * len(POSITIONAL_ITEMS)
_ROWS_AT_ONCE = 20_000


def pack(frame: pd.DataFrame) -> Iterator[Observation]:
    """In the order of period and bank, in which they are quickest to store and to read."""
    order = np.lexsort([sorted_codes(frame[name])[0] for name in ("bank", "period")])
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        some = frame.take(order[start : start + _ROWS_AT_ONCE])
        described = (some[name].tolist() for name in ("bank", "period", "total_assets", "name"))
        yield from map(Observation.of, *described, _details(some))


def unpack(stored: Sequence[Observation]) -> pd.DataFrame:
    """The frame has a column for each item and attribute that any of the filings has."""
    details = [row.detail for row in stored]
    has_items = [each[_CATEGORIES_END : _CATEGORIES_END + 1] == HAS_ITEMS for each in details]
    ends = np.where(has_items, _ITEMS_END, _CATEGORIES_END).tolist()
    numbers = b"".join(
        each[:end].ljust(_ITEMS_END) for each, end in zip(details, ends, strict=True)
    )
    table = np.frombuffer(numbers, np.uint8).reshape(-1, _ITEMS_END)
    categories, items = table[:, :_CATEGORIES_END].view("<f8"), table[:, _CATEGORIES_END + 1 :]
    amounts = dict(zip(BALANCE_SHEET_AMOUNTS, categories.T, strict=True))
    for name, column in zip(POSITIONAL_ITEMS, items.view("<f8").T, strict=True):
        if not np.isnan(filed := np.where(has_items, column, np.nan)).all():
            amounts[name] = filed
    texts = _from_texts([each[end:] for each, end in zip(details, ends, strict=True)])
    described = text_frame(
        bank=[row.subject for row in stored],
        period=[row.period for row in stored],
        name=[row.label for row in stored],
    ).assign(source=texts.pop("source"))
    return pd.concat([described, pd.DataFrame(amounts), texts], axis="columns")


def amounts_of(filing: Observation) -> Floats:
    """The categories, in the order of `BALANCE_SHEET_AMOUNTS`."""
    return np.frombuffer(filing.detail[:_CATEGORIES_END], "<f8")


def fields_of(filing: Observation) -> dict[str, Any]:
    """Every amount and text that a filing gives, by its column."""
    detail, end = filing.detail, _CATEGORIES_END
    amounts = dict(zip(BALANCE_SHEET_AMOUNTS, amounts_of(filing).tolist(), strict=True))
    if detail[end : end + 1] == HAS_ITEMS:
        items = np.frombuffer(detail[end + 1 : (end := _ITEMS_END)], "<f8")
        amounts |= zip(POSITIONAL_ITEMS, items.tolist(), strict=True)
    filed = {name: amount for name, amount in amounts.items() if not isnan(amount)}
    return filed | _parsed(detail[end:]) | ({"name": filing.label} if filing.label else {})


def _details(frame: pd.DataFrame) -> list[bytes]:
    categories, items = _doubles(frame, BALANCE_SHEET_AMOUNTS), _doubles(frame, POSITIONAL_ITEMS)
    marker = np.full((len(frame), 1), HAS_ITEMS[0], np.uint8)
    numbers = np.hstack([categories.view(np.uint8), marker, items.view(np.uint8)]).tobytes()
    starts = np.arange(len(frame)) * _ITEMS_END
    ends = starts + np.where(np.isnan(items).all(axis=1), _CATEGORIES_END, _ITEMS_END)
    parts = zip(starts.tolist(), ends.tolist(), _as_texts(frame), strict=True)
    return [numbers[start:end] + text for start, end, text in parts]


def _doubles(frame: pd.DataFrame, columns: Sequence[str]) -> Floats:
    amounts: Floats = (
        np.ascontiguousarray(frame.reindex(columns=list(columns)).to_numpy("<f8")) + 0.0
    )
    amounts[np.isnan(amounts)] = np.nan  # one bit pattern, so that equal filings are equal
    return amounts


def _as_texts(frame: pd.DataFrame) -> list[bytes]:
    fields = [
        pa.array(frame[name].astype("str")).cast(pa.string()).fill_null("") if name in frame else ""
        for name in ("source", *ATTRIBUTES)
    ]
    known = {*COLUMNS[Kind.BALANCE_SHEETS], *POSITIONAL_ITEMS}
    for name in sorted(set(frame.select_dtypes("float").columns) - known):
        values = pa.array(frame[name] + 0.0, from_pandas=True).cast(pa.string())
        fields.append(pc.binary_join_element_wise(name, values, SEPARATOR))
    texts = pc.binary_join_element_wise(*fields, SEPARATOR, null_handling="skip")
    encoded: list[bytes] = pc.ascii_rtrim(texts, SEPARATOR).cast(pa.binary()).to_pylist()
    return encoded


def _from_texts(texts: list[bytes]) -> pd.DataFrame:
    codes, distinct = pd.factorize(np.array(texts, object))
    fields = pd.DataFrame([_parsed(text) for text in distinct])
    words = ["source", *(name for name in ATTRIBUTES if name in fields)]
    own = fields[sorted(set(fields.columns) - set(words))]
    table = own.join(fields.reindex(columns=words).fillna("").astype("str"))
    return table.take(codes).reset_index(drop=True)


def _parsed(text: bytes) -> dict[str, Any]:
    fields, words = text.decode().split(SEPARATOR), ("source", *ATTRIBUTES)
    own = fields[len(words) :]
    named = {name: word for name, word in zip(words, fields, strict=False) if word}
    return named | dict(zip(own[::2], map(float, own[1::2]), strict=True))


class FilingPacking(Packing):
    def news(self, stated: Observation, known: Observation, tally: Tally) -> Observation | None:
        """Items that a publisher newly supplies complete a filing, and do not revise it."""
        differs = known.digest != stated.digest and None not in (known.digest, stated.digest)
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
