"""What the settings say about one survey and its drivers."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from monitor.core.models import Frozen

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

    def series_names(self) -> tuple[str, ...]:
        """Every series that the region reads, the survey first."""
        drivers = [*self.drivers.values(), *self.forecast_drivers.values()]
        names = [self.series, self.recessions, *(one.series for one in drivers if one.enabled)]
        names += [name for reason in self.reasons.values() for name in reason.series]
        return tuple(dict.fromkeys(filter(None, names)))
