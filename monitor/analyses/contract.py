"""The shape that every analysis has. Importing this loads no numerical library."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeAlias, TypeVar

from pydantic import Field

from monitor.core.models import Frozen
from monitor.kinds import Kind

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

# Named frames and arrays, kept as Parquet and NumPy files: text column names, no objects.
Tables: TypeAlias = Mapping[str, Any]
Table: TypeAlias = "pd.DataFrame | NDArray[Any]"

VALUE_COLUMNS = ("indicator", "subject", "period", "value", "label")


class AnalysisSettings(Frozen):
    seed: int = Field(default=0, ge=0, description="The seed of every random draw.")


S = TypeVar("S", bound=AnalysisSettings)


@dataclass(frozen=True)
class Deferred:
    """A frame that is fetched only if the task that takes it has to be computed."""

    digest: str
    load: Callable[[], pd.DataFrame]


class Inputs(Protocol):
    """One dataset's frames, in the columns of `monitor.kinds.COLUMNS`; empty if absent."""

    def frame(self, kind: Kind) -> pd.DataFrame: ...

    def by_period(self, kind: Kind) -> Mapping[str, pd.DataFrame | Deferred]:
        """The same, a period at a time and in order, for data too large to hold whole."""


class Executor(Protocol):
    """Runs an analysis's independent tasks. It may cache them, or run them elsewhere."""

    def map(
        self, function: Callable[..., Tables], tasks: Sequence[tuple[Any, ...]]
    ) -> list[Tables]:
        """`function(*task)` for each task, in order.

        `function` is a deterministic module-level function. A task holds frames, arrays,
        settings, plain values, and tuples or dicts of those. A `Deferred` arrives as its frame.
        """


class InProcess:
    """Tasks run here and now, with nothing cached: the default in a notebook."""

    def map(
        self, function: Callable[..., Tables], tasks: Sequence[tuple[Any, ...]]
    ) -> list[Tables]:
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):  # as in a refresh; threads only slow these small matrices
            return [function(*fetched(task)) for task in tasks]


def fetched(task: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(part.load() if isinstance(part, Deferred) else part for part in task)


@dataclass(frozen=True, kw_only=True)
class Request(Generic[S]):
    dataset: str
    inputs: Inputs
    settings: S
    executor: Executor = field(default_factory=InProcess)
    calibration: Tables = field(default_factory=dict)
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


@dataclass(frozen=True, kw_only=True)
class Indicator:
    name: str
    subject: str  # its form, such as "<layer>/<lender>"
    unit: str
    meaning: str
    # The last part of the subject identifies a bank or a borrower, which a briefing may mask.
    confidential: bool = False
    signal: bool = False  # computed under `signals_only` too, with the same values


@dataclass(frozen=True, kw_only=True)
class Headline:
    """A series that the overview, the briefing and `monitor diff` lead with."""

    indicator: str
    subject: str
    title: str
    # One plain sentence, formatted with {value}, {points} (100 times it), {label} and {period}.
    sentence: str
    number_format: str = ".3f"
    worrying: Literal["high", "low", "either"] = "high"
    # The indicator of its parts by bank or driver, with subjects "<subject>/<part>"
    # (or "<part>" under an empty subject) and the part's display name in the label.
    parts: str | None = None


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
    # The series that a dataset reads from the pool; if series lead, the first is required.
    series: Callable[[S, str], tuple[str, ...]] = lambda settings, dataset: ()
    # Datasets that settings define, such as regions. Otherwise each folder of data is one.
    datasets: Callable[[S], tuple[str, ...]] | None = None
    # Raises InputError if a file of series holds values that such a dataset could never use.
    check_series: Callable[[pd.DataFrame, S, str], None] | None = None
