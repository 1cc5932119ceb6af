"""JSON replies of FRED and the Bank of Japan, downloaded or saved, in the series template."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import date as Day
from datetime import timedelta
from typing import Annotated, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from monitor.core import periods
from monitor.errors import InputError

M = TypeVar("M", bound=BaseModel)

SERIES_HEADER = ("series", "period", "value")
FRED_MISSING = "."
# A half-year is dated by its last quarter. This is that of the first half, counted from January.
FIRST_HALF_ENDS = {"SEMIANNUAL": 2, "SEMIANNUAL(SEP)": 3}


class IncompleteReplyError(InputError):
    """The reply is cut off, so asking again may succeed."""


class ReplyModel(BaseModel):
    """The fields of a reply that are used. Publishers may add others."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    @classmethod
    def of(cls, content: bytes) -> Self:
        return parse_reply(cls, content)


def parse_reply(model: type[M], content: bytes) -> M:
    try:
        return model.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        raise IncompleteReplyError("the reply was cut off, or is not JSON")
    place = ".".join(map(str, fault["loc"])) or "its top level"
    raise InputError(f"the reply has an unexpected form at {place} ({fault['msg']})")


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue().encode()


class _Signature(ReplyModel):
    """The fields that tell whose reply it is."""

    STATUS: int | None = None
    realtime_start: str | None = None
    error_message: str | None = None


def series_template(content: bytes, name: str) -> bytes:
    """A saved reply as CSV in the series template.

    Args:
        content: JSON from FRED's `series/observations` or the Bank of Japan's `getDataCode`.
        name: The name of the series, which FRED's reply does not hold.
    """
    signature = _Signature.of(content)
    if signature.STATUS is not None:
        page = BojPage.of(content)
        if rows := list(page.rows()):
            return as_csv(SERIES_HEADER, rows)
        raise InputError(page.fault or "the reply held no values")
    if signature.realtime_start is not None:
        return FredPage.of(content).table(name)
    if signature.error_message:
        raise InputError("this is FRED's report of an error, not data: download the file again")
    raise InputError("this is JSON, but no reply of FRED or the Bank of Japan: save it as CSV")


# FRED


class FredObservation(ReplyModel):
    """A value, and the first and last day on which it held, both cut to the days asked for."""

    date: Day
    value: Annotated[str, Field(pattern=r"^(\.|-?\d*\.?\d+([eE][-+]?\d+)?)$")]
    realtime_start: Day
    realtime_end: Day

    @property
    def number(self) -> str:
        return "" if self.value == FRED_MISSING else self.value


class FredPage(ReplyModel):
    realtime_start: Day
    realtime_end: Day
    count: int
    units: str = "lin"
    observations: list[FredObservation]

    def table(self, name: str) -> bytes:
        rows, first, last = self.observations, self.realtime_start, self.realtime_end
        if len(rows) != self.count:
            raise InputError(f"this is one page, with {len(rows):,} of {self.count:,} observations")
        if self.units != "lin":  # named as FRED names a transformed file, for it is not the level
            name = f"{name.removesuffix(f'_{self.units.upper()}')}_{self.units.upper()}"
        if first == last:
            return values_table(name, current_values(rows))
        return vintages_table(name, vintage_changes(rows, first, last, before={}))


class VintageChange(NamedTuple):
    """Days are in ISO form. An empty value withdraws the observation."""

    known_from: str
    period: str
    value: str


def vintage_changes(
    observations: Sequence[FredObservation], first: Day, last: Day, before: dict[str, str]
) -> list[VintageChange]:
    """What changed on the days from `first` to `last`, given the values by period before them.

    A value that was merely cut to the first day is no change. One that stops is withdrawn.
    """
    stated = {(first.isoformat(), period): "" for period in before}
    for observation in observations:
        if observation.realtime_end < last:
            stated[str(observation.realtime_end + timedelta(days=1)), str(observation.date)] = ""
    stated |= {
        (str(observation.realtime_start), str(observation.date)): observation.number
        for observation in observations
    }
    values, changes = dict(before), []
    for (known_from, period), value in sorted(stated.items()):
        if value != values.get(period, ""):
            values[period] = value
            changes.append(VintageChange(known_from, period, value))
    return changes


def current_values(observations: Iterable[FredObservation]) -> dict[str, str]:
    return {
        str(observation.date): observation.value
        for observation in observations
        if observation.number
    }


def values_table(series: str, values: dict[str, str]) -> bytes:
    return as_csv(SERIES_HEADER, ((series, *pair) for pair in values.items()))


def vintages_table(series: str, changes: Iterable[VintageChange]) -> bytes:
    return as_csv(("series", *VintageChange._fields), ((series, *change) for change in changes))


# The Bank of Japan


class _BojValues(ReplyModel):
    SURVEY_DATES: list[int]
    VALUES: list[float | None]


class _BojSeries(ReplyModel):
    SERIES_CODE: str
    FREQUENCY: str
    VALUES: _BojValues


class _BojParameters(ReplyModel):
    DB: str


class BojPage(ReplyModel):
    STATUS: int
    MESSAGEID: str
    MESSAGE: str
    PARAMETER: _BojParameters | None = None
    NEXTPOSITION: int | None = None
    RESULTSET: list[_BojSeries] | None = None

    @property
    def fault(self) -> str:
        """What the reply says went wrong; empty if nothing did."""
        said = f"the reply reports error {self.MESSAGEID} ({self.MESSAGE[:200]})"
        return "" if self.STATUS == 200 else said

    def rows(self) -> Iterator[tuple[str, str, float]]:
        """(series, period, value), each series named DB'CODE as in the bank's files."""
        prefix = f"{self.PARAMETER.DB.upper()}'" if self.PARAMETER else ""
        for series in self.RESULTSET or []:
            stamps, values = series.VALUES.SURVEY_DATES, series.VALUES.VALUES
            if len(stamps) != len(values):
                raise InputError(f"the reply has {len(stamps)} dates for {len(values)} values")
            for stamp, value in zip(stamps, values, strict=True):
                if value is not None:
                    yield prefix + series.SERIES_CODE, _period(str(stamp), series.FREQUENCY), value


def _period(stamp: str, frequency: str) -> str:
    """A stamp's period: 202402 is February, the second quarter or the second half."""
    year, part = stamp[:4], int(stamp[4:6] or 0)
    match frequency:
        case "ANNUAL":
            return year
        case "ANNUAL(MAR)":
            return f"{int(year) + 1}Q1"
        case "SEMIANNUAL" | "SEMIANNUAL(SEP)":
            return periods.shift(f"{year}Q{FIRST_HALF_ENDS[frequency]}", 2 * (part - 1))
        case "QUARTERLY":
            return f"{year}Q{part}"
        case "MONTHLY":
            return f"{year}-{part:02}"
    if frequency == "DAILY" or frequency.startswith("WEEKLY"):
        return f"{year}-{part:02}-{stamp[6:]}"
    raise InputError(f"the reply has the unknown frequency {frequency[:30]!r}")
