"""A region's data, what was known of it on a given day, and the forecast from exactly that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from monitor.analyses.contract import Executor, Request, Table
from monitor.analyses.sentiment import drivers, survey
from monitor.analyses.sentiment.drivers import DriverSeries
from monitor.analyses.sentiment.forecast import Distribution, Forecaster, train
from monitor.analyses.sentiment.opinion import FitError
from monitor.analyses.sentiment.settings import Region, SentimentSettings
from monitor.analyses.sentiment.spec import SEVERE
from monitor.analyses.values import IndicatorRows
from monitor.core.arrays import Floats, Integers
from monitor.kinds import Kind

# The index's own past. Spreads that have long been eased have less room left to fall.
OWN_TITLES = {"own-change": "The survey's last change", "own-past": "Easing over past years"}
OWN_SIGNS = {"own-change": 0.0, "own-past": -1.0}
OWN_PAST_QUARTERS = 12
SIGNS = {"eases": 1.0, "tightens": -1.0, "unknown": 0.0}

FEWEST_READINGS = 12
# No reading counts for more than this many standard deviations: a pandemic is not ten recessions.
LARGEST_SCORE = 3.0


@dataclass(frozen=True, kw_only=True)
class InformationSet:
    """Successive quarters, with each driver read on the same day of each."""

    opinion: Floats  # (n_quarters,) NaN where a survey is missing
    readings: Floats  # (n_quarters, n_drivers)
    names: tuple[str, ...]
    signs: Floats  # (n_drivers,)

    def through(self, position: int) -> "InformationSet":
        """What is known in that quarter, less the drivers that cannot be used in it."""
        known = self.readings[: position + 1]
        past = np.isfinite(known[:-1]) & np.isfinite(self.opinion[:position, None])
        highest = np.max(known[:-1], axis=0, where=past, initial=-np.inf)
        lowest = np.min(known[:-1], axis=0, where=past, initial=np.inf)
        varies = highest - lowest > 1e-9 * np.abs(known[-1])
        usable = (past.sum(axis=0) >= FEWEST_READINGS) & varies
        return InformationSet(
            opinion=self.opinion[: position + 1],
            readings=np.ascontiguousarray(known[:, usable]),
            names=tuple(name for name, used in zip(self.names, usable, strict=True) if used),
            signs=self.signs[usable],
        )

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats]:
        return self.opinion, self.readings, self.signs


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """A fitted model with today's drivers, and the corrections that its past errors call for.

    Attributes:
        model: The fit.
        scores: (n_drivers,) today's readings in standard deviations from their means.
        deviations: (n_drivers,) those standard deviations.
        usual_move: The root mean square of the index's past moves over this horizon.
        model_weight: The model's share in a mixture with no change.
        widening: The factor by which that mixture is stretched about its median.
    """

    model: Forecaster
    scores: Floats
    deviations: Floats
    usual_move: float
    model_weight: float = 1.0
    widening: float = 1.0

    def distribution(self, shifts: Floats | float = 0.0) -> Distribution:
        """The forecast, if the readings were higher by `shifts` of their own units."""
        modelled = self.model.distribution(self._terms(self.scores + shifts / self.deviations))
        no_change = Distribution.normal(self.model.opinion, self.usual_move)
        return modelled.pooled(no_change, self.model_weight).widened(self.widening)

    def mean_effects(self) -> Floats:
        """What each driver adds to the model's own mean, against standing at its average."""
        return self.model.contributions(self._terms(self.scores))

    def chance_effects(self, sources: Sequence[str], sharp_fall: float) -> Floats:
        """What each source adds to the model's own `CHANCES`.

        Args:
            sources: For each driver, the series that it is read from.
            sharp_fall: The setting.

        Returns:
            (n_chances, n_sources): each chance less that with one source at its average.
        """
        kept = [
            [source != left_out for source in sources]
            for left_out in (None, *dict.fromkeys(sources))
        ]
        terms = self._terms(self.scores * np.array(kept, dtype=float))
        chances = self.model.chances_below(terms, chance_limits(self.model.opinion, sharp_fall))
        return np.asarray(chances[:, :1] - chances[:, 1:])

    def _terms(self, scores: Floats) -> Floats:
        return _terms(np.full(scores.shape[:-1], self.model.opinion), scores)


def information_set(
    index: pd.Series,
    series_by_driver: Mapping[str, DriverSeries],
    days: pd.DatetimeIndex,
    region: Region,
) -> InformationSet:
    """What is known on `days`, one in each quarter of `index`."""
    readings = drivers.read_all(series_by_driver, days)
    readings["own-change"] = index.diff()
    readings["own-past"] = index.ewm(span=OWN_PAST_QUARTERS).mean()
    signs = {
        name: SIGNS[region.forecast_drivers[name].rise] for name in series_by_driver
    } | OWN_SIGNS
    return InformationSet(
        opinion=index.to_numpy(),
        readings=readings.to_numpy(),
        names=tuple(readings.columns),
        signs=np.array([signs[name] for name in readings.columns]),
    )


