"""Settings of the market-state analysis. The defaults are the paper's, where it has one."""

from datetime import date
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from monitor.analyses.contract import AnalysisSettings
from monitor.core.models import Frozen

Approach: TypeAlias = Literal["standard", "covariance", "correlation", "dyad"]

APPROACHES: tuple[Approach, ...] = ("standard", "covariance", "correlation")
WITH_DYAD: tuple[Approach, ...] = (*APPROACHES, "dyad")


class Cut(Frozen):
    """Where to stop splitting."""

    states: Annotated[int, Field(ge=2, le=50)] | Literal["best"] = Field(
        default=4, description='Number of states, or "best" for the largest mean quotient ξ.'
    )
    threshold: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="The paper's p. If set, it replaces `states`: splitting goes on until no "
        "state is wider than p times the widest cluster of the hierarchy.",
    )

    @property
    def fixed(self) -> int | None:
        """The number of states, unless the data decides it."""
        return self.states if self.threshold is None and self.states != "best" else None


class TickSettings(Frozen):
    """What makes a return suspect."""

    spike: float = Field(
        default=0.15,
        gt=0,
        description="Smallest log return flagged if it is undone within days, or falls on an "
        "epoch's first or last day, where that cannot be checked.",
    )
    jump: float = Field(
        default=0.35,
        gt=0,
        description="Smallest log return flagged though it lasts. An unadjusted 3-for-2 split "
        "gives 0.41.",
    )
    own_deviations: float = Field(
        default=8,
        gt=0,
        description="A suspect is at least this many of the stock's robust standard deviations.",
    )
    times_others: float = Field(
        default=3,
        gt=0,
        description="A suspect is at least this many times the other large moves of its day.",
    )


class MarketSettings(AnalysisSettings):
    epoch_days: int = Field(default=42, ge=10, le=260, description="Trading days in an epoch.")
    first_day: date | None = Field(
        default=None,
        description="Epochs count from the first return on or after this day. By default, from "
        "the first return loaded. Changing it counts published epochs afresh.",
    )
    min_stocks: int = Field(default=5, ge=3, description="Fewest usable stocks in an epoch.")
    min_coverage: float = Field(
        default=0.9,
        gt=0.5,
        le=1,
        description="Share of an epoch's days on which a stock needs a return to take part.",
    )
    standard: Cut = Field(default=Cut(), description="States of the standard approach.")
    covariance: Cut = Field(default=Cut(), description="States of the covariance approach.")
    correlation: Cut = Field(
        default=Cut(states=5), description="States of the correlation approach."
    )
    dyad: Cut = Field(default=Cut(), description="States of the leading dyad alone.")
    max_states: int = Field(
        default=10, ge=2, description="Largest number of states for which ξ is compared."
    )
    # On the S&P 500 the hardest split is found from one start in 25, so 100 starts miss it on
    # one seed in 100, and 400 on fewer than one in a million.
    restarts: int = Field(default=400, ge=1, le=10_000, description="Starts tried for each split.")
    lasting_epochs: int = Field(
        default=3, ge=1, description="Epochs that a state must hold to mark a turning point."
    )
    first_live_epoch: int = Field(
        default=12, ge=12, description="The first epoch that gets a live state."
    )
    memory_epochs: int = Field(
        default=150,
        ge=12,
        description="A live fit takes at most this many of the latest epochs: 25 years.",
    )
    subsets: int = Field(
        default=8,
        ge=0,
        le=70,
        description="Halves of the market refitted for the confidence of a live state.",
    )
    subset_restarts: int = Field(
        default=25, ge=1, le=10_000, description="Starts tried for each split of such a half."
    )
    robustness_sizes: tuple[Annotated[int, Field(ge=3)], ...] = Field(
        default=(50, 100, 150, 200),
        description="Numbers of stocks drawn at random by `monitor calibrate`.",
    )
    robustness_draws: int = Field(default=20, ge=1, description="Draws of each of those sizes.")
    overdue_days: int = Field(
        default=75,
        ge=1,
        description="Days after the last day that was read at which the market counts as "
        "stale. The default is a little over one epoch, and allows for a source that "
        "publishes monthly and late.",
    )
    ticks: TickSettings = Field(default=TickSettings(), description="What is a suspect tick.")

    @model_validator(mode="after")
    def _first_fit_sees_every_epoch(self) -> Self:
        if self.memory_epochs < self.first_live_epoch:
            raise ValueError("memory_epochs is less than first_live_epoch")
        return self

    def cut(self, approach: Approach) -> Cut:
        cut: Cut = getattr(self, approach)
        return cut
