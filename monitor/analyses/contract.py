"""The shape that every analysis has. Importing this loads no numerical library."""

from __future__ import annotations

import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from enum import Enum, auto
from functools import cache
from importlib.resources import files
from itertools import accumulate
from math import inf, nextafter
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, TypeVar

from pydantic import Field

from monitor.core.models import Frozen
from monitor.core.tasks import Deferred as Deferred
from monitor.core.tasks import Executor as Executor
from monitor.core.tasks import InProcess as InProcess
from monitor.core.tasks import Inputs as Inputs
from monitor.core.tasks import Table as Table
from monitor.core.tasks import Tables as Tables
from monitor.core.tasks import passed_on as passed_on
from monitor.filings.absence import Absence as Absence
from monitor.kinds import Kind

if TYPE_CHECKING:
    import pandas as pd

Bands: TypeAlias = tuple[float, float, float]  # where usual, raised and high worry begin

VALUE_COLUMNS = ("indicator", "subject", "period", "value", "label")
WITH_ABSENT = "_with_absent"  # ends the name of an indicator's companion
LEAST_COVERAGE = 0.5  # a calm value that covers less of what it speaks of is not judged


class AnalysisSettings(Frozen):
    seed: int = Field(default=0, ge=0, description="The seed of every random draw.")


S = TypeVar("S", bound=AnalysisSettings)


@dataclass(frozen=True, kw_only=True)
class Request(Generic[S]):
    dataset: str
    inputs: Inputs
    settings: S
    executor: Executor = field(default_factory=InProcess)
    calibration: Tables = field(default_factory=dict)
    # The tables that the spec `carries`, from the run before. Given its own instead, a run must
    # come out the same, for that is how it is reproduced.
    previous: Tables = field(default_factory=dict)
    # A backtest or a diff needs only the indicators that the spec marks `signal`.
    signals_only: bool = False


@dataclass(frozen=True, kw_only=True)
class Result:
    """`values` has `VALUE_COLUMNS`, one row a key. A value is finite, or NaN beside a label."""

    values: pd.DataFrame
    tables: Tables = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    data_through: str | None  # the last period of input used
    overdue_after: date | None  # when the next period's data should have arrived


@dataclass(frozen=True, kw_only=True)
class EntryPoints(Generic[S]):
    """What an analysis's `run.py` holds as `ENTRY_POINTS`.

    Attributes:
        compute: The indicators and tables of one dataset.
        release_dates: Given a kind, its frame, the settings and the dataset's name, the day on
            which each row is first published. Backtests replay history by it.
        calibrate: The slow estimates, which are stored and handed to later calls of `compute`.
    """

    compute: Callable[[Request[S]], Result]
    release_dates: Callable[[Kind, pd.DataFrame, S, str], pd.Series]
    calibrate: Callable[[Request[S]], Result] | None = None


class Unit(Enum):
    """How a figure is written. A change in a share is always in percentage points."""

    PERCENT = auto()  # 0.31 is 31.0%
    POINTS = auto()  # a difference of shares: 0.029 is +2.9 points
    NUMBER = auto()
    LABEL = auto()  # a name, such as a market state's, which has no arrow and no change

    def level(self, value: float, decimals: int = 1) -> str:
        """A value in this unit. In whole per cents, no share is rounded to none or all."""
        if self is Unit.POINTS:
            return self.change(value, decimals)
        if self is Unit.PERCENT and not decimals and 0 < min(value, 1 - value) <= 0.005:
            return "under 1%" if value < 0.5 else "over 99%"
        style = "%" if self is Unit.PERCENT else "f"
        return f"{value:z,.{decimals}{style}}".replace("-", "−")

    def change(self, amount: float, decimals: int = 1) -> str:
        """The difference of two values in this unit, with a sign unless it rounds to zero."""
        is_share = self in (Unit.PERCENT, Unit.POINTS)
        rounded = round(100 * amount if is_share else amount, decimals)
        text = format(rounded, f"{'+' if rounded else ''}z,.{decimals}f").replace("-", "−")
        unit = "point" if text[1:] == "1" else "points"
        return f"{text} {unit}" if is_share else text


