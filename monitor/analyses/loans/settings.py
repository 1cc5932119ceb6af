"""What a user may set under `[loans]`."""

from typing import Literal

from pydantic import Field

from monitor.analyses.contract import AnalysisSettings


class LoanSettings(AnalysisSettings):
    typical_loan: float | None = Field(
        default=None,
        gt=0,
        description="m in ln(1 + amount / m). Unset, it is the median loan of each period and "
        "layer, so currency and inflation drop out; 1 takes logs in the file's own unit.",
    )
    consolidate: bool = Field(
        default=False,
        description="Count each lender and borrower as its topmost parent in entities.csv, and "
        "leave out loans within a group.",
    )
    permutations: int = Field(
        default=39,
        ge=39,
        le=9999,
        description="Reshuffled books in the null. 39 is the fewest that give a 95% band; "
        "79, 119, 199 and so on give a steadier one.",
    )
    most_modes: int = Field(
        default=30, ge=10, description="How many leading modes are tested against the null."
    )
    group_modes: Literal["significant", "above-edge", "above-all-bounds"] = Field(
        default="significant",
        description="Which modes after the first make the group part: those that beat the "
        "permutation null, the Marchenko-Pastur edge, or that edge and both heavy-tail bounds.",
    )
    compare_months: int = Field(
        default=12,
        ge=1,
        le=240,
        description="How far back a change looks: to the earliest period at most this many "
        "months before, or one step if periods are longer.",
    )
    hubs: int = Field(
        default=5, ge=1, description="How many best-connected lenders are a graph's hubs."
    )
    named_borrowers: int = Field(
        default=10, ge=1, description="Borrowers named for each change and community."
    )
    matrix_lenders: int = Field(
        default=500,
        ge=3,
        description="Lender-by-lender matrices are stored for this many largest lenders. "
        "Every figure is still computed on all of them.",
    )
    similar_borrowers: int = Field(
        default=0,
        ge=0,
        description="Find the nearest neighbours of this many largest borrowers; 0 for none.",
    )
    borrower_neighbours: int = Field(
        default=10, ge=1, description="Neighbours kept for each of those borrowers."
    )
    release_lag_days: int = Field(
        default=90, ge=0, description="Days from a period's end until its loans are known."
    )