def complete_pairs(opinion: Floats, horizon: int = 1) -> Integers:
    """The positions of the surveys that have another exactly `horizon` quarters later."""
    return np.flatnonzero(np.isfinite(opinion[:-horizon] + opinion[horizon:]))


def forecast_from(
    opinion: Floats, readings: Floats, signs: Floats, banks: int, horizon: int = 1
) -> Forecast:
    """The model's forecast from the last row of an `InformationSet`. Each horizon has its own fit.

    Args:
        opinion: (n_quarters,) the index; NaN where a survey is missing.
        readings: (n_quarters, n_drivers).
        signs: (n_drivers,) the way in which each should move the index.
        banks: How many answer the survey.
        horizon: In quarters.

    Raises:
        FitError: If there are too few surveys, or the fit does not converge.
    """
    rows = complete_pairs(opinion, horizon)
    if len(rows) < FEWEST_READINGS:
        raise FitError(f"only {len(rows)} pairs of surveys are that far apart")
    # A reading that is missing in the past stands at its mean, and its row is kept.
    known = np.isfinite(readings)
    counts = known[:-1].sum(axis=0)
    centred = np.where(known, readings - readings[:-1].sum(axis=0, where=known[:-1]) / counts, 0)
    deviations = np.sqrt((centred[:-1] ** 2).sum(axis=0) / counts)
    scores = centred / deviations
    terms = _terms(opinion[rows], scores[rows])
    model = train(
        opinion[rows], opinion[rows + horizon], terms, signs, banks, float(opinion[-1]), horizon
    )
    return Forecast(
        model=model,
        scores=scores[-1],
        deviations=deviations,
        usual_move=usual_move(opinion, horizon),
    )


def usual_move(opinion: Floats, horizon: int = 1) -> float:
    """The root mean square of the index's changes over `horizon` quarters."""
    rows = complete_pairs(opinion, horizon)
    return float(np.sqrt(np.mean((opinion[rows + horizon] - opinion[rows]) ** 2)))


def sharp_limit(opinion: float, sharp_fall: float) -> float:
    """The index below which the survey after `opinion` is a sharp tightening."""
    return min(opinion - sharp_fall, 0)


def chance_limits(opinion: float, sharp_fall: float) -> Floats:
    """For each of `CHANCES`, the index below which the survey after `opinion` must lie."""
    sharp = sharp_limit(opinion, sharp_fall)
    return np.array([sharp, max(sharp, SEVERE)])


def _terms(opinion: Floats, scores: Floats) -> Floats:
    column = opinion[..., None]
    capped = np.clip(scores, -LARGEST_SCORE, LARGEST_SCORE)
    return np.concatenate([np.ones_like(column), column, capped], axis=-1)


@dataclass(frozen=True, kw_only=True)
class RegionData:
    """One region's data and settings, as every part of the analysis takes them."""

    region: Region
    named_series: str  # the survey in the settings, for which `region` may have a stand-in
    settings: SentimentSettings
    pool: dict[str, pd.Series]
    index: pd.Series  # every quarter from the first survey to the last; NaN where none
    executor: Executor
    signals_only: bool

    @classmethod
    def of(cls, request: Request[SentimentSettings]) -> "RegionData":
        pool = survey.by_name(request.inputs.frame(Kind.SERIES))
        region = survey.with_current_series(request.settings.region(request.dataset), pool)
        return cls(
            region=region,
            named_series=request.settings.region(request.dataset).series,
            settings=request.settings,
            pool=pool,
            index=survey.index_of(pool, region),
            executor=request.executor,
            signals_only=request.signals_only,
        )

    @property
    def quarters(self) -> pd.PeriodIndex:
        return pd.PeriodIndex(self.index.index)

    @cached_property
    def titles(self) -> dict[str, str]:
        """Of each forecast driver."""
        named = {
            name: drivers.title(driver) for name, driver in self.region.forecast_drivers.items()
        }
        return named | OWN_TITLES

    def sources(self, names: Sequence[str]) -> tuple[str, ...]:
        """For each of some forecast drivers, the series that it reads, or else its own name."""
        known = self.region.forecast_drivers
        return tuple(known[name].series if name in known else name for name in names)

    @cached_property
    def forecast_series(self) -> dict[str, drivers.DriverSeries]:
        return drivers.driver_series(self.pool, self.region.forecast_drivers, self.region)

    def information_on(self, days: pd.DatetimeIndex) -> InformationSet:
        return information_set(self.index, self.forecast_series, days, self.region)


@dataclass(frozen=True)
class RegionResults:
    """What the parts of the analysis have found so far. Each adds to it."""

    rows: IndicatorRows = field(default_factory=lambda: IndicatorRows("sentiment"))
    tables: dict[str, Table] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
