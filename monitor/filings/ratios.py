"""The built-in ratios and positions, and how each is put in words. This loads no NumPy."""

from dataclasses import dataclass
from math import inf
from typing import Any, Literal

from monitor.core.words import capitalised

Side = Literal["assets", "funding"]
SIDES: tuple[Side, ...] = ("assets", "funding")


@dataclass(frozen=True)
class Ratio:
    """One figure of a bank, made from its filing.

    Attributes:
        title: Its name in a sentence, such as "bad loans".
        formula: Arithmetic on the filing's items and on the amounts of `Period.amounts`.
        above: A bank over this is beyond the ratio's threshold.
        below: A bank under this is.
        of: The words after a per cent, such as "of assets"; None if it is a plain number.
        side: Where it stands in the balance sheet, if it is a position.
        by_bank: Whether each large bank's own value is published, for rules to watch.
    """

    title: str
    formula: str
    above: float | None = None
    below: float | None = None
    of: str | None = "of assets"
    side: Side | None = None
    by_bank: bool = False

    def written(self, value: float) -> str:
        """A value such as "9.1%", with the digits that tell banks apart and no more."""
        if self.of is None:
            return f"{value:z.3g}".replace("-", "−")
        return f"{value:z,.{int(abs(value) < 0.0995)}%}".replace("-", "−")

    def described(self, value: float) -> str:
        """Such as "bad loans 9.1% of assets"."""
        return " ".join(filter(None, (self.title, self.written(value), self.of)))

    def against_median(self, value: float, median: float) -> str:
        """Such as "bad loans 9.1% of assets; median bank 1.0%"."""
        return f"{self.described(value)}; median bank {self.written(median)}"

    def is_beyond(self, values: Any) -> Any:
        """Which of an array's values lie strictly beyond the threshold."""
        low = -inf if self.below is None else self.below
        return (values < low) | (values > (inf if self.above is None else self.above))

    @property
    def heading(self) -> str:
        """Its name in a list, such as "Bad loans, % of assets"."""
        return capitalised(f"{self.title}, % {self.of}" if self.of else self.title)

    @property
    def limits(self) -> str:
        """The threshold in words, such as "above 50%"; empty if there is none."""
        given = {"above": self.above, "below": self.below}
        return " or ".join(
            f"{side} {self.written(limit)}" for side, limit in given.items() if limit is not None
        )


def position(
    item: str, side: Side, title: str = "", above: float | None = None, by_bank: bool = False
) -> Ratio:
    """An item as a share of total assets."""
    formula = f"`{item}` / total_assets"
    return Ratio(title or item.replace("_", " "), formula, above=above, side=side, by_bank=by_bank)


def _yearly(amount: str) -> str:
    return f"({amount}) / part_of_year / total_assets"


_A_YEAR = "of assets a year"

# The thresholds are round figures that mark a weak bank. They move no rank.
RATIOS: dict[str, Ratio] = {
    "capital": Ratio(
        "capital", "capital / (average_assets or total_assets)", below=0.05, by_bank=True
    ),
    "tangible_equity": Ratio("tangible equity", "tangible_equity / total_assets", below=0.04),
    "capital_change": Ratio("a year's change in capital", "capital_change", below=-0.02),
    "bad_loans": Ratio("bad loans", "bad_loans / total_assets", above=0.05, by_bank=True),
    "texas_ratio": Ratio("Texas ratio", "bad_loans / loss_cover", above=1, of="", by_bank=True),
    "bad_loans_change": Ratio("a year's change in bad loans", "bad_loans_change", above=0.02),
    "late_loans": Ratio("loans 30 to 89 days late", "past_due_loans / total_assets", above=0.03),
    "local_bad_loans": Ratio("neighbours' bad loans", "local_bad_loans", above=0.03),
    "return_on_assets": Ratio("earnings", _yearly("net_income"), below=0, of=_A_YEAR, by_bank=True),
    "provisions": Ratio("provisions", _yearly("provisions"), above=0.02, of=_A_YEAR),
    "interest_margin": Ratio(
        "net interest", _yearly("interest_income - interest_expense"), below=0.01, of=_A_YEAR
    ),
    "overheads": Ratio("overheads", _yearly("other_expense"), above=0.05, of=_A_YEAR),
    "asset_growth": Ratio("growth", "asset_growth", above=0.25, of="in a year", by_bank=True),
    "lasting_growth": Ratio("growth", "lasting_growth", above=0.2, of="a year for three years"),
    "loans": Ratio("loans", "loans / total_assets", above=0.85),
    "liquid_assets": Ratio("liquid assets", "liquid_assets / total_assets", below=0.1),
    "construction_to_tier_1": Ratio(
        "construction loans", "construction_loans / positive_capital", of="of capital"
    ),
    # These two lines are those of the US agencies' guidance of 2006.
    "construction_to_capital": Ratio(
        "construction loans",
        "construction_loans / positive_total_capital",
        above=1,
        of="of total capital",
        by_bank=True,
    ),
    "property_to_capital": Ratio(
        "loans on commercial property and construction",
        "(construction_loans + multifamily_loans + commercial_property_loans"
        " - (owner_occupied_property_loans or 0)) / positive_total_capital",
        above=3,
        of="of total capital",
        by_bank=True,
    ),
    "unrealised_losses": Ratio(
        "unrealised losses on securities",
        "unrealised_losses / total_assets",
        above=0.04,
        by_bank=True,
    ),
    "wholesale_funding": Ratio("wholesale funding", "wholesale_funding / total_assets", above=0.5),
    "funding_premium": Ratio(
        "extra interest paid", "funding_premium", above=0.01, of="of liabilities a year"
    ),
    "run_screen": Ratio(
        "uninsured deposits less cash",
        "(uninsured_deposits - cash) / total_assets",
        above=0.5,
        by_bank=True,
    ),
    "cash": position("cash", "assets"),
    "securities": position("securities", "assets", above=0.5),
    "reverse_repos": position("reverse_repos", "assets"),
    "trading_assets": position("trading_assets", "assets"),
    "real_estate_and_business_loans": position(
        "real_estate_and_business_loans", "assets", "property and business loans"
    ),
    "construction_loans": position("construction_loans", "assets", above=0.15),
    "commercial_property_loans": position("commercial_property_loans", "assets", above=0.35),
    "multifamily_loans": position("multifamily_loans", "assets", above=0.2),
    "home_loans": position("home_loans", "assets", above=0.6),
    "business_loans": position("business_loans", "assets", above=0.3),
    "consumer_loans": position("consumer_loans", "assets", above=0.3),
    "other_loans": position("other_loans", "assets"),
    "brokered_deposits": position("brokered_deposits", "funding", above=0.1, by_bank=True),
    "uninsured_deposits": position("uninsured_deposits", "funding", above=0.5, by_bank=True),
    "non_core_deposits": position("non_core_deposits", "funding", "non-core deposits"),
    "repos": position("repos", "funding"),
    "short_term_borrowing": position("short_term_borrowing", "funding", "short-term borrowing"),
    "long_term_borrowing": position("long_term_borrowing", "funding", "long-term borrowing"),
    "trading_liabilities": position("trading_liabilities", "funding"),
}


def title_of(name: str) -> str:
    """A position's name in a sentence, whether it is built in or the user's own."""
    return RATIOS[name].title if name in RATIOS else name.replace("_", " ")
