"""Dates and periods: the ways in which one is written, and a column of them."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from itertools import product, takewhile
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from monitor.core.periods import containing
from monitor.sources.cells.header import MONTH_NAMES, YEAR_NAMES, plain
from monitor.sources.cells.names import categorical, renamed
from monitor.sources.cells.table import Table
from monitor.sources.options import DateOrder
from monitor.sources.proposals import either

Days = NDArray[np.datetime64]

MONTHS_IN = {"daily": 0, "monthly": 1, "quarterly": 3, "yearly": 12}
FREQUENCIES = {months: name for name, months in MONTHS_IN.items()}
ENOUGH_DATES = 4  # to show a frequency by their spacing alone
NO_DATE = "is not a date or period (2007-12-31, 2007Q4)"
ISO_DAY = r"^((?:1[7-9]|2[01])\d\d)(?:-(\d\d)-(\d\d)|(\d\d)(\d\d))$"


class WrittenPeriod(NamedTuple):
    first_day: date
    months: int  # 0 for a single day


MONTHS_BY_LANGUAGE = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
)
MONTHS = {
    name[:length]: number
    for names in MONTHS_BY_LANGUAGE
    for number, name in enumerate(names.split(), start=1)
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # June or July
}
YEARS = range(1700, 2201)
CENTURY_PIVOT = 40  # 39 is 2039, and 40 is 1940
ORIGINS = {"spreadsheet": date(1899, 12, 30), "sas": date(1960, 1, 1), "unix": date(1970, 1, 1)}
# A larger count of days lies after 2041 from any origin but a spreadsheet's, where it is 1982.
LEAST_SURE_SERIAL = 30_000

TIME = re.compile(
    r"(?<=\d)(t|,? +|(?<=[a-z]\d{4}):)\d\d?:\d\d(:\d\d([.,]\d+)?)?"
    r" ?([ap]m)? ?(z|utc|[+-][\d:]{2,5})?$"
)
GROUPED_YEAR = re.compile(r"^([12])[,. ](\d{3})$")
WEEKDAY = re.compile(r"^(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?,? ")
QUARTER_WORD = re.compile(r"(?<![a-z])(quarter|quartal|qtr|trim(estre)?|kw|kv|k|t)(?![a-z])\.? ?")
ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4}
ROMAN_QUARTER = re.compile(r"(?<![a-z])(iv|i{1,3})(?![a-z])")
PART_OF_YEAR = re.compile(
    r"(?P<mark>[qm]?) ?(?P<number>0?[1-9]|1[0-2])(?:\.0*|st|nd|rd|th|º)? ?(?P<after>[q月]?)"
)
FEWEST_IN_ORDER = 10  # dates, whose order is then no accident
DAY_COUNT = re.compile(r"-?\d{1,5}")
# By a count's digits: seconds, milliseconds, microseconds or nanoseconds.
TICKS_A_DAY = {digits + 3 * n: 86_400 * 1000**n for n in range(4) for digits in (9, 10)}
NUMBER_AND_YEAR = re.compile(r"^(\d\d?)[-./ ](\d{4})$")
YEAR_AND_NUMBER = re.compile(r"(?P<year>1[7-9]\d\d|2[01]\d\d)(?P<mark>[-./:, ]?)(?P<number>\d\d?)")
YEAR_AND_FRACTION = re.compile(r"(1[7-9]\d\d|2[01]\d\d)(?:[.,](\d+))?")
QUARTER_TITLE = re.compile("quart|qtr|trim|四半期|^(y|year)?q(date)?$")
FISCAL_YEAR = re.compile(r"(?:fy ?)?(\d{4})[-/](?:19|20)?(\d\d)")
BRACKETED_YEAR = re.compile(r"^(?:yr)?(\w+) \[yr\1\]$|^yr(\d{4})$")  # the World Bank's
DATE_IN_NAME = re.compile(
    r"(?i)(?<!\d)(\d{8}|\d{4}[-. ]\d\d[-. ]\d\d|\d\d[-.]\d\d[-.]\d{4}"
    r"|\d{4}[- ]?q[1-4]|q[1-4][- ]?\d{4}"
    rf"|(?<![a-z])(?:{'|'.join(MONTHS)})[- ]?\d{{4}}|(?:19|20)\d\d(?:[- ]?\d\d)?)(?!\d)"
)
EITHER_ORDER = re.compile(r"(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)")
_PARTS = {
    "Y": r"(?P<year>\d{4})",
    "Z": r"(?P<year>\d{4}|\d\d)",
    "M": r"(?P<month>\d\d?)",
    "N": r"(?P<name>[a-zäçéû]{3,10})\.?",
    "D": r"(?P<day>\d\d?)(?:st|nd|rd|th)?",
    "K": r"(?P<quarter>[1-4])",
    "_": r"[-/.,:_'’ ]{0,2}",
    "~": r"[-/. ]",
}
SPELLINGS = [
    re.compile("".join(_PARTS.get(sign, sign) for sign in spelling))
    for spelling in (
        *("Y~M~D", r"Y(?=\d{4}$)MD", "Y年M月(?:D日)?", r"D\. ?M\. ?Z", "D_N_Z", "N_D,?~Z", "Y_N_D"),
        *("Z_q0?K", "qK_Z", "K_q_Z"),
        *("Y~M", "Y_mM", r"Y(?=\d\d$)M", "M~Y", "N_Z", "Y_N"),
        "(?:fy ?)?Y年?",
    )
]


@lru_cache(2**14)
def _normal(text: str) -> str:
    """In lower case and plain digits, without a time of day or a spreadsheet's number format."""
    text = TIME.sub("", unicodedata.normalize("NFKC", text).strip().lower())
    text = ROMAN_QUARTER.sub(lambda match: f"q{ROMAN[match[1]]}", WEEKDAY.sub("", text))
    text = QUARTER_WORD.sub("q", text)
    return GROUPED_YEAR.sub(r"\1\2", BRACKETED_YEAR.sub(r"\1\2", text.removesuffix(".0")))


