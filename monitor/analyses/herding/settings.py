"""What users can set under `[herding]`, or for one system under `[herding.datasets.NAME]`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from monitor.analyses.contract import AnalysisSettings
from monitor.core.models import Frozen
from monitor.filings.settings import FilingsSettings
from monitor.kinds import ASSET_CATEGORIES, FUNDING_CATEGORIES

AssetGroup = Literal["universal", "commercial", "custody", "investment", "consumer-credit"]
FundingGroup = Literal["diversified", "retail-core", "retail-non-core", "wholesale", "stable"]
Shares = dict[str, Annotated[float, Field(ge=0)]]

# What holds for the filings of US regulators, where a setting is left unset.
US_MINIMUM_ASSETS = 50e6
US_ECONOMY = {"house_prices": "USSTHPI", "output": "GDPC1", "unemployment": "UNRATE"}


class Economy(Frozen):
    house_prices: str | None = Field(
        default=None, description="The series of house prices. Unset: USSTHPI for US filings."
    )
    output: str | None = Field(
        default=None, description="The series of real GDP. Unset: GDPC1 for US filings."
    )
    unemployment: str | None = Field(
        default=None, description="The series of the jobless rate. Unset: UNRATE for US filings."
    )

    def series(self, *, is_us: bool) -> dict[str, str]:
        """The series' names by their role, for US filings or for any others."""
        chosen = (US_ECONOMY if is_us else {}) | self.model_dump(exclude_none=True)
        return {role: name for role, name in chosen.items() if name}


class ModelPortfolios(Frozen):
    asset: dict[AssetGroup, Shares] = Field(
        default={}, description="For an asset group, your own portfolio: per cent by category."
    )
    funding: dict[FundingGroup, Shares] = Field(
        default={}, description="For a funding group, your own portfolio: per cent by category."
    )

    @model_validator(mode="after")
    def _are_balance_sheets(self) -> Self:
        for group, shares in (*self.asset.items(), *self.funding.items()):
            categories = ASSET_CATEGORIES if group in self.asset else FUNDING_CATEGORIES
            if unknown := sorted(shares.keys() - categories):
                raise ValueError(f"{group}: {unknown[0]} is none of {', '.join(categories)}")
            if abs((total := sum(shares.values())) - 100) > 1:
                raise ValueError(f"{group}: the shares sum to {total:g} per cent, and not to 100")
        return self


class Annealing(Frozen):
    steps: int = Field(default=5000, ge=1, le=10**7, description="Moves tried in each chain.")
    chains: int = Field(default=4, ge=1, le=1000, description="Chains run; the best is kept.")
    retention: float = Field(
        default=0.75,
        gt=0,
        le=1,
        description="The share of its balance sheets that each group must keep.",
    )


class HerdingSettings(FilingsSettings, AnalysisSettings):
    minimum_assets: float | None = Field(
        default=None,
        ge=0,
        description="Banks count while their total assets, in thousands, are above this. "
        "Unset: 50 billion dollars for US filings, and every bank of any other system.",
    )
    portfolios: ModelPortfolios = Field(
        default=ModelPortfolios(), description="Model portfolios in place of the paper's."
    )
    interaction: float = Field(
        default=2.5,
        ge=0,
        description="The paper's λ. The larger, the less the farther portfolios weigh.",
    )
    other_interactions: tuple[Annotated[float, Field(ge=0)], ...] = Field(
        default=(0, 1, 4, 6, 10), description="The values of λ in the sensitivity check."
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
    economy: Economy = Field(default=Economy(), description="Series set beside the energies.")
    annealing: Annealing = Field(default=Annealing(), description="How calibration searches.")