@dataclass(frozen=True, kw_only=True)
class Indicator:
    """A published series of values.

    Attributes:
        name: Such as `loans.absorption_5`.
        subject: The form of its subjects, such as `<layer>/<lender>`.
        unit: In words, for the reference and for axes.
        meaning: One sentence.
        signal: It is computed under `signals_only` too, with the same values.
        part_of: The indicator whose value this one splits by bank or driver, under the subjects
            `<that subject>/<part>` and with the part's name as label. Only parts of the same sign
            as that value are then named as being behind it.
        shown_as: How its values are written beside a name.
        named_as: What those named from it did, such as "Most exposed for their capital".
        coverage: The indicator of the share that its values cover of what they speak of, under
            the same subject or a leading part of it. Under `LEAST_COVERAGE` a calm value is not
            judged, no worry falls, and no alert ends as over.
        uncovered: For such a coverage, what is amiss with the rest, in words that its share ends.
        without: An indicator of failed banks. One that it holds in a period, or in a later one,
            is not named from this indicator, since there is nothing left to look at.
        is_event: A value tells of something that happened, such as a failure, and cannot be over.
            An alert on it ends without a message.
        public: A masked briefing may always show it, as it does failures and shares of a number
            of banks. So it may any count, whose unit is `banks` or `lenders`. Any other value
            about banks or lenders is withheld unless its basis passes; see `add_basis`.
        rests_on: The indicators whose bases must pass in place of its own, under its subject, its
            label or the first part of its subject.
        change_in: The total whose change over a year it gives. It is withheld wherever that total
            is, at either date, since it would give it back.
    """

    name: str
    subject: str
    unit: str
    meaning: str
    signal: bool = False
    part_of: str | None = None
    shown_as: Unit = Unit.NUMBER
    named_as: str = "Most involved"
    coverage: str | None = None
    uncovered: str = "the data for {period} is missing or too coarse for"
    without: str | None = None
    is_event: bool = False
    public: bool = False
    rests_on: tuple[str, ...] = ()
    change_in: str | None = None

    @property
    def confidential(self) -> bool:
        """Whether the last part of its subjects names a bank or a borrower, to be masked."""
        return self.subject.endswith(("<bank>", "<lender>", "<borrower>")) and not self.public


def companion_of(indicator: Indicator) -> Indicator:
    """Declare `<name>_with_absent`: an indicator with every absent bank at its last filing.

    A worry falls, an arrow shows an improvement and an alert ends as over only if the companion
    agrees. It has the indicator's subjects, and needs a row only where its value differs. An
    indicator that compares the same banks at two dates needs no companion.
    """
    meaning = f"`{indicator.name}` with every absent bank at its last filing, where that differs."
    name = indicator.name + WITH_ABSENT
    return replace(indicator, name=name, meaning=meaning, part_of=None, rests_on=())


def basis_indicator(analysis: str) -> Indicator:
    """Declare where an analysis's calls of `IndicatorRows.add_basis` are kept. None is exported."""
    return Indicator(
        name=f"{analysis}.basis",
        subject="<indicator>/<subject>",
        unit="its divisor",
        meaning="A total that passes the rule of disclosure. The label has its parts, in lots.",
        signal=True,
    )


def roll_call_indicators(analysis: str) -> tuple[Indicator, ...]:
    """Declare how an analysis that has companions publishes who is absent, by `Absence`."""
    reasons = ", ".join(f"`{reason}`" for reason in Absence)
    return (
        Indicator(
            name=f"{analysis}.absent_banks",
            subject="<reason>",
            unit="banks",
            meaning=f"Banks that filed within the last year and are absent, by reason: {reasons}.",
            signal=True,
        ),
        Indicator(
            name=f"{analysis}.absent_bank",
            subject="<reason>/<bank>",
            unit="share of assets",
            meaning="The weak or large among them, with their last share of all banks' assets.",
            signal=True,
            shown_as=Unit.PERCENT,
            named_as="Absent",
        ),
    )