@lru_cache(2**14)
def parse_period(text: str, order: DateOrder) -> WrittenPeriod | None:
    text = _normal(text)
    if re.fullmatch(r"[1-6]\d{4}", text):
        return WrittenPeriod(ORIGINS["spreadsheet"] + timedelta(days=int(text)), 0)
    if match := EITHER_ORDER.fullmatch(text):
        names = ("day", "month", "year") if order == "day-first" else ("month", "day", "year")
        return _period(dict(zip(names, match.groups(), strict=True)))
    match = next(filter(None, (spelling.fullmatch(text) for spelling in SPELLINGS)), None)
    return _period(match.groupdict()) if match else None


def is_date(text: str) -> bool:
    """Whether a cell could be a date or period, in a column of the right others."""
    written = parse_period(text, "day-first") or parse_period(text, "month-first")
    numbered = YEAR_AND_NUMBER.fullmatch(text)
    return bool(written or (numbered and numbered["number"] in ("1", "2", "3", "4", "25", "75")))


def part_of_year(text: str, usual_mark: str) -> str:
    """`1`, `Q1`, `1T` or `I` as `-Q1`, and `M01` or `Jan` as `-M1`. Anything else is kept."""
    lower = text.lower()
    if lower in ROMAN and usual_mark == "q":
        return f"-Q{ROMAN[lower]}"
    if lower.rstrip(".") in MONTHS:
        return f"-M{MONTHS[lower.rstrip('.')]}"
    if not (match := PART_OF_YEAR.fullmatch(QUARTER_WORD.sub("q", lower))):
        return text
    mark = match["mark"] or match["after"] or usual_mark
    return f"-{'Q' if mark == 'q' else 'M'}{int(match['number'])}"


@lru_cache(2**14)
def date_in_name(name: str, *, opens: bool = False) -> str:
    """The one period or month's end that a name holds, or month's start if it `opens`; else ""."""
    dates = set()
    for text in DATE_IN_NAME.findall(name.replace("_", " ")):
        spellings = [text, re.sub(r"^(\d\d)(\d\d)(\d{4})$", r"\1/\2/\3", text)]
        for spelling, order in product(spellings, get_args(DateOrder)):
            day, months = parse_period(spelling.replace(".", "/"), order) or (None, 0)
            # Any other day is more likely that of the download.
            if day and (months or (day + timedelta(days=not opens)).day == 1):
                dates.add(containing(day, months))
    return dates.pop() if len(dates) == 1 else ""


