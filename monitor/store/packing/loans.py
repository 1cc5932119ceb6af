"""A lender's book in one period as one observation, whose value is its total.

The detail is the number of loans, their fixed-width records, and then the borrowers' names end
to end in UTF-8. Loans are summed by borrower and maturity and sorted, so equal books are equal.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from monitor.store.observations import Observation
from monitor.store.packing.base import Packing, repeated, run_starts, sorted_codes

MATURITIES = ("", "short", "long")
LOAN = np.dtype([("amount", "<f8"), ("maturity", "u1"), ("name_bytes", "<u4")])
COUNT_BYTES = 4


def pack(frame: pd.DataFrame) -> Iterator[Observation]:
    period_codes, periods = sorted_codes(frame["period"])
    lender_codes, lenders = sorted_codes(frame["lender"])
    borrower_codes, borrowers = sorted_codes(frame["borrower"])
    maturity_codes, maturities = sorted_codes(frame["maturity"])
    maturity = np.array([MATURITIES.index(name) for name in maturities.to_pylist()], np.int64)
    sizes = (len(periods), len(lenders), len(borrowers), len(MATURITIES))
    codes = (period_codes, lender_codes, borrower_codes, maturity[maturity_codes])
    keys, amounts = _sum_by_key(np.ravel_multi_index(codes, sizes), frame["amount"].to_numpy("f8"))
    books, loans = np.divmod(keys, len(borrowers) * len(MATURITIES))
    for start, end in pairwise([*run_starts(books), len(books)]):
        period, lender = divmod(int(books[start]), len(lenders))
        key = lenders[lender].as_py(), periods[period].as_py()
        yield _book(*key, loans[start:end], amounts[start:end], borrowers)


def count_of(book: Observation) -> int:
    return int.from_bytes(book.detail[:COUNT_BYTES], "little")


def unpack(stored: Sequence[Observation]) -> pd.DataFrame:
    counts = [count_of(row) for row in stored]
    ends = [COUNT_BYTES + count * LOAN.itemsize for count in counts]
    details = [(memoryview(row.detail), end) for row, end in zip(stored, ends, strict=True)]
    loans = np.frombuffer(b"".join(detail[COUNT_BYTES:end] for detail, end in details), LOAN)
    text = b"".join(detail[end:] for detail, end in details)
    offsets = np.concatenate([[0], np.cumsum(loans["name_bytes"], dtype=np.int64)])
    names = pa.LargeStringArray.from_buffers(len(loans), pa.py_buffer(offsets), pa.py_buffer(text))
    return pd.DataFrame(
        {
            "period": repeated([row.period for row in stored], counts),
            "lender": repeated([row.subject for row in stored], counts),
            "borrower": pd.array(names, "str"),
            "maturity": pd.Categorical.from_codes(loans["maturity"], pd.Index(MATURITIES)),
            "amount": loans["amount"],
        }
    )


def _sum_by_key(
    keys: NDArray[np.int64], amounts: NDArray[np.float64]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    order = np.argsort(keys)
    keys, amounts = keys[order], amounts[order]
    starts = run_starts(keys)
    # The order of three or more terms shows in their sum's last digit, so fix it.
    sizes = np.diff(starts, append=len(keys))
    split = np.flatnonzero(np.repeat(sizes > 2, sizes))
    amounts[split] = amounts[split][np.lexsort((amounts[split], keys[split]))]
    return keys[starts], np.add.reduceat(amounts, starts)


def _book(
    lender: str,
    period: str,
    loans: NDArray[np.int64],
    amounts: NDArray[np.float64],
    borrowers: pa.LargeStringArray,
) -> Observation:
    held = amounts > 0
    if not held.any():
        return Observation.withdrawal(lender, period)
    records = np.empty(np.count_nonzero(held), LOAN)
    borrower_codes, records["maturity"] = np.divmod(loans[held], len(MATURITIES))
    _, offset_buffer, text = borrowers.take(borrower_codes).buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(records) + 1)
    records["amount"], records["name_bytes"] = amounts[held], np.diff(offsets)
    count = len(records).to_bytes(COUNT_BYTES, "little")
    detail = count + records.tobytes() + text[: int(offsets[-1])].to_pybytes()
    return Observation.of(lender, period, float(amounts.sum()), detail=detail)


class BookPacking(Packing):
    adds_up = True

    def combined(self, parts: Sequence[Observation]) -> Observation:
        lent = [part for part in parts if part.digest is not None]
        return next(pack(unpack(lent))) if len(lent) > 1 else (lent or parts)[0]


LOANS = BookPacking(pack, unpack, item="total_lent")
