"""The settings of the lending-sentiment analysis."""

from typing import Any

from pydantic import Field, field_validator

from monitor.analyses.contract import AnalysisSettings
from monitor.analyses.sentiment.defaults import REGIONS
from monitor.analyses.sentiment.region import Name, Region
from monitor.core.models import Frozen
from monitor.errors import SettingsError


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
        regions = _merged(REGIONS, given)
        return {name: _with_base(name, regions) for name in regions}

    def region(self, name: str) -> Region:
        if name not in self.regions:
            raise SettingsError(f"There is no region {name!r}, only {', '.join(self.regions)}.")
        return self.regions[name]


def _with_base(name: str, regions: dict[str, Any], heirs: tuple[str, ...] = ()) -> Any:
    own = regions[name]
    base = own.get("based_on") if isinstance(own, dict) else None
    if not base or not isinstance(base, str):
        return own
    if base not in regions or base in (name, *heirs):
        raise ValueError(f"{name} is based on {base!r}, which is not another region to start from")
    inherited = _with_base(base, regions, (name, *heirs))
    if isinstance(inherited, Region):
        inherited = inherited.model_dump()
    return _merged(inherited, {"enabled": True} | own)


def _merged(under: Any, over: Any) -> Any:
    if not isinstance(under, dict) or not isinstance(over, dict):
        return over
    return under | {key: _merged(under.get(key), value) for key, value in over.items()}