def _period(parts: dict[str, str]) -> WrittenPeriod | None:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 2000 if year < CENTURY_PIVOT else 1900
    if "quarter" in parts:
        month, months = 3 * int(parts["quarter"]) - 2, 3
    elif "name" in parts or "month" in parts:
        month = MONTHS.get(parts["name"], 0) if "name" in parts else int(parts["month"])
        months = 0 if parts.get("day") else 1
    else:
        month, months = 1, 12
    try:
        first_day = date(year, month, int(parts.get("day") or 1))
    except ValueError:
        return None
    return WrittenPeriod(first_day, months) if year in YEARS else None


@dataclass(frozen=True, kw_only=True)
class Dates:
    """Row i holds the period that starts on `days[codes[i]]` and lasts `months[codes[i]]`."""

    codes: NDArray[np.integer]
    days: Days
    months: NDArray[np.int64]  # 0 for a single day

    def last_days(self) -> Days:
        """For each row, the day on which its period ends."""
        after = (month_numbers(self.days) + self.months).astype("datetime64[M]")
        ends = np.where(self.months, after - np.timedelta64(1, "D"), self.days)
        return np.asarray(ends[self.codes])

    def labels(self, months: int) -> "pd.Categorical[Any]":
        """For each row, the label of the period of that length in which its own period ends."""
        ends = month_numbers(self.days) + np.maximum(self.months, 1) - 1
        days = ends.astype("datetime64[M]").astype("datetime64[D]").tolist()
        names = pa.array([containing(day, months) for day in days], pa.string())
        return categorical(renamed(self.codes, names))


def read_dates(table: Table, key: str) -> Dates:
    """A key column's dates or periods, in whichever spelling the whole column shows."""
    dates, log = _parse_dates(table, key), table.header.log
    _refuse_partly_swapped(table, key, dates.days)
    if len(dates.days):
        last = int(dates.days.argmax())
        label = containing(dates.days[last].item(), int(dates.months[last]))
        log.understood.append(f"dates: {table.keys[key].dictionary[last].as_py()!r} is {label}")
        log.dated_on_firsts = bool(starts_month(dates.days).all() and not dates.months.any())
    return dates


def _parse_dates(table: Table, key: str) -> Dates:
    column = table.keys[key]
    codes, distinct = np.asarray(column.indices), column.dictionary
    if (days := _iso_days(distinct)) is not None:
        return Dates(codes=codes, days=days, months=np.zeros(len(days), int))
    table.refuse_names(key, pc.equal(distinct, ""), "is empty")
    # A column of millions of names must not be parsed to its end to learn that.
    if len(distinct) and not any(map(str.isdigit, table.cell(key, 0))):
        raise table.fault(key, 0, NO_DATE)
    texts = [_normal(text) for text in distinct.to_pylist()]
    texts = _day_counts_as_dates(table, key, _numbered_periods(table, key, texts))
    order = table.header.options.date_order or _order(table, key, texts)
    parsed = [parse_period(text, order) for text in texts]
    ordered = any(EITHER_ORDER.match(text) for text in texts)
    cause = f"is not a {order} date" if ordered else NO_DATE
    table.refuse_names(key, [period is None for period in parsed], cause)
    periods = list(filter(None, parsed))
    days = np.asarray(pa.array([period.first_day for period in periods], pa.date32()))
    months = np.array([period.months for period in periods], int)
    return Dates(codes=codes, days=days, months=months)


def _refuse_partly_swapped(table: Table, key: str, days: Days) -> None:
    """Refuse dates that are in order only once day and month are swapped back.

    A spreadsheet that expects the other order swaps day and month wherever it can.
    """

    def in_order(numbers: NDArray[np.int64]) -> bool:
        return bool((np.diff(numbers) > 0).all() or (np.diff(numbers) < 0).all())

    if len(days) < FEWEST_IN_ORDER or in_order(days.astype(np.int64)):
        return
    year, month = np.divmod(month_numbers(days), 12)
    day = (days - days.astype("datetime64[M]")).astype(np.int64)
    swapped = np.where(day < 12, day * 31 + month, month * 31 + day)
    if (day >= 12).any() and in_order(year * 12 * 31 + swapped):
        cause = "seems to have its day and month swapped, as do the others up to the 12th"
        table.refuse_names(key, list((day < 12) & (day != month)), f"{cause}: export it afresh")


