"""The kinds of input, and the one frame that readers, the store and analyses use for each."""

from enum import StrEnum


class Kind(StrEnum):
    SERIES = "series"
    LOANS = "loans"
    PRICES = "prices"
    SECTORS = "sectors"
    BALANCE_SHEETS = "balance-sheets"
    MERGERS = "mergers"
    FAILURES = "failures"
    ENTITIES = "entities"


# Series belong to no book, market or system: every analysis draws on one pool.
SERIES_POOL = ""

# The lists that accompany a dataset stand in its folder, named after their kind: sectors.csv.
COMPANIONS: dict[Kind, tuple[Kind, ...]] = {
    Kind.LOANS: (Kind.ENTITIES,),
    Kind.PRICES: (Kind.SECTORS,),
    Kind.BALANCE_SHEETS: (Kind.MERGERS, Kind.FAILURES, Kind.ENTITIES),
}
FOLDERS = (Kind.SERIES, *COMPANIONS)  # of an inbox
FILING_KINDS = (Kind.BALANCE_SHEETS, *COMPANIONS[Kind.BALANCE_SHEETS])

ASSET_CATEGORIES = (
    "cash",
    "securities",
    "reverse_repos",
    "real_estate_and_business_loans",
    "consumer_loans",
    "other_loans",
    "trading_assets",
    "intangibles",
    "other_assets",
)
FUNDING_CATEGORIES = (
    "core_deposits",
    "non_core_deposits",
    "repos",
    "long_term_borrowing",
    "trading_liabilities",
    "short_term_borrowing",
    "other_liabilities",
    "equity",
)
BALANCE_SHEET_AMOUNTS = ("total_assets", *ASSET_CATEGORIES, *FUNDING_CATEGORIES, "net_income")

# Further figures of a filing. They are stored by position, so a new one goes at the end.
ITEMS = (
    "uninsured_deposits",
    "brokered_deposits",
    "noncurrent_loans",
    "past_due_loans",
    "repossessed_property",
    "provisions",
    "interest_income",
    "interest_expense",
    "other_expense",
    "tier_1_capital",
    "tier_2_capital",
    "construction_loans",
    "commercial_property_loans",
    "multifamily_loans",
    "home_loans",
    "business_loans",
    "gross_loans",
    "loan_loss_allowance",
    "deposits",
    "held_to_maturity_cost",
    "held_to_maturity_fair_value",
    "available_for_sale_cost",
    "available_for_sale_fair_value",
    "credit_card_loans",  # a part of consumer loans
    "other_income",
    "total_capital_ratio",
    "net_charge_offs",
    "risk_weighted_assets",
    "average_assets",  # the divisor of the leverage ratio
    "total_capital",
    "tier_1_ratio",
    "leverage_ratio",
    "common_equity_ratio",
    "owner_occupied_property_loans",  # a part of commercial property loans
    "securities_within_1_year",
    "securities_1_to_5_years",
    "securities_over_5_years",
)
# These add up from the start of the calendar year.
YEAR_TO_DATE = (
    "net_income",
    "provisions",
    "interest_income",
    "interest_expense",
    "other_income",
    "other_expense",
    "net_charge_offs",
)
ATTRIBUTES = ("bank_class", "state", "holding_company")


def is_ratio(item: str) -> bool:
    """Whether an item is a fraction, which has no unit of money and cannot be summed."""
    return item.endswith("_ratio")


# Text columns may be categorical. Dates are naive datetime64.
COLUMNS: dict[Kind, tuple[str, ...]] = {
    # `period` is the first day of the period described. A reader of vintages adds
    # `known_from` (UTC), and there a NaN value withdraws the observation.
    Kind.SERIES: ("series", "period", "value"),
    # `period` is a label (2016, 2007Q4, 2021-12); `maturity` is short, long or empty.
    # A loan may span several rows. An amount of zero is no loan, but restates the book.
    Kind.LOANS: ("period", "lender", "borrower", "maturity", "amount"),
    # `log_return` is NaN on a day with a price but none the trading day before.
    # `rounding` bounds the error that the file's printed digits put in the return.
    # A reader of prices adds `close`, from which the store joins files that do not overlap.
    Kind.PRICES: ("ticker", "date", "log_return", "rounding"),
    Kind.SECTORS: ("ticker", "name", "sector"),
    # `period` is a quarter's or a month's label; `source` is fr-y9c, fdic or template. Amounts
    # are in thousands. A NaN category is not reported apart, and lies within its side's "other".
    # `net_income` is year to date. Any further column of floats is an item, NaN where not filed:
    # one of `ITEMS`, or the user's own. Further text is one of `ATTRIBUTES`, empty where not filed.
    Kind.BALANCE_SHEETS: ("bank", "period", "name", "source", *BALANCE_SHEET_AMOUNTS),
    # `period` is the first quarter in which the acquirer's filing includes the acquired.
    Kind.MERGERS: ("acquired", "acquirer", "period"),
    Kind.FAILURES: ("bank", "date"),
    # A row an alias. All is text, and empty where absent.
    Kind.ENTITIES: ("id", "name", "alias", "parent", "country"),
}
