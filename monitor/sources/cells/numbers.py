"""Numbers as people write them, and the columns that give their currency or scale.

One decimal mark holds for a whole table, and amounts in different units do not add up.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from monitor.errors import InputError
from monitor.sources.cells.header import Header
from monitor.sources.cells.names import holds_any
from monitor.sources.cells.table import Mask, Table, quote
from monitor.sources.formats.sheet import on_all_cores
from monitor.sources.options import Decimal
from monitor.sources.proposals import Choice, UndeclaredError, either

# How publishers, databases and statistics packages write "no value", in lower case.
MISSING = (
    *("", ".", "..", "...", "…", ":", "-", "--", "---", "–", "—", "/", "x", "\\n"),
    *("na", "n/a", "n.a.", "n.a", "#n/a", "#na", "#nv", "<na>", "nan", "null", "none"),
    *("nd", "nc", "nm", "nr", "ns", "nv", "nat", "(na)", "(null)", "@na", "#null!", "*"),
    *("k.a.", "k. a.", "s/d", "s.o.", "missing", "no data", "not available"),
    *("conf", "ni"),  # confidential, and not informed
)
# Such marks in other languages (`n.d.`, `#N/B`), and those that go on to give a reason:
# Bloomberg's, Datastream's, Refinitiv's, and those of Stata and SAS.
MISSING_FORMS = (
    r"^(#?n[./] ?[a-z]\.?|#n[a-z]|#n/a .*|\$\$er:.*|unable to (collect|resolve) .*|\.[a-z])$"
)
FLAG = r"(\d)( ?\([a-z]\)| [epr]|\*+)$"  # for an estimated, provisional or revised value
CODES_FOR_NO_VALUE = (-99.99, -999, -999.9, -999.99, -9999, -99999, -999999)
MARKS: dict[Decimal, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
GROUPING = " '’"  # between thousands, under either decimal mark
CURRENCIES = "$€£¥"
LARGEST = 1e30
BLOCK_CELLS = 2**16

CURRENCY_TITLE = re.compile(
    r"\b(currency|crrncy|curcd|ccy|^curr?|währung|devise|divisa|moeda|moneda|valuta)\b"
)
SCALE_TITLE = re.compile(r"unit mult(iplier)?|multiplier|scale|scaling")
UNIT_TITLE = re.compile(r"units?( of measure| measure)?|uom|einheit|unité|unidad|unidade")
# The codes in most use, less those that are also ordinary words or abbreviations.
CURRENCY = re.compile(
    r"\b(usd|eur|gbp|jpy|chf|cny|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|brl|mxn|inr|krw|hkd|sgd|zar)\b"
)
SCALES = {
    "thousands": re.compile(r"\b(thousands?|k|000s?|tsd)\b"),
    "millions": re.compile(r"\b(millions?|m|mn|mm|mio|mln)\b"),
    "billions": re.compile(r"\b(billions?|bn|mrd)\b"),
}
STATED_SCALE = re.compile(rf"(?:\bin\b|[$€£¥]|{CURRENCY.pattern})(?= ?(?P<word>\w+))")
SUBJECT_KEYS = ("series", "ticker", "item")  # each of which may have a unit of its own


def _grammar(decimal: str, thousands: str) -> str:
    point, group = re.escape(decimal), f"[{thousands}{GROUPING}]"
    grouped = rf"[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}({point}\d*)?"
    return rf"^[+-]?({grouped}|(\d+({point}\d*)?|{point}\d+)(e[+-]?\d+)?)$"


GRAMMARS = {style: _grammar(*marks) for style, marks in MARKS.items()}


def read_numbers(table: Table, missing: Sequence[str] = MISSING) -> NDArray[np.float64]:
    """The table's value columns, of shape (columns, rows), with NaN where there is no value."""
    texts = {name: cells for name, cells in table.values.items() if not is_numeric(cells)}
    numbers = _NumberParser(table, texts, missing).numbers()
    parsed = dict(zip(texts, numbers, strict=True))
    if len(texts) < len(table.values):
        numbers = np.empty((len(table.values), len(table)))

    def fill(rows: NDArray[np.intp]) -> None:
        for at in rows.tolist():
            name, row = names[at], numbers[at]
            if name in parsed:
                row[:] = parsed[name]
            elif len(row):
                chunks = table.values[name].chunks
                np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in chunks], out=row)
            if max(np.fmax.reduce(row, initial=0), -np.fmin.reduce(row, initial=0)) > LARGEST:
                table.refuse(name, np.abs(row) > LARGEST, "is too large to be true")

    names = list(table.values)
    on_all_cores(fill, np.array_split(np.arange(len(names)), pa.cpu_count()), numbers.size)
    return numbers