def stated_months(table: Table, dates: Dates, codes: NDArray[np.integer]) -> int:
    """The one length of those periods that are written as periods; 0 if all are days."""
    stated = codes[dates.months[codes] > 0]
    if not len(stated):
        return 0
    first, other = stated[0], np.zeros(len(dates.months), bool)
    other[stated] = dates.months[stated] != dates.months[first]
    label = containing(dates.days[first].item(), int(dates.months[first]))
    lengths = () if "lender" in table.keys else sorted({*dates.months[stated].tolist()})
    choices = either("frequency", *(FREQUENCIES[months] for months in lengths))
    table.refuse_names("period", other, f"is not as long a period as {label}", *choices)
    return int(dates.months[first])


def month_numbers(days: Days) -> NDArray[np.int64]:
    """Months since January 1970."""
    return days.astype("datetime64[M]").astype(np.int64)


def ends_month(days: Days) -> NDArray[np.bool_]:
    return np.asarray(month_numbers(days + np.timedelta64(1, "D")) != month_numbers(days))


def starts_month(days: Days) -> NDArray[np.bool_]:
    return ends_month(days - np.timedelta64(1, "D"))


def month_step(days: Days) -> int:
    """The most months that divide every gap between distinct days; 0 if two share a month."""
    gaps = np.diff(np.sort(month_numbers(days)))
    return int(np.gcd.reduce(gaps)) if gaps.all() else 0


def longest_period(step: int) -> int:
    """The months in a year, quarter or month, whichever first divides the step; 0 for none."""
    return next((months for months in (12, 3, 1) if step and step % months == 0), 0)


def months_to_boundary(day: date) -> int:
    """From New Year to the start of the month that the day opens, or else to its month's end."""
    return (day.month - 1 if day.day == 1 else day.month) or 12


def _iso_days(texts: pa.Array) -> Days | None:
    if not pc.all(pc.match_substring_regex(texts, ISO_DAY)).as_py():
        return None
    try:
        hyphened = pc.replace_substring_regex(texts, ISO_DAY, r"\1-\2\4-\3\5")
        return np.asarray(hyphened.cast(pa.date32()))
    except pa.ArrowInvalid:
        return None


def _numbered_periods(table: Table, key: str, texts: list[str]) -> list[str]:
    """`2023.1` and `20231` with a Q or an M, since only the whole column tells which they are."""
    if settled := _fractions_of_years(texts) or _fiscal_years(table, key, texts):
        return settled
    texts = [NUMBER_AND_YEAR.sub(r"\2-\1", text) for text in texts]
    matches = [match for text in texts if (match := YEAR_AND_NUMBER.fullmatch(text))]
    if not matches or (len(matches) < len(texts) and not all(match["mark"] for match in matches)):
        return texts
    numbers = {match["number"] for match in matches}
    if _are_quarters(table, key, matches):
        written = {match[0]: f"{match['year']}q{match['number']}" for match in matches}
    elif {match["mark"] for match in matches} <= {".", ","}:
        padded = any(number[0] == "0" for number in numbers)
        if "1" in numbers and "10" not in numbers and numbers & {"9", "11"} and not padded:
            wrong = [text.endswith((".1", ",1")) for text in texts]
            table.refuse_names(key, wrong, "may be January or October: write it as 2023-01")
        # Saved as a number, 2023.10 loses its zero.
        october = {"1": "10"} if padded else {}
        written = {m[0]: f"{m['year']}m{october.get(m['number'], m['number'])}" for m in matches}
    else:
        written = {}
    return [written.get(text, text) for text in texts]


def _fractions_of_years(texts: list[str]) -> list[str]:
    """Periods from fractions, as R's 2023.25 for a second quarter; empty if these are none."""
    matches = list(takewhile(bool, map(YEAR_AND_FRACTION.fullmatch, texts)))
    years, digits = (
        [match[1] for match in matches if match],
        [match[2] or "" for match in matches if match],
    )
    months = 12 * np.array([float(f"0.{decimals}0") for decimals in digits])
    could_be_months = all(int(decimals or 0) <= 12 for decimals in digits)
    if (
        len(matches) < len(texts)
        or could_be_months
        or (np.abs(months - months.round()) > 0.05).any()
    ):
        return []
    step, mark = (1, "m") if (months.round() % 3).any() else (3, "q")
    return [f"{y}{mark}{round(m) // step + 1}" for y, m in zip(years, months, strict=True)]


