"""What a user can tell the readers, where a file does not settle it."""

from typing import Literal

from pydantic import Field

from monitor.core.models import Frozen

Decimal = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]
Quotation = Literal["prices", "returns", "percent-returns", "log-returns"]


class ReadOptions(Frozen):
    columns: dict[str, str] = Field(
        default_factory=dict, description="The file's own name for each template column."
    )
    date_order: DateOrder | None = Field(
        default=None, description="How to read 03/04/2020, where no other date settles it."
    )
    decimal: Decimal | None = Field(
        default=None, description="The decimal mark, where no number settles it."
    )
    encoding: str | None = Field(
        default=None, description="The text encoding, such as cp1252. Detected if unset."
    )
    sheet: str | None = Field(
        default=None, description="The one sheet of a workbook to read. Unset: all that fit."
    )
    frequency: Literal["daily", "monthly", "quarterly", "yearly"] | None = Field(
        default=None,
        description="The period that a date stands for in series and loans. "
        "Unset: the spacing of the dates decides.",
    )
    amounts_in: Literal["units", "thousands", "millions", "billions"] = Field(
        default="thousands", description="The unit of amounts in the balance-sheet template."
    )
    quoted_as: Quotation = Field(
        default="prices", description="What the numbers in a table of prices are."
    )