def number_columns(table: Table, names: Sequence[str]) -> Table:
    """The table without those of some columns that hold text, or nothing at all."""
    values = dict(table.values)
    for name in (name for name in names if name in values and not is_numeric(values[name])):
        cells = values[name].cast(pa.string()).combine_chunks()
        filled = ~_has_no_value(cells, bare := _bare(cells), MISSING)
        text = filled & ~_matches(bare, "|".join(GRAMMARS.values()))
        if text.any() or not filled.any():
            del values[name]
        if text.any() and (2 * text.sum() <= filled.sum() or _matches(bare, r"\d ?%$").any()):
            row, title = int(text.argmax()), quote(table.titles[name])
            table.header.log.notes.append(
                f"column {title} is not kept as an item: "
                f"{quote(table.cell(name, row))} in row {table.row_numbers[row]} is not a number"
            )
    return replace(table, values=values)


def is_number(text: str) -> bool:
    """Whether one cell is a number, under either decimal mark."""
    return bool(re.match("|".join(GRAMMARS.values()), text.strip(f" ()-−{CURRENCIES}").lower()))


def is_numeric(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


class _NumberParser:
    """The cells of several columns end to end, worked through in blocks to bound memory."""

    def __init__(
        self, table: Table, columns: dict[str, pa.ChunkedArray], missing: Sequence[str]
    ) -> None:
        self._table, self._columns, self._missing = table, columns, missing
        self._currencies: set[str] = set()

    def numbers(self) -> NDArray[np.float64]:
        numbers = np.empty(len(self._columns) * len(self._table))
        style = self._table.header.options.decimal or self._style()
        self._table.header.log.understood.append(f"numbers: decimal {style}")
        for start, block in self._blocks():
            plain = _as_plain_numbers(block, style)
            parsed = self._as_written(block, style, start) if plain is None else plain
            numbers[start : start + len(block)] = parsed
        return numbers.reshape(len(self._columns), len(self._table))

    def _blocks(self) -> Iterator[tuple[int, pa.Array]]:
        start, waiting, count = 0, [], 0
        for chunk in (chunk for cells in self._columns.values() for chunk in cells.chunks):
            waiting.append(chunk if chunk.type == pa.string() else chunk.cast(pa.string()))
            count += len(chunk)
            if count >= BLOCK_CELLS:
                yield start, pa.concat_arrays(waiting)
                start, waiting, count = start + count, [], 0
        if count:
            yield start, pa.concat_arrays(waiting)

    def _style(self) -> Decimal:
        """The mark shown by the first numbers that can be read in only one way."""
        doubtful: tuple[int, str] | None = None
        whole = padded = False
        for start, block in self._marked_blocks():
            text = _bare(block)
            point, comma = (_matches(text, GRAMMARS[style]) for style in MARKS)
            if (point != comma).any():
                return "point" if point.sum() >= comma.sum() else "comma"
            either = point & _matches(text, "[.,]")
            if either.any() and not doubtful:
                doubtful = start + int(either.argmax()), text[int(either.argmax())].as_py()
            whole |= bool(_matches(text, r"^-?[1-9]\d{0,2}$").any())
            padded |= bool((either & _matches(text, "0$")).any())
        return self._usual_style(*doubtful, grouped=whole and padded) if doubtful else "point"

    def _marked_blocks(self) -> Iterator[tuple[int, pa.Array]]:
        """Those with a point or a comma. A short one comes first, since it is usually enough."""
        for start, block in self._blocks():
            if holds_any(block, b".,"):
                if not start:
                    yield start, block[:500]
                yield start, block

    def _usual_style(self, position: int, text: str, *, grouped: bool) -> Decimal:
        """Where every number is like 1.234, the separator's custom decides, if nothing jars.

        `grouped` says that the table has numbers like both 950 and 1.500, as thousands would.
        """
        usual = self._table.header.sheet.usual_decimal
        if usual == "point" and ("," in text or not grouped):
            return usual
        if usual == "comma" and "," in text and not grouped:
            return usual
        raise self._fault(position, "may hold decimals or thousands", *either("decimal", *MARKS))

    def _as_written(self, block: pa.Array, style: Decimal, start: int) -> NDArray[np.float64]:
        text = _bare(block)
        valid = _matches(text, GRAMMARS[style])
        if (wrong := ~valid & ~_has_no_value(block, text, self._missing)).any():
            position = int(wrong.argmax())
            raise self._fault(start + position, _why_no_number(block[position].as_py(), style))
        self._refuse_second_currency(pc.if_else(valid, block, None), start)
        decimal, thousands = MARKS[style]
        for mark in (thousands, *GROUPING):
            text = pc.replace_substring(text, mark, "") if holds_any(text, mark.encode()) else text
        text = pc.if_else(valid, pc.replace_substring(text, decimal, "."), None)
        return np.asarray(text.cast(pa.float64()))

    def _refuse_second_currency(self, block: pa.Array, start: int) -> None:
        for symbol in (sign for sign in CURRENCIES if holds_any(block, sign.encode())):
            if (has_symbol := np.asarray(pc.match_substring(block, symbol).fill_null(False))).any():
                self._currencies.add(symbol)
                if len(self._currencies) > 1:
                    cause = "is in another currency than other amounts: convert them to one"
                    raise self._fault(start + int(has_symbol.argmax()), cause)

    def _fault(self, position: int, cause: str, *choices: Choice) -> InputError:
        column, row = divmod(position, len(self._table))
        return self._table.fault(list(self._columns)[column], row, cause, *choices)


def _as_plain_numbers(block: pa.Array, style: Decimal) -> NDArray[np.float64] | None:
    """The quick way, for cells that hold only a sign, digits and the decimal mark."""
    if style == "comma":
        if holds_any(block, b"."):
            return None
        block = pc.replace_substring(block, ",", ".")
    if (block[0].as_py() or "").startswith(" "):  # in columns of a fixed width
        block = pc.ascii_ltrim(block, " ")
    try:
        numbers: NDArray[np.float64] = np.asarray(block.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return numbers if np.isfinite(numbers).sum() == len(block) - block.null_count else None


def _bare(block: pa.Array) -> pa.Array:
    """Without padding or a currency sign, and with plain digits, spaces and minus signs."""
    text = block.fill_null("")
    if holds_any(text, b"$(") or not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
        text = pc.replace_substring_regex(
            text, rf"^([\s(+-]*)[{CURRENCIES}] ?| ?[{CURRENCIES}]\s*$", r"\1"
        )
        text = pc.replace_substring_regex(text, r"^\s*\((.+)\)\s*$", r"-\1")
    text = pc.ascii_lower(pc.utf8_trim_whitespace(text))
    if holds_any(text, b")*epr"):
        text = pc.replace_substring_regex(text, FLAG, r"\1")
    if pc.any(pc.ends_with(text, "-")).as_py():  # as accounting systems write negatives
        text = pc.replace_substring_regex(text, r"^(.*\d)-$", r"-\1")
    return text


def _has_no_value(cells: pa.Array, bare: pa.Array, marks: Sequence[str]) -> NDArray[np.bool_]:
    written = pc.ascii_lower(pc.utf8_trim_whitespace(cells.fill_null("")))
    known = pc.or_(*(pc.is_in(text, pa.array(marks)) for text in (written, bare)))
    if marks is MISSING:
        known = pc.or_(known, pa.array(_matches(written, MISSING_FORMS)))
    return np.asarray(known)


def _matches(text: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(text, pattern))


def _why_no_number(text: str, style: Decimal) -> str:
    if any(re.match(GRAMMARS[other], text.strip()) for other in MARKS if other != style):
        return f"does not fit the decimal {style} of this table (see --decimal)"
    if re.fullmatch(r"[-+]?\d[\d.,]*\s*[^\d\s.,]+", text.strip()):
        return "is not a number: remove the unit"
    return "is not a number: correct it, or leave the cell empty"


def unit_columns(header: Header, taken: set[int]) -> list[int]:
    """The columns, other than those taken, whose title or first cells speak of a unit."""
    first = header.rows_below[0] if header.rows_below else []
    return [
        column
        for column in header.named
        if column not in taken
        and column < len(first)
        and _gives_unit(header, column, first[column])
    ]


def _gives_unit(header: Header, column: int, cell: str) -> bool:
    if cell[-1:].isdigit() and "." in cell:  # Thousands of columns of prices end here.
        return False
    title = _words(header.names[column])
    is_named = CURRENCY_TITLE.search(title) or UNIT_TITLE.fullmatch(title)
    first = (row[column] for row in header.rows_below[:20] if column < len(row))
    if is_named or any(CURRENCY.fullmatch(_words(text)) for text in first if text[:1].isalpha()):
        # `Currency in circulation` is a series, and may have a row of units.
        return not any(is_number(row[column]) for row in header.rows_below if column < len(row))
    return bool(SCALE_TITLE.fullmatch(title))


def refuse_mixed_units(table: Table, rows: Mask, title: str, column: pa.DictionaryArray) -> None:
    """Raise if the rows, or those of one series or ticker, are in more than one unit."""
    texts = [_words(text) for text in column.dictionary.to_pylist()]
    is_known = [bool(CURRENCY.search(text) or _scale(text)) for text in texts]
    subject = next((table.keys[key] for key in SUBJECT_KEYS if key in table.keys), None)
    if UNIT_TITLE.fullmatch(_words(title)) and not any(is_known) and subject is None:
        return  # A bank's business units, say.
    meanings = [" ".join([*CURRENCY.findall(text), _scale(text)]).strip() or text for text in texts]
    units = pd.factorize(pd.Index([meaning or None for meaning in meanings]))[0]
    stated = pd.Series(units[np.asarray(column.indices)])
    stated = stated[rows & (stated >= 0)]
    groups = np.zeros(len(rows), np.int8) if subject is None else np.asarray(subject.indices)
    other = stated != stated.groupby(groups[stated.index]).transform("first")
    if other.any():
        raise UndeclaredError(
            f"row {table.row_numbers[int(other.index[other][0])]}, column {title!r}: the cell "
            "gives another unit than earlier rows do, so unless they are converted already the "
            "amounts cannot be combined",
            {"only": {title: [column[stated.index[0]].as_py()]}},
            {"ignore": [title]},
        )
    if "bank" in table.keys and len(stated):
        scale = _scale(texts[column.indices[stated.index[0]].as_py()])
        if scale not in ("", table.header.options.amounts_in):
            cause = f"the column {title!r} says that amounts are in {scale}"
            raise UndeclaredError(cause, {"amounts_in": scale})


def refuse_other_scale(table: Table) -> None:
    """Raise if a title or a row of units says that amounts are not as `amounts_in` has them."""
    header = table.header
    for number, row in enumerate(header.sheet.head[: header.row + 1 + table.skip], start=1):
        for cell in row if number != header.row + 1 else ():
            scales = {_scale(match["word"]) for match in STATED_SCALE.finditer(_words(cell))} - {""}
            if scales and header.options.amounts_in not in scales:
                cause = f"row {number} says that amounts are in {min(scales)}"
                raise UndeclaredError(cause, {"amounts_in": min(scales)})


def _words(text: str) -> str:
    return re.sub(r"[\s_'()]+", " ", text.casefold()).strip()


def _scale(text: str) -> str:
    return next((scale for scale, words in SCALES.items() if words.search(text)), "")