def _fiscal_years(table: Table, key: str, texts: list[str]) -> list[str]:
    """The closing years, if all are fiscal years.

    `2010/11` is November, unless the column's title or its other cells make it a year.
    """
    matches = [match for match in takewhile(bool, map(FISCAL_YEAR.fullmatch, texts)) if match]
    if len(matches) < len(texts) or any(
        (int(match[1]) + 1) % 100 != int(match[2]) for match in matches
    ):
        return []
    if (
        len(matches) == 1
        and int(matches[0][2]) <= 12
        and plain(table.titles[key]) not in YEAR_NAMES
    ):
        return []
    return [str(int(match[1]) + 1) for match in matches]


def _are_quarters(table: Table, key: str, matches: list[re.Match[str]]) -> bool:
    numbers = {int(match["number"]) for match in matches}
    options, title = table.header.options, plain(table.titles[key])
    if not numbers <= {1, 2, 3, 4} or options.frequency == "monthly" or options.date_origin:
        return False
    stated = options.frequency == "quarterly" or bool(QUARTER_TITLE.search(title))
    # No monthly data runs from January to April only, year after year.
    recurring = len({match["year"] for match in matches}) > 1 and {1, 4} < numbers
    if any(len(match["number"]) > 1 for match in matches):
        # Months such as 2023-01 and 2023-04 may stand for their quarters, but 2023-02 does not.
        hyphened = any(match["mark"] in ("-", "/") for match in matches)
        return 2 in numbers and (stated or (recurring and not hyphened))
    if not (stated or recurring or title in MONTH_NAMES) and matches[0]["mark"]:
        choices = either("frequency", "monthly", "quarterly")
        raise table.fault(key, 0, "may be a month or a quarter", *choices)
    return stated or recurring


def _day_counts_as_dates(table: Table, key: str, texts: list[str]) -> list[str]:
    """Counts as dates, given their origin.

    Programs count days or seconds from different years, and a count does not show which.
    """
    counts = {text: int(text) for text in texts if DAY_COUNT.fullmatch(text)}
    if counts and len(counts) == len(texts) and max(map(abs, counts.values())) < 1000:
        cause = "is no date: if it counts months or quarters, as Stata does, write it as 2007Q4"
        raise table.fault(key, 0, cause)
    timed = [text for text in texts if text.isdecimal() and len(text) in TICKS_A_DAY]
    counts |= {text: int(text) // TICKS_A_DAY[len(text)] for text in timed}
    if origin := table.header.options.date_origin:
        return [str(ORIGINS[origin] + timedelta(counts[t])) if t in counts else t for t in texts]
    days = [count for text, count in counts.items() if len(text) == 5]
    if timed or (days and max(days) < LEAST_SURE_SERIAL):
        cause = f"is a count of {'seconds' if timed else 'days'} from an unknown start"
        cause += " (Stata counts as SAS does, and R as Unix)"
        choices = either("date_origin", "sas", "unix", "spreadsheet")
        if all(YEAR_AND_NUMBER.fullmatch(text) and text[-1] in "1234" for text in texts):
            cause += ", or a year and its quarter"
            choices.insert(0, {"frequency": "quarterly"})
        table.refuse_names(key, [text in counts for text in texts], cause, *choices)
    return texts


def _order(table: Table, key: str, texts: list[str]) -> DateOrder:
    """Whether the day or the month comes first.

    A day above 12 settles the order, and so do years of dates on the first of a month.
    """
    matches = [EITHER_ORDER.fullmatch(text) for text in texts]
    parts = np.array([match.groups() for match in matches if match], int).reshape(-1, 3)
    first, second, years = parts.T
    if (first == second).all() or max(first.max(), second.max()) > 12:
        return "month-first" if (second > 12).sum() > (first > 12).sum() else "day-first"
    if len(parts) >= 4 and np.ptp(years) and ((first == 1).all() or (second == 1).all()):
        return "day-first" if (first == 1).all() else "month-first"
    doubtful = [bool(match and int(match[1]) != int(match[2])) for match in matches]
    choices = either("date_order", "day-first", "month-first")
    table.refuse_names(key, doubtful, "may have the day or the month first", *choices)
    return "day-first"
