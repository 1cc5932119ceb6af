"""What a user may set under `[sentiment]`: the surveys to follow, and their drivers."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from monitor.analyses.contract import AnalysisSettings
from monitor.analyses.sentiment.regions import REGIONS
from monitor.core.models import Frozen, overlaid
from monitor.errors import SettingsError

# Names become parts of subjects, such as "all-drivers/bond-premium".
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
# What the models' own terms are called in those subjects.
_TAKEN = re.compile(r"nu|constant|peer|opinion|own-change|own-past|.*-(positive|negative)")


class Driver(Frozen):
    series: str = Field(description="The name of the series, at any frequency up to yearly.")
    title: str = Field(default="", description="What charts call it; by default, the series' name.")
    enabled: bool = Field(default=True, description="False switches a default driver off.")
    release_days: Annotated[int, Field(ge=-366, le=1000)] | Literal["survey"] = Field(
        default=45,
        description="Days from the end of the period described to its publication (negative if"
        ' it appears within the period), or "survey" if it comes out with the survey.',
    )
    window_days: int = Field(
        default=91, ge=1, le=366, description="A reading is the mean over this many days of data."
    )
    log: bool = Field(default=False, description="Take the reading's logarithm.")
    change: bool = Field(default=False, description="Take the change on the quarter before.")
    demean: bool = Field(
        default=False, description="Subtract a one-year exponential moving average."
    )


class ModelDriver(Driver):
    split: bool = Field(
        default=False, description="Fit the positive and negative parts separately."
    )
    spline: bool = Field(
        default=False, description="Fill the quarters between half-yearly values by cubic spline."
    )


class ForecastDriver(Driver):
    unit: str = Field(default="", description="The series' unit, for the what-if.")
    rise: Literal["eases", "tightens", "unknown"] = Field(
        default="unknown",
        description="What a rise should do to lending. The fit is shrunk towards it.",
    )


class Reason(Frozen):
    series: tuple[str, ...] = Field(
        min_length=1, description="The series that add up to this reason."
    )
    scale: float = Field(default=1.0, description="The factor that makes easing positive.")


class Region(Frozen):
    series: str = Field(description="The survey's net share of banks.")
    enabled: bool = Field(default=True, description="False switches a default region off.")
    based_on: str = Field(
        default="", description="A region whose settings fill in those not given."
    )
    unit: Literal["percent", "fraction"] = Field(default="percent", description="The series' unit.")
    positive: Literal["tightening", "easing"] = Field(
        default="tightening", description="What a positive value of the series means."
    )
    banks: int = Field(
        default=70, ge=10, le=500, description="How many banks answer: the model's 2N."
    )
    release_day: int = Field(
        default=40,
        ge=1,
        le=90,
        description="The day of its quarter on which a survey is published.",
    )
    recessions: str = Field(default="", description="A series that is 1 in recessions, for charts.")
    drivers: dict[Name, ModelDriver] = Field(
        default={}, description="The drivers of the driver models, and the candidates of selection."
    )
    without: dict[Name, tuple[str, ...]] = Field(
        default={}, description="Groups of drivers. For each, a model is also fitted without it."
    )
    forecast_drivers: dict[Name, ForecastDriver] = Field(
        default={}, description="What forecasts read."
    )
    reasons: dict[str, Reason] = Field(
        default={}, description="The reasons that banks give, by title."
    )

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in [*self.drivers, *self.forecast_drivers]:
            if _TAKEN.fullmatch(name):
                raise ValueError(f"a driver cannot be called {name!r}, which names a model's term")
        for group, members in self.without.items():
            if unknown := [name for name in members if name not in self.drivers]:
                raise ValueError(f"without.{group} lists {unknown[0]!r}, which is not a driver")
        return self

    @property
    def surveys(self) -> tuple[str, ...]:
        """The survey's series, and the one that stands in for it if that is an ECB key.

        The ECB weights its survey in two ways, and may no longer publish the first.
        """
        return tuple(
            dict.fromkeys([self.series, re.sub(r"^(BLS\..*)\.BWFNET$", r"\1.WFNET", self.series)])
        )

    def series_names(self) -> tuple[str, ...]:
        """Every series that the region reads, the survey first."""
        drivers = [*self.drivers.values(), *self.forecast_drivers.values()]
        names = [
            *self.surveys,
            self.recessions,
            *(driver.series for driver in drivers if driver.enabled),
        ]
        names += [name for reason in self.reasons.values() for name in reason.series]
        return tuple(dict.fromkeys(filter(None, names)))


class SelectionSettings(Frozen):
    repeats: int = Field(default=20, ge=1, le=1000, description="How many times Boruta is run.")
    rounds: int = Field(default=100, ge=10, le=1000, description="The most forests in one run.")
    trees: int = Field(default=100, ge=10, le=10_000, description="Trees in a forest.")
    depth: int = Field(default=5, ge=1, le=12, description="The greatest depth of a tree.")
    feature_share: float = Field(
        default=1 / 3, gt=0, le=1, description="The share of columns that a split chooses among."
    )
    significance: float = Field(
        default=0.05, gt=0, lt=1, description="The level of Boruta's tests."
    )
    keep_share: float = Field(
        default=0.5,
        gt=0,
        le=1,
        description="A driver is selected if it is important or weak in this share of runs.",
    )


class SentimentSettings(AnalysisSettings):
    regions: dict[Name, Region] = Field(
        default=REGIONS,
        validate_default=True,
        description="The surveys to follow, by name. They add to us, euro-area and japan.",
    )
    sharp_fall: float = Field(
        default=0.2,
        gt=0,
        le=1,
        description="A sharp tightening is a fall of the index by this much, to below zero.",
    )
    fewest_training_steps: int = Field(
        default=20, ge=12, description="Steps between surveys that a forecast needs to learn from."
    )
    training_share: float = Field(
        default=0.7,
        ge=0.3,
        le=0.9,
        description="The share of steps fitted in a model's validation.",
    )
    selection: SelectionSettings = Field(
        default_factory=SelectionSettings, description="Boruta, as `monitor calibrate` runs it."
    )

    @field_validator("regions", mode="before")
    @classmethod
    def _over_defaults(cls, given: Any) -> Any:
        """Regions add to the defaults, and each starts from the one that it is based on."""
        if not isinstance(given, dict):
            return given
        regions = overlaid(REGIONS, given)
        return {name: _with_base(name, regions) for name in regions}

    def awaited_series(self, name: str) -> tuple[str, ...]:
        """The series that must be loaded before a region has a run.

        A default survey is followed once it is loaded. One that the user named is expected.
        """
        region = self.region(name)
        return region.surveys if region.series == REGIONS.get(name, {}).get("series") else ()

    def region(self, name: str) -> Region:
        if name not in self.regions:
            raise SettingsError(f"There is no region {name!r}, only {', '.join(self.regions)}.")
        return self.regions[name]


def _with_base(name: str, regions: dict[str, Any], heirs: tuple[str, ...] = ()) -> Any:
    given = regions[name]
    base = given.get("based_on") if isinstance(given, dict) else None
    if not base or not isinstance(base, str):
        return given
    if base not in regions or base in (name, *heirs):
        raise ValueError(f"{name} is based on {base!r}, which is not another region to start from")
    inherited = _with_base(base, regions, (name, *heirs))
    if isinstance(inherited, Region):
        inherited = inherited.model_dump()
    return overlaid(inherited, {"enabled": True} | given)