@dataclass(frozen=True, kw_only=True)
class WorryScale:
    """How a headline's periods are placed as low, usual, raised or high.

    Attributes:
        indicator: What is judged, under the headline's subject. By default the headline itself.
        worse: The worrying direction. A value's score is itself for `high`, its negative for
            `low`, and its size for `either`.
        bands: Scores under the first are low, those from the second on are raised, and those from
            the third on are high. Without bands, the score's past-only percentile since the last
            break is cut at 25, 75 and 90.
        at_most: A second scale, whose worry this one never exceeds. Where it has no score, the
            period is not judged.
        rule: The default alert rule whose threshold sets the bands; see `of_rule`.
        bands_at: The bands, given that threshold.
    """

    indicator: str | None = None
    worse: Literal["high", "low", "either"] = "high"
    bands: Bands | None = None
    at_most: WorryScale | None = None
    rule: str | None = None
    bands_at: Callable[[float], Bands] | None = None

    @classmethod
    def of_rule(
        cls, analysis: str, rule: str, bands_at: Callable[[float], Bands], **fields: Any
    ) -> WorryScale:
        """A scale whose bands follow a rule's `above`, so that one figure colours and alerts."""
        above = default_rules(f"monitor.analyses.{analysis}")[rule]["above"]
        return cls(rule=rule, bands_at=bands_at, **fields).with_threshold(above)

    def with_threshold(self, above: float) -> WorryScale:
        """The scale under another threshold of its rule."""
        assert self.bands_at
        # A band holds its lower edge, but a rule fires only beyond its threshold.
        usual, raised, high = accumulate(self.bands_at(nextafter(above, inf)), max)
        return replace(self, bands=(usual, raised, high))


@cache
def default_rules(package: str) -> dict[str, dict[str, Any]]:
    """The alert rules that a package ships in its `rules.toml`, by name."""
    written = tomllib.loads(files(package).joinpath("rules.toml").read_text("utf-8"))
    return {rule["name"]: rule for rule in written["rules"]}


@dataclass(frozen=True)
class Facts:
    """What a headline's sentence is made from: one published value, and a way to others.

    Attributes:
        period: Its period's label.
        value: NaN if it has only a label.
        label: Its label.
        look_up: The facts of an indicator and subject (None for its own) in the same period.
        is_withheld: A masked briefing may not show the value. A sentence that reads it or its
            label all the same is dropped whole, so ask first where counts could still be told.
    """

    period: str
    value: float
    label: str
    look_up: Callable[[str, str | None], Facts | None] = lambda indicator, subject: None
    is_withheld = False

    def beside(self, indicator: str, subject: str | None = None) -> Facts | None:
        """Another indicator's facts in this period; None if the run has none, as old runs may."""
        return self.look_up(indicator, subject)

    def value_of(self, indicator: str, subject: str | None = None) -> float:
        """The number `beside` this one; 0 if there is none, or it is withheld."""
        facts = self.beside(indicator, subject)
        return facts.value if facts and not facts.is_withheld else 0.0

    def label_of(self, indicator: str, subject: str | None = None) -> str:
        """The label `beside` this one; empty if there is none, or it is withheld."""
        facts = self.beside(indicator, subject)
        return facts.label if facts and not facts.is_withheld else ""


class Question(Enum):
    """What a committee asks. Each has a key message, in this order."""

    NOW = "How are the banks now?"
    BUILDING = "What is building up?"
    COST = "What could it cost?"


