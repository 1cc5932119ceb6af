"""What users can set under `[herding]`."""

from typing import Annotated, Literal

from pydantic import Field

from monitor.analyses.contract import AnalysisSettings
from monitor.core.models import Frozen

QuarterLabel = Annotated[str, Field(pattern=r"^\d{4}Q[1-4]$")]
BankId = Annotated[str, Field(coerce_numbers_to_str=True)]
Source = Literal["fr-y9c", "fdic", "template"]


class Economy(Frozen):
    house_prices: str = Field(default="USSTHPI", description="The series of house prices.")
    output: str = Field(default="GDPC1", description="The series of real GDP.")
    unemployment: str = Field(default="UNRATE", description="The series of the jobless rate.")


class Annealing(Frozen):
    steps: int = Field(default=5000, ge=1, le=10**7, description="Moves tried in each chain.")
    chains: int = Field(default=4, ge=1, le=1000, description="Chains run; the best is kept.")
    retention: float = Field(
        default=0.75,
        gt=0,
        le=1,
        description="The share of its balance sheets that each group must keep.",
    )


class HerdingSettings(AnalysisSettings):
    minimum_assets: float = Field(
        default=50e6,
        ge=0,
        description="Banks count while their total assets, in thousands, are above this.",
    )
    exclude: tuple[BankId, ...] = Field(
        default=(),
        description="Ids of banks to leave out, such as a subsidiary whose parent also files.",
    )
    interaction: float = Field(
        default=2.5,
        ge=0,
        description="The paper's λ. The larger, the less the farther portfolios weigh.",
    )
    other_interactions: tuple[Annotated[float, Field(ge=0)], ...] = Field(
        default=(0, 1, 4, 6, 10), description="The values of λ in the sensitivity check."
    )
    deposit_breaks: dict[Source, tuple[QuarterLabel, ...]] = Field(
        default={"fr-y9c": ("2017Q1",), "fdic": ("2010Q1",), "template": ()},
        description="By source, the first quarters of a new definition of core deposits.",
    )
    completeness: float = Field(
        default=0.8,
        ge=0,
        le=1,
        description="A quarter is incomplete below this share of the last one's banks or assets.",
    )
    smallest_group: int = Field(
        default=4, ge=3, description="The fewest banks whose move is tested or can raise an alert."
    )
    breadth: float = Field(
        default=2 / 3,
        ge=0,
        le=1,
        description="A move is broad if at least this share of the group's banks take part.",
    )
    significance: float = Field(
        default=0.002,
        gt=0,
        le=1,
        description="A broad move must also pass a t-test across the banks at this level.",
    )
    largest_step: float = Field(
        default=0.75,
        gt=0,
        description="A year's move is sustained if no one filing brings more than this share.",
    )
    lead_quarters: int = Field(
        default=12, ge=4, le=40, description="How many quarters back leaders are looked for."
    )
    lasting_quarters: int = Field(
        default=4, ge=1, description="How many quarters a switch or a new group must last."
    )
    switch_margin: float = Field(
        default=0.1,
        ge=0,
        description="A lasting switch leaves the old portfolio this much farther than the new.",
    )
    portfolio_half_life: float = Field(
        default=8,
        gt=0,
        description="Quarters in which a moving portfolio closes half the gap to its banks.",
    )
    new_group_distance: float = Field(
        default=0.3,
        gt=0,
        description="A new group's banks are this far from every portfolio, and within half of "
        "it from one of their number.",
    )
    release_days: int = Field(
        default=60, ge=0, le=730, description="Days from a quarter's end to its publication."
    )
    economy: Economy = Field(default=Economy(), description="Series set beside the energies.")
    annealing: Annealing = Field(default=Annealing(), description="How calibration searches.")
