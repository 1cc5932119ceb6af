"""What every file format offers to the layouts, and the largest input that is read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from monitor.errors import InputError
from monitor.sources.options import Decimal

T = TypeVar("T")
R = TypeVar("R")

FEWEST_CELLS_FOR_THREADS = 500_000

# The limits all lie above a national credit register's needs.
MAX_BYTES = 8 * 2**30  # a file, or all that an archive expands to
MAX_EXPANSION = 200  # times an archive's own size; tables compress 3 to 30 times
FREE_EXPANSION_BYTES = 64 * 2**20  # below this, any ratio passes
MAX_MEMBERS = 20_000
MAX_ROWS = 100_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000  # in the columns that are read
MAX_LINE_CHARACTERS = 1_000_000
MAX_NAME_BYTES = 1_000
MAX_WORKBOOK_MEMORY = 3 * 2**30
MAX_JSON_BYTES = 128 * 2**20
HEAD_ROWS = 100  # the header lies among these


@dataclass(frozen=True)
class Body:
    """Cells as text, or as numbers where the format has them so. An empty cell is null."""

    columns: list[pa.ChunkedArray]
    row_numbers: NDArray[np.int32]  # as a spreadsheet shows them

    def with_rows(self, other: "Body") -> "Body":
        """The rows of both, in the order of their numbers."""
        if not len(other.row_numbers):
            return self
        pairs = zip(self.columns, other.columns, strict=True)
        columns = [pa.chunked_array([*one.chunks, *more.chunks]) for one, more in pairs]
        numbers = np.concatenate([self.row_numbers, other.row_numbers])
        if (np.diff(numbers) > 0).all():
            return Body(columns, numbers)
        order = np.argsort(numbers)
        return Body([column.take(order) for column in columns], numbers[order])


class Sheet(ABC):
    head: list[list[str]]  # the first rows, among which the header lies
    description: str
    name: str = ""  # within a workbook
    usual_decimal: Decimal | None = "point"
    guessed_encoding: str = ""  # one that the bytes suggest but do not prove

    @abstractmethod
    def body(self, start: int, columns: Sequence[int], width: int) -> Body:
        """Those columns of the rows from `start` on, under a header of `width` names."""

    def numeric_body(
        self, start: int, columns: Sequence[int], width: int, numeric: Collection[int]
    ) -> Body:
        """As `body`, but the `numeric` columns may come as numbers, if that is quicker."""
        return self.body(start, columns, width)


class RearrangedSheet(Sheet):
    """New columns made from another sheet's cells, whose rows keep their numbers for messages."""

    def __init__(
        self,
        source: Sheet,
        header_row: int,
        columns: dict[str, pa.Array],
        row_numbers: NDArray[np.int32],
    ) -> None:
        self._columns, self._row_numbers = list(columns.values()), row_numbers
        self.head = [*([] for _ in range(header_row)), list(columns)]
        self.description, self.usual_decimal = source.description, source.usual_decimal

    def body(self, start: int, columns: Sequence[int], width: int) -> Body:
        cells = [pa.chunked_array([self._columns[column]]) for column in columns]
        return Body(cells, self._row_numbers)


def body_of_cells(cells: pa.ChunkedArray, count: int, row_numbers: Sequence[int]) -> Body:
    """From the cells of rows that each hold `count`, row after row."""
    height, flat = len(row_numbers), cells.combine_chunks()
    order = np.arange(height * count).reshape(height, count).T.ravel()
    by_column = flat.take(pa.array(order, mask=np.asarray(pc.equal(flat, ""))[order]))
    columns = [pa.chunked_array([by_column.slice(at * height, height)]) for at in range(count)]
    return Body(columns, np.array(row_numbers, np.int32))


def body_of_rows(
    rows: Sequence[Sequence[str]], columns: Sequence[int], numbers: Sequence[int]
) -> Body:
    cells = [row[column] if column < len(row) else "" for row in rows for column in columns]
    return body_of_cells(pa.chunked_array([cells], pa.string()), len(columns), numbers)


def on_all_cores(work: Callable[[T], R], parts: Iterable[T], cells: int) -> list[R]:
    """`work` on each part, in threads if so many `cells` repay it. NumPy and Arrow allow that."""
    if cells < FEWEST_CELLS_FOR_THREADS:
        return list(map(work, parts))
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return list(threads.map(work, parts))


def refuse_past(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise InputError(f"more than {limit:,} {what}, which is the limit")


def refuse_long_line(characters: int) -> None:
    refuse_past(MAX_LINE_CHARACTERS, characters, "characters in one line")


def expansion_limit(packed_bytes: int) -> int:
    return min(MAX_BYTES, max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed_bytes))
