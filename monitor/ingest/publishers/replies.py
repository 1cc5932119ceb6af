"""Checking a publisher's reply, and the ways in which it fails. No message holds an address."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from monitor.errors import MonitorError

SERIES_HEADER = ("series", "period", "value")


class DownloadError(MonitorError):
    """One request brought nothing that can be used."""


class NotFoundError(DownloadError):
    """The publisher has no such series."""


class OutageError(DownloadError):
    """The publisher's other addresses are likely to fail in the same way."""


class TransientError(OutageError):
    """Another try may succeed."""

    def __init__(self, message: str, wait_seconds: float | None = None) -> None:
        super().__init__(message)
        self.wait_seconds = wait_seconds


class Shape(BaseModel):
    """The fields of a reply that are used. Publishers may add others."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    @classmethod
    def of(cls: type["S"], content: bytes) -> "S":
        return parsed(cls, content)


S = TypeVar("S", bound=BaseModel)


def parsed(shape: type[S], content: bytes) -> S:
    try:
        return shape.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        raise TransientError("the reply was cut off, or is not JSON")
    place = ".".join(map(str, fault["loc"])) or "its top level"
    raise DownloadError(f"the reply has an unexpected form at {place} ({fault['msg']})")


def whole_lines(content: bytes) -> bytes:
    """A table cut off within a number would still parse, with a wrong last value."""
    if not content.endswith(b"\n"):
        raise TransientError("the reply was cut off")
    return content


def require_all(received: int, announced: int) -> None:
    """Pages that overlap or fall short mean that the data changed between them."""
    if received != announced:
        raise DownloadError(f"the pages held {received:,} of the {announced:,} rows announced")


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue().encode()


def rows_of(table: bytes) -> list[list[str]]:
    """The rows of `as_csv`, without the header."""
    return list(csv.reader(io.StringIO(table.decode(), newline="")))[1:]