@dataclass(frozen=True, kw_only=True)
class Headline:
    """A series that the overview, the briefing and `monitor diff` lead with.

    Every indicator named here is a signal, but for those `behind` it.

    Attributes:
        indicator: The series' indicator.
        subject: Its subject.
        title: In words that a committee knows.
        sentence: Says the latest value in plain words. It names no bank, since names are masked.
        question: The key message that it belongs to.
        fact: Its finding as a person would say it, in a few words with no full stop, such as
            "Construction lending is crowded". A message opens with it. One on what is building up
            is asked for only while the worry is raised or high; any other must hold at all times.
        precedence: Its fixed place among the headlines of its question. The lowest comes first.
        spread: How it differs across banks, in a few words. The headlines that have one make up
            the state of the system, and their `change` is over a year.
        unit: How its values and its changes are written.
        decimals: How many are shown.
        change: The indicator of its change, like for like. Its sign gives the arrow; zero is no
            clear move, and a period without it has no arrow. By default the arrow compares the
            value with that of the period before.
        worry: None if no direction is really worse. It then has no colour.
        less_is_worse: A fall is bad news, though its worry is read from a score that rises.
        breaks: An indicator that has a value in each period that starts a new definition. No
            default arrow and no percentile reaches across one.
        behind: Indicators of the banks or drivers to name, under `<subject>/<part>`. Rules that
            tell of this headline name the same ones.
        crowd: For a cost, the crowded position that it prices, or empty text. While there is one,
            it opens its message, and that position is the subject of the indicators `behind` it.
        parts: An indicator, with such subjects, that sums to the value. `diff` names from it.
        weights: The weights of those parts, where the value is a weighted mean.
        fingerprints: An indicator with such subjects. A part that keeps its own is never named.
        is_total: The value is no mean: a joiner adds all of its part, and a leaver takes it away.
        leads: It runs ahead of the filings. While its worry is high, it is told though they are
            overdue.
        is_decision: A committee decides on it each quarter, so the briefing's first pages give
            its sentence whatever the worry.
        specialist: One of the papers' own measures: shown after the rest, and no key message.
    """

    indicator: str
    subject: str
    title: str
    sentence: Callable[[Facts], str]
    question: Question = Question.BUILDING
    fact: Callable[[Facts], str] | None = None
    precedence: int = 50
    spread: Callable[[Facts], str] | None = None
    unit: Unit = Unit.NUMBER
    decimals: int = 1
    change: str | None = None
    worry: WorryScale | None = None
    less_is_worse: bool = False
    breaks: str | None = None
    behind: tuple[str, ...] = ()
    crowd: Callable[[Facts], str] | None = None
    parts: str | None = None
    weights: str | None = None
    fingerprints: str | None = None
    is_total: bool = False
    leads: bool = False
    is_decision: bool = False
    specialist: bool = False


@dataclass(frozen=True, kw_only=True)
class Analysis(Generic[S]):
    """What the rest of the product knows of an analysis.

    Its folder holds `spec.py` with this record as `ANALYSIS`, `rules.toml` with its default
    alert rules, and `run.py` with its `EntryPoints`.
    """

    name: str
    title: str
    settings: type[S]
    kinds: tuple[Kind, ...]  # the first is the one without which there is nothing to do
    indicators: tuple[Indicator, ...]
    headlines: tuple[Headline, ...]
    calibrates: bool = False
    # No later period changes a signal, so a backtest may compute once and cut the result by day.
    past_only: bool = False
    carries: tuple[str, ...] = ()  # tables that each run hands to the next, to keep what it fixed
    # The series that a dataset reads from the pool.
    series: Callable[[S, str], tuple[str, ...]] = lambda settings, dataset: ()
    # If series lead: no run is made until one of these is loaded. With none, it need not wait.
    awaited_series: Callable[[S, str], tuple[str, ...]] = lambda settings, dataset: ()
    # Datasets that settings define, such as regions. Otherwise each folder of data is one.
    datasets: Callable[[S], tuple[str, ...]] | None = None
    # The datasets, chosen or not, that a backtest pools when it has a list of crises by country.
    pooled: Callable[[S], tuple[str, ...]] | None = None
    unlisted_without_data: bool = False  # until it has a run, no table has a row for it
    # Raises InputError if a file of series holds values that such a dataset could never use.
    check_series: Callable[[pd.DataFrame, S, str], None] | None = None

    @property
    def data_noun(self) -> str:
        """What it reads, in a sentence: "balance sheets", or its own title if that is series."""
        kind = self.kinds[0]
        return self.title.lower() if kind == Kind.SERIES else kind.replace("-", " ")
