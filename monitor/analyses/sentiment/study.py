"""One region's data and settings, as every part of the analysis takes them."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from monitor.analyses.contract import Executor, Request, Tables
from monitor.analyses.sentiment import drivers, evidence, survey
from monitor.analyses.sentiment.region import Region
from monitor.analyses.sentiment.settings import SentimentSettings
from monitor.analyses.values import Row
from monitor.kinds import Kind


@dataclass(frozen=True, kw_only=True)
class Study:
    region: Region
    settings: SentimentSettings
    pool: dict[str, pd.Series]
    index: pd.Series  # every quarter from the first survey to the last; NaN where none
    executor: Executor
    signals_only: bool

    @classmethod
    def of(cls, request: Request[SentimentSettings]) -> "Study":
        region = request.settings.region(request.dataset)
        pool = survey.by_name(request.inputs.frame(Kind.SERIES))
        return cls(
            region=region,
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
    def forecast_feeds(self) -> dict[str, drivers.Feed]:
        return drivers.feeds(self.pool, self.region.forecast_drivers, self.region)

    def evidence_on(self, days: pd.DatetimeIndex) -> evidence.Evidence:
        return evidence.gather(self.index, self.forecast_feeds, days, self.region)


@dataclass(frozen=True, kw_only=True)
class Findings:
    """One part's share of the result. Indicators are named without "sentiment."."""

    rows: list[Row] = field(default_factory=list)
    tables: Tables = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
