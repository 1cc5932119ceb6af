"""A file that fits no layout: which columns it lacks, and which of its own may stand for them."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import product

from monitor.errors import InputError
from monitor.kinds import Kind
from monitor.sources.cells.dates import is_date
from monitor.sources.cells.header import SYNONYMS, Header, plain
from monitor.sources.cells.numbers import is_number
from monitor.sources.cells.rows import FIGURE
from monitor.sources.cells.table import some
from monitor.sources.layouts import Layout
from monitor.sources.layouts.wide import period_columns
from monitor.sources.proposals import UndeclaredError

# What is asked for, where the layouts' own needs would mislead.
EXPECTED: dict[Kind, list[tuple[str, ...]]] = {
    Kind.SERIES: [("period",), ("series", "period", "value")],
    Kind.PRICES: [("date",), ("date", "ticker", "close")],
    Kind.LOANS: [("period", "lender", "borrower", "amount")],
    Kind.BALANCE_SHEETS: [("period", "bank", "total_assets", "equity")],
    Kind.FAILURES: [("bank", "date")],
}
DATES = ("period", "date")
AMOUNTS = ("value", "amount", "close", "total_assets", "equity")
ACCOUNT_WORDS = {
    "total_assets": "^(total)?(assets|activos?|ativo|actif|attivo|активы?)(total)?|bilanzsumme",
    "equity": "equity|eigenkapital|patrim[oô]nio|capitauxpropres|капитал",
    "cash": "^(cash|kasse|barreserve|caja|efectivo|caixa|caisse|disponibilidades)",
    "net_income": "net(income|profit)|jahresüberschuss|resultadodelejercicio|lucrolíquido",
}


def unknown_header(headers: list[Header], kind: Kind, layouts: Sequence[Layout]) -> InputError:
    """The error for the row that comes nearest to a header, proposing the columns that it lacks."""
    if not headers:
        return InputError("the file is empty")
    options = headers[0].options
    wanted = [
        [name for name in dict.fromkeys((*needs, *options.columns)) if name not in options.accounts]
        for needs in EXPECTED.get(kind) or [layout.needs for layout in layouts]
    ]
    needs, header = max(product(wanted, headers), key=lambda pair: _nearness(*pair))
    sheet = f"sheet {header.sheet.name!r}, " if header.sheet.name else ""
    place = f"{sheet}row {header.row + 1}"
    missing = [name for name in needs if not header.has(name)]
    if fault := _fault_of_shape(header, needs, missing):
        return InputError(f"{place}: {fault}")
    lacking = ", ".join(repr("+".join(header.given(name)) or name) for name in missing)
    names = [header.names[column] for column in header.named]
    # What may be a row of data is not quoted: with its amount, it could be a whole loan.
    is_header = len(missing) < len(needs) or (
        not any(map(FIGURE.match, names))
        and any(is_number(header.cell_below(column)) for column in header.named)
    )
    if header.confidential and not is_header:
        return InputError(f"{place}: no column {lacking}; --dry-run proposes the settings")
    cause = f"{place}: no column {lacking} among {some(names)}"
    if "total_assets" in missing and (accounts := _likeliest_accounts(header)):
        keys = [name for name in missing if name not in accounts]
        if len(columns := _likeliest_columns(header, needs, keys)) == len(keys):
            return UndeclaredError(cause, {"columns": columns, "accounts": accounts})
    if missing == ["period"] and kind is Kind.BALANCE_SHEETS:
        cause += " (if all its rows are of one period, give that with --period)"
    if columns := _likeliest_columns(header, needs, missing):
        return UndeclaredError(cause, {"columns": columns})
    return InputError(f"{cause}; if it has another name, give --column {missing[0]}=NAME")


def _nearness(needs: list[str], header: Header) -> tuple[int, int]:
    """How many of the columns a row has, and then how many of its cells could be names."""
    return sum(map(header.has, needs)), sum(
        not FIGURE.match(header.names[at]) for at in header.named
    )


def _fault_of_shape(header: Header, needs: list[str], missing: list[str]) -> str:
    """Why no setting could make this row the header; empty if one could."""
    names = [header.names[column] for column in header.named]
    if {*DATES} & {*missing} and len(period_columns(header)) > 2:
        return "the periods run across the columns, and here they must run down the rows"
    if not missing:
        return "no dates or values follow this header"
    if len(needs) - len(missing) < 2 and any(is_number(name) or is_date(name) for name in names):
        return f"there is no header: put a row of names above the data, such as {','.join(needs)}"
    if len(names) == 1 and re.search(r"[\s,;^]", names[0]):
        return "the row is one cell: separate the columns by commas, semicolons, tabs or bars"
    return ""


def _likeliest_accounts(header: Header) -> dict[str, str]:
    """Formulas for a balance sheet's main lines, by the titles of its columns or of its items."""
    item = header.find("item")
    titles = header.names if item is None else header.first_cells(item)
    accounts = {
        ours: f"`{min(alike, key=len)}`"
        for ours, words in ACCOUNT_WORDS.items()
        if (alike := [title for title in titles if re.search(words, plain(title))])
    }
    # No title tells a code's meaning, so the user must fill those in.
    unknown = {} if item is None else {"total_assets": "`CODE`", "equity": "`CODE`"}
    return unknown | accounts if {"total_assets", "equity"} <= {*unknown, *accounts} else {}


def _likeliest_columns(header: Header, needs: list[str], missing: list[str]) -> dict[str, str]:
    """A column for each missing one, by its cells, its name and its place; or none at all."""

    def likeness(pair: tuple[str, int]) -> float:
        ours, column = pair
        cells, title = header.first_cells(column)[:9], plain(header.names[column])
        held = DATES if all(map(is_date, cells)) else AMOUNTS if all(map(is_number, cells)) else ()
        if not cells or (ours in DATES and held != DATES):
            return 0
        if ours in AMOUNTS and not all(map(is_number, cells)):
            return 0
        suits = ours in held or not (held or ours in (*DATES, *AMOUNTS))
        usual = map(plain, (ours, *SYNONYMS.get(ours, ()), *header.given(ours)))
        alike = max(
            1 if name in title else SequenceMatcher(None, name, title).ratio() for name in usual
        )
        return 1 + suits / 2 + (alike if alike > 0.6 else 0)

    taken = {header.find(name) for name in needs}
    columns: dict[str, int] = {}
    pairs = [pair for pair in product(missing, header.named) if pair[1] not in taken]
    for ours, column in sorted(filter(likeness, pairs), key=likeness, reverse=True):
        if ours not in columns and column not in columns.values():
            columns[ours] = column
    is_whole = len(columns) == len(missing)
    return {ours: header.names[columns[ours]] for ours in missing} if is_whole else {}
